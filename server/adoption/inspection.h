// One pass over a namespace, which judges each job, trigger and calendar as a node would.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "store/quartz/differences.h"
#include "store/quartz/scan.h"

namespace detent::server::adoption {

struct CalendarVerdict {
  store::java::KnownCalendar calendar;
  // Why Detent cannot read it, if so.
  std::string fault;
  std::vector<std::string> oddities;
  bool has_java_form = false;
};

struct TriggerVerdict {
  // Why Detent cannot fire it, if so.
  std::string fault;
  // How its coming times differ from Quartz's.
  std::vector<std::string> differences;
};

class Inspection {
 public:
  // Reads the calendars.
  Inspection(store::Namespace& db, store::ScanOptions options);

  // By name.
  [[nodiscard]] const std::map<std::string, CalendarVerdict>& calendars() const {
    return calendars_;
  }

  // Visits all jobs and then all triggers, and logs its progress.
  void Run(
      const std::function<void(const store::ScannedJob&)>& on_job,
      const std::function<void(const store::ScannedTrigger&, const TriggerVerdict&)>& on_trigger);

 private:
  [[nodiscard]] TriggerVerdict Judge(const store::ScannedTrigger& scanned) const;

  store::Namespace& db_;
  store::ScanOptions options_;
  absl::Time now_;
  std::map<std::string, CalendarVerdict> calendars_;
  std::map<store::Key, std::string> unreadable_jobs_;
};

}  // namespace detent::server::adoption
