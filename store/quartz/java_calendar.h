// Quartz's six calendars, as Java serializes them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "detent/v1/calendar.pb.h"

namespace detent::store::java {

struct DecodedCalendar {
  // Without a name.
  v1::Calendar calendar;
  // Where Quartz does not do what the calendar seems to say. `calendar` follows Quartz.
  std::vector<std::string> oddities;
};

// A calendar without a zone is in `jvm_zone`. DataLoss if it is malformed or of another class.
absl::StatusOr<DecodedCalendar> DecodeCalendar(std::string_view bytes, const std::string& jvm_zone);

// Fails, with the reason, if Quartz cannot express the calendar.
absl::StatusOr<std::string> EncodeCalendar(const v1::Calendar& calendar);

}  // namespace detent::store::java
