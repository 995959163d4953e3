#include "store/schedule/cron.h"

#include <bit>
#include <chrono>
#include <cstdint>
#include <optional>

#include "store/schedule/millis.h"

namespace detent::schedule {
namespace {

// Any 40 years hold each of the 14 layouts that a year can have.
constexpr std::chrono::years kYearsWithEveryLayout(40);

constexpr int kSunday = 0;
constexpr int kSaturday = 6;

// The days of a month are sets in which bit n stands for day n.
class Month {
 public:
  explicit Month(std::chrono::year_month month)
      : length_(static_cast<int>(unsigned{(month / std::chrono::last).day()})),
        first_weekday_(static_cast<int>(WeekdayOf(month / 1))) {}

  [[nodiscard]] uint64_t Days(const Cron::MonthDays& field) const {
    uint64_t days = field.listed | FromLast(field.before_last);
    uint64_t near = (field.weekday_nearest | FromLast(field.weekday_nearest_before_last)) & All();
    for (; near != 0; near &= near - 1) {
      days |= uint64_t{1} << NearestWeekday(std::countr_zero(near));
    }
    return days & All();
  }

  [[nodiscard]] uint64_t Days(const Cron::WeekDays& field) const {
    // Six weeks on end, shifted so that bit 1 is the month's first day.
    constexpr uint64_t kSixWeeks = 0x8'1020'4081;
    const uint64_t days = (((field.listed * kSixWeeks) >> first_weekday_) << 1) & All();
    if (field.occurrence == Cron::WeekDays::kEvery) {
      return days;
    }
    const int week_start =
        field.occurrence == Cron::WeekDays::kLast ? length_ - 6 : (7 * field.occurrence) - 6;
    return days & (kEveryWeekday << week_start);
  }

 private:
  [[nodiscard]] uint64_t All() const { return ((uint64_t{1} << length_) - 1) << 1; }

  [[nodiscard]] uint64_t FromLast(uint64_t offsets) const {
    uint64_t days = 0;
    for (; offsets != 0; offsets &= offsets - 1) {
      days |= (uint64_t{1} << length_) >> std::countr_zero(offsets);
    }
    return days;
  }

  // Never leaves the month.
  [[nodiscard]] int NearestWeekday(int day) const {
    switch ((first_weekday_ + day - 1) % 7) {
      case kSaturday:
        return day == 1 ? 3 : day - 1;
      case kSunday:
        return day == length_ ? day - 2 : day + 1;
      default:
        return day;
    }
  }

  int length_;
  int first_weekday_;
};

uint64_t MatchingDays(const Cron& cron, std::chrono::year_month month) {
  if (((cron.months >> unsigned{month.month()}) & 1U) == 0) {
    return 0;
  }
  if (const int year{month.year()};
      cron.years && (year < Cron::kFirstYear || year > Cron::kLastYear ||
                     !cron.years->test(year - Cron::kFirstYear))) {
    return 0;
  }
  const Month layout(month);
  const uint64_t by_month = layout.Days(cron.month_days);
  const uint64_t by_week = layout.Days(cron.week_days);
  return cron.either_day ? by_month | by_week : by_month & by_week;
}

std::optional<Day> FirstDay(const Cron& cron, Day from) {
  const std::chrono::year_month_day date(from);
  const std::chrono::year last_year =
      cron.years ? std::chrono::year(Cron::kLastYear) : date.year() + kYearsWithEveryLayout;
  uint64_t ahead = ~uint64_t{0} << unsigned{date.day()};
  for (auto month = date.year() / date.month(); month.year() <= last_year;
       month += std::chrono::months(1)) {
    if (const uint64_t days = MatchingDays(cron, month) & ahead; days != 0) {
      return month / std::countr_zero(days);
    }
    ahead = ~uint64_t{0};
  }
  return std::nullopt;
}

}  // namespace

bool Cron::Matches(Day day) const {
  const std::chrono::year_month_day date(day);
  return ((MatchingDays(*this, date.year() / date.month()) >> unsigned{date.day()}) & 1U) != 0;
}

std::optional<Millis> Cron::FirstMatch(Millis local) const {
  const Day today = DayOf(local);
  const Millis time_today = clock.At(clock.CountBefore(TimeOfDay(local)));
  const std::optional<Day> day =
      FirstDay(*this, time_today < kDay ? today : today + std::chrono::days(1));
  if (!day) {
    return std::nullopt;
  }
  return MidnightOf(*day) + (day == today ? time_today : clock.At(0));
}

}  // namespace detent::schedule
