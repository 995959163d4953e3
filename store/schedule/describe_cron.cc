#include "store/schedule/describe_cron.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/time/civil_time.h"
#include "store/schedule/words.h"

namespace detent::schedule {
namespace {

constexpr uint64_t kEveryMonthDay = 0xffff'fffe;
constexpr uint64_t kEveryMonth = 0x1ffe;
// February, April, June, September and November.
constexpr uint64_t kShortMonths = 0xa54;
constexpr uint64_t kFebruary = 0x4;

std::vector<int> Members(uint64_t bits) {
  std::vector<int> values;
  for (; bits != 0; bits &= bits - 1) {
    values.push_back(std::countr_zero(bits));
  }
  return values;
}

std::string Decimal(int number) { return std::to_string(number); }

// One of the fields of the time of day.
struct ClockField {
  uint64_t bits;
  Millis unit;
  int size;
  const char* name;
  const char* within;
};

std::array<ClockField, 3> FieldsOf(const ClockSet& clock) {
  return {{{clock.seconds, kSecond, 60, "second", "minute"},
           {clock.minutes, kMinute, 60, "minute", "hour"},
           {clock.hours, kHour, 24, "hour", "day"}}};
}

// The distance between two or more values, if it is always the same.
std::optional<int> CommonStep(const std::vector<int>& values) {
  if (values.size() < 2) {
    return std::nullopt;
  }
  const int step = values[1] - values[0];
  const auto uneven =
      std::ranges::adjacent_find(values, [&](int a, int b) { return b - a != step; });
  return uneven == values.end() ? std::optional(step) : std::nullopt;
}

// The same among the times of a day. Each field must go on where those below it end.
std::optional<Millis> CommonStep(const ClockSet& clock) {
  std::optional<Millis> step;
  int64_t count = 1;
  for (const ClockField& field : FieldsOf(clock)) {
    const std::vector<int> values = Members(field.bits);
    if (values.size() == 1) {
      continue;
    }
    const std::optional<int> own = CommonStep(values);
    if (!own || (step && *step * count != *own * field.unit)) {
      return std::nullopt;
    }
    step = step.value_or(*own * field.unit);
    count *= std::ssize(values);
  }
  return step;
}

// `at minutes 0 and 45 of every hour`.
std::string FieldByField(const ClockSet& clock) {
  std::string text;
  bool after_every = false;
  for (const ClockField& field : FieldsOf(clock)) {
    const std::vector<int> values = Members(field.bits);
    const bool every = std::ssize(values) == field.size;
    if ((field.unit == kSecond && field.bits == 1) || (every && after_every)) {
      continue;
    }
    absl::StrAppend(&text,
                    !text.empty() ? " of "
                    : every       ? ""
                                  : "at ",
                    every ? "every " : "", field.name);
    if (!every) {
      absl::StrAppend(&text, values.size() == 1 ? " " : "s ", RangesOf(values, Decimal));
    }
    after_every = every;
  }
  return text;
}

struct TimesText {
  std::string text;
  // It names single times, and so reads as one day's unless the days follow.
  bool needs_days = false;
};

TimesText TimesOfDay(const ClockSet& clock) {
  constexpr int64_t kMostListed = 8;
  const int64_t count = clock.CountBefore(kDay);
  const std::optional<Millis> step = CommonStep(clock);
  const Millis first = clock.At(0);
  if (step && count > 3) {
    if (*step * count == kDay && first == 0) {
      return {EveryStep(*step)};
    }
    if (*step * count == kDay && (*step == kHour || *step == kMinute)) {
      return {absl::StrCat(EveryStep(*step), " at ", SpanText(absl::Milliseconds(first)), " past")};
    }
    return {absl::StrCat(EveryStep(*step), " from ", ClockText(first), " to ",
                         ClockText(clock.At(count - 1)))};
  }
  if (count > kMostListed) {
    return {FieldByField(clock)};
  }
  std::vector<std::string> times;
  for (int64_t index = 0; index < count; ++index) {
    times.push_back(ClockText(clock.At(index)));
  }
  return {.text = "at " + ListOf(times), .needs_days = true};
}

std::string BeforeLast(int days) {
  return days == 0 ? "the last day" : absl::StrCat("the ", Ordinal(days + 1), "-to-last day");
}

std::string MonthDaysText(const Cron::MonthDays& days) {
  std::vector<std::string> items;
  if (const std::vector<int> listed = Members(days.listed); !listed.empty()) {
    const std::optional<int> step = listed.size() > 4 ? CommonStep(listed) : std::nullopt;
    items.push_back(step > 1
                        ? absl::StrCat("every ", Ordinal(*step), " day from the ",
                                       Ordinal(listed.front()), " to the ", Ordinal(listed.back()))
                        : "the " + RangesOf(listed, Ordinal));
  }
  for (const int day : Members(days.weekday_nearest)) {
    items.push_back("the weekday nearest the " + Ordinal(day));
  }
  for (const int offset : Members(days.before_last)) {
    items.push_back(BeforeLast(offset));
  }
  for (const int offset : Members(days.weekday_nearest_before_last)) {
    items.push_back(offset == 0 ? "the last weekday" : "the weekday nearest " + BeforeLast(offset));
  }
  return ListOf(items);
}

std::string MonthsText(uint64_t months) {
  return RangesOf(Members(months), [](int month) {
    const absl::TimeZone utc = absl::UTCTimeZone();
    return absl::FormatTime("%B", absl::FromCivil(absl::CivilMonth(2000, month), utc), utc);
  });
}

// Empty for every day.
std::string DaysText(const Cron& cron) {
  const bool all_months = cron.months == kEveryMonth;
  const std::string of_months = " of " + (all_months ? "every month" : MonthsText(cron.months));
  const std::string in_months = all_months ? "" : " in " + MonthsText(cron.months);
  const std::string weekdays = WeekdaysText(cron.week_days.listed);
  if (const int nth = cron.week_days.occurrence; nth != Cron::WeekDays::kEvery) {
    return absl::StrCat(" on the ", nth == Cron::WeekDays::kLast ? "last" : Ordinal(nth), " ",
                        weekdays, of_months);
  }
  const bool by_month = cron.month_days.listed != kEveryMonthDay;
  const bool by_week = cron.week_days.listed != kEveryWeekday;
  if (cron.either_day ? !by_month || !by_week : !by_month && !by_week) {
    return all_months ? "" : " every day" + in_months;
  }
  if (!by_month) {
    return absl::StrCat(" on ", weekdays, in_months);
  }
  std::string text = absl::StrCat(" on ", MonthDaysText(cron.month_days), of_months);
  if (cron.either_day) {
    absl::StrAppend(&text, ", and also on every ", weekdays, in_months);
  } else if (by_week) {
    absl::StrAppend(&text, ", but only on ", weekdays);
  }
  return text;
}

std::string YearsText(const Cron& cron) {
  if (!cron.years) {
    return "";
  }
  std::vector<int> years;
  for (int year = Cron::kFirstYear; year <= Cron::kLastYear; ++year) {
    if (cron.years->test(year - Cron::kFirstYear)) {
      years.push_back(year);
    }
  }
  if (const std::optional<int> step = CommonStep(years); step > 1 && years.size() > 4) {
    return absl::StrCat(", every ", *step, " years from ", years.front(), " to ", years.back());
  }
  return ", in " + RangesOf(years, Decimal);
}

// A step that runs to the end of its field and leaves a shorter gap there.
std::optional<std::string> UnevenStep(const ClockField& field, absl::string_view text) {
  const std::vector<int> values = Members(field.bits);
  const std::optional<int> step = CommonStep(values);
  const int gap = field.size - values.back() + values.front();
  if (!absl::StrContains(text, '/') || !step || gap >= *step) {
    return std::nullopt;
  }
  return absl::StrCat("The step of ", CountOf(*step, field.name), " starts again every ",
                      field.within, ", so one gap is only ", CountOf(gap, field.name),
                      "; a simple schedule keeps an even interval.");
}

}  // namespace

std::string EveryStep(Millis step) {
  const std::string span = SpanText(absl::Milliseconds(step));
  const bool one_unit = absl::StartsWith(span, "1 ") && std::ranges::count(span, ' ') == 1;
  return "every " + (one_unit ? span.substr(2) : span);
}

std::string WeekdaysText(Weekdays days) {
  constexpr const char* kNames[] = {"Sunday",   "Monday", "Tuesday",  "Wednesday",
                                    "Thursday", "Friday", "Saturday", "Sunday"};
  // Sunday comes last, unless it begins a stretch of days that Saturday is not part of.
  const bool sunday_first = (days & 0x43U) == 0x3U;
  const Weekdays ordered = sunday_first ? days : (days & ~Weekdays{1}) | ((days & 1U) << 7U);
  return RangesOf(Members(ordered), [&](int day) { return kNames[day]; });
}

std::string DescribeCron(const Cron& cron) {
  const TimesText times = TimesOfDay(cron.clock);
  const std::string days = DaysText(cron);
  return absl::StrCat(times.text, days.empty() && times.needs_days ? " every day" : days,
                      YearsText(cron));
}

std::vector<std::string> NotesOnCron(const Cron& cron, absl::string_view expression) {
  std::vector<std::string> notes;
  if (absl::StartsWith(expression, "@")) {
    return notes;
  }
  const std::vector<absl::string_view> texts = absl::StrSplit(expression, ' ', absl::SkipEmpty());
  // Unix's dialect has no field for seconds.
  const size_t absent = cron.is_unix ? 1 : 0;
  const std::array<ClockField, 3> fields = FieldsOf(cron.clock);
  for (size_t index = absent; index < fields.size(); ++index) {
    if (const auto note = UnevenStep(fields.at(index), texts.at(index - absent))) {
      notes.push_back(*note);
    }
  }
  const absl::string_view month_days = texts.at(3 - absent);
  const absl::string_view weekdays = texts.at(5 - absent);
  const uint64_t named_days = cron.month_days.listed | cron.month_days.weekday_nearest;
  const int first_day = std::countr_zero(named_days);
  if (absl::StrContains(month_days, '/') && cron.month_days.listed != kEveryMonthDay) {
    notes.emplace_back("The step of days starts again every month; a calendar interval does not.");
  } else if (named_days != 0 && first_day > 28 && cron.month_days.before_last == 0 &&
             (cron.months & (first_day == 31 ? kShortMonths : kFebruary)) != 0) {
    notes.push_back(
        absl::StrCat("A month without a ", Ordinal(first_day),
                     " is left out; L, in Quartz's dialect, is every month's last day."));
  }
  if (cron.either_day) {
    notes.emplace_back(
        "Both day fields are given, and in Unix's dialect a day need match only one of them.");
  }
  if (!cron.is_unix &&
      std::ranges::any_of(weekdays.substr(0, weekdays.find('#')), absl::ascii_isdigit)) {
    notes.emplace_back("In Quartz's dialect weekday 1 is Sunday; in Unix's it is Monday.");
  }
  return notes;
}

}  // namespace detent::schedule
