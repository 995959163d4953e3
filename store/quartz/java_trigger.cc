#include "store/quartz/java_trigger.h"

#include <algorithm>

#include "store/quartz/cron_dialect.h"
#include "store/quartz/java_clock.h"
#include "store/schedule/compile.h"
#include "store/schedule/fields.h"
#include "store/schedule/proto_time.h"
#include "store/schedule/zone.h"
#include "store/sql.h"

namespace detent::store::java {
namespace {

using schedule::DayOf;
using schedule::kDay;
using schedule::kEndOfTime;
using schedule::kHour;
using schedule::MidnightOf;

bool CountsMonths(const v1::Trigger& trigger) {
  return trigger.calendar_interval().unit() >= v1::UNIT_MONTH;
}

Millis MillisOf(const google::protobuf::Timestamp& time) {
  return absl::ToUnixMillis(FromProto(time));
}

Millis EndOf(const v1::Trigger& trigger) {
  return trigger.has_end_time() ? MillisOf(trigger.end_time()) : kEndOfTime;
}

// Quartz's 28 March stands for Detent's 31 March. Firing the one and then the other would run a
// monthly job twice.
void UndoDrift(const v1::Trigger& trigger, absl::Time& next) {
  const auto timeline = schedule::CompileTimeline(trigger, nullptr, next);
  if (!timeline.ok()) return;
  const absl::Duration most = kMostClockDrift + absl::Hours(CountsMonths(trigger) ? 3 * 24 : 0);
  const std::optional<absl::Time> meant = timeline->First(next);
  if (meant && *meant - next <= most) next = *meant;
}

// Quartz adds each interval to the time before, so a shift is passed on. It takes most of a long
// way in one leap.
Millis FirstDateAfter(const v1::Trigger& trigger, absl::TimeZone zone, bool keeps_hour,
                      Millis after) {
  const v1::CalendarIntervalSchedule& interval = trigger.calendar_interval();
  const int64_t length = int64_t{interval.interval()} * (interval.unit() == v1::UNIT_WEEK   ? 7
                                                         : interval.unit() == v1::UNIT_YEAR ? 12
                                                                                            : 1);
  constexpr int64_t kTooLong = 100'000;
  const auto add = [&](Millis time, int64_t count) {
    if (length > kTooLong) return kEndOfTime;
    return (CountsMonths(trigger) ? AddMonths : AddDays)(zone, time, length * count);
  };
  const auto hour_of = [&](Millis time) {
    return schedule::TimeOfDay(LocalTime(zone, time)) / kHour;
  };
  Millis time = MillisOf(trigger.start_time());
  const int64_t hour = hour_of(time);
  if (const int64_t passed = (after - time + schedule::kSecond) / (length * kDay);
      passed > 20 && !CountsMonths(trigger)) {
    time = add(time, passed * (passed < 50 ? 80 : passed < 500 ? 90 : 95) / 100);
  }
  while (time <= after) time = add(time, 1);
  while (keeps_hour && time < kEndOfTime && hour_of(time) != hour) {
    time = InstantOf(zone, LocalTime(zone, time) + ((hour - hour_of(time)) * kHour));
    if (hour_of(time) == hour ? time > after : !interval.skip_day_if_hour_does_not_exist()) break;
    time = add(time, 1);
  }
  return time;
}

// Quartz looks at the end time only when it goes on to a day, and then at the wrong time of it.
std::optional<Millis> DailyTimeAfter(const v1::Trigger& trigger, absl::TimeZone zone,
                                     Millis after) {
  const v1::DailyTimeIntervalSchedule& daily = trigger.daily_time_interval();
  const schedule::DailyWindow window = schedule::ReadWindow(daily).value();
  const Millis step = daily.interval() * (daily.unit() == v1::UNIT_HOUR     ? kHour
                                          : daily.unit() == v1::UNIT_MINUTE ? schedule::kMinute
                                                                            : schedule::kSecond);
  const auto day_of = [&](Millis time) { return DayOf(LocalTime(zone, time)); };
  const auto at = [&](Millis time, Millis time_of_day) {
    return InstantOf(zone, MidnightOf(day_of(time)) + time_of_day);
  };
  const auto chosen = [&](Millis time) {
    return ((window.days >> schedule::WeekdayOf(day_of(time))) & 1U) != 0;
  };
  const auto go_on = [&](Millis time, bool leave_day) -> std::optional<Millis> {
    if (leave_day || !chosen(time)) {
      time = AddDays(zone, at(time, window.opens), 1);
      while (!chosen(time)) time = AddDays(zone, time, 1);
    }
    return If(time <= EndOf(trigger), time);
  };

  after = std::max(after + schedule::kSecond, MillisOf(trigger.start_time()));
  const std::optional<Millis> from = go_on(after, after > at(after, window.closes));
  if (!from) return std::nullopt;
  const Millis opens = at(*from, window.opens);
  if (*from < opens) return opens;
  const Millis elapsed = (*from - opens) / schedule::kSecond * schedule::kSecond;
  const Millis time = opens + (schedule::CeilDiv(elapsed, step) * step);
  if (time <= at(*from, window.closes)) return time;
  const std::optional<Millis> later = go_on(time, day_of(time) == day_of(*from));
  return later ? std::optional(at(*later, window.opens)) : std::nullopt;
}

}  // namespace

void ReadAsJavaMeant(const std::string& jvm_zone, v1::Trigger& trigger,
                     std::optional<absl::Time>& next) {
  if (trigger.has_cron()) {
    v1::CronSchedule& cron = *trigger.mutable_cron();
    cron.set_expression(AsQuartzReads(std::string(cron.expression())));
    if (cron.time_zone().empty()) cron.set_time_zone(jvm_zone);
  }
  if (trigger.has_calendar_interval() && trigger.calendar_interval().time_zone().empty()) {
    trigger.mutable_calendar_interval()->set_time_zone(jvm_zone);
  }
  if (EndOf(trigger) >= kEndOfTime) trigger.clear_end_time();
  // Without a count, the next time anchors a schedule as well as its start does.
  const bool counted = trigger.has_at() || trigger.simple().has_repeat_count();
  if (next && !counted && MillisOf(trigger.start_time()) <= 0) {
    *trigger.mutable_start_time() = ToProto(*next);
  }
  if (next && CountsDates(trigger)) UndoDrift(trigger, *next);
}

bool CountsDates(const v1::Trigger& trigger) {
  return trigger.calendar_interval().unit() >= v1::UNIT_DAY;
}

std::optional<Millis> QuartzTimeAfter(const v1::Trigger& trigger, absl::TimeZone zone,
                                      bool keeps_hour, Millis after) {
  if (trigger.has_daily_time_interval()) return DailyTimeAfter(trigger, zone, after);
  const Millis time = FirstDateAfter(trigger, zone, keeps_hour, after);
  return If(time < EndOf(trigger), time);
}

absl::TimeZone ZoneOf(const v1::Trigger& trigger) {
  const auto& name = trigger.has_cron()                ? trigger.cron().time_zone()
                     : trigger.has_calendar_interval() ? trigger.calendar_interval().time_zone()
                                                       : trigger.daily_time_interval().time_zone();
  return schedule::FindZone(name, schedule::JavaAbbreviations::kAccept).value().zone;
}

}  // namespace detent::store::java
