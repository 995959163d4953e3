// Finds the days on which an iCalendar file has events.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/time/civil_time.h"
#include "absl/time/time.h"

namespace detent::cli {

// What becomes of an event that takes only part of a day, since a calendar lists whole days.
enum class TimedEvents : uint8_t { kRefuse, kWholeDays, kIgnore };

struct IcalendarOptions {
  // Missing means the zone that the file names, or UTC.
  std::optional<absl::TimeZone> zone;
  TimedEvents timed = TimedEvents::kRefuse;
  // No repetition of an event begins after this day.
  absl::CivilDay until;
};

struct EventDays {
  // At least one.
  std::set<absl::CivilDay> days;
  absl::TimeZone zone;
  // What was assumed or left out.
  std::vector<std::string> notes;
};

// Throws a Failure that names the file, and the line on which the event begins.
EventDays ReadIcalendar(const std::string& path, const IcalendarOptions& options);

}  // namespace detent::cli
