#include "store/schedule/series.h"

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>

#include "store/schedule/zone.h"

namespace detent::schedule {
namespace {

Burst Single(Millis time) { return {.first = time, .end = time + 1}; }

// The times from `from` on among `origin`, `origin + step` and so on, short of `end`.
std::optional<Burst> Steps(Millis origin, Millis step, Millis end, Millis from) {
  const Millis first = origin + (CeilDiv(std::max<Millis>(from - origin, 0), step) * step);
  if (first >= end) {
    return std::nullopt;
  }
  return Burst{.first = first, .end = end, .step = step};
}

class Elapsed final : public Series {
 public:
  Elapsed(Millis start, Millis step, std::optional<int64_t> repeats)
      : start_(start),
        step_(step),
        end_(repeats && *repeats <= kEndOfTime / step ? start + (*repeats * step) + 1
                                                      : kEndOfTime) {}

  [[nodiscard]] std::optional<Burst> From(Millis from) const override {
    const Millis back = std::min<int64_t>(CeilDiv(from - start_, step_), 0) * step_;
    return Steps(start_ + back, step_, end_, from);
  }

 private:
  Millis start_;
  Millis step_;
  Millis end_;
};

class CronTimes final : public Series {
 public:
  CronTimes(const Cron& cron, absl::TimeZone zone) : cron_(cron), zone_(zone) {}

  [[nodiscard]] std::optional<Burst> From(Millis from) const override {
    return cron_.clock.has_every_hour() ? FromEveryInstant(from) : FromEachLocalTimeOnce(from);
  }

 private:
  // The matches from `first`, whose local time is `local`, until the date or the offset changes.
  [[nodiscard]] Burst RestOfDay(Millis first, Millis local) const {
    const Millis midnight = first - TimeOfDay(local);
    return {.first = first,
            .end = SteadyUntil(zone_, first, midnight + kDay),
            .clock = &cron_.clock,
            .midnight = midnight};
  }

  [[nodiscard]] std::optional<Burst> FromEveryInstant(Millis from) const {
    while (from < kEndOfTime) {
      const Millis offset = OffsetAt(zone_, from);
      const std::optional<Millis> local = cron_.FirstMatch(from + offset);
      const Millis steady_until = SteadyUntil(zone_, from, from + kDay);
      if (local && *local - offset < steady_until) {
        return RestOfDay(*local - offset, *local);
      }
      if (OffsetAt(zone_, steady_until) != offset) {
        // The change may bring back local times that have passed.
        from = steady_until;
      } else if (local) {
        // Whatever the offset is by then, it is less than a day.
        from = std::max(steady_until, *local - kDay);
      } else {
        break;
      }
    }
    return std::nullopt;
  }

  [[nodiscard]] std::optional<Burst> FromEachLocalTimeOnce(Millis from) const {
    // The offset just before `from` keeps the times that a change at `from` skips.
    std::optional<Millis> local = cron_.FirstMatch(from + OffsetAt(zone_, from - 1));
    while (local) {
      const Placement placement = Place(zone_, *local);
      if (placement.kind == Placement::Kind::kSkipped) {
        return Single(placement.change);
      }
      if (placement.instant >= from) {
        return RestOfDay(placement.instant, *local);
      }
      // `from` is in the second pass of a repeated interval.
      local = cron_.FirstMatch(placement.change + OffsetAt(zone_, placement.change - 1));
    }
    return std::nullopt;
  }

  Cron cron_;
  absl::TimeZone zone_;
};

class Dates final : public Series {
 public:
  Dates(Millis start, DateInterval interval, absl::TimeZone zone)
      : start_(start),
        local_start_(start + OffsetAt(zone, start)),
        interval_(interval),
        zone_(zone) {}

  [[nodiscard]] std::optional<Burst> From(Millis from) const override {
    // An offset is less than a day, so no earlier interval can reach `from`.
    const int64_t passed = -CeilDiv(-UnitsUntil(DayOf(from - kDay)), interval_.length);
    const int64_t most_units = UnitsUntil(DayOf(kEndOfTime));
    for (int64_t units = passed * interval_.length; units <= most_units;
         units += interval_.length) {
      // The start may be in the second pass of a repeated hour.
      if (units == 0 && from <= start_) {
        return Single(start_);
      }
      // A long interval may reach back beyond the years that a date can hold.
      if (units < UnitsUntil(DayOf(-kDay))) {
        continue;
      }
      const Placement placement = Place(zone_, MidnightOf(After(units)) + TimeOfDay(local_start_));
      const bool dropped = interval_.drop_skipped && placement.kind == Placement::Kind::kSkipped;
      if (placement.instant >= from && !dropped) {
        return Single(placement.instant);
      }
    }
    return std::nullopt;
  }

 private:
  [[nodiscard]] int64_t UnitsUntil(Day day) const {
    if (interval_.unit == DateInterval::Unit::kDays) {
      return (day - DayOf(local_start_)).count();
    }
    const std::chrono::year_month_day from(DayOf(local_start_));
    const std::chrono::year_month_day to(day);
    return ((to.year() / to.month()) - (from.year() / from.month())).count();
  }

  [[nodiscard]] Day After(int64_t units) const {
    if (interval_.unit == DateInterval::Unit::kDays) {
      return DayOf(local_start_) + std::chrono::days(units);
    }
    const auto date = std::chrono::year_month_day(DayOf(local_start_)) + std::chrono::months(units);
    return date.ok() ? Day(date) : Day(date.year() / date.month() / std::chrono::last);
  }

  Millis start_;
  Millis local_start_;
  DateInterval interval_;
  absl::TimeZone zone_;
};

class Daily final : public Series {
 public:
  Daily(DailyWindow window, absl::TimeZone zone) : window_(window), zone_(zone) {}

  [[nodiscard]] std::optional<Burst> From(Millis from) const override {
    // A clock change can push yesterday's window past midnight.
    Day day = DayOf(from + OffsetAt(zone_, from)) - std::chrono::days(1);
    for (; day <= DayOf(kEndOfTime); day += std::chrono::days(1)) {
      if (!IsChosen(day)) {
        continue;
      }
      const Millis opens = Instant(day, window_.opens);
      // An opening that a clock change moves past the close still fires.
      Millis end = std::max(opens, Instant(day, window_.closes)) + 1;
      if (const Day tomorrow = day + std::chrono::days(1); end > from && IsChosen(tomorrow)) {
        end = std::min(end, Instant(tomorrow, window_.opens));
      }
      if (std::optional<Burst> burst = Steps(opens, window_.step, end, from)) {
        return burst;
      }
    }
    return std::nullopt;
  }

 private:
  [[nodiscard]] bool IsChosen(Day day) const {
    return ((window_.days >> WeekdayOf(day)) & 1U) != 0;
  }

  [[nodiscard]] Millis Instant(Day day, Millis time) const {
    return Place(zone_, MidnightOf(day) + time).instant;
  }

  DailyWindow window_;
  absl::TimeZone zone_;
};

}  // namespace

int64_t Burst::CountBefore(Millis time) const {
  return clock == nullptr
             ? CeilDiv(time - first, step)
             : clock->CountBefore(time - midnight) - clock->CountBefore(first - midnight);
}

Millis Burst::At(int64_t index) const {
  return clock == nullptr ? first + (index * step)
                          : midnight + clock->At(clock->CountBefore(first - midnight) + index);
}

std::shared_ptr<const Series> ElapsedSeries(Millis start, Millis step,
                                            std::optional<int64_t> repeats) {
  return std::make_shared<Elapsed>(start, step, repeats);
}

std::shared_ptr<const Series> CronSeries(const Cron& cron, absl::TimeZone zone) {
  return std::make_shared<CronTimes>(cron, zone);
}

std::shared_ptr<const Series> DateSeries(Millis start, DateInterval interval, absl::TimeZone zone) {
  return std::make_shared<Dates>(start, interval, zone);
}

std::shared_ptr<const Series> DailySeries(DailyWindow window, absl::TimeZone zone) {
  return std::make_shared<Daily>(window, zone);
}

}  // namespace detent::schedule
