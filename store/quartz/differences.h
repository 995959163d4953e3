// Where Quartz and Detent would give a trigger different times.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "detent/v1/calendar.pb.h"
#include "detent/v1/trigger.pb.h"
#include "store/schedule/calendar.h"
#include "store/schedule/progress.h"

namespace detent::store::java {

struct Difference {
  // No earlier time is affected.
  absl::Time from;
  // Begins with the cause.
  std::string reason;
};

// A stored calendar, or none if `compiled` is null.
struct KnownCalendar {
  v1::Calendar definition;
  std::shared_ptr<const schedule::Calendar> compiled;
};

// The first difference of each kind in about five years from `progress.next` or `now`, whichever is
// later. `keeps_hour` is Quartz's preserveHourOfDay. Fails if the trigger does not compile.
absl::StatusOr<std::vector<Difference>> FindDifferences(const v1::Trigger& trigger,
                                                        const schedule::Progress& progress,
                                                        bool keeps_hour,
                                                        const KnownCalendar& calendar,
                                                        absl::Time now);

}  // namespace detent::store::java
