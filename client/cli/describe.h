// The API's messages in words.
#pragma once

#include <string>
#include <string_view>

#include "absl/time/time.h"
#include "client/cli/terminal.h"
#include "client/cli/text.h"
#include "client/client.h"
#include "store/schedule/describe.h"

namespace detent::cli {

using schedule::ZoneNameOf;

bool IsDefaultGroup(std::string_view group);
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

// The arguments of the command that lifts `pause` from `trigger`.
std::string ResumeArguments(const v1::Pause& pause, const v1::Trigger& trigger);
// Those of a command that serves `handler`.
std::string WorkerArguments(std::string_view handler);

// `Mon  2030-04-01 09:00:00 +02:00`.
std::string WithWeekday(absl::Time time, absl::TimeZone zone);
// Prints the schedule in words, how it was read, its times, and what may be unexpected about them.
void PrintPreview(const v1::PreviewScheduleResponse& preview, absl::TimeZone zone);
// The same for a stored trigger, with what holds it up.
void PrintNextTimes(const Client& client, const v1::Trigger& trigger, absl::TimeZone zone);

}  // namespace detent::cli
