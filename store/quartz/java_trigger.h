// A trigger that Java wrote, and the times that Quartz would give it.
#pragma once

#include <optional>
#include <string>

#include "absl/time/time.h"
#include "detent/v1/trigger.pb.h"
#include "store/schedule/millis.h"

namespace detent::store::java {

// Puts into Detent's terms what only Java writes: a missing zone, a malformed cron expression, a
// start or end beyond the times that can fire, and a `next` time that Quartz has let drift.
void ReadAsJavaMeant(const std::string& jvm_zone, v1::Trigger& trigger,
                     std::optional<absl::Time>& next);

// Whether it is a calendar interval of days or more.
bool CountsDates(const v1::Trigger& trigger);

// The most by which clock changes move Quartz's times from Detent's.
inline constexpr absl::Duration kMostClockDrift = absl::Hours(2);

// Quartz's getFireTimeAfter(), faults included, for a daily trigger or one that counts dates.
// `trigger` must compile, and `zone` be its zone. `keeps_hour` is preserveHourOfDay.
std::optional<schedule::Millis> QuartzTimeAfter(const v1::Trigger& trigger, absl::TimeZone zone,
                                                bool keeps_hour, schedule::Millis after);

// Of a trigger that compiles; UTC for a simple one.
absl::TimeZone ZoneOf(const v1::Trigger& trigger);

}  // namespace detent::store::java
