// Reads and checks single fields of a trigger. Errors begin with the name of the field.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "detent/v1/trigger.pb.h"
#include "google/protobuf/duration.pb.h"
#include "google/protobuf/timestamp.pb.h"
#include "store/schedule/millis.h"
#include "store/schedule/series.h"

namespace detent::schedule {

// In RFC 3339.
std::string FormatInstant(const google::protobuf::Timestamp& time);

// Rounds up. The instant must be after the epoch, since a stored 0 means none, and before the year
// 10000.
absl::StatusOr<Millis> ReadInstant(absl::string_view field,
                                   const google::protobuf::Timestamp& time);

// Rounds up. The span must be from 0 to `longest`.
absl::StatusOr<Millis> ReadSpan(absl::string_view field, const google::protobuf::Duration& span,
                                Millis longest = kEndOfTime);

// Reads the hours and weekdays, with their defaults, but not the step.
absl::StatusOr<DailyWindow> ReadWindow(const v1::DailyTimeIntervalSchedule& schedule);

}  // namespace detent::schedule
