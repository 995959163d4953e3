// EncodeCalendar.
#include <algorithm>
#include <chrono>
#include <set>
#include <span>
#include <stdexcept>
#include <utility>

#include "store/quartz/cron_dialect.h"
#include "store/quartz/java_calendar.h"
#include "store/quartz/java_clock.h"
#include "store/quartz/java_writer.h"
#include "store/schedule/text.h"
#include "store/schedule/zone.h"

namespace detent::store::java {
namespace {

using schedule::MidnightOf;
using schedule::NamedZone;

const Class kBooleanArray{.name = "[Z", .version = 0x578F203914B85DE2};
const Class kIntArray{.name = "[I", .version = 0x4DBA602676EAB2A5};
const Class kLongArray{.name = "[J", .version = 0x782004B512B17593};
const Class kDate{.name = "java.util.Date", .version = 0x686A81014B597419, .writes_itself = true};
const Class kTreeSet{
    .name = "java.util.TreeSet", .version = 0xDD98509395ED875B, .writes_itself = true};
const Class kArrayList{.name = "java.util.ArrayList",
                       .version = 0x7881D21D99C7619D,
                       .fields = {{"I", "size"}},
                       .writes_itself = true};
const Class kTimeZone{.name = "java.util.TimeZone",
                      .version = 0x31B3E9F57744ACA1,
                      .fields = {{"Ljava/lang/String;", "ID"}}};
const Class kZoneInfo{.name = "sun.util.calendar.ZoneInfo",
                      .version = 0x24D1D3CE001D719B,
                      .fields = {{"I", "rawOffset"}, {"[I", "offsets"}, {"[J", "transitions"}},
                      .super = &kTimeZone};
const Class kJavaCalendar{.name = "java.util.Calendar",
                          .version = 0xE6EA4D1EC8DC5B8E,
                          .fields = {{"I", "firstDayOfWeek"},
                                     {"Z", "isTimeSet"},
                                     {"Z", "lenient"},
                                     {"I", "minimalDaysInFirstWeek"},
                                     {"I", "nextStamp"},
                                     {"I", "serialVersionOnStream"},
                                     {"J", "time"},
                                     {"[I", "fields"},
                                     {"[Z", "isSet"},
                                     {"Ljava/util/TimeZone;", "zone"}},
                          .writes_itself = true};
const Class kGregorianCalendar{.name = "java.util.GregorianCalendar",
                               .version = 0x8F3DD7D6E5B0D0C1,
                               .fields = {{"J", "gregorianCutover"}},
                               .super = &kJavaCalendar};
const Class kCronExpression{
    .name = "org.quartz.CronExpression",
    .version = 0x00000002E47E2F0F,
    .fields = {{"Ljava/lang/String;", "cronExpression"}, {"Ljava/util/TimeZone;", "timeZone"}}};
const Class kBaseCalendar{.name = "org.quartz.impl.calendar.BaseCalendar",
                          .version = 0x2B1CF186E3DF18EF,
                          .fields = {{"Lorg/quartz/Calendar;", "baseCalendar"},
                                     {"Ljava/lang/String;", "description"},
                                     {"Ljava/util/TimeZone;", "timeZone"}}};
const Class kHolidayCalendar{.name = "org.quartz.impl.calendar.HolidayCalendar",
                             .version = 0x96A7ACB5493E22DB,
                             .fields = {{"Ljava/util/TreeSet;", "dates"}},
                             .super = &kBaseCalendar};
const Class kAnnualCalendar{.name = "org.quartz.impl.calendar.AnnualCalendar",
                            .version = 0x65F550B519C70F91,
                            .fields = {{"Ljava/util/ArrayList;", "excludeDays"}},
                            .super = &kBaseCalendar};
const Class kMonthlyCalendar{.name = "org.quartz.impl.calendar.MonthlyCalendar",
                             .version = 0x05D12C4FB02AEAC8,
                             .fields = {{"Z", "excludeAll"}, {"[Z", "excludeDays"}},
                             .super = &kBaseCalendar};
const Class kWeeklyCalendar{.name = "org.quartz.impl.calendar.WeeklyCalendar",
                            .version = 0xA18082CC9F28AD1E,
                            .fields = kMonthlyCalendar.fields,
                            .super = &kBaseCalendar};
const Class kDailyCalendar{.name = "org.quartz.impl.calendar.DailyCalendar",
                           .version = 0x97112661549F4859,
                           .fields = {{"Z", "invertTimeRange"},
                                      {"I", "rangeEndingHourOfDay"},
                                      {"I", "rangeEndingMillis"},
                                      {"I", "rangeEndingMinute"},
                                      {"I", "rangeEndingSecond"},
                                      {"I", "rangeStartingHourOfDay"},
                                      {"I", "rangeStartingMillis"},
                                      {"I", "rangeStartingMinute"},
                                      {"I", "rangeStartingSecond"}},
                           .super = &kBaseCalendar};
const Class kCronCalendar{.name = "org.quartz.impl.calendar.CronCalendar",
                          .version = 0x8E96DAB5BB4D1F81,
                          .fields = {{"Lorg/quartz/CronExpression;", "cronExpression"}},
                          .super = &kBaseCalendar};

template <typename T>
T Valid(absl::StatusOr<T> value) {
  if (!value.ok()) throw std::runtime_error(std::string(value.status().message()));
  return *std::move(value);
}

// One of Quartz's calendars. A cron rule may take two.
struct Link {
  const v1::Calendar* calendar;
  std::string cron;
};

std::vector<Link> LinksOf(const v1::Calendar& first) {
  std::vector<Link> links;
  for (const v1::Calendar* calendar = &first; calendar != nullptr;
       calendar = calendar->has_base() ? &calendar->base() : nullptr) {
    std::vector<std::string> expressions = {""};
    if (calendar->has_cron()) {
      expressions = Valid(InQuartzDialect(calendar->cron().expression(), /*unix_seconds=*/"*"));
    }
    for (std::string& cron : expressions) links.push_back({calendar, std::move(cron)});
  }
  return links;
}

// Its methods throw std::runtime_error.
class CalendarWriter {
 public:
  void WriteChain(std::span<const Link> links) {
    if (links.empty()) {
      out_.Null();
      return;
    }
    const v1::Calendar& calendar = *links.front().calendar;
    const NamedZone zone = Valid(schedule::FindZone(calendar.time_zone()));
    const auto begin = [&](const Class& type) {
      out_.Object(type);
      WriteChain(links.subspan(1));
      calendar.description().empty() ? out_.Null() : out_.String(calendar.description());
      WriteZone(zone);
    };
    if (calendar.has_holiday()) {
      begin(kHolidayCalendar);
      WriteHolidays(calendar.holiday(), zone);
    } else if (calendar.has_annual()) {
      begin(kAnnualCalendar);
      WriteAnnualDays(calendar.annual());
    } else if (calendar.has_monthly()) {
      begin(kMonthlyCalendar);
      std::set<int> days;
      for (const int day : calendar.monthly().days_of_month()) days.insert(day - 1);
      WriteFlags(days, 0, 30);
    } else if (calendar.has_weekly()) {
      begin(kWeeklyCalendar);
      std::set<int> days;
      for (const auto& day : calendar.weekly().days_of_week()) {
        days.insert(static_cast<int>(Valid(schedule::ParseWeekday(day))) + 1);
      }
      WriteFlags(days, 1, 7);
    } else if (calendar.has_daily()) {
      begin(kDailyCalendar);
      out_.Boolean(calendar.daily().inverted());
      WriteTimeOfDay(Valid(schedule::ParseTimeOfDay(calendar.daily().end_time_of_day())));
      WriteTimeOfDay(Valid(schedule::ParseTimeOfDay(calendar.daily().start_time_of_day())));
    } else if (calendar.has_cron()) {
      begin(kCronCalendar);
      out_.Object(kCronExpression);
      out_.String(links.front().cron);
      WriteZone(zone);
    } else {
      throw std::runtime_error("it has no rule");
    }
  }

  [[nodiscard]] const std::string& bytes() const { return out_.bytes(); }

 private:
  // A serialized zone carries its rules. These are its changes in this century, each an instant
  // above twelve bits that index the offsets.
  void WriteZone(const NamedZone& zone) {
    constexpr Millis kFrom = MidnightOf(std::chrono::year(2000) / 1 / 1);
    constexpr Millis kUntil = MidnightOf(std::chrono::year(2100) / 1 / 1);
    std::vector<ClockChange> changes = ClockChanges(zone.zone, kFrom, kUntil);
    changes.insert(changes.begin(), {.offset_after = schedule::OffsetAt(zone.zone, kFrom)});
    std::vector<Millis> offsets;
    std::vector<int64_t> transitions;
    for (const ClockChange& change : changes) {
      const auto index = std::ranges::find(offsets, change.offset_after) - offsets.begin();
      if (index == std::ssize(offsets)) offsets.push_back(change.offset_after);
      transitions.push_back((change.instant << 12) + index);
    }
    // Java takes the raw offset for all time after the last transition.
    out_.Object(kZoneInfo);
    out_.String(zone.name);
    out_.Int(changes.back().offset_after);
    out_.Array(kIntArray, offsets.size());
    for (const Millis offset : offsets) out_.Int(offset);
    out_.Array(kLongArray, transitions.size());
    for (const int64_t transition : transitions) out_.Long(transition);
  }

  void WriteHolidays(const v1::HolidayRule& rule, const NamedZone& zone) {
    std::set<Millis> midnights;
    for (const auto& date : rule.dates()) {
      midnights.insert(InstantOf(zone.zone, MidnightOf(Valid(schedule::ParseDate(date)))));
    }
    out_.Object(kTreeSet);
    out_.Null();
    out_.Block(4);
    out_.Int(std::ssize(midnights));
    for (const Millis midnight : midnights) {
      out_.Object(kDate);
      out_.Block(8);
      out_.Long(midnight);
      out_.End();
    }
    out_.End();
  }

  void WriteAnnualDays(const v1::AnnualRule& rule) {
    constexpr std::chrono::year kLeapYear(2000);
    std::set<Millis> days;
    for (const auto& day : rule.days()) {
      days.insert(MidnightOf(kLeapYear / Valid(schedule::ParseMonthDay(day))));
    }
    out_.Object(kArrayList);
    out_.Int(std::ssize(days));
    out_.Block(4);
    out_.Int(std::ssize(days));
    for (const Millis day : days) WriteUtcCalendar(day);
    out_.End();
  }

  // Only its time is set. Java works out the fields when they are asked for.
  void WriteUtcCalendar(Millis time) {
    constexpr int kFields = 17;
    constexpr int kFirstStamp = 2;
    constexpr Millis kGregorianCutover = MidnightOf(std::chrono::year(1582) / 10 / 15);
    out_.Object(kGregorianCalendar);
    out_.Int(1);
    out_.Boolean(true);
    out_.Boolean(true);
    out_.Int(1);
    out_.Int(kFirstStamp);
    out_.Int(1);
    out_.Long(time);
    out_.Array(kIntArray, kFields);
    for (int i = 0; i < kFields; ++i) out_.Int(0);
    out_.Array(kBooleanArray, kFields);
    for (int i = 0; i < kFields; ++i) out_.Boolean(false);
    WriteZone({.name = "UTC", .zone = absl::UTCTimeZone()});
    out_.End();
    out_.Long(kGregorianCutover);
  }

  void WriteFlags(const std::set<int>& excluded, int first, int last) {
    out_.Boolean(std::ssize(excluded) == last - first + 1);
    out_.Array(kBooleanArray, last + 1);
    for (int index = 0; index <= last; ++index) out_.Boolean(excluded.contains(index));
  }

  void WriteTimeOfDay(Millis time) {
    out_.Int(time / schedule::kHour);
    out_.Int(time % schedule::kSecond);
    out_.Int(time / schedule::kMinute % 60);
    out_.Int(time / schedule::kSecond % 60);
  }

  Writer out_;
};

}  // namespace

absl::StatusOr<std::string> EncodeCalendar(const v1::Calendar& calendar) {
  try {
    CalendarWriter writer;
    writer.WriteChain(LinksOf(calendar));
    return writer.bytes();
  } catch (const std::runtime_error& fault) {
    return absl::InvalidArgumentError(fault.what());
  }
}

}  // namespace detent::store::java
