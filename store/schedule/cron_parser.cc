// Cron::Parse: the two dialects, and the special forms of the day fields.
#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "store/schedule/cron.h"
#include "store/schedule/cron_field.h"
#include "store/schedule/text.h"

namespace detent::schedule {
namespace {

constexpr size_t kMaxExpressionBytes = 1000;
constexpr int kMaxDaysBeforeLast = 30;
constexpr int kMaxOccurrence = 5;

constexpr std::array<absl::string_view, 12> kMonthNames = {
    "JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC"};

constexpr CronField kSecondField{.name = "second", .min = 0, .max = 59};
constexpr CronField kMinuteField{.name = "minute", .min = 0, .max = 59};
constexpr CronField kHourField{.name = "hour", .min = 0, .max = 23};
constexpr CronField kMonthDayField{.name = "day of month", .min = 1, .max = 31};
constexpr CronField kMonthField{.name = "month", .min = 1, .max = 12, .value_names = kMonthNames};
constexpr CronField kWeekdayField{
    .name = "day of week", .min = 1, .max = 7, .value_names = kWeekdayNames};
constexpr CronField kYearField{
    .name = "year", .min = Cron::kFirstYear, .max = Cron::kLastYear, .wraps = false};
// Spring numbers its weekdays in this way too.
constexpr CronField kUnixWeekdayField{.name = "day of week",
                                      .min = 0,
                                      .max = 7,
                                      .value_names = kWeekdayNames,
                                      .max_is_min = true,
                                      .is_unix = true};

constexpr auto kMacros = std::to_array<std::pair<absl::string_view, absl::string_view>>({
    {"@yearly", "0 0 1 1 *"},
    {"@annually", "0 0 1 1 *"},
    {"@monthly", "0 0 1 * *"},
    {"@weekly", "0 0 * * 0"},
    {"@daily", "0 0 * * *"},
    {"@midnight", "0 0 * * *"},
    {"@hourly", "0 * * * *"},
});

using Fields = std::span<const absl::string_view>;

constexpr CronField Unix(CronField field) {
  field.is_unix = true;
  return field;
}

// Names the field in an error.
absl::Status Fault(const CronField& field, absl::string_view text, const absl::Status& status) {
  return status.ok() ? status : InField(absl::StrCat(field.name, " ", Quote(text)), status);
}

// Sets bit n of `bits` for each value n in the field.
absl::Status ReadList(const CronField& field, absl::string_view text, uint64_t& bits) {
  const absl::StatusOr<CronField::Values> values = field.ParseList(text);
  if (values.ok()) {
    bits = values->to_ullong() << field.min;
  }
  return Fault(field, text, values.status());
}

absl::Status ReadMonthDayItem(absl::string_view item, Cron::MonthDays& days) {
  absl::string_view rest = item;
  const bool nearest = absl::ConsumeSuffix(&rest, "W");
  if (rest == "L" || absl::ConsumePrefix(&rest, "L-")) {
    const std::optional<int> offset = item == "L" || item == "LW" ? 0 : ParseDigits(rest);
    if (!offset || *offset > kMaxDaysBeforeLast) {
      return Invalid("L- needs a number of days from 0 to ", kMaxDaysBeforeLast, ", as in L-2");
    }
    (nearest ? days.weekday_nearest_before_last : days.before_last) |= uint64_t{1} << *offset;
    return absl::OkStatus();
  }
  if (nearest) {
    const absl::StatusOr<int> day = kMonthDayField.ParseValue(rest);
    if (!day.ok()) {
      return Invalid("W needs one day from 1 to 31 before it, as in 15W");
    }
    days.weekday_nearest |= uint64_t{1} << *day;
    return absl::OkStatus();
  }
  const absl::StatusOr<CronField::Values> listed = kMonthDayField.ParseItem(item);
  if (listed.ok()) {
    days.listed |= listed->to_ullong() << kMonthDayField.min;
  }
  return listed.status();
}

absl::Status ReadMonthDays(absl::string_view text, Cron::MonthDays& days) {
  absl::Status status;
  for (const absl::string_view item : absl::StrSplit(text, ',')) {
    status.Update(ReadMonthDayItem(item, days));
  }
  return Fault(kMonthDayField, text, status);
}

absl::StatusOr<Cron::WeekDays> ParseWeekDays(const CronField& field, absl::string_view text) {
  const size_t hash = text.find('#');
  const bool has_hash = hash != absl::string_view::npos;
  if (text.find_first_of(",-/") != absl::string_view::npos &&
      text.find_first_of("#L") != absl::string_view::npos) {
    return Invalid("# and L take a single weekday, as in FRI#3 or FRIL; use a trigger for each");
  }
  Cron::WeekDays days;
  if (text == "L") {
    text = "SAT";
  } else if (has_hash) {
    days.occurrence = ParseDigits(text.substr(hash + 1)).value_or(0);
    if (days.occurrence < 1 || days.occurrence > kMaxOccurrence) {
      return Invalid("# needs a number from 1 to ", kMaxOccurrence, " after it, as in FRI#3");
    }
    text = text.substr(0, hash);
  } else if (absl::ConsumeSuffix(&text, "L")) {
    days.occurrence = Cron::WeekDays::kLast;
  }
  if (days.occurrence != Cron::WeekDays::kEvery && text == "*") {
    return Invalid("# and L need a weekday before them, as in FRI#3 or FRIL");
  }
  const absl::StatusOr<CronField::Values> listed = field.ParseList(text);
  if (!listed.ok()) {
    return listed.status();
  }
  days.listed = listed->to_ullong();
  return days;
}

// Spells a reading of the weekday field with names.
std::string Reading(const absl::StatusOr<Cron::WeekDays>& days) {
  if (!days.ok()) {
    return "an error";
  }
  std::string reading = absl::StrJoin(NamesOf(days->listed), ",");
  if (days->occurrence == Cron::WeekDays::kLast) {
    reading += "L";
  } else if (days->occurrence != Cron::WeekDays::kEvery) {
    absl::StrAppend(&reading, "#", days->occurrence);
  }
  return reading;
}

// Quartz would refuse `*` beside a weekday, so the expression may have been written for Spring.
absl::Status CheckWeekdayBesideStar(absl::string_view text,
                                    const absl::StatusOr<Cron::WeekDays>& quartz) {
  if (std::ranges::none_of(text.substr(0, text.find('#')), absl::ascii_isdigit)) {
    return quartz.status();
  }
  const absl::StatusOr<Cron::WeekDays> spring =
      ParseWeekDays(kUnixWeekdayField, absl::StrReplaceAll(text, {{"*", "1-7"}}));
  if (!quartz.ok() && !spring.ok()) {
    return quartz.status();
  }
  return Invalid("beside * in day of month, a number is ambiguous: Quartz (1 is SUN) reads it as ",
                 Reading(quartz), " and Spring (1 is MON) as ", Reading(spring),
                 "; write the names, or ? in day of month for Quartz's reading");
}

absl::Status ReadQuartzDays(absl::string_view month_day, absl::string_view weekday, Cron& cron) {
  if (month_day == "?" && weekday == "?") {
    return Invalid("day of month and day of week are both ?; write * in one of them");
  }
  if (absl::Status status = ReadMonthDays(month_day == "?" ? "*" : month_day, cron.month_days);
      !status.ok() || weekday == "?" || weekday == "*") {
    return status;
  }
  const absl::StatusOr<Cron::WeekDays> days = ParseWeekDays(kWeekdayField, weekday);
  if (const absl::Status status =
          month_day == "*" ? CheckWeekdayBesideStar(weekday, days) : days.status();
      !status.ok()) {
    return Fault(kWeekdayField, weekday, status);
  }
  if (month_day != "?" && month_day != "*") {
    return Invalid("day of month ", Quote(month_day), " and day of week ", Quote(weekday),
                   " cannot both be given; write ? in one of them, or use two triggers");
  }
  cron.week_days = *days;
  return absl::OkStatus();
}

absl::Status ReadYears(absl::string_view text, Cron& cron) {
  if (text == "*") {
    return absl::OkStatus();
  }
  const absl::StatusOr<CronField::Values> years = kYearField.ParseList(text);
  if (years.ok()) {
    auto& wanted = cron.years.emplace();
    for (size_t year = 0; year < wanted.size(); ++year) {
      wanted[year] = (*years)[year];
    }
  }
  return Fault(kYearField, text, years.status());
}

absl::StatusOr<Cron> ParseQuartz(Fields fields) {
  Cron cron;
  // Update() keeps the first error.
  absl::Status status = ReadList(kSecondField, fields[0], cron.clock.seconds);
  status.Update(ReadList(kMinuteField, fields[1], cron.clock.minutes));
  status.Update(ReadList(kHourField, fields[2], cron.clock.hours));
  status.Update(ReadQuartzDays(fields[3], fields[5], cron));
  status.Update(ReadList(kMonthField, fields[4], cron.months));
  status.Update(ReadYears(fields.size() > 6 ? fields[6] : "*", cron));
  if (!status.ok()) {
    return status;
  }
  return cron;
}

absl::StatusOr<Cron> ParseUnix(Fields fields) {
  Cron cron{.is_unix = true};
  absl::Status status = ReadList(Unix(kMinuteField), fields[0], cron.clock.minutes);
  status.Update(ReadList(Unix(kHourField), fields[1], cron.clock.hours));
  status.Update(ReadList(Unix(kMonthDayField), fields[2], cron.month_days.listed));
  status.Update(ReadList(Unix(kMonthField), fields[3], cron.months));
  status.Update(ReadList(kUnixWeekdayField, fields[4], cron.week_days.listed));
  if (!status.ok()) {
    return Invalid(status.message(),
                   " (five fields are read as Unix's, beginning with the minute)");
  }
  // As in Vixie cron, even `*/2` counts as unrestricted.
  cron.either_day = !absl::StartsWith(fields[2], "*") && !absl::StartsWith(fields[4], "*");
  return cron;
}

absl::StatusOr<absl::string_view> ExpandMacro(absl::string_view text) {
  for (const auto& [macro, meaning] : kMacros) {
    if (text == macro) {
      return meaning;
    }
  }
  if (text == "@reboot") {
    return Invalid("@reboot has no meaning in a cluster; call TriggerJob when your program starts");
  }
  if (absl::StartsWith(text, "@every")) {
    return Invalid(Quote(text), " is an interval; use a simple schedule, as in ",
                   R"({"simple": {"interval": "300s"}})");
  }
  return Invalid(Quote(text), " is not a known form; write @yearly, @annually, @monthly, @weekly, ",
                 "@daily, @midnight or @hourly");
}

}  // namespace

std::string Cron::Normalize(absl::string_view text) {
  std::string tidy = Tidy(text);
  if (absl::StartsWith(tidy, "@")) {
    absl::AsciiStrToLower(&tidy);
  }
  return tidy;
}

absl::StatusOr<Cron> Cron::Parse(absl::string_view text) {
  if (text.size() > kMaxExpressionBytes) {
    return Invalid(Quote(text), " has ", text.size(), " bytes; shorten it with ranges and steps");
  }
  const std::string normalized = Normalize(text);
  absl::StatusOr<absl::string_view> expression = absl::string_view(normalized);
  if (absl::StartsWith(normalized, "@")) {
    expression = ExpandMacro(normalized);
  } else if (absl::StartsWith(normalized, "TZ=") || absl::StartsWith(normalized, "CRON_TZ=")) {
    return Invalid(Quote(text), " begins with a zone; put that in time_zone");
  }
  if (!expression.ok()) {
    return expression.status();
  }
  const std::vector<absl::string_view> fields = absl::StrSplit(*expression, ' ', absl::SkipEmpty());
  switch (fields.size()) {
    case 5:
      return ParseUnix(fields);
    case 6:
    case 7:
      return ParseQuartz(fields);
    default:
      return Invalid(Quote(text), " has too ", fields.size() < 5 ? "few" : "many", " fields (",
                     fields.size(), "); write Quartz's second, minute, hour, day of month, month, ",
                     "day of week and optional year, or Unix's five, which begin with the minute");
  }
}

}  // namespace detent::schedule
