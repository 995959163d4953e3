// Clock changes, and how Java's calendar arithmetic meets them.
#pragma once

#include <algorithm>
#include <vector>

#include "absl/time/time.h"
#include "store/schedule/millis.h"

namespace detent::store::java {

using schedule::Millis;

struct ClockChange {
  Millis instant = 0;
  // Local time less UTC.
  Millis offset_before = 0;
  Millis offset_after = 0;

  [[nodiscard]] bool skips() const { return offset_after > offset_before; }
  // The local times that it skips or repeats: the first of them, and the first after them.
  [[nodiscard]] Millis first_local() const {
    return instant + std::min(offset_before, offset_after);
  }
  [[nodiscard]] Millis end_local() const { return instant + std::max(offset_before, offset_after); }
  [[nodiscard]] Millis length() const { return end_local() - first_local(); }
};

// Those after `from` and up to `until`.
std::vector<ClockChange> ClockChanges(absl::TimeZone zone, Millis from, Millis until);

Millis LocalTime(absl::TimeZone zone, Millis instant);

// As GregorianCalendar resolves it: a repeated time is its second occurrence, and a skipped one
// moves later by the gap.
Millis InstantOf(absl::TimeZone zone, Millis local);

// GregorianCalendar.add().
Millis AddDays(absl::TimeZone zone, Millis instant, int64_t days);
Millis AddMonths(absl::TimeZone zone, Millis instant, int64_t months);

}  // namespace detent::store::java
