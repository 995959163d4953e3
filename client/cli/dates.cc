#include "client/cli/dates.h"

#include <array>
#include <optional>
#include <regex>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "client/cli/values.h"
#include "store/schedule/zone.h"

namespace detent::cli {
namespace {

constexpr std::array<const char*, 12> kMonths = {"january",   "february", "march",    "april",
                                                 "may",       "june",     "july",     "august",
                                                 "september", "october",  "november", "december"};

// Returns 1 to 12, or 0.
int FindMonth(const std::string& word) {
  for (size_t month = 0; month < kMonths.size(); ++month) {
    if (absl::StartsWith(kMonths[month], word)) return static_cast<int>(month) + 1;
  }
  return 0;
}

int Number(const std::ssub_match& digits) { return digits.matched ? std::stoi(digits) : 0; }

// Reads `normal` as a date. Errors quote `text`, of which it is a part.
absl::StatusOr<absl::CivilDay> ReadDate(const std::string& normal, const std::string& text) {
  static const std::regex year_first(R"((\d{4})([-/.])(\d\d?)\2(\d\d?))");
  static const std::regex year_last(R"((\d\d?)([-/.])(\d\d?)\2(\d{4}))");
  static const std::regex day_name(R"((\d\d?)(?:st|nd|rd|th|\.)?[ -]([a-z]{3,9})[.,]?[ -](\d{4}))");
  static const std::regex name_day(R"(([a-z]{3,9})\.? (\d\d?)(?:st|nd|rd|th)?,? (\d{4}))");
  int year = 0;
  int month = 0;
  int day = 0;
  if (std::smatch match; std::regex_match(normal, match, year_first)) {
    year = Number(match[1]);
    month = Number(match[3]);
    day = Number(match[4]);
  } else if (std::regex_match(normal, match, year_last)) {
    year = Number(match[4]);
    month = std::min(Number(match[1]), Number(match[3]));
    day = std::max(Number(match[1]), Number(match[3]));
    if (month != day && day <= 12) {
      return BadValue(text, "could have the day or the month first; write the date as YYYY-MM-DD");
    }
  } else if (std::regex_match(normal, match, day_name)) {
    year = Number(match[3]);
    month = FindMonth(match[2]);
    day = Number(match[1]);
  } else if (std::regex_match(normal, match, name_day)) {
    year = Number(match[3]);
    month = FindMonth(match[1]);
    day = Number(match[2]);
  } else {
    return BadValue(text,
                    "cannot be read; write a date like 2030-03-01, a time like '2030-03-01 09:00'");
  }
  const absl::CivilDay date(year, month, day);
  if (year == 0 || date.month() != month || date.day() != day) {
    return BadValue(text, "is not in the calendar; check the month and the day");
  }
  return date;
}

// Returns the time since midnight on the clock's face.
std::optional<absl::Duration> ReadTimeOfDay(const std::string& normal) {
  static const std::regex form(R"((\d\d?)(?::([0-5]\d)(?::([0-5]\d)(\.\d{1,9})?)?)? ?([ap]m)?)");
  std::smatch match;
  if (!std::regex_match(normal, match, form)) return std::nullopt;
  int hour = Number(match[1]);
  if (match[5].matched) {
    if (hour < 1 || hour > 12) return std::nullopt;
    hour = (hour % 12) + (match[5] == "pm" ? 12 : 0);
  } else if (hour > 23 || !match[2].matched) {
    return std::nullopt;
  }
  const std::string nanos = (match.str(4) + (match[4].matched ? "00000000" : ".0")).substr(1, 9);
  return absl::Hours(hour) + absl::Minutes(Number(match[2])) + absl::Seconds(Number(match[3])) +
         absl::Nanoseconds(std::stoi(nanos));
}

absl::StatusOr<absl::CivilDay> ReadDay(const std::string& normal, const std::string& text,
                                       absl::CivilDay today) {
  if (normal == "today") return today;
  if (normal == "tomorrow") return today + 1;
  if (normal == "yesterday") return today - 1;
  if (normal.empty())
    return BadValue(text, "has no date; put today, tomorrow or a date like 2030-03-01 before it");
  return ReadDate(normal, text);
}

absl::StatusOr<absl::Time> FromLocal(absl::CivilDay day, absl::Duration time_of_day,
                                     absl::TimeZone zone, const std::string& text) {
  absl::Duration fraction;
  const absl::CivilSecond local =
      absl::CivilSecond(day) + absl::IDivDuration(time_of_day, absl::Seconds(1), &fraction);
  const absl::TimeZone::TimeInfo info = zone.At(local);
  if (info.kind == absl::TimeZone::TimeInfo::UNIQUE) return info.pre + fraction;
  const auto spell = [&zone](absl::Time time) {
    return absl::FormatTime("'%Y-%m-%d %H:%M:%S %Ez'", time, zone);
  };
  if (info.kind == absl::TimeZone::TimeInfo::SKIPPED) {
    return BadValue(text,
                    absl::StrCat("does not exist in ", zone.name(),
                                 ", where a clock change skips it; write another time, such as ",
                                 spell(info.pre)));
  }
  return BadValue(text, absl::StrCat("happens twice in ", zone.name(),
                                     ", where a clock change repeats it; write ", spell(info.pre),
                                     " or ", spell(info.post)));
}

}  // namespace

absl::StatusOr<absl::TimeZone> ParseZone(const std::string& text) {
  const std::string normal = absl::StrReplaceAll(Normalize(text), {{" ", "_"}});
  if (normal == "z") return absl::UTCTimeZone();
  if (normal.empty()) return BadValue(text, "is empty; write an IANA name like Europe/Berlin");
  absl::StatusOr<schedule::NamedZone> found = schedule::FindZone(normal);
  if (!found.ok()) return schedule::FindZone(text).status();
  return found->zone;
}

std::string NameOf(absl::TimeZone zone) {
  constexpr std::string_view kFixed = "Fixed/UTC";
  const std::string name = zone.name();
  return name.starts_with(kFixed) ? "GMT" + name.substr(kFixed.size(), 6) : name;
}

absl::StatusOr<absl::CivilDay> ParseDay(const std::string& text, absl::CivilDay today) {
  return ReadDay(Normalize(text), text, today);
}

absl::StatusOr<absl::CivilDay> ParseDate(const std::string& text) {
  return ReadDate(Normalize(text), text);
}

absl::StatusOr<std::string> ParseDayOfYear(const std::string& text) {
  const std::string normal = Normalize(text);
  // In a leap year, so that 29 February is a day. Only MM-DD has a fixed order.
  absl::StatusOr<absl::CivilDay> date = ReadDate("2000-" + normal, text);
  if (!date.ok()) date = ReadDate(normal + " 2000", text);
  if (!date.ok())
    return BadValue(text, "is not a day of the year; write it like 12-25 or 'Dec 25'");
  return absl::FormatCivilTime(*date).substr(5);
}

absl::StatusOr<Window> ParseWindow(const std::string& text) {
  const std::vector<std::string> ends =
      absl::StrSplit(absl::StrReplaceAll(Normalize(text), {{"to", "-"}, {" ", ""}}), '-');
  const std::optional<absl::Duration> start = ReadTimeOfDay(ends.front());
  const std::optional<absl::Duration> end = ReadTimeOfDay(ends.back());
  if (ends.size() != 2 || !start || !end) {
    return BadValue(text, "is not a range of the day; write it like 09:00-17:30, up to 23:59:59");
  }
  const auto spell = [](absl::Duration time) {
    const bool whole = time == absl::Trunc(time, absl::Seconds(1));
    return absl::FormatTime(whole ? "%H:%M:%S" : "%H:%M:%E3S", absl::UnixEpoch() + time,
                            absl::UTCTimeZone());
  };
  return Window{.start = spell(*start), .end = spell(*end)};
}

absl::StatusOr<absl::Time> ParseInstant(const std::string& text, absl::TimeZone zone,
                                        absl::Time now) {
  const std::string normal = Normalize(text);
  if (normal == "now") return now;
  if (const bool ahead = normal.starts_with("in "); ahead || normal.ends_with(" ago")) {
    // From `text`, since the case of "5M" matters.
    static const std::regex words(R"(^\s*in\s+|\s+ago\s*$)", std::regex::icase);
    const absl::StatusOr<absl::Duration> span =
        ParseDuration(std::regex_replace(text.substr(0, 1000), words, ""));
    if (!span.ok()) return span.status();
    return ahead ? now + *span : now - *span;
  }
  if (ParseDuration(text).ok()) {
    return BadValue(text, absl::StrCat("could be past or future; write 'in ", normal, "' or '",
                                       normal, " ago'"));
  }

  static const std::regex with_time(
      R"((?:(.*?)(?:t|,? (?:at )?))??(\d\d?(?::[\d:.]+(?: ?[ap]m)?| ?[ap]m)) ?(?:(z|utc|gmt)|([+-])([01]\d)(?::?([0-5]\d))?)?)");
  std::smatch match;
  if (!std::regex_match(normal, match, with_time)) {
    const absl::StatusOr<absl::CivilDay> day = ReadDay(normal, text, absl::ToCivilDay(now, zone));
    if (!day.ok()) return day.status();
    return absl::FromCivil(*day, zone);
  }
  if (match[3].matched || match[4].matched) {
    const int offset = (Number(match[5]) * 3600) + (Number(match[6]) * 60);
    zone = absl::FixedTimeZone(match[4] == "-" ? -offset : offset);
  }
  const absl::StatusOr<absl::CivilDay> day = ReadDay(match[1], text, absl::ToCivilDay(now, zone));
  if (!day.ok()) return day.status();
  const std::optional<absl::Duration> time_of_day = ReadTimeOfDay(match[2]);
  if (!time_of_day)
    return BadValue(text, "has no valid time of day; write it like 09:00, 23:59:59 or 5pm");
  return FromLocal(*day, *time_of_day, zone, text);
}

}  // namespace detent::cli
