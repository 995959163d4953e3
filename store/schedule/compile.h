// Turns the API's messages into timelines and calendars, checking them on the way.
//
// Errors are InvalidArgument. Their text begins with the path of the faulty field within the
// message, such as `cron.expression: `, and gives the value and the fix.
#pragma once

#include <cstdint>
#include <memory>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "detent/v1/calendar.pb.h"
#include "detent/v1/trigger.pb.h"
#include "store/schedule/calendar.h"
#include "store/schedule/progress.h"
#include "store/schedule/timeline.h"

namespace detent::schedule {

// Checks the schedule, start and end times and misfire fields of `trigger` and rewrites them in
// the form in which they are stored and compared: zones named and in their proper case, weekdays
// as ordered `SUN` to `SAT`, times of day as `HH:MM:SS`, instants rounded up to milliseconds, the
// misfire rule named, and a default threshold or jitter cleared. A simple schedule with a start
// time but no interval becomes `at`. A missing start time stays missing.
absl::Status NormalizeSchedule(v1::Trigger& trigger);

// Returns the times of `trigger` less those that `calendar`, which may be null, excludes. A missing
// start time is `default_start`. Cheap enough for every fire, and safe from any thread.
absl::StatusOr<Timeline> CompileTimeline(const v1::Trigger& trigger,
                                         std::shared_ptr<const Calendar> calendar,
                                         absl::Time default_start);

MisfirePolicy CompileMisfirePolicy(const v1::Trigger& trigger);

// What to do with a chain that excludes all time. Storing one is a mistake, but one that is only
// previewed, or that Quartz stored, simply leaves its triggers no time.
enum class TotalExclusion : uint8_t { kRefuse, kAllow };

// Does not look at names or descriptions.
absl::StatusOr<std::shared_ptr<const Calendar>> CompileCalendar(
    const v1::Calendar& calendar, TotalExclusion total_exclusion = TotalExclusion::kRefuse);

}  // namespace detent::schedule
