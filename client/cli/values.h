// Reads values as people type them. Letter case and surrounding white space never matter. Every
// function returns InvalidArgument, quoting the value and saying what to write, for one that is
// malformed or could mean two things.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "detent/v1/trigger.pb.h"

namespace detent::cli {

// Returns the error that the parsers share: `"text" problem`.
absl::Status BadValue(const std::string& text, const std::string& problem);

// Returns `text` in lower case with single spaces, or "?" if it is too long to be a value.
std::string Normalize(const std::string& text);

absl::StatusOr<int32_t> ParseInteger(const std::string& text, int32_t min, int32_t max);
// `1.5`, or `150%`.
absl::StatusOr<double> ParseNumber(const std::string& text);

// `90s`, `1h30m`, `1.5 hours`, `2d`, `PT5M`. A day is 24 hours.
absl::StatusOr<absl::Duration> ParseDuration(const std::string& text);

// How often something repeats. At least one of the two forms is set.
struct Interval {
  // Missing for months and years.
  std::optional<absl::Duration> elapsed;
  // Set for a whole number of days, weeks, months or years.
  v1::Unit unit = v1::UNIT_UNSPECIFIED;
  int32_t count = 0;
};
// A duration, or `3 months`, `1y`, `day`.
absl::StatusOr<Interval> ParseInterval(const std::string& text);

// `KEY=VALUE`. The value is kept exactly.
absl::StatusOr<std::pair<std::string, std::string>> ParseKeyValue(const std::string& text);

// `MON-FRI`, `sat,sun`, `Friday-Monday`, `weekdays`. Returns `MON` to `SUN`, in that order.
absl::StatusOr<std::vector<std::string>> ParseWeekdays(const std::string& text);

// Reads `timed-out` or the whole name as FIRE_STATE_TIMED_OUT, and returns its number.
absl::StatusOr<int> ParseEnum(const google::protobuf::EnumDescriptor& type,
                              const std::string& text);

// The reverse of ParseEnum.
std::string EnumWord(const google::protobuf::EnumDescriptor& type, int number);
template <typename Enum>
std::string EnumWord(Enum value) {
  return EnumWord(*google::protobuf::GetEnumDescriptor<Enum>(), value);
}

// Returns the words that ParseEnum reads, with commas.
std::string EnumWords(const google::protobuf::EnumDescriptor& type);

}  // namespace detent::cli
