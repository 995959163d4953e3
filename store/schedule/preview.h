// Where a new trigger begins, and the times at which it would fire.
#pragma once

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "detent/v1/trigger.pb.h"
#include "store/schedule/calendar.h"
#include "store/schedule/progress.h"
#include "store/schedule/timeline.h"

namespace detent::schedule {

// A new one-off that is further in the past than this is to be refused.
inline constexpr absl::Duration kMaxOneOffAge = absl::Hours(30 * 24);

// Returns the progress of a trigger stored at `now`. A one-off keeps its own time, however old. A
// repeating trigger begins with its first time or, if its start is further past than the misfire
// threshold, with its first time at or after `now`. `next` is empty if it can never fire.
Progress BeginNew(const Timeline& timeline, const MisfirePolicy& policy, absl::Time now);

// Moves past the times up to and including `until` as if they had fired, using up repeats.
void FireThrough(const Timeline& timeline, absl::Time until, Progress& progress);

// Returns up to `count` of the times from `progress` on that are later than `after`.
std::vector<absl::Time> TimesAfter(const Timeline& timeline, Progress progress, absl::Time after,
                                   int count);

// Returns up to `count` times of a trigger stored at `after`: those strictly later than `after`,
// with two exceptions that would fire at once. A simple or calendar interval schedule without a
// start time begins with `after` itself, and a past one-off is shown unless it is too old to store.
// `calendar` may be null.
absl::StatusOr<std::vector<absl::Time>> Preview(const v1::Trigger& normalized,
                                                std::shared_ptr<const Calendar> calendar,
                                                absl::Time after, int count);

}  // namespace detent::schedule
