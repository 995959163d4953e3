// Reads dates, times of day and zones as people type them. Errors are as in values.h.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/time/civil_time.h"
#include "absl/time/time.h"

namespace detent::cli {

// An IANA name in any letter case, or an offset such as `GMT+02:00`.
absl::StatusOr<absl::TimeZone> ParseZone(const std::string& text);
// As the API spells it.
std::string NameOf(absl::TimeZone zone);

// `2030-03-01`, `2030/3/1`, `1 March 2030`, `Mar 1, 2030`, and `25/12/2030` where only one order of
// day and month is possible.
absl::StatusOr<absl::CivilDay> ParseDate(const std::string& text);
// The same, or `today`, `tomorrow` or `yesterday`.
absl::StatusOr<absl::CivilDay> ParseDay(const std::string& text, absl::CivilDay today);

// `12-25`, `Dec 25` or `25 December`. Returns `MM-DD`.
absl::StatusOr<std::string> ParseDayOfYear(const std::string& text);

// Both ends as `HH:MM:SS`, with `.mmm` if there is a fraction.
struct Window {
  std::string start;
  std::string end;
};
// `09:00-17:30` or `9am to 5:30pm`.
absl::StatusOr<Window> ParseWindow(const std::string& text);

// A date with an optional time of day and offset; `today`, `tomorrow` or `yesterday` in place of
// the date; `now`, `in 20m` or `2h ago`. Without an offset it is read in `zone`, and refused if a
// clock change skips or repeats it. A date alone is the start of that day.
absl::StatusOr<absl::Time> ParseInstant(const std::string& text, absl::TimeZone zone,
                                        absl::Time now);

}  // namespace detent::cli
