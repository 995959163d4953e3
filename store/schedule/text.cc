#include "store/schedule/text.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <limits>
#include <numeric>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/time/time.h"

namespace detent::schedule {
namespace {

constexpr size_t kMaxQuotedBytes = 60;

// Reads a date in one of Abseil's formats.
std::optional<Day> ReadDate(absl::string_view format, absl::string_view text) {
  absl::Time time;
  if (!absl::ParseTime(format, text, &time, nullptr) || time < absl::UnixEpoch() ||
      time >= absl::FromUnixMillis(kEndOfTime)) {
    return std::nullopt;
  }
  return DayOf(absl::ToUnixMillis(time));
}

}  // namespace

absl::Status InField(absl::string_view field, const absl::Status& status) {
  return {status.code(), absl::StrCat(field, ": ", status.message())};
}

std::string Quote(absl::string_view text) {
  return absl::StrCat("\"", absl::CHexEscape(text.substr(0, kMaxQuotedBytes)),
                      text.size() > kMaxQuotedBytes ? "...\"" : "\"");
}

std::string Tidy(absl::string_view text) {
  // A byte order mark and a no-break space come along unseen when text is pasted.
  std::string tidy = absl::StrReplaceAll(text, {{"\xEF\xBB\xBF", ""}, {"\xC2\xA0", " "}});
  std::ranges::replace_if(tidy, absl::ascii_isspace, ' ');
  absl::RemoveExtraAsciiWhitespace(&tidy);
  absl::AsciiStrToUpper(&tidy);
  return tidy;
}

size_t EditDistance(absl::string_view a, absl::string_view b) {
  // The distances to each beginning of `b`, from the last three beginnings of `a`.
  std::vector<size_t> row(b.size() + 1);
  std::vector<size_t> above = row;
  std::vector<size_t> two_above = row;
  std::iota(row.begin(), row.end(), 0);
  for (size_t i = 0; i < a.size(); ++i) {
    two_above.swap(above);
    above.swap(row);
    row[0] = i + 1;
    for (size_t j = 0; j < b.size(); ++j) {
      row[j + 1] = std::min({above[j] + (a[i] == b[j] ? 0 : 1), above[j + 1] + 1, row[j] + 1});
      if (i > 0 && j > 0 && a[i] == b[j - 1] && a[i - 1] == b[j]) {
        row[j + 1] = std::min(row[j + 1], two_above[j - 1] + 1);
      }
    }
  }
  return row.back();
}

std::optional<int> ParseDigits(absl::string_view text) {
  if (text.empty() || !std::ranges::all_of(text, absl::ascii_isdigit)) {
    return std::nullopt;
  }
  int value = 0;
  return absl::SimpleAtoi(text, &value) ? value : std::numeric_limits<int>::max();
}

absl::StatusOr<unsigned> ParseWeekday(absl::string_view text) {
  constexpr std::array<absl::string_view, 7> kFullNames = {
      "SUNDAY", "MONDAY", "TUESDAY", "WEDNESDAY", "THURSDAY", "FRIDAY", "SATURDAY"};
  const std::string name = Tidy(text);
  for (unsigned day = 0; day < kFullNames.size(); ++day) {
    if (name.size() >= 3 && absl::StartsWith(kFullNames[day], name)) {
      return day;
    }
  }
  return Invalid(Quote(text), " is not a weekday; name one day in each entry, from MON to SUN");
}

std::vector<absl::string_view> NamesOf(Weekdays days) {
  std::vector<absl::string_view> names;
  for (size_t day = 0; day < kWeekdayNames.size(); ++day) {
    if (((days >> day) & 1U) != 0) {
      names.push_back(kWeekdayNames[day]);
    }
  }
  return names;
}

absl::StatusOr<Millis> ParseTimeOfDay(absl::string_view text) {
  const std::string tidy = Tidy(text);
  for (const absl::string_view format : {"%H:%M", "%H:%M:%E*S"}) {
    absl::Time time;
    // Abseil would take 60 seconds for a leap second.
    if (absl::ParseTime(format, tidy, &time, nullptr) && !absl::StrContains(tidy, ":60") &&
        time == absl::FromUnixMillis(FloorMillis(time))) {
      return FloorMillis(time);
    }
  }
  return Invalid(Quote(text),
                 " is not a time of day; write HH:MM or HH:MM:SS, from 00:00 to 23:59:59");
}

absl::StatusOr<Day> ParseDate(absl::string_view text) {
  const std::string tidy = absl::StrReplaceAll(Tidy(text), {{"/", "-"}, {".", "-"}});
  const absl::string_view format =
      ParseDigits(tidy) && tidy.size() == 8 ? "%E4Y%m%d" : "%E4Y-%m-%d";
  if (const std::optional<Day> day = ReadDate(format, tidy)) {
    return *day;
  }
  return Invalid(Quote(text), " is not a date from 1970 to 9999; write YYYY-MM-DD, as in ",
                 "2030-12-25, since a date that does not begin with its year can be read two ways");
}

absl::StatusOr<std::chrono::month_day> ParseMonthDay(absl::string_view text) {
  // A leap year has every day.
  if (const std::optional<Day> day = ReadDate("%Y-%m-%d", absl::StrCat("2000-", Tidy(text)))) {
    const std::chrono::year_month_day date(*day);
    return date.month() / date.day();
  }
  return Invalid(Quote(text), " is not a day of the year; write MM-DD, month first, as in 12-25");
}

}  // namespace detent::schedule
