// Schedules in plain English.
#pragma once

#include <string>
#include <vector>

#include "absl/time/time.h"
#include "detent/v1/trigger.pb.h"
#include "store/schedule/calendar.h"

namespace detent::schedule {

// Such as `At 02:30 on Monday to Friday (Europe/Berlin)`. A missing start time is `now`, and a past
// one is mentioned only through its effects. Empty if the schedule cannot be read.
std::string Describe(const v1::Trigger& trigger, absl::Time now);

// Whole sentences on what the schedule does that its author may not expect.
std::vector<std::string> NotesOn(const v1::Trigger& trigger, absl::Time now);

v1::CronDialect DialectOf(const v1::Trigger& trigger);

// Empty if the schedule has none.
std::string ZoneNameOf(const v1::Trigger& trigger);

// UTC if the schedule has none, or one that is not known.
absl::TimeZone ZoneOf(const v1::Trigger& trigger);

struct ClockChange {
  absl::Time time;
  absl::Duration shift;
  // The change and its effect, in whole sentences.
  std::string text;
};

// The changes of the schedule's zone in the year after `from` that have an effect on it. A missing
// start time is `now`. `calendar` may be null.
std::vector<ClockChange> FindClockChanges(const v1::Trigger& trigger, const Calendar* calendar,
                                          absl::Time now, absl::Time from);

}  // namespace detent::schedule
