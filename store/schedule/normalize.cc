// NormalizeSchedule: the checks that apply only to a new trigger, and its stored form.
#include <cstddef>
#include <string>
#include <utility>

#include "absl/time/time.h"
#include "store/schedule/compile.h"
#include "store/schedule/cron.h"
#include "store/schedule/fields.h"
#include "store/schedule/proto_time.h"
#include "store/schedule/text.h"
#include "store/schedule/zone.h"

namespace detent::schedule {
namespace {

// The width of QRTZ_CRON_TRIGGERS.CRON_EXPRESSION.
constexpr size_t kMaxStoredExpression = 120;
constexpr Millis kMaxJitter = kDay;

absl::Status RoundUp(absl::string_view field, google::protobuf::Timestamp& time) {
  const absl::StatusOr<Millis> instant = ReadInstant(field, time);
  if (instant.ok()) {
    time = ToProto(absl::FromUnixMillis(*instant));
  }
  return instant.status();
}

absl::Status NormalizeInstants(v1::Trigger& trigger) {
  if (trigger.has_at() && trigger.has_start_time()) {
    return Invalid("start_time: a trigger with `at` starts at that time; leave start_time out");
  }
  absl::Status status;
  if (trigger.has_at()) {
    status.Update(RoundUp("at", *trigger.mutable_at()));
  }
  if (trigger.has_start_time()) {
    status.Update(RoundUp("start_time", *trigger.mutable_start_time()));
  }
  if (trigger.has_end_time()) {
    status.Update(RoundUp("end_time", *trigger.mutable_end_time()));
  }
  if (!status.ok() || !trigger.has_end_time()) {
    return status;
  }
  const absl::Time end = FromProto(trigger.end_time());
  if (trigger.has_at() && end <= FromProto(trigger.at())) {
    return Invalid("end_time: ", FormatInstant(trigger.end_time()), " is not later than `at`, ",
                   FormatInstant(trigger.at()), "; leave it out");
  }
  if (end < FromProto(trigger.start_time())) {
    return Invalid("end_time: ", FormatInstant(trigger.end_time()), " is before start_time, ",
                   FormatInstant(trigger.start_time()), "; give a later end, or none");
  }
  return absl::OkStatus();
}

template <typename Schedule>
absl::Status NormalizeZone(absl::string_view field, Schedule& schedule) {
  absl::StatusOr<NamedZone> zone = FindZone(schedule.time_zone());
  if (!zone.ok()) {
    return InField(field, zone.status());
  }
  schedule.set_time_zone(std::move(zone->name));
  return absl::OkStatus();
}

void NormalizeSimple(v1::Trigger& trigger) {
  if (FromProto(trigger.simple().interval()) != absl::ZeroDuration()) {
    return;
  }
  trigger.mutable_simple()->clear_interval();
  if (trigger.has_start_time()) {
    *trigger.mutable_at() = trigger.start_time();
    trigger.clear_start_time();
  }
}

absl::Status NormalizeCron(v1::CronSchedule& cron) {
  cron.set_expression(Cron::Normalize(cron.expression()));
  if (cron.expression().size() > kMaxStoredExpression) {
    return Invalid("cron.expression: ", Quote(cron.expression()), " has ", cron.expression().size(),
                   " characters; shorten it to ", kMaxStoredExpression, " with ranges and steps");
  }
  return NormalizeZone("cron.time_zone", cron);
}

absl::Status NormalizeDaily(v1::DailyTimeIntervalSchedule& daily) {
  const absl::StatusOr<DailyWindow> window = ReadWindow(daily);
  if (!window.ok()) {
    return window.status();
  }
  const auto format = [](Millis time) {
    return absl::FormatTime("%H:%M:%S", absl::FromUnixMillis(time), absl::UTCTimeZone());
  };
  daily.set_start_time_of_day(format(window->opens));
  daily.set_end_time_of_day(format(window->closes));
  daily.clear_days_of_week();
  for (const absl::string_view name : NamesOf(window->days)) {
    daily.add_days_of_week(std::string(name));
  }
  return NormalizeZone("daily_time_interval.time_zone", daily);
}

// Takes a schedule that compiles.
absl::Status NormalizeSpelling(v1::Trigger& trigger) {
  switch (trigger.schedule_case()) {
    case v1::Trigger::kSimple:
      NormalizeSimple(trigger);
      return absl::OkStatus();
    case v1::Trigger::kCron:
      return NormalizeCron(*trigger.mutable_cron());
    case v1::Trigger::kCalendarInterval:
      return NormalizeZone("calendar_interval.time_zone", *trigger.mutable_calendar_interval());
    case v1::Trigger::kDailyTimeInterval:
      return NormalizeDaily(*trigger.mutable_daily_time_interval());
    default:
      return absl::OkStatus();
  }
}

absl::Status NormalizeMisfire(v1::Trigger& trigger) {
  const v1::Misfire rule = trigger.misfire();
  if (!v1::Misfire_IsValid(rule)) {
    return Invalid("misfire: ", rule, " is not a known rule; use a name such as MISFIRE_SKIP");
  }
  const bool needs_simple = rule == v1::MISFIRE_RESTART_KEEP_COUNT ||
                            rule == v1::MISFIRE_RESTART_REDUCE_COUNT ||
                            rule == v1::MISFIRE_SKIP_KEEP_COUNT;
  if (needs_simple && !trigger.has_simple() && !trigger.has_at()) {
    return Invalid("misfire: ", v1::Misfire_Name(rule), " is only for simple schedules; use ",
                   rule == v1::MISFIRE_SKIP_KEEP_COUNT ? "MISFIRE_SKIP" : "MISFIRE_FIRE_NOW");
  }
  if (rule == v1::MISFIRE_UNSPECIFIED) {
    trigger.set_misfire(v1::MISFIRE_FIRE_LATEST);
  }
  return absl::OkStatus();
}

absl::Status NormalizeThreshold(v1::Trigger& trigger) {
  if (!trigger.has_misfire_threshold()) {
    return absl::OkStatus();
  }
  const absl::StatusOr<Millis> threshold =
      ReadSpan("misfire_threshold", trigger.misfire_threshold());
  if (!threshold.ok()) {
    return threshold.status();
  }
  if (*threshold == 0) {
    return Invalid("misfire_threshold: 0 would make every fire a misfire; give a positive span, ",
                   "or leave it out for 60s");
  }
  *trigger.mutable_misfire_threshold() = ToProto(absl::Milliseconds(*threshold));
  if (absl::Milliseconds(*threshold) == MisfirePolicy().threshold) {
    trigger.clear_misfire_threshold();
  }
  return absl::OkStatus();
}

absl::Status NormalizeJitter(v1::Trigger& trigger) {
  const absl::StatusOr<Millis> jitter = ReadSpan("jitter", trigger.jitter(), kMaxJitter);
  if (!jitter.ok()) {
    return jitter.status();
  }
  if (*jitter == 0) {
    trigger.clear_jitter();
  } else {
    *trigger.mutable_jitter() = ToProto(absl::Milliseconds(*jitter));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status NormalizeSchedule(v1::Trigger& trigger) {
  absl::Status status = NormalizeInstants(trigger);
  status.Update(CompileTimeline(trigger, nullptr, absl::UnixEpoch()).status());
  if (!status.ok()) {
    return status;
  }
  // Update() keeps the first error.
  status.Update(NormalizeSpelling(trigger));
  status.Update(NormalizeMisfire(trigger));
  status.Update(NormalizeThreshold(trigger));
  status.Update(NormalizeJitter(trigger));
  return status;
}

}  // namespace detent::schedule
