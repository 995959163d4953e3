// The API's messages in words.
#pragma once

#include <string>
#include <string_view>

#include "absl/time/time.h"
#include "client/cli/text.h"
#include "client/client.h"

namespace detent::cli {

// Times are whole milliseconds throughout the API.
absl::Time ToTime(const google::protobuf::Timestamp& time);
absl::Duration ToSpan(const google::protobuf::Duration& span);
google::protobuf::Timestamp ToTimestamp(absl::Time time);
google::protobuf::Duration ToDuration(absl::Duration span);

// `name`, or `name (group)` outside the default group.
std::string Qualified(std::string_view name, std::string_view group);
// The ` --group GROUP` that a suggested command needs, if any.
std::string GroupOption(std::string_view group);

// The zone of the trigger's schedule, or `otherwise` if it has none that is known here.
absl::TimeZone ZoneOf(const v1::Trigger& trigger, absl::TimeZone otherwise);

std::string DescribeSchedule(const v1::Trigger& trigger, absl::TimeZone zone);
// Which layer it is, since when and why.
std::string DescribePause(const v1::Pause& pause);

// The cells under SCHEDULE, STATE, NEXT and NOTE. `zone` is for a schedule without its own.
Table::Row TriggerCells(const v1::Trigger& trigger, absl::TimeZone zone);

// Each prints one field a line.
void PrintJob(const v1::Job& job);
void PrintTrigger(const v1::Trigger& trigger, absl::TimeZone zone);

// Prints fire times with their weekdays.
void PrintTimes(const google::protobuf::RepeatedPtrField<google::protobuf::Timestamp>& times,
                absl::TimeZone zone);
// Prints the next few times of a stored trigger, and what holds it up.
void PrintNextTimes(const Client& client, const v1::Trigger& trigger, absl::TimeZone zone);

}  // namespace detent::cli
