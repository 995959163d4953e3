// Reads a crontab as Vixie cron and cronie do.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "detent/v1/trigger.pb.h"

namespace detent::cli {

struct CronLine {
  int number = 0;
  // Without a zone where the crontab names none.
  v1::Trigger trigger;
  // From the user column, if there is one.
  std::string user;
  // Up to the first unescaped `%`, and what follows it.
  std::string command;
  std::string input;
  // As set above the line.
  std::map<std::string, std::string> variables;
};

struct Crontab {
  struct Remark {
    int line;
    std::string text;
  };

  bool has_user_column = false;
  std::vector<CronLine> lines;
  // The lines that would not keep their meaning, and why.
  std::vector<Remark> refused;
  // On lines that were carried over.
  std::vector<Remark> notes;
};

// With kUnknown, there is a user column if some command begins with `root`.
enum class CrontabForm : uint8_t { kUnknown, kUser, kSystem };

// Throws a Failure if the file is too long, or its form is in doubt.
Crontab ReadCrontab(const std::string& text, CrontabForm form, absl::Time now);

}  // namespace detent::cli
