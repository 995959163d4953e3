// CompileTimeline and CompileMisfirePolicy.
#include "store/schedule/compile.h"

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include "store/schedule/cron.h"
#include "store/schedule/fields.h"
#include "store/schedule/proto_time.h"
#include "store/schedule/series.h"
#include "store/schedule/text.h"
#include "store/schedule/zone.h"

namespace detent::schedule {
namespace {

using Limits = Timeline::Limits;

template <typename Schedule>
absl::Status ReadRepeatCount(const Schedule& schedule, Limits& limits) {
  if (schedule.repeat_count() < 0) {
    return Invalid("repeat_count: ", schedule.repeat_count(),
                   " is negative; leave it out to repeat forever");
  }
  if (schedule.has_repeat_count()) {
    limits.repeat_count = schedule.repeat_count();
  }
  return absl::OkStatus();
}

// A stored schedule may come from Quartz. NormalizeSchedule keeps abbreviations out of new ones.
absl::Status ReadZone(absl::string_view name, absl::TimeZone& zone) {
  const absl::StatusOr<NamedZone> found = FindZone(name, JavaAbbreviations::kAccept);
  if (!found.ok()) {
    return InField("time_zone", found.status());
  }
  zone = found->zone;
  return absl::OkStatus();
}

absl::Status CheckInterval(int32_t interval) {
  return interval >= 1 ? absl::OkStatus()
                       : Invalid("interval: ", interval, " is too small; give at least 1");
}

// Empty for days and longer.
std::optional<Millis> ElapsedLength(v1::Unit unit) {
  switch (unit) {
    case v1::UNIT_SECOND:
      return kSecond;
    case v1::UNIT_MINUTE:
      return kMinute;
    case v1::UNIT_HOUR:
      return kHour;
    default:
      return std::nullopt;
  }
}

absl::Status BadUnit(v1::Unit unit, absl::string_view allowed) {
  return Invalid(
      "unit: ", v1::Unit_IsValid(unit) ? absl::StrCat(v1::Unit_Name(unit)) : absl::StrCat(unit),
      " is not allowed here; use ", allowed);
}

absl::StatusOr<Timeline> Compile(const v1::SimpleSchedule& simple, Limits limits) {
  if (absl::Status status = ReadRepeatCount(simple, limits); !status.ok()) {
    return status;
  }
  const absl::StatusOr<Millis> interval = ReadSpan("interval", simple.interval());
  if (!interval.ok()) {
    return interval.status();
  }
  if (const absl::Duration given = FromProto(simple.interval());
      given != absl::Milliseconds(*interval)) {
    return Invalid("interval: ", absl::FormatDuration(given),
                   " is not a whole number of milliseconds; round it");
  }
  if (*interval == 0 && limits.repeat_count != 0) {
    return Invalid("interval: it is missing or 0; give at least 1ms, or a repeat_count of 0 to ",
                   "fire once");
  }
  return Timeline(*interval, std::move(limits));
}

absl::StatusOr<Timeline> Compile(const v1::CronSchedule& schedule, Limits limits) {
  const absl::StatusOr<Cron> cron = Cron::Parse(schedule.expression());
  if (!cron.ok()) {
    return InField("expression", cron.status());
  }
  absl::TimeZone zone;
  if (absl::Status status = ReadZone(schedule.time_zone(), zone); !status.ok()) {
    return status;
  }
  return Timeline(CronSeries(*cron, zone), std::move(limits));
}

absl::StatusOr<Timeline> Compile(const v1::CalendarIntervalSchedule& schedule, Limits limits) {
  absl::TimeZone zone;
  absl::Status status = CheckInterval(schedule.interval());
  status.Update(ReadZone(schedule.time_zone(), zone));
  if (!status.ok()) {
    return status;
  }
  const Millis start = limits.start;
  if (const std::optional<Millis> unit = ElapsedLength(schedule.unit())) {
    return Timeline(ElapsedSeries(start, *unit * schedule.interval()), std::move(limits));
  }
  DateInterval interval{.length = schedule.interval(),
                        .drop_skipped = schedule.skip_day_if_hour_does_not_exist()};
  switch (schedule.unit()) {
    case v1::UNIT_DAY:
      break;
    case v1::UNIT_WEEK:
      interval.length *= 7;
      break;
    case v1::UNIT_MONTH:
      interval.unit = DateInterval::Unit::kMonths;
      break;
    case v1::UNIT_YEAR:
      interval.unit = DateInterval::Unit::kMonths;
      interval.length *= 12;
      break;
    default:
      return BadUnit(schedule.unit(), "one of UNIT_SECOND to UNIT_YEAR");
  }
  return Timeline(DateSeries(start, interval, zone), std::move(limits));
}

absl::StatusOr<Timeline> Compile(const v1::DailyTimeIntervalSchedule& schedule, Limits limits) {
  absl::TimeZone zone;
  absl::Status status = CheckInterval(schedule.interval());
  status.Update(ReadZone(schedule.time_zone(), zone));
  status.Update(ReadRepeatCount(schedule, limits));
  absl::StatusOr<DailyWindow> window = ReadWindow(schedule);
  status.Update(window.status());
  if (!status.ok()) {
    return status;
  }
  const std::optional<Millis> unit = ElapsedLength(schedule.unit());
  if (!unit) {
    return BadUnit(schedule.unit(), "UNIT_SECOND, UNIT_MINUTE or UNIT_HOUR");
  }
  window->step = *unit * schedule.interval();
  if (window->step > kDay) {
    return Invalid("interval: ", schedule.interval(), " is more than a day; give at most ",
                   kDay / *unit, ", or use calendar_interval");
  }
  return Timeline(DailySeries(*window, zone), std::move(limits));
}

// Puts the name of the schedule before that of the faulty field.
absl::StatusOr<Timeline> Within(absl::string_view schedule, absl::StatusOr<Timeline> timeline) {
  if (!timeline.ok()) {
    return Invalid(schedule, ".", timeline.status().message());
  }
  return timeline;
}

absl::StatusOr<Limits> ReadLimits(const v1::Trigger& trigger, absl::Time default_start) {
  absl::StatusOr<Millis> start = std::max<Millis>(CeilMillis(default_start), 1);
  if (trigger.has_at()) {
    start = ReadInstant("at", trigger.at());
  } else if (trigger.has_start_time()) {
    start = ReadInstant("start_time", trigger.start_time());
  }
  if (!start.ok()) {
    return start.status();
  }
  Limits limits{.start = *start};
  if (trigger.has_end_time()) {
    const absl::StatusOr<Millis> end = ReadInstant("end_time", trigger.end_time());
    if (!end.ok()) {
      return end.status();
    }
    const bool inclusive = trigger.has_cron() || trigger.has_daily_time_interval();
    limits.stop = *end + (inclusive ? 1 : 0);
  }
  return limits;
}

Misfire RuleOf(v1::Misfire misfire) {
  switch (misfire) {
    case v1::MISFIRE_FIRE_ALL:
      return Misfire::kFireAll;
    case v1::MISFIRE_SKIP:
      return Misfire::kSkip;
    case v1::MISFIRE_FIRE_NOW:
      return Misfire::kFireNow;
    case v1::MISFIRE_RESTART_KEEP_COUNT:
      return Misfire::kRestartKeepCount;
    case v1::MISFIRE_RESTART_REDUCE_COUNT:
      return Misfire::kRestartReduceCount;
    case v1::MISFIRE_SKIP_KEEP_COUNT:
      return Misfire::kSkipKeepCount;
    case v1::MISFIRE_QUARTZ_SMART:
      return Misfire::kQuartzSmart;
    default:
      return Misfire::kFireLatest;
  }
}

}  // namespace

absl::StatusOr<Timeline> CompileTimeline(const v1::Trigger& trigger,
                                         std::shared_ptr<const Calendar> calendar,
                                         absl::Time default_start) {
  absl::StatusOr<Limits> limits = ReadLimits(trigger, default_start);
  if (!limits.ok()) {
    return limits.status();
  }
  limits->calendar = std::move(calendar);
  switch (trigger.schedule_case()) {
    case v1::Trigger::kAt:
      limits->repeat_count = 0;
      return Timeline(Millis{0}, *std::move(limits));
    case v1::Trigger::kSimple:
      return Within("simple", Compile(trigger.simple(), *std::move(limits)));
    case v1::Trigger::kCron:
      return Within("cron", Compile(trigger.cron(), *std::move(limits)));
    case v1::Trigger::kCalendarInterval:
      return Within("calendar_interval", Compile(trigger.calendar_interval(), *std::move(limits)));
    case v1::Trigger::kDailyTimeInterval:
      return Within("daily_time_interval",
                    Compile(trigger.daily_time_interval(), *std::move(limits)));
    case v1::Trigger::SCHEDULE_NOT_SET:
      break;
  }
  return Invalid("schedule: none is given; set one of at, simple, cron, calendar_interval and ",
                 "daily_time_interval");
}

MisfirePolicy CompileMisfirePolicy(const v1::Trigger& trigger) {
  MisfirePolicy policy{.rule = RuleOf(trigger.misfire())};
  if (trigger.has_misfire_threshold()) {
    policy.threshold = FromProto(trigger.misfire_threshold());
  }
  return policy;
}

}  // namespace detent::schedule
