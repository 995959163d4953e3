#include "store/schedule/calendar.h"

#include <algorithm>
#include <cstdint>
#include <variant>
#include <vector>

#include "store/schedule/zone.h"

namespace detent::schedule {

Millis ClockRange::NextInside(Millis time) const {
  if (inverted) {
    return time >= begin && time < end ? end : time;
  }
  return time < end ? std::max(time, begin) : kDay;
}

Millis ClockRange::NextOutside(Millis time) const {
  return ClockRange{.begin = begin, .end = end, .inverted = !inverted}.NextInside(time);
}

Millis Calendar::Stretch::NextIncluded(Millis time) const {
  // Leaving one rule's hours may enter another's, so go round until none objects.
  for (Millis before = time - 1; time != before;) {
    before = time;
    for (const RuleInForce& in_force : rules_) {
      if (time >= end_) {
        return end_;
      }
      const auto leave = [&](const auto& hours) {
        return hours.NextOutside(time - in_force.midnight);
      };
      time = in_force.midnight + std::visit(leave, in_force.rule->hours);
    }
  }
  return time;
}

Millis Calendar::Stretch::NextExcluded(Millis time) const {
  Millis earliest = end_;
  for (const RuleInForce& in_force : rules_) {
    const auto enter = [&](const auto& hours) {
      return hours.NextInside(time - in_force.midnight);
    };
    earliest = std::min(earliest, in_force.midnight + std::visit(enter, in_force.rule->hours));
  }
  return earliest;
}

std::vector<int64_t> Calendar::Stretch::Shape() const {
  std::vector<int64_t> shape;
  for (const RuleInForce& in_force : rules_) {
    shape.insert(shape.end(), {in_force.index, begin_ - in_force.midnight});
  }
  return shape;
}

bool Calendar::Excludes(absl::Time time) const {
  const Millis instant = FloorMillis(time);
  return StretchFrom(instant).NextExcluded(instant) == instant;
}

Calendar::Stretch Calendar::StretchFrom(Millis begin) const {
  Stretch stretch;
  stretch.begin_ = begin;
  stretch.end_ = begin + kDay;
  for (const Rule& rule : rules_) {
    const Millis local = begin + OffsetAt(rule.zone, begin);
    const Millis midnight = begin - TimeOfDay(local);
    stretch.end_ = SteadyUntil(rule.zone, begin, std::min(stretch.end_, midnight + kDay));
    if (rule.applies_on(DayOf(local))) {
      stretch.rules_.push_back(
          {.index = &rule - rules_.data(), .rule = &rule, .midnight = midnight});
    }
  }
  return stretch;
}

}  // namespace detent::schedule
