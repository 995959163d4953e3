// Exclusion calendars: the times at which a trigger does not fire.
#pragma once

#include <cstdint>
#include <functional>
#include <utility>
#include <variant>
#include <vector>

#include "absl/time/time.h"
#include "store/schedule/clock_set.h"
#include "store/schedule/millis.h"

namespace detent::schedule {

// The times of day from `begin` up to but not including `end`, or if `inverted` all the others.
struct ClockRange {
  Millis begin = 0;
  Millis end = kDay;
  bool inverted = false;

  // As in ClockSet.
  [[nodiscard]] Millis NextInside(Millis time) const;
  [[nodiscard]] Millis NextOutside(Millis time) const;
};

// A chain of rules, any of which excludes a time. Immutable, so threads may share one.
class Calendar {
 public:
  // Every kind of calendar excludes certain `hours` of certain local days.
  struct Rule {
    absl::TimeZone zone;
    std::function<bool(Day)> applies_on;
    std::variant<ClockRange, ClockSet> hours;
  };

  // A span, a day at most, in which no rule's date or offset changes. It points into its calendar.
  class Stretch {
   public:
    // The first instant after the stretch.
    [[nodiscard]] Millis end() const { return end_; }

    // These return the first such instant from `time` on, or end().
    [[nodiscard]] Millis NextIncluded(Millis time) const;
    [[nodiscard]] Millis NextExcluded(Millis time) const;

    // Stretches of one calendar that have the same shape exclude the same times, counted from
    // their beginnings.
    [[nodiscard]] std::vector<int64_t> Shape() const;

   private:
    friend class Calendar;

    struct RuleInForce {
      int64_t index;
      const Rule* rule;
      // The instant that would read 00:00 at the present offset.
      Millis midnight;
    };

    Millis begin_ = 0;
    Millis end_ = 0;
    std::vector<RuleInForce> rules_;
  };

  explicit Calendar(std::vector<Rule> rules) : rules_(std::move(rules)) {}

  [[nodiscard]] bool Excludes(absl::Time time) const;

  [[nodiscard]] Stretch StretchFrom(Millis begin) const;

 private:
  std::vector<Rule> rules_;
};

}  // namespace detent::schedule
