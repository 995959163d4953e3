// Numbers, spans and times as people write them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "store/schedule/millis.h"

namespace detent::schedule {

// `a`, `a and b`, `a, b and c`.
std::string ListOf(const std::vector<std::string>& items);

// Names rising values, with three or more in a row as a range: `1, 3 and 9 to 17`.
std::string RangesOf(const std::vector<int>& values, const std::function<std::string(int)>& name);

// `1 day`, `2 days`.
std::string CountOf(int64_t count, absl::string_view unit);

// `1st`, `22nd`.
std::string Ordinal(int number);

// `1 hour 30 minutes`.
std::string SpanText(absl::Duration span);

// `09:30`, with seconds and milliseconds where it has them.
std::string ClockText(Millis time_of_day);

// `Fri 2030-03-01 09:30`.
std::string LocalText(absl::Time time, absl::TimeZone zone);

// The same with the zone's abbreviation.
std::string InstantText(absl::Time time, absl::TimeZone zone);

// Cuts UTF-8 text that has more than `bytes`, between two characters, and marks the cut.
std::string Abridged(std::string text, size_t bytes);

// Makes the first letter a capital.
std::string Capitalized(std::string text);

}  // namespace detent::schedule
