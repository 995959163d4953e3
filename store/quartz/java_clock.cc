#include "store/quartz/java_clock.h"

#include <chrono>

#include "store/schedule/zone.h"

namespace detent::store::java {

using schedule::DayOf;
using schedule::kDay;
using schedule::OffsetAt;

std::vector<ClockChange> ClockChanges(absl::TimeZone zone, Millis from, Millis until) {
  std::vector<ClockChange> changes;
  absl::TimeZone::CivilTransition next;
  while (zone.NextTransition(absl::FromUnixMillis(from), &next)) {
    const Millis before = OffsetAt(zone, from);
    from = ((next.from - absl::CivilSecond()) * schedule::kSecond) - before;
    if (from > until) break;
    // A zone may change only its name.
    if (next.from != next.to) changes.push_back({from, before, OffsetAt(zone, from)});
  }
  return changes;
}

Millis LocalTime(absl::TimeZone zone, Millis instant) { return instant + OffsetAt(zone, instant); }

Millis InstantOf(absl::TimeZone zone, Millis local) {
  const schedule::Placement placement = schedule::Place(zone, local);
  const bool repeated = placement.kind == schedule::Placement::Kind::kRepeated;
  return repeated ? local - OffsetAt(zone, placement.change) : placement.instant;
}

Millis AddDays(absl::TimeZone zone, Millis instant, int64_t days) {
  const Millis elapsed = instant + (days * kDay);
  const Millis offset = OffsetAt(zone, instant);
  const Millis corrected = elapsed + offset - OffsetAt(zone, elapsed);
  if (corrected == elapsed) return elapsed;
  return DayOf(LocalTime(zone, corrected)) == DayOf(elapsed + offset) ? corrected : elapsed;
}

Millis AddMonths(absl::TimeZone zone, Millis instant, int64_t months) {
  const Millis local = LocalTime(zone, instant);
  const auto date = std::chrono::year_month_day(DayOf(local)) + std::chrono::months(months);
  const schedule::Day day =
      std::min<schedule::Day>(date, date.year() / date.month() / std::chrono::last);
  return InstantOf(zone, schedule::MidnightOf(day) + schedule::TimeOfDay(local));
}

}  // namespace detent::store::java
