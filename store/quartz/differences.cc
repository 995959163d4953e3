#include "store/quartz/differences.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <chrono>
#include <optional>
#include <utility>

#include "store/quartz/java_clock.h"
#include "store/quartz/java_trigger.h"
#include "store/schedule/compile.h"
#include "store/schedule/cron.h"
#include "store/schedule/fields.h"
#include "store/schedule/proto_time.h"
#include "store/schedule/timeline.h"
#include "store/schedule/zone.h"

namespace detent::store::java {
namespace {

using absl::FromUnixMillis;
using absl::ToUnixMillis;
using schedule::Timeline;

constexpr Millis kHorizon = 5 * 366 * schedule::kDay;

std::optional<Millis> InMillis(std::optional<absl::Time> time) {
  return time ? std::optional(ToUnixMillis(*time)) : std::nullopt;
}

class Comparison {
 public:
  // `timeline` has no calendar.
  Comparison(const v1::Trigger& trigger, const Timeline& timeline, int64_t times_triggered,
             bool keeps_hour, const KnownCalendar& calendar, Millis from)
      : trigger_(trigger),
        timeline_(timeline),
        times_triggered_(times_triggered),
        keeps_hour_(keeps_hour),
        calendar_(calendar),
        zone_(ZoneOf(trigger)),
        from_(from),
        changes_(ClockChanges(zone_, from - schedule::kDay, from + kHorizon)) {}

  std::vector<Difference> Run() {
    if (trigger_.has_cron()) {
      const schedule::Cron cron = schedule::Cron::Parse(trigger_.cron().expression()).value();
      CompareCronAtChanges(cron);
      CompareCronAtOddChanges(cron);
      CompareNearestWeekdays(cron);
    }
    if (CountsDates(trigger_)) CompareDates();
    if (trigger_.has_daily_time_interval()) CompareDaily();
    for (const v1::Calendar* link = &calendar_.definition; link != nullptr;
         link = link->has_base() ? &link->base() : nullptr) {
      if (link->has_daily() && !link->daily().inverted()) CompareMidnights(*link);
    }
    return std::move(found_);
  }

 private:
  [[nodiscard]] std::optional<Millis> First(Millis from) const {
    return InMillis(timeline_.First(FromUnixMillis(std::max(from, from_))));
  }

  // The latest time up to `until`, if one is in the week before.
  [[nodiscard]] std::optional<Millis> Last(Millis until) const {
    const auto run =
        timeline_.Between(FromUnixMillis(until - (8 * schedule::kDay)), FromUnixMillis(until));
    return run ? std::optional(ToUnixMillis(run->last)) : std::nullopt;
  }

  // Whether `time` is to come, and neither the calendar nor a repeat count keeps it from firing.
  [[nodiscard]] bool Matters(std::optional<Millis> time) const {
    if (!time || *time < from_) return false;
    if (calendar_.compiled && calendar_.compiled->Excludes(FromUnixMillis(*time))) return false;
    if (!timeline_.repeat_count() || timeline_.is_simple() || calendar_.compiled) return true;
    const auto before = timeline_.Between(FromUnixMillis(from_ - 1), FromUnixMillis(*time - 1));
    return times_triggered_ + (before ? before->count : 0) <= *timeline_.repeat_count();
  }

  [[nodiscard]] std::string Show(std::optional<Millis> time) const {
    return time ? absl::FormatTime("%Y-%m-%d %H:%M:%S%Ez", FromUnixMillis(*time), zone_) : "never";
  }

  void Add(Millis from, std::string reason) {
    found_.push_back({.from = FromUnixMillis(from), .reason = std::move(reason)});
  }

  void CompareCronAtChanges(const schedule::Cron& cron) {
    bool skipped = cron.clock.has_every_hour();
    bool repeated = false;
    for (const ClockChange& change : changes_) {
      if (change.skips() ? skipped : repeated) continue;
      if (cron.FirstMatch(change.first_local()).value_or(INT64_MAX) >= change.end_local()) continue;
      const std::optional<Millis> time =
          First(change.instant - (change.skips() ? 0 : change.length()));
      if (!Matters(time)) continue;
      if (!change.skips() && *time < change.instant) {
        repeated = true;
        Add(*time,
            fmt::format("clock change: in a repeated hour Quartz fires only in the second "
                        "pass, and Detent {}, as at {}",
                        cron.clock.has_every_hour() ? "in both" : "in the first", Show(time)));
      } else if (change.skips() && *time == change.instant &&
                 cron.FirstMatch(change.end_local()) != change.end_local()) {
        skipped = true;
        Add(*time, fmt::format("clock change: Quartz drops a time that the clock skips, and Detent "
                               "fires it at the change, as at {}",
                               Show(time)));
      }
    }
  }

  // Quartz's search steps by whole hours within a day, and stumbles over a gap that ends at
  // midnight, as in Greenland, or begins within an hour, as on the Chatham Islands.
  void CompareCronAtOddChanges(const schedule::Cron& cron) {
    for (const ClockChange& change : changes_) {
      const bool odd = schedule::TimeOfDay(change.end_local()) == 0 ||
                       change.first_local() % schedule::kHour != 0;
      if (!change.skips() || !odd || cron.clock.has_every_hour()) continue;
      const std::optional<Millis> time = First(change.instant);
      if (!Matters(time) || *time >= change.instant + schedule::kDay) continue;
      Add(*time,
          fmt::format(
              "clock change at an unusual hour: Quartz can drop the times that follow it, as at {}",
              Show(time)));
      return;
    }
  }

  // What goes wrong depends on Quartz's version and on the moment of its search, so no time is
  // named. One W that every month has, with one time of day, is safe.
  void CompareNearestWeekdays(const schedule::Cron& cron) {
    const schedule::Cron::MonthDays& days = cron.month_days;
    const int nearest =
        std::popcount(days.weekday_nearest) + std::popcount(days.weekday_nearest_before_last);
    const bool in_list = nearest > 1 || days.listed != 0 || days.before_last != 0;
    const bool beyond_february = days.weekday_nearest >> 29U != 0;
    const bool several_times = cron.clock.CountBefore(schedule::kDay) > 1;
    if (nearest == 0 || !(in_list || beyond_february || several_times) || !First(from_)) return;
    Add(from_,
        fmt::format("Quartz misreads W {}, and can leave out or move times of \"{}\"; Detent "
                    "fires them all",
                    in_list           ? "in a list of days"
                    : beyond_february ? "after a day that some months lack"
                                      : "with several times a day",
                    trigger_.cron().expression()));
  }

  // Returns whether the two disagree on what follows `after`. `cause` is asked only then.
  template <typename Cause>
  bool CompareAfter(std::optional<Millis> after, Cause cause) {
    if (!after) return false;
    const std::optional<Millis> ours = InMillis(timeline_.Next(FromUnixMillis(*after)));
    const std::optional<Millis> theirs = QuartzTimeAfter(trigger_, zone_, keeps_hour_, *after);
    if (ours == theirs || !(Matters(ours) || Matters(theirs))) return false;
    Add(std::min(ours.value_or(INT64_MAX), theirs.value_or(INT64_MAX)),
        fmt::format("{}: after {} Quartz fires next {}, and Detent {}", cause(ours, theirs),
                    Show(after), Show(theirs), Show(ours)));
    return true;
  }

  // Whether `change` skips or repeats the time of day of `local`.
  static bool Touches(const ClockChange& change, Millis local) {
    return schedule::TimeOfDay(local - change.first_local()) < change.length();
  }

  void CompareDates() {
    const Millis start = LocalTime(zone_, ToUnixMillis(timeline_.start()));
    const bool by_month = trigger_.calendar_interval().unit() >= v1::UNIT_MONTH;
    const bool late_in_month =
        by_month &&
        std::chrono::year_month_day(schedule::DayOf(start)).day() > std::chrono::day(28);
    const auto touches = [&](const ClockChange& change) { return Touches(change, start); };
    // The first change may be long past, and its shift still be with the trigger.
    const std::vector<ClockChange> changes =
        ClockChanges(zone_, ToUnixMillis(timeline_.start()), from_ + kHorizon);
    if (!late_in_month && std::ranges::none_of(changes, touches)) return;

    const auto cause = [&](std::optional<Millis> ours, std::optional<Millis> theirs) {
      const bool by_days = !ours || !theirs ||
                           std::abs(*ours - *theirs) > absl::ToInt64Milliseconds(kMostClockDrift);
      return late_in_month && by_days ? "month end" : "clock change";
    };
    // Looking from well before each time shows Quartz's version of it, earlier or later.
    const Millis lead =
        absl::ToInt64Milliseconds(kMostClockDrift) + (by_month ? 3 * schedule::kDay : 0);
    const auto differs_at = [&](std::optional<Millis> time) {
      return time && *time > ToUnixMillis(timeline_.start()) &&
             CompareAfter(*time - lead - 1, cause);
    };
    std::optional<Millis> time = First(from_);
    for (int count = by_month ? 60 : 2; time && count > 0; --count, time = First(*time + 1)) {
      if (differs_at(time)) return;
    }
    for (const ClockChange& change : changes_) {
      if (by_month || !touches(change)) continue;
      time = First(change.instant - change.length());
      if (differs_at(time) || (time && differs_at(First(*time + 1)))) return;
    }
  }

  void CompareDaily() {
    const schedule::DailyWindow window =
        schedule::ReadWindow(trigger_.daily_time_interval()).value();
    const auto at_change = [](auto...) { return "clock change"; };
    for (const ClockChange& change : changes_) {
      if (!Touches(change, window.opens) && !Touches(change, window.closes)) continue;
      if (CompareAfter(Last(change.instant - change.length() - 1), at_change) ||
          CompareAfter(Last(change.instant - 1), at_change) ||
          CompareAfter(Last(change.instant + change.length()), at_change)) {
        break;
      }
    }
    if (!trigger_.has_end_time()) return;
    const auto at_end = [](auto...) {
      return "end time, which Quartz misjudges in a daily trigger";
    };
    const std::optional<Millis> last = Last(ToUnixMillis(FromProto(trigger_.end_time())));
    if (last && !CompareAfter(Last(*last - 1), at_end)) CompareAfter(last, at_end);
  }

  void CompareMidnights(const v1::Calendar& daily) {
    constexpr int kDaysTried = 16;
    const absl::TimeZone zone = schedule::FindZone(daily.time_zone()).value().zone;
    // Half a year later the clocks may have changed.
    for (Millis from : {from_, from_ + (183 * schedule::kDay)}) {
      for (int day = 0; day < kDaysTried; ++day) {
        const Millis midnight = InstantOf(
            zone, schedule::CeilDiv(LocalTime(zone, from), schedule::kDay) * schedule::kDay);
        const std::optional<Millis> time = First(midnight);
        if (!time) break;
        if (time == midnight && Matters(time)) {
          Add(from_, fmt::format("midnight: Quartz's DailyCalendar also excludes 00:00:00, and "
                                 "Detent fires then, as at {}",
                                 Show(time)));
          return;
        }
        from = std::max(*time, midnight + 1);
      }
    }
  }

  const v1::Trigger& trigger_;
  const Timeline& timeline_;
  int64_t times_triggered_;
  bool keeps_hour_;
  const KnownCalendar& calendar_;
  absl::TimeZone zone_;
  Millis from_;
  std::vector<ClockChange> changes_;
  std::vector<Difference> found_;
};

}  // namespace

absl::StatusOr<std::vector<Difference>> FindDifferences(const v1::Trigger& trigger,
                                                        const schedule::Progress& progress,
                                                        bool keeps_hour,
                                                        const KnownCalendar& calendar,
                                                        absl::Time now) {
  const absl::StatusOr<Timeline> timeline = schedule::CompileTimeline(trigger, nullptr, now);
  if (!timeline.ok()) return timeline.status();
  if (!progress.next) return std::vector<Difference>();
  const Millis from = schedule::FloorMillis(std::max(*progress.next, now));
  return Comparison(trigger, *timeline, progress.times_triggered, keeps_hour, calendar, from).Run();
}

}  // namespace detent::store::java
