// The scheduled times of a trigger.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "absl/time/time.h"
#include "store/schedule/calendar.h"
#include "store/schedule/millis.h"

namespace detent::schedule {

class Series;

// A run of consecutive scheduled times, both ends included.
struct TimeRun {
  absl::Time first;
  absl::Time last;
  int64_t count = 0;
};

// A schedule's times between a start and an end, less those that a calendar excludes. They are
// whole milliseconds. Cheap to copy, and its const methods are safe from any thread.
class Timeline {
 public:
  // A search ends once the calendar has excluded every time on this many days that had any.
  static constexpr int kMaxExcludedDays = 20'000;

  struct Limits {
    Millis start = 0;
    // The first instant that is too late.
    Millis stop = kEndOfTime;
    std::optional<int64_t> repeat_count;
    // May be null.
    std::shared_ptr<const Calendar> calendar;
  };

  // A simple schedule. `interval` may be 0 if the repeat count is.
  Timeline(Millis interval, Limits limits);

  // Any other schedule. Its repeat count limits fires, not times, so the caller applies it.
  Timeline(std::shared_ptr<const Series> series, Limits limits);

  [[nodiscard]] absl::Time start() const { return absl::FromUnixMillis(limits_.start); }

  // Of a simple or daily schedule, and 0 for `at`. Empty if forever or not applicable.
  [[nodiscard]] std::optional<int64_t> repeat_count() const { return limits_.repeat_count; }

  // True for `at` too.
  [[nodiscard]] bool is_simple() const { return simple_interval_.has_value(); }

  // `at`, or a simple schedule with a repeat count of 0.
  [[nodiscard]] bool is_one_off() const { return is_simple() && limits_.repeat_count == 0; }

  // Returns the first time at or after `from`.
  [[nodiscard]] std::optional<absl::Time> First(absl::Time from) const;

  // Returns the first time strictly later than `after`.
  [[nodiscard]] std::optional<absl::Time> Next(absl::Time after) const;

  // Returns the times t with after < t <= until, if any. The cost grows with days, not times.
  [[nodiscard]] std::optional<TimeRun> Between(absl::Time after, absl::Time until) const;

  // Returns the last time at or before `until`.
  [[nodiscard]] std::optional<absl::Time> Last(absl::Time until) const;

  // Returns the same schedule as if it had always been running. One with a repeat count has no
  // further times, and is returned as it is.
  [[nodiscard]] Timeline Backdated() const;

  // Returns how many whole intervals of a simple schedule fit in `span`; 0 for other schedules.
  [[nodiscard]] int64_t IntervalsIn(absl::Duration span) const;

  // Gives a simple schedule a new repeat count and, unless that is past its end time, a new start.
  // Returns whether the start moved.
  bool Restart(absl::Time start, std::optional<int64_t> repeat_count);

 private:
  Limits limits_;
  std::optional<Millis> simple_interval_;
  std::shared_ptr<const Series> series_;
};

}  // namespace detent::schedule
