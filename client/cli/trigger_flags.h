// The flags that define a trigger, which several commands share.
#pragma once

#include "client/cli/command.h"

namespace detent::cli {

// When it fires.
Flags ScheduleFlags();
// How it fires: priority, misfire rule and jitter.
Flags FiringFlags();

// Each lays the flags that were given over `trigger`, and leaves the rest of it alone. A new
// schedule takes the zone of the former unless --tz is given, but not its start. `cron` is an
// expression that was given without --cron.
void ReadScheduleFlags(const Invocation& call, v1::Trigger& trigger, const std::string& cron = "");
void ReadFiringFlags(const Invocation& call, v1::Trigger& trigger);

// Gives a trigger that has no schedule a calendar interval for whole days and longer units, and a
// simple one otherwise.
void SetInterval(const Interval& every, v1::Trigger& trigger);
// Does nothing to a schedule that has no zone.
void SetZone(const std::string& name, v1::Trigger& trigger);

bool HasSchedule(const Invocation& call);
// Throws unless `trigger` has a schedule.
void RequireSchedule(const v1::Trigger& trigger);

}  // namespace detent::cli
