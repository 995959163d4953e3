#include "server/adoption/return_plan.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "server/adoption/inspection.h"
#include "store/lock.h"
#include "store/quartz/cron_dialect.h"
#include "store/quartz/java_trigger.h"
#include "store/schedule/zone.h"

namespace detent::server::adoption {
namespace {

using store::Amendment;
using store::Key;

constexpr size_t kLongestExpression = 120;

bool IsClassName(const std::string& handler) {
  const std::vector<std::string> parts = absl::StrSplit(handler, '.');
  return std::ranges::all_of(parts, [](const std::string& part) {
    return !part.empty() && !absl::ascii_isdigit(part.front()) &&
           std::ranges::all_of(part, [](unsigned char letter) {
             return absl::ascii_isalnum(letter) || letter == '_' || letter == '$' || letter > 0x7F;
           });
  });
}

// Whether the two keep the same time in the coming year.
bool KeepSameTime(absl::TimeZone one, absl::TimeZone other, absl::Time now) {
  for (absl::Time time = now; time < now + absl::Hours(366 * 24); time += absl::Hours(7 * 24)) {
    if (one.At(time).offset != other.At(time).offset) return false;
  }
  return true;
}

class Planner {
 public:
  Planner(store::Namespace& db, const store::Ownership& ownership)
      : jvm_zone_(ownership.java_time_zone),
        encoding_(ownership.encoding),
        now_(store::ReadClock(db.transaction())) {
    Inspection inspection(db, {.detent_columns = true, .jvm_zone = jvm_zone_});
    for (const auto& [name, verdict] : inspection.calendars()) {
      if (verdict.has_java_form || !verdict.fault.empty()) continue;
      const absl::Status status = store::java::EncodeCalendar(verdict.calendar.definition).status();
      if (status.ok()) continue;
      calendar_obstacles_[name] =
          fmt::format("in calendar \"{}\", {}", name, std::string(status.message()));
    }
    inspection.Run([&](const auto& job) { AddJob(job); },
                   [&](const auto& trigger, const auto& verdict) { AddTrigger(trigger, verdict); });
    for (const auto& [handler, no_overlap] : handlers_) {
      classes_.push_back(handler + (no_overlap ? ", with @DisallowConcurrentExecution" : ""));
    }
  }

  ReturnPlan Take() && {
    return {.report = std::move(report_), .amendments = std::move(amendments_)};
  }

 private:
  template <typename Owner>
  [[nodiscard]] std::string ObjectObstacle(const Owner& owner) const {
    const bool fits = owner.raw_data().empty() || encoding_ == store::DataEncoding::kSerialized;
    return fits ? "" : "its data has Java objects, which properties cannot hold";
  }

  void AddJob(const store::ScannedJob& scanned) {
    const v1::Job& job = scanned.stored.job;
    const std::string handler(job.handler());
    const Key key = store::KeyOf(job);
    const std::string obstacle =
        IsClassName(handler) ? ObjectObstacle(job)
                             : fmt::format("its handler, \"{}\", is no Java class name", handler);
    if (!obstacle.empty()) {
      job_obstacles_[key] = fmt::format("in job {}, {}", key.Quoted(), obstacle);
      impossible_.push_back(fmt::format("job {}: {}", key.Quoted(), obstacle));
    } else if (scanned.made_by_detent) {
      handlers_[handler] |= scanned.no_overlap;
    }
    if (!scanned.extras.empty())
      reduced_.push_back(fmt::format("job {}: {}", key.Quoted(), scanned.extras));
  }

  // Returns why Quartz cannot run it, or else puts its schedule into Quartz's terms.
  std::string Translate(const store::ScannedTrigger& scanned, Amendment& amendment) {
    const store::TriggerRow& stored = scanned.stored;
    const v1::Trigger& trigger = stored.definition;
    if (trigger.has_cron() && trigger.cron().expression() == scanned.cron_expression) {
      if (std::string obstacle = TranslateCron(scanned, amendment); !obstacle.empty())
        return obstacle;
    }
    if (const auto job = job_obstacles_.find(stored.job()); job != job_obstacles_.end())
      return job->second;
    if (const auto calendar = calendar_obstacles_.find(std::string(trigger.calendar_name()));
        calendar != calendar_obstacles_.end()) {
      return calendar->second;
    }
    if (trigger.has_daily_time_interval()) {
      const std::string zone(trigger.daily_time_interval().time_zone());
      if (jvm_zone_.empty()) {
        daily_.push_back(fmt::format("trigger {}: {}", stored.key().Quoted(), zone));
      } else if (!KeepSameTime(store::java::ZoneOf(trigger),
                               schedule::FindZone(jvm_zone_).value().zone, now_)) {
        return fmt::format("its hours are in {}, and Quartz would take them to be in {}", zone,
                           jvm_zone_);
      }
    }
    if (store::java::CountsDates(trigger) && stored.progress.next)
      amendment.next = QuartzsVersionOfNext(scanned);
    return ObjectObstacle(trigger);
  }

  static std::string TranslateCron(const store::ScannedTrigger& scanned, Amendment& amendment) {
    const auto translated = store::java::InQuartzDialect(scanned.cron_expression);
    // L in a list is no obstacle to the version that wrote it.
    const bool has_last = scanned.cron_expression.find('L') != std::string::npos;
    if (!translated.ok() && has_last && !scanned.stored.schedule_hash) return "";
    const std::string obstacle =
        !translated.ok() ? std::string(translated.status().message())
        : translated->size() > 1
            ? "Quartz cannot fire on a day of the month or a weekday in one trigger"
        : translated->front().size() > kLongestExpression ? "it is too long in Quartz's dialect"
                                                          : "";
    if (!obstacle.empty()) return fmt::format("cron \"{}\": {}", scanned.cron_expression, obstacle);
    if (translated->front() != scanned.cron_expression)
      amendment.cron_expression = translated->front();
    return "";
  }

  // Quartz would fire Detent's next time, and an hour later its own version of the same.
  static std::optional<absl::Time> QuartzsVersionOfNext(const store::ScannedTrigger& scanned) {
    const v1::Trigger& trigger = scanned.stored.definition;
    const absl::Time next = *scanned.stored.progress.next;
    const auto after = store::java::QuartzTimeAfter(trigger, store::java::ZoneOf(trigger),
                                                    scanned.keeps_hour, absl::ToUnixMillis(next));
    if (!after || absl::FromUnixMillis(*after) - next > store::java::kMostClockDrift)
      return std::nullopt;
    return absl::FromUnixMillis(*after);
  }

  void AddTrigger(const store::ScannedTrigger& scanned, const TriggerVerdict& verdict) {
    const store::TriggerRow& stored = scanned.stored;
    if (scanned.state == "COMPLETE") return;
    const std::string subject = fmt::format("trigger {}: ", stored.key().Quoted());
    Amendment amendment{.trigger = stored.key()};
    if (!verdict.fault.empty() && !stored.schedule_hash) {
      // Java wrote it, and may well read what Detent cannot.
      amendment.lift_error = scanned.state == "ERROR" && stored.error_reason != store::kErrorInJava;
      foreign_.push_back(subject + verdict.fault);
    } else if (const std::string obstacle =
                   verdict.fault.empty() ? Translate(scanned, amendment) : verdict.fault;
               !obstacle.empty()) {
      amendment.error = "Java Quartz cannot run it: " + obstacle;
      impossible_.push_back(subject + obstacle);
    } else {
      if (scanned.state == "ERROR") in_error_.push_back(subject + stored.error_reason);
      if (!scanned.extras.empty()) reduced_.push_back(subject + scanned.extras);
      for (const std::string& difference : verdict.differences)
        differences_.push_back(subject + difference);
    }
    if (!amendment.error.empty() || amendment.lift_error || !amendment.cron_expression.empty() ||
        amendment.next) {
      amendments_.push_back(std::move(amendment));
    }
  }

  std::string jvm_zone_;
  store::DataEncoding encoding_;
  absl::Time now_;

  Report report_;
  Report::Lines& impossible_ =
      report_.Section("Quartz cannot run these; the triggers go back in the ERROR state");
  Report::Lines& in_error_ = report_.Section("In the ERROR state already");
  Report::Lines& reduced_ = report_.Section("Quartz runs these without");
  Report::Lines& classes_ =
      report_.Section("Handlers of jobs made through Detent, which Java must have as job classes");
  Report::Lines& daily_ = report_.Section("Right only if the JVM's default zone is this one");
  Report::Lines& differences_ = report_.Section("Times that differ in Quartz");
  Report::Lines& foreign_ =
      report_.Section("Detent could not read these; they go back as Java left them");

  std::map<Key, std::string> job_obstacles_;
  std::map<std::string, std::string> calendar_obstacles_;
  // Whether any of its jobs forbids overlap.
  std::map<std::string, bool> handlers_;
  std::vector<Amendment> amendments_;
};

}  // namespace

ReturnPlan PlanReturn(store::Namespace& db, const store::Ownership& ownership) {
  return Planner(db, ownership).Take();
}

}  // namespace detent::server::adoption
