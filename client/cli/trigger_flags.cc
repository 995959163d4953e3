#include "client/cli/trigger_flags.h"

#include "client/cli/dates.h"
#include "client/cli/describe.h"

namespace detent::cli {
namespace {

std::string ScheduleKind(const Invocation& call) {
  return call.OneOf({"--cron", "--at", "--in", "--every"});
}

void ReadDaily(const Invocation& call, const Interval& every,
               v1::DailyTimeIntervalSchedule& daily) {
  const absl::Duration interval = every.elapsed.value_or(absl::InfiniteDuration());
  if (interval > absl::Hours(24) || interval % absl::Seconds(1) != absl::ZeroDuration()) {
    throw Failure("--every",
                  BadValue(call.Text("--every"),
                           "does not suit --between or --days; give whole seconds, up to 1d"));
  }
  for (const auto& [length, unit] : {std::pair{absl::Seconds(1), v1::UNIT_SECOND},
                                     {absl::Minutes(1), v1::UNIT_MINUTE},
                                     {absl::Hours(1), v1::UNIT_HOUR}}) {
    if (interval % length != absl::ZeroDuration()) break;
    daily.set_interval(static_cast<int32_t>(interval / length));
    daily.set_unit(unit);
  }
  if (call.Has("--between")) {
    const Window window = Must(ParseWindow(call.Text("--between")), "--between");
    daily.set_start_time_of_day(window.start);
    daily.set_end_time_of_day(window.end);
  }
  if (call.Has("--days")) {
    for (const std::string& day : Must(ParseWeekdays(call.Text("--days")), "--days"))
      daily.add_days_of_week(day);
  }
  if (call.Has("--repeat")) daily.set_repeat_count(call.Integer("--repeat"));
}

void ReadEvery(const Invocation& call, absl::TimeZone zone, v1::Trigger& trigger) {
  Interval every = Must(ParseInterval(call.Text("--every")), "--every");
  if (call.Has("--between") || call.Has("--days")) {
    ReadDaily(call, every, *trigger.mutable_daily_time_interval());
    return;
  }
  // Only a simple schedule counts its fires, and in UTC its days are the calendar's.
  if (call.Has("--repeat") && every.elapsed && zone == absl::UTCTimeZone())
    every.unit = v1::UNIT_UNSPECIFIED;
  SetInterval(every, trigger);
  if (!trigger.has_simple()) {
    call.Refuse({"--repeat"},
                "cannot count steps of the calendar; use --end, or give --every in hours");
  }
  if (call.Has("--repeat")) trigger.mutable_simple()->set_repeat_count(call.Integer("--repeat"));
}

}  // namespace

void SetInterval(const Interval& every, v1::Trigger& trigger) {
  if (every.unit == v1::UNIT_UNSPECIFIED) {
    *trigger.mutable_simple()->mutable_interval() = ToProto(*every.elapsed);
    return;
  }
  trigger.mutable_calendar_interval()->set_interval(every.count);
  trigger.mutable_calendar_interval()->set_unit(every.unit);
}

void SetZone(const std::string& name, v1::Trigger& trigger) {
  if (trigger.has_cron()) trigger.mutable_cron()->set_time_zone(name);
  if (trigger.has_calendar_interval()) trigger.mutable_calendar_interval()->set_time_zone(name);
  if (trigger.has_daily_time_interval()) trigger.mutable_daily_time_interval()->set_time_zone(name);
}

Flags ScheduleFlags() {
  return {
      {"--cron", "EXPRESSION", "Five fields (Unix), six or seven (Quartz), or a form like @daily"},
      {"--at", "TIME", "Once, at a time like '2030-03-01 09:00' or 'tomorrow 9am'"},
      {"--in", "DURATION", "Once, after a wait like 20m"},
      {"--every", "INTERVAL",
       "Repeatedly, like 5m; days, weeks, months and years keep the local time"},
      {"--repeat", "N", "With --every: the fires after the first (default: no end)"},
      {"--between", "FROM-TO", "With --every: only in this part of each day, like 09:00-17:30"},
      {"--days", "WEEKDAYS", "With --every: only on these, like MON-FRI"},
      {"--skip-missing-hour", "",
       "With --every in days or longer: leave out a time that a clock change skips"},
      {"--tz", "ZONE", "The zone of the schedule and of the times given (default: UTC)"},
      {"--start", "TIME", "Nothing fires before this, and intervals count from it (default: now)"},
      {"--end", "TIME", "Nothing fires after this"},
      {"--except", "CALENDAR", "Leave out the times of this stored calendar",
       Flag::Count::kOptional, Flag::Names::kCalendar},
  };
}

Flags FiringFlags() {
  return {
      {"--priority", "N", "Among triggers due together, the highest fires first (default: 5)"},
      ChoiceFlag("--misfire", "RULE", "What to do about missed times",
                 EnumWords(*v1::Misfire_descriptor())),
      {"--misfire-threshold", "DURATION", "How late counts as missed (default: 60s)"},
      {"--jitter", "DURATION", "Delay every fire by a fixed amount, up to this"},
  };
}

void ReadScheduleFlags(const Invocation& call, v1::Trigger& trigger, const std::string& cron) {
  const absl::TimeZone zone = call.Has("--tz") ? call.Zone() : ZoneOf(trigger, absl::UTCTimeZone());
  const std::string kind = ScheduleKind(call);
  if (!kind.empty()) {
    trigger.clear_schedule();
    trigger.clear_start_time();
  }
  if (kind != "--every") call.Refuse({"--repeat", "--between", "--days"}, "needs --every");
  if (kind == "--cron" || !cron.empty())
    trigger.mutable_cron()->set_expression(call.Text("--cron", cron));
  if (kind == "--at") *trigger.mutable_at() = ToProto(call.Instant("--at", zone));
  if (kind == "--in") *trigger.mutable_at() = ToProto(call.now() + call.Span("--in"));
  if (kind == "--every") ReadEvery(call, zone, trigger);
  if (call.Has("--tz") || zone != absl::UTCTimeZone()) SetZone(NameOf(zone), trigger);

  if (!trigger.has_calendar_interval()) {
    call.Refuse({"--skip-missing-hour"}, "needs --every in days, weeks, months or years");
  } else if (call.Has("--skip-missing-hour")) {
    trigger.mutable_calendar_interval()->set_skip_day_if_hour_does_not_exist(true);
  }
  if (call.Has("--start")) *trigger.mutable_start_time() = ToProto(call.Instant("--start", zone));
  if (call.Has("--end")) *trigger.mutable_end_time() = ToProto(call.Instant("--end", zone));
  if (call.Has("--except")) trigger.set_calendar_name(call.Text("--except"));
}

void ReadFiringFlags(const Invocation& call, v1::Trigger& trigger) {
  if (call.Has("--priority"))
    trigger.set_priority(call.Integer("--priority", std::numeric_limits<int32_t>::min()));
  if (call.Has("--misfire")) trigger.set_misfire(call.Choice<v1::Misfire>("--misfire"));
  if (call.Has("--misfire-threshold"))
    *trigger.mutable_misfire_threshold() = ToProto(call.Span("--misfire-threshold"));
  if (call.Has("--jitter")) *trigger.mutable_jitter() = ToProto(call.Span("--jitter"));
}

bool HasSchedule(const Invocation& call) { return !ScheduleKind(call).empty(); }

void RequireSchedule(const v1::Trigger& trigger) {
  if (trigger.schedule_case() == v1::Trigger::SCHEDULE_NOT_SET) {
    throw Failure("there is no schedule; give one of --cron, --at, --in and --every");
  }
}

}  // namespace detent::cli
