#include "store/schedule/timeline.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "store/schedule/series.h"

namespace detent::schedule {
namespace {

enum class Want : uint8_t { kFirst, kAll };

// Some of a burst's times. `first` and `last` are counted from the beginning of the burst.
struct Share {
  Millis first = 0;
  Millis last = 0;
  int64_t count = 0;
};

// Picks the times that a calendar lets through. An answer can take thousands of steps, but most
// days are shaped like an earlier one, so it is worked out once for each shape.
class Sieve {
 public:
  Sieve(const Calendar* calendar, Want want) : calendar_(calendar), want_(want) {}

  // May shorten `burst`, and answers for what is left of it.
  Share Sift(Burst& burst) {
    if (calendar_ == nullptr) {
      const int64_t count = want_ == Want::kFirst ? 1 : burst.CountBefore(burst.end);
      return {.last = count == 1 ? 0 : burst.At(count - 1) - burst.first, .count = count};
    }
    const Calendar::Stretch stretch = calendar_->StretchFrom(burst.first);
    burst.end = std::min(burst.end, stretch.end());
    std::vector<int64_t> shape = stretch.Shape();
    // All the bursts of a series have the same step or clock.
    const Millis phase = burst.clock == nullptr ? -1 : burst.first - burst.midnight;
    shape.insert(shape.end(), {phase, burst.end - burst.first});
    const auto [entry, is_new] = known_.try_emplace(std::move(shape));
    if (is_new) {
      entry->second = Leap(burst, stretch);
    }
    return entry->second;
  }

 private:
  // Leaps in turn to the burst's next time and to the calendar's next edge.
  [[nodiscard]] Share Leap(const Burst& burst, const Calendar::Stretch& stretch) const {
    Share share;
    int64_t index = 0;
    for (Millis time = burst.first; time < burst.end; time = burst.At(index)) {
      if (const Millis included = stretch.NextIncluded(time); included > time) {
        index = burst.CountBefore(std::min(included, burst.end));
        continue;
      }
      if (share.count == 0) {
        share.first = time - burst.first;
      }
      const int64_t beyond = burst.CountBefore(std::min(stretch.NextExcluded(time), burst.end));
      share.last = burst.At(beyond - 1) - burst.first;
      share.count += beyond - index;
      index = beyond;
      if (want_ == Want::kFirst) {
        break;
      }
    }
    return share;
  }

  const Calendar* calendar_;
  Want want_;
  std::map<std::vector<int64_t>, Share> known_;
};

// Returns the times t with from <= t < stop. With Want::kFirst, only `first` is meaningful.
std::optional<TimeRun> Scan(const Series& series, const Timeline::Limits& limits, Millis from,
                            Millis stop, Want want) {
  from = std::max(from, limits.start);
  stop = std::min(stop, limits.stop);
  Sieve sieve(limits.calendar.get(), want);
  std::optional<TimeRun> run;
  int excluded_days = 0;
  std::optional<Day> previous_day;
  while (from < stop && excluded_days <= Timeline::kMaxExcludedDays) {
    std::optional<Burst> burst = series.From(from);
    if (!burst || burst->first >= stop) {
      break;
    }
    burst->end = std::min(burst->end, stop);
    const Share share = sieve.Sift(*burst);
    from = burst->end;
    if (share.count == 0) {
      const Day day = DayOf(burst->first);
      excluded_days += std::exchange(previous_day, day) == day ? 0 : 1;
      continue;
    }
    excluded_days = 0;
    if (!run) {
      run = TimeRun{.first = absl::FromUnixMillis(burst->first + share.first)};
    }
    run->last = absl::FromUnixMillis(burst->first + share.last);
    run->count += share.count;
    if (want == Want::kFirst) {
      break;
    }
  }
  return run;
}

}  // namespace

Timeline::Timeline(Millis interval, Limits limits)
    : limits_(std::move(limits)),
      simple_interval_(interval),
      series_(ElapsedSeries(limits_.start, std::max<Millis>(interval, 1), limits_.repeat_count)) {}

Timeline::Timeline(std::shared_ptr<const Series> series, Limits limits)
    : limits_(std::move(limits)), series_(std::move(series)) {}

std::optional<absl::Time> Timeline::First(absl::Time from) const {
  const std::optional<TimeRun> run =
      Scan(*series_, limits_, CeilMillis(from), kEndOfTime, Want::kFirst);
  return run ? std::optional(run->first) : std::nullopt;
}

std::optional<absl::Time> Timeline::Next(absl::Time after) const {
  return First(absl::FromUnixMillis(FloorMillis(after) + 1));
}

std::optional<TimeRun> Timeline::Between(absl::Time after, absl::Time until) const {
  return Scan(*series_, limits_, FloorMillis(after) + 1, FloorMillis(until) + 1, Want::kAll);
}

std::optional<absl::Time> Timeline::Last(absl::Time until) const {
  Millis stop = std::min(FloorMillis(until) + 1, limits_.stop);
  for (Millis span = kDay; stop > limits_.start; span *= 4) {
    if (const std::optional<TimeRun> run = Scan(*series_, limits_, stop - span, stop, Want::kAll)) {
      return run->last;
    }
    stop -= span;
  }
  return std::nullopt;
}

Timeline Timeline::Backdated() const {
  Timeline backdated = *this;
  if (!limits_.repeat_count) {
    backdated.limits_.start = 1;
  }
  return backdated;
}

int64_t Timeline::IntervalsIn(absl::Duration span) const {
  const Millis interval = simple_interval_.value_or(0);
  return interval == 0 ? 0 : absl::ToInt64Milliseconds(span) / interval;
}

bool Timeline::Restart(absl::Time start, std::optional<int64_t> repeat_count) {
  Limits limits = limits_;
  limits.repeat_count = repeat_count;
  // Quartz restarts even at the end time itself.
  const bool moves = FloorMillis(start) <= limits.stop;
  if (moves) {
    limits.start = FloorMillis(start);
  }
  *this = Timeline(simple_interval_.value_or(0), std::move(limits));
  return moves;
}

}  // namespace detent::schedule
