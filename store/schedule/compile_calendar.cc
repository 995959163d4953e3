// CompileCalendar.
#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "store/schedule/calendar.h"
#include "store/schedule/compile.h"
#include "store/schedule/cron.h"
#include "store/schedule/text.h"
#include "store/schedule/timeline.h"
#include "store/schedule/zone.h"

namespace detent::schedule {
namespace {

using Rule = Calendar::Rule;

constexpr size_t kMaxRules = 16;
constexpr int kMaxDates = 10'000;
static_assert(kMaxDates < Timeline::kMaxExcludedDays, "a search must get past a list of holidays");

// Excludes the days whose `key` is among the parsed `texts`.
template <typename Texts, typename Parse, typename Key>
absl::StatusOr<Rule> ListedDays(absl::string_view field, const Texts& texts, Parse parse, Key key) {
  if (texts.size() > kMaxDates) {
    return Invalid(field, ": there are ", texts.size(), " entries; give at most ", kMaxDates);
  }
  std::set<decltype(key(Day()))> listed;
  for (int index = 0; index < texts.size(); ++index) {
    const auto value = parse(texts[index]);
    if (!value.ok()) {
      return InField(absl::StrCat(field, "[", index, "]"), value.status());
    }
    listed.insert(*value);
  }
  return Rule{.applies_on = [listed = std::move(listed), key](Day day) {
    return listed.contains(key(day));
  }};
}

std::chrono::month_day MonthDayOf(Day day) {
  const std::chrono::year_month_day date(day);
  return date.month() / date.day();
}

std::chrono::day DayOfMonth(Day day) { return std::chrono::year_month_day(day).day(); }

absl::StatusOr<std::chrono::day> CheckDayOfMonth(int32_t day) {
  if (day < 1 || day > 31) {
    return Invalid(day, " is not a day of the month; write 1 to 31");
  }
  return std::chrono::day(day);
}

absl::StatusOr<Rule> CompileDaily(const v1::DailyRule& daily) {
  const absl::StatusOr<Millis> first = ParseTimeOfDay(daily.start_time_of_day());
  if (!first.ok()) {
    return InField("daily.start_time_of_day", first.status());
  }
  const absl::StatusOr<Millis> last = ParseTimeOfDay(daily.end_time_of_day());
  if (!last.ok()) {
    return InField("daily.end_time_of_day", last.status());
  }
  if (*last <= *first) {
    return Invalid("daily.end_time_of_day: ", Quote(daily.end_time_of_day()),
                   " is not later than the start, ", Quote(daily.start_time_of_day()),
                   "; for a range across midnight, give the rest of the day and set inverted");
  }
  return Rule{.applies_on = [](Day) { return true; },
              .hours = ClockRange{.begin = *first, .end = *last + 1, .inverted = daily.inverted()}};
}

absl::StatusOr<Rule> CompileCron(const v1::CronRule& rule) {
  const absl::StatusOr<Cron> cron = Cron::Parse(rule.expression());
  if (!cron.ok()) {
    return InField("cron.expression", cron.status());
  }
  ClockSet hours = cron->clock;
  if (cron->is_unix) {
    hours.seconds = (uint64_t{1} << 60U) - 1;
  }
  return Rule{.applies_on = [days = *cron](Day day) { return days.Matches(day); }, .hours = hours};
}

// Leaves the zone to its caller.
absl::StatusOr<Rule> CompileRule(const v1::Calendar& calendar) {
  switch (calendar.rule_case()) {
    case v1::Calendar::kHoliday:
      return ListedDays("holiday.dates", calendar.holiday().dates(), ParseDate,
                        [](Day day) { return day; });
    case v1::Calendar::kAnnual:
      return ListedDays("annual.days", calendar.annual().days(), ParseMonthDay, MonthDayOf);
    case v1::Calendar::kMonthly:
      return ListedDays("monthly.days_of_month", calendar.monthly().days_of_month(),
                        CheckDayOfMonth, DayOfMonth);
    case v1::Calendar::kWeekly:
      return ListedDays("weekly.days_of_week", calendar.weekly().days_of_week(), ParseWeekday,
                        WeekdayOf);
    case v1::Calendar::kDaily:
      return CompileDaily(calendar.daily());
    case v1::Calendar::kCron:
      return CompileCron(calendar.cron());
    case v1::Calendar::RULE_NOT_SET:
      break;
  }
  return Invalid(
      "rule: none is given; set one of holiday, annual, monthly, weekly, daily and cron");
}

bool ExcludesAllTime(std::shared_ptr<const Calendar> calendar) {
  // By then the rules that name years have run out.
  constexpr Millis kFrom = MidnightOf(std::chrono::year(Cron::kLastYear + 1) / 1 / 1);
  const Timeline every_instant(1, {.start = kFrom, .calendar = std::move(calendar)});
  return !every_instant.First(every_instant.start());
}

}  // namespace

absl::StatusOr<std::shared_ptr<const Calendar>> CompileCalendar(const v1::Calendar& calendar,
                                                                TotalExclusion total_exclusion) {
  std::vector<Rule> rules;
  std::string path;
  for (const v1::Calendar* link = &calendar; link != nullptr;
       link = link->has_base() ? &link->base() : nullptr) {
    if (rules.size() == kMaxRules) {
      return Invalid("base: the chain has more than ", kMaxRules, " rules; merge some of them");
    }
    absl::StatusOr<Rule> rule = CompileRule(*link);
    if (!rule.ok()) {
      return Invalid(path, rule.status().message());
    }
    const absl::StatusOr<NamedZone> zone = FindZone(link->time_zone());
    if (!zone.ok()) {
      return InField(path + "time_zone", zone.status());
    }
    rule->zone = zone->zone;
    rules.push_back(*std::move(rule));
    path += "base.";
  }
  auto compiled = std::make_shared<const Calendar>(std::move(rules));
  if (total_exclusion == TotalExclusion::kRefuse && ExcludesAllTime(compiled)) {
    return Invalid("rule: the calendar excludes all time, so nothing could fire; leave some time ",
                   "free, or pause the triggers instead");
  }
  return compiled;
}

}  // namespace detent::schedule
