// FindClockChanges: compares a schedule with what it would be if the clocks never changed.
#include <algorithm>
#include <cstdlib>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "store/schedule/compile.h"
#include "store/schedule/cron.h"
#include "store/schedule/describe.h"
#include "store/schedule/words.h"
#include "store/schedule/zone.h"

namespace detent::schedule {
namespace {

// The times t with from <= t < stop.
std::optional<TimeRun> TimesWithin(const Timeline& timeline, Millis from, Millis stop) {
  return timeline.Between(absl::FromUnixMillis(from - 1), absl::FromUnixMillis(stop - 1));
}

v1::Trigger InZone(v1::Trigger trigger, const std::string& zone) {
  if (trigger.has_cron()) {
    trigger.mutable_cron()->set_time_zone(zone);
  } else if (trigger.has_calendar_interval()) {
    trigger.mutable_calendar_interval()->set_time_zone(zone);
  } else {
    trigger.mutable_daily_time_interval()->set_time_zone(zone);
  }
  return trigger;
}

// One change as one schedule meets it.
struct Encounter {
  const v1::Trigger& trigger;
  absl::TimeZone zone;
  const Timeline& real;
  // The schedule in a zone that stays at `steady_offset`.
  const Timeline& steady;
  Millis steady_offset;
  Millis change;
  // The local times on either side of the change.
  Millis before;
  Millis after;

  [[nodiscard]] bool forward() const { return after > before; }

  [[nodiscard]] std::optional<TimeRun> SteadyTimes(Millis from_local, Millis stop_local) const {
    return TimesWithin(steady, from_local - steady_offset, stop_local - steady_offset);
  }

  // The schedule's local times that are skipped or repeated.
  [[nodiscard]] std::optional<TimeRun> Affected() const {
    return SteadyTimes(std::min(before, after), std::max(before, after));
  }

  [[nodiscard]] std::string SteadyClock(absl::Time time, Millis later_by = 0) const {
    return ClockText(TimeOfDay(absl::ToUnixMillis(time) + steady_offset + later_by));
  }

  [[nodiscard]] std::string RealClock(absl::Time time) const {
    const Millis instant = absl::ToUnixMillis(time);
    return ClockText(TimeOfDay(instant + OffsetAt(zone, instant)));
  }

  // `02:30 does not exist`, `the 4 times from 02:00 to 02:45 come twice`.
  [[nodiscard]] std::string Fate(const TimeRun& times) const {
    if (times.count == 1) {
      return SteadyClock(times.first) + (forward() ? " does not exist" : " comes twice");
    }
    return absl::StrCat("The ", times.count, " times from ", SteadyClock(times.first), " to ",
                        SteadyClock(times.last), forward() ? " do not exist" : " come twice");
  }
};

std::string EffectOnCron(const Encounter& at) {
  const std::optional<TimeRun> times = at.Affected();
  if (!times) {
    return "";
  }
  if (Cron::Parse(at.trigger.cron().expression())->clock.has_every_hour()) {
    return at.Fate(*times) + (at.forward() ? " that day; the schedule goes on after the change."
                                           : " that day, and it fires in both passes.");
  }
  return at.Fate(*times) +
         (at.forward() ? " that day, so it fires once at " + ClockText(TimeOfDay(at.after)) + "."
                       : " that day, and it fires only in the first pass.");
}

std::string EffectOnInterval(const Encounter& at) {
  const v1::CalendarIntervalSchedule& schedule = at.trigger.calendar_interval();
  if (schedule.unit() < v1::UNIT_DAY) {
    const std::optional<absl::Time> next = at.real.First(absl::FromUnixMillis(at.change));
    const bool keeps_local_times =
        !next || at.real.Next(*next + absl::Milliseconds(std::abs(at.after - at.before) - 1)) ==
                     *next + absl::Milliseconds(std::abs(at.after - at.before));
    return keeps_local_times ? ""
                             : "The interval is elapsed time, so its local times move with the "
                               "clocks; an interval of days would keep them.";
  }
  const std::optional<TimeRun> times = at.Affected();
  if (!times) {
    return "";
  }
  if (!at.forward()) {
    return at.Fate(*times) + " that day, and it fires only in the first pass.";
  }
  return absl::StrCat(at.Fate(*times), " that day, so it ",
                      schedule.skip_day_if_hour_does_not_exist()
                          ? "does not fire"
                          : "fires at " + at.SteadyClock(times->first, at.after - at.before),
                      ".");
}

std::string EffectOnWindow(const Encounter& at) {
  const Millis midnight = MidnightOf(DayOf(std::min(at.before, at.after)));
  const std::optional<TimeRun> usual = at.SteadyTimes(midnight, midnight + kDay);
  const std::optional<TimeRun> real = TimesWithin(at.real, Place(at.zone, midnight).instant,
                                                  Place(at.zone, midnight + kDay).instant);
  if (!usual || !real) {
    return "";
  }
  const auto summary = [](int64_t count, const std::string& first, const std::string& last) {
    return count == 1 ? "once at " + first
                      : absl::StrCat(count, " times from ", first, " to ", last);
  };
  const std::string that_day =
      summary(real->count, at.RealClock(real->first), at.RealClock(real->last));
  const std::string other_days =
      summary(usual->count, at.SteadyClock(usual->first), at.SteadyClock(usual->last));
  return that_day == other_days
             ? ""
             : absl::StrCat("That day it fires ", that_day, " instead of ", other_days, ".");
}

}  // namespace

std::vector<ClockChange> FindClockChanges(const v1::Trigger& trigger, const Calendar* calendar,
                                          absl::Time now, absl::Time from) {
  constexpr Millis kYear = 366 * kDay;
  std::vector<ClockChange> changes;
  const absl::StatusOr<Timeline> real = CompileTimeline(trigger, nullptr, now);
  if (!real.ok() || real->is_simple()) {
    return changes;
  }
  const absl::TimeZone zone = ZoneOf(trigger);
  const absl::StatusOr<Timeline> steady = CompileTimeline(
      InZone(trigger, absl::FormatTime("GMT%Ez", real->start(), zone)), nullptr, now);
  if (!steady.ok()) {
    return changes;
  }
  const auto effect_of = trigger.has_cron()                ? EffectOnCron
                         : trigger.has_calendar_interval() ? EffectOnInterval
                                                           : EffectOnWindow;
  // The first time may itself have been moved by a change.
  const Millis first = std::max(FloorMillis(from) - kDay, FloorMillis(now));
  for (Millis time = first; time < first + kYear;) {
    const Millis offset = OffsetAt(zone, time);
    time = SteadyUntil(zone, time, time + kDay);
    const Encounter at{.trigger = trigger,
                       .zone = zone,
                       .real = *real,
                       .steady = *steady,
                       .steady_offset = OffsetAt(zone, FloorMillis(real->start())),
                       .change = time,
                       .before = time + offset,
                       .after = time + OffsetAt(zone, time)};
    const absl::Time instant = absl::FromUnixMillis(time);
    if (at.before == at.after || (calendar != nullptr && calendar->Excludes(instant))) {
      continue;
    }
    if (const std::string effect = effect_of(at); !effect.empty()) {
      const std::string date = absl::FormatTime(
          "%a %Y-%m-%d", absl::FromUnixMillis(std::min(at.before, at.after)), absl::UTCTimeZone());
      changes.push_back(
          {.time = instant,
           .shift = absl::Milliseconds(at.after - at.before),
           .text = absl::StrCat("On ", date, " the clocks go ", at.forward() ? "forward" : "back",
                                " from ", ClockText(TimeOfDay(at.before)), " to ",
                                ClockText(TimeOfDay(at.after)), ". ", effect)});
    }
  }
  return changes;
}

}  // namespace detent::schedule
