// Reads the small pieces of text in schedules and calendars. Letter case and surrounding white
// space never matter. Errors are InvalidArgument, and give the value and the fix.
#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "store/schedule/millis.h"

namespace detent::schedule {

inline constexpr std::array<absl::string_view, 7> kWeekdayNames = {"SUN", "MON", "TUE", "WED",
                                                                   "THU", "FRI", "SAT"};

// Bit n stands for weekday n, and Sunday is 0.
using Weekdays = uint64_t;
inline constexpr Weekdays kEveryWeekday = 0x7f;

template <typename... Parts>
absl::Status Invalid(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

// Puts the name of a field before the text of an error.
absl::Status InField(absl::string_view field, const absl::Status& status);

// Makes a user's text safe to show in a message: quoted, escaped and short.
std::string Quote(absl::string_view text);

// Returns `text` in upper case, trimmed, with single spaces and without a byte order mark.
std::string Tidy(absl::string_view text);

// How many bytes must be added, removed, replaced or swapped with a neighbour to turn `a` into `b`.
size_t EditDistance(absl::string_view a, absl::string_view b);

// Reads nothing but decimal digits. A number that is too large for an int is the largest int.
std::optional<int> ParseDigits(absl::string_view text);

// `MON` or `Monday`. Sunday is 0.
absl::StatusOr<unsigned> ParseWeekday(absl::string_view text);

// Returns the names of `days`, from Sunday on.
std::vector<absl::string_view> NamesOf(Weekdays days);

// `HH:MM`, `HH:MM:SS` or `HH:MM:SS.mmm`.
absl::StatusOr<Millis> ParseTimeOfDay(absl::string_view text);

// `YYYY-MM-DD`, also with slashes, dots or nothing between the parts.
absl::StatusOr<Day> ParseDate(absl::string_view text);

// `MM-DD`.
absl::StatusOr<std::chrono::month_day> ParseMonthDay(absl::string_view text);

}  // namespace detent::schedule
