// Cron expressions, as sets of local times.
#pragma once

#include <bitset>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "store/schedule/clock_set.h"
#include "store/schedule/millis.h"
#include "store/schedule/text.h"

namespace detent::schedule {

// A parsed cron expression. It knows no zone.
struct Cron {
  // What a year field can name.
  static constexpr int kFirstYear = 1970;
  static constexpr int kLastYear = 2199;

  // Bit n stands for day n, or in the `before_last` sets for n days before the month's last.
  struct MonthDays {
    uint64_t listed = 0;
    uint64_t before_last = 0;
    uint64_t weekday_nearest = 0;
    uint64_t weekday_nearest_before_last = 0;
  };

  struct WeekDays {
    static constexpr int kEvery = 0;
    static constexpr int kLast = -1;

    Weekdays listed = kEveryWeekday;
    // Which of them in the month: 1 to 5, kEvery or kLast.
    int occurrence = kEvery;
  };

  // Returns InvalidArgument, naming the faulty field, if `text` is in neither Quartz's dialect nor
  // Unix's.
  static absl::StatusOr<Cron> Parse(absl::string_view text);

  // Returns the one spelling of `text` that is stored.
  static std::string Normalize(absl::string_view text);

  [[nodiscard]] bool Matches(Day day) const;

  // Returns the first matching local time at or after `local`, or nullopt if there is none.
  [[nodiscard]] std::optional<Millis> FirstMatch(Millis local) const;

  bool is_unix = false;
  ClockSet clock;
  MonthDays month_days;
  WeekDays week_days;
  // A day need match only one of the two day fields.
  bool either_day = false;
  // Bit n stands for month n.
  uint64_t months = 0;
  // Bit 0 stands for kFirstYear. Empty is every year.
  std::optional<std::bitset<kLastYear - kFirstYear + 1>> years;
};

}  // namespace detent::schedule
