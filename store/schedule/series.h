// The times of each kind of schedule, before start and end times and calendars apply.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "absl/time/time.h"
#include "store/schedule/clock_set.h"
#include "store/schedule/cron.h"
#include "store/schedule/millis.h"
#include "store/schedule/text.h"

namespace detent::schedule {

// Consecutive times of a series that are regular enough to be counted without being visited.
struct Burst {
  Millis first = 0;
  // The pattern holds up to, but not including, this instant.
  Millis end = 0;
  // The times are `step` apart or, if there is a `clock`, its members counted from `midnight`.
  Millis step = 1;
  const ClockSet* clock = nullptr;
  Millis midnight = 0;

  // Returns how many of the times are earlier than `time`, which is from `first` to `end`.
  [[nodiscard]] int64_t CountBefore(Millis time) const;

  // Returns the time with `index` times before it. One past the last gives `end` or later.
  [[nodiscard]] Millis At(int64_t index) const;
};

// A set of instants. Immutable.
class Series {
 public:
  Series() = default;
  Series(const Series&) = delete;
  Series& operator=(const Series&) = delete;
  virtual ~Series() = default;

  // Returns a burst that begins with the first time at or after `from`, which is from the epoch to
  // kEndOfTime. The burst may point into the series.
  [[nodiscard]] virtual std::optional<Burst> From(Millis from) const = 0;
};

// `start` and then every `step`, `repeats` times or for ever. The steps go back before it too.
std::shared_ptr<const Series> ElapsedSeries(Millis start, Millis step,
                                            std::optional<int64_t> repeats = std::nullopt);

// If the hour field has all 24 hours, every instant whose local time matches. Otherwise a repeated
// local time counts once, at its first occurrence, and skipped ones count once in all, at the
// instant of the change.
std::shared_ptr<const Series> CronSeries(const Cron& cron, absl::TimeZone zone);

struct DateInterval {
  enum class Unit : uint8_t { kDays, kMonths };

  int64_t length = 1;
  Unit unit = Unit::kDays;
  // Leave out a local time that a clock change skips, instead of moving it later by the gap.
  bool drop_skipped = false;
};

// `start`, and its local time of day at each interval before and after it. Every date is counted
// from the start, so that a short month does not shift the others.
std::shared_ptr<const Series> DateSeries(Millis start, DateInterval interval, absl::TimeZone zone);

struct DailyWindow {
  // Times of day, both included.
  Millis opens = 0;
  Millis closes = 0;
  // At least one.
  Weekdays days = kEveryWeekday;
  Millis step = 1;
};

// Each chosen day's opening and then every step of elapsed time, up to its close.
std::shared_ptr<const Series> DailySeries(DailyWindow window, absl::TimeZone zone);

}  // namespace detent::schedule
