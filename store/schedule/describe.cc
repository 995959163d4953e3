#include "store/schedule/describe.h"

#include <cstdint>

#include "absl/strings/str_cat.h"
#include "absl/time/civil_time.h"
#include "store/schedule/compile.h"
#include "store/schedule/cron.h"
#include "store/schedule/describe_cron.h"
#include "store/schedule/fields.h"
#include "store/schedule/proto_time.h"
#include "store/schedule/words.h"
#include "store/schedule/zone.h"

namespace detent::schedule {
namespace {

constexpr int kDaysOfShortestMonth = 28;

std::string EveryUnit(int32_t interval, v1::Unit unit) {
  constexpr const char* kUnits[] = {"", "second", "minute", "hour", "day", "week", "month", "year"};
  return "every " + (interval == 1 ? kUnits[unit] : CountOf(interval, kUnits[unit]));
}

std::string IntervalText(const v1::CalendarIntervalSchedule& schedule, absl::Time start,
                         absl::TimeZone zone) {
  std::string text = EveryUnit(schedule.interval(), schedule.unit());
  const std::string day = Ordinal(absl::ToCivilDay(start, zone).day());
  if (schedule.unit() == v1::UNIT_WEEK) {
    text += absl::FormatTime(" on %A", start, zone);
  } else if (schedule.unit() == v1::UNIT_MONTH) {
    text += " on the " + day;
  } else if (schedule.unit() == v1::UNIT_YEAR) {
    text += " on the " + day + absl::FormatTime(" of %B", start, zone);
  }
  if (schedule.unit() >= v1::UNIT_DAY) {
    const Millis second = absl::ToUnixSeconds(start) * kSecond;
    text += " at " + ClockText(TimeOfDay(second + OffsetAt(zone, second)));
  }
  return text;
}

std::string WindowText(const v1::DailyTimeIntervalSchedule& schedule) {
  const DailyWindow window = *ReadWindow(schedule);
  std::string text = EveryUnit(schedule.interval(), schedule.unit());
  if (window.opens != 0 || window.closes != kDay - kSecond) {
    absl::StrAppend(&text, " from ", ClockText(window.opens), " to ", ClockText(window.closes));
  } else {
    text += " from midnight";
  }
  return text + (window.days == kEveryWeekday ? " every day" : " on " + WeekdaysText(window.days));
}

// Takes a repeating schedule that compiles.
std::string RhythmText(const v1::Trigger& trigger, absl::Time start, absl::TimeZone zone) {
  switch (trigger.schedule_case()) {
    case v1::Trigger::kCron:
      return DescribeCron(*Cron::Parse(trigger.cron().expression()));
    case v1::Trigger::kCalendarInterval:
      return IntervalText(trigger.calendar_interval(), start, zone);
    case v1::Trigger::kDailyTimeInterval:
      return WindowText(trigger.daily_time_interval());
    default:
      return EveryStep(absl::ToInt64Milliseconds(FromProto(trigger.simple().interval())));
  }
}

}  // namespace

std::string ZoneNameOf(const v1::Trigger& trigger) {
  if (trigger.has_cron()) {
    return std::string(trigger.cron().time_zone());
  }
  return std::string(trigger.has_calendar_interval() ? trigger.calendar_interval().time_zone()
                                                     : trigger.daily_time_interval().time_zone());
}

absl::TimeZone ZoneOf(const v1::Trigger& trigger) {
  const absl::StatusOr<NamedZone> found = FindZone(ZoneNameOf(trigger), JavaAbbreviations::kAccept);
  return found.ok() ? found->zone : absl::UTCTimeZone();
}

v1::CronDialect DialectOf(const v1::Trigger& trigger) {
  const absl::StatusOr<Cron> cron = Cron::Parse(trigger.cron().expression());
  if (!cron.ok()) {
    return v1::CRON_DIALECT_UNSPECIFIED;
  }
  return cron->is_unix ? v1::CRON_DIALECT_UNIX : v1::CRON_DIALECT_QUARTZ;
}

std::string Describe(const v1::Trigger& trigger, absl::Time now) {
  const absl::StatusOr<Timeline> timeline = CompileTimeline(trigger, nullptr, now);
  if (!timeline.ok()) {
    return "";
  }
  const absl::TimeZone zone = ZoneOf(trigger);
  const absl::Time start = timeline->start();
  std::string text;
  if (timeline->is_one_off()) {
    text = "once, at " + InstantText(start, zone);
  } else {
    text = RhythmText(trigger, start, zone);
    if (const std::string name = ZoneNameOf(trigger); !name.empty()) {
      absl::StrAppend(&text, " (", name, ")");
    }
    if (timeline->repeat_count()) {
      absl::StrAppend(&text, ", ", CountOf(*timeline->repeat_count() + 1, "time"), " in all");
    }
    if (trigger.has_start_time() && start > now + absl::Seconds(1)) {
      absl::StrAppend(&text, ", starting ", InstantText(start, zone));
    }
    if (trigger.has_end_time()) {
      absl::StrAppend(&text, ", until ", InstantText(FromProto(trigger.end_time()), zone));
    }
  }
  if (!trigger.calendar_name().empty()) {
    absl::StrAppend(&text, ", unless calendar \"", trigger.calendar_name(), "\" excludes it");
  }
  if (trigger.has_jitter()) {
    absl::StrAppend(&text, ", delayed by up to ", SpanText(FromProto(trigger.jitter())));
  }
  return Capitalized(text);
}

std::vector<std::string> NotesOn(const v1::Trigger& trigger, absl::Time now) {
  const std::string expression = Cron::Normalize(trigger.cron().expression());
  if (const absl::StatusOr<Cron> cron = Cron::Parse(expression); cron.ok()) {
    return NotesOnCron(*cron, expression);
  }
  if (trigger.has_at() && FromProto(trigger.at()) < now - MisfirePolicy().threshold) {
    return {"That time has passed, so the trigger is overdue as soon as it is stored."};
  }
  const absl::Time start = trigger.has_start_time() ? FromProto(trigger.start_time()) : now;
  const absl::CivilDay day = absl::ToCivilDay(start, ZoneOf(trigger));
  const v1::Unit unit = trigger.calendar_interval().unit();
  if (day.day() > kDaysOfShortestMonth &&
      (unit == v1::UNIT_MONTH || (unit == v1::UNIT_YEAR && day.month() == 2))) {
    return {
        absl::StrCat("In a month without a ", Ordinal(day.day()), " it fires on the last day.")};
  }
  return {};
}

}  // namespace detent::schedule
