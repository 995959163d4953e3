#include "store/schedule/progress.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "absl/time/time.h"
#include "store/schedule/millis.h"
#include "store/schedule/timeline.h"

namespace detent::schedule {
namespace {

// The distance between the closest two times.
constexpr absl::Duration kTick = absl::Milliseconds(1);

bool HasFiresLeft(const Timeline& timeline, const Progress& progress) {
  const std::optional<int64_t> repeats = timeline.repeat_count();
  return !repeats || progress.times_triggered <= *repeats;
}

bool Covers(const PastPause& pause, absl::Time time) {
  return pause.from < time && time <= pause.until;
}

// Moves past every time up to `until` but the latest.
std::optional<TimeRun> PassAllButLatest(const Timeline& timeline, absl::Time until,
                                        Progress& progress) {
  const std::optional<TimeRun> later =
      progress.next ? timeline.Between(*progress.next, until) : std::nullopt;
  return later ? PassThrough(timeline, later->last - kTick, progress) : std::nullopt;
}

// Moves past the times from `progress.next` on that one pause skips.
std::optional<PassedOver> SkipOnePause(const Timeline& timeline, std::span<const PastPause> pauses,
                                       Progress& progress) {
  for (size_t index = 0; index < pauses.size() && progress.next; ++index) {
    const PastPause& pause = pauses[index];
    if (!Covers(pause, *progress.next) || pause.times == PausedTimes::kAll) {
      continue;
    }
    if (const std::optional<TimeRun> run =
            pause.times == PausedTimes::kSkip ? PassThrough(timeline, pause.until, progress)
                                              : PassAllButLatest(timeline, pause.until, progress)) {
      return PassedOver{.times = *run, .pause = index};
    }
  }
  return std::nullopt;
}

// Whether `due` may be waiting only for the times of `pause` to be fired. Nothing records when
// that is done, so it is given as long as the pause lasted.
bool WaitsBehind(const Timeline& timeline, const PastPause& pause, absl::Time due, absl::Time now) {
  if (pause.times != PausedTimes::kAll || due <= pause.until ||
      now > pause.until + (pause.until - pause.from)) {
    return false;
  }
  const std::optional<absl::Time> first = timeline.Next(pause.from);
  return first && *first <= pause.until;
}

// Returns the time from `due` to `now` that no pause covers.
absl::Duration Lateness(std::span<const PastPause> pauses, absl::Time due, absl::Time now) {
  std::vector<PastPause> in_order(pauses.begin(), pauses.end());
  std::ranges::sort(in_order, {}, &PastPause::from);
  absl::Duration lateness;
  absl::Time reached = due;
  for (const PastPause& pause : in_order) {
    lateness += std::max(std::min(pause.from, now) - reached, absl::ZeroDuration());
    reached = std::max(reached, pause.until);
  }
  return lateness + std::max(now - reached, absl::ZeroDuration());
}

bool HasMisfired(const Timeline& timeline, const MisfirePolicy& policy,
                 std::span<const PastPause> pauses, absl::Time due, absl::Time now) {
  const auto excuses = [&](const PastPause& pause) {
    return Covers(pause, due) || WaitsBehind(timeline, pause, due, now);
  };
  return policy.rule != Misfire::kFireAll && Lateness(pauses, due, now) > policy.threshold &&
         std::ranges::none_of(pauses, excuses);
}

// The times owed from before a pause are settled as if that had been done when it began.
absl::Time SettlingTime(std::span<const PastPause> pauses, absl::Time due, absl::Time now) {
  for (const PastPause& pause : pauses) {
    if (pause.from >= due) {
      now = std::min(now, pause.from);
    }
  }
  return absl::FromUnixMillis(FloorMillis(now));
}

// Replaces the rules whose meaning depends on the schedule.
Misfire Resolve(Misfire rule, const Timeline& timeline) {
  const bool simple_repeating = timeline.is_simple() && !timeline.is_one_off();
  if (rule == Misfire::kQuartzSmart) {
    if (!simple_repeating) {
      return Misfire::kFireNow;
    }
    return timeline.repeat_count() ? Misfire::kRestartKeepCount : Misfire::kSkip;
  }
  if (rule == Misfire::kFireNow && simple_repeating) {
    return Misfire::kRestartReduceCount;
  }
  const bool restarts = rule == Misfire::kRestartKeepCount || rule == Misfire::kRestartReduceCount;
  return restarts && !timeline.is_simple() ? Misfire::kFireNow : rule;
}

// One misfire: `due` was the next time, and it is settled at `now`.
struct Overdue {
  absl::Time due;
  absl::Time now;
};

std::optional<TimeRun> Skip(const Timeline& timeline, Overdue overdue, bool keep_count,
                            Progress& progress) {
  const int64_t triggered = progress.times_triggered;
  const std::optional<TimeRun> missed = PassThrough(timeline, overdue.now, progress);
  // As in Quartz, the intervals that a calendar excludes are counted too.
  const int64_t used =
      progress.next && !keep_count ? timeline.IntervalsIn(*progress.next - overdue.due) : 0;
  progress.times_triggered = triggered + used;
  return missed;
}

// A scheduled time that falls exactly on `now` is not missed: it is the one that fires.
std::optional<TimeRun> FireNow(const Timeline& timeline, absl::Time now, Progress& progress) {
  Progress passed = progress;
  progress.next = now;
  return timeline.is_one_off() ? std::nullopt : PassThrough(timeline, now - kTick, passed);
}

std::optional<TimeRun> Restart(Timeline& timeline, Overdue overdue, bool keep_count,
                               Progress& progress) {
  std::optional<int64_t> repeats = timeline.repeat_count();
  if (repeats) {
    const int64_t used = keep_count ? 0 : timeline.IntervalsIn(overdue.now - overdue.due);
    repeats = std::max<int64_t>(*repeats - std::exchange(progress.times_triggered, 0) - used, 0);
  }
  const Timeline before = timeline;
  if (timeline.Restart(overdue.now, repeats)) {
    return FireNow(before, overdue.now, progress);
  }
  return Skip(before, overdue, /*keep_count=*/true, progress);
}

// Returns the missed times.
std::optional<TimeRun> ApplyRule(Timeline& timeline, Misfire rule, Overdue overdue,
                                 Progress& progress) {
  switch (rule) {
    case Misfire::kFireLatest:
      return PassAllButLatest(timeline, overdue.now, progress);
    case Misfire::kSkip:
    case Misfire::kSkipKeepCount:
      return Skip(timeline, overdue, rule == Misfire::kSkipKeepCount, progress);
    case Misfire::kFireNow:
      return FireNow(timeline, overdue.now, progress);
    case Misfire::kRestartKeepCount:
    case Misfire::kRestartReduceCount:
      return Restart(timeline, overdue, rule == Misfire::kRestartKeepCount, progress);
    case Misfire::kFireAll:
    case Misfire::kQuartzSmart:
      break;
  }
  return std::nullopt;
}

}  // namespace

Progress Begin(const Timeline& timeline, absl::Time from) {
  Progress progress{.next = timeline.First(from)};
  if (timeline.is_simple() && from > timeline.start()) {
    const absl::Time last_passed = absl::FromUnixMillis(CeilMillis(from) - 1);
    progress.times_triggered = timeline.IntervalsIn(last_passed - timeline.start()) + 1;
  }
  return progress;
}

void Seek(const Timeline& timeline, absl::Time from, Progress& progress) {
  progress.next = HasFiresLeft(timeline, progress) ? timeline.First(from) : std::nullopt;
}

void Advance(const Timeline& timeline, Progress& progress) {
  if (!progress.next) {
    return;
  }
  ++progress.times_triggered;
  // A simple schedule's repeat count is part of its timeline.
  const bool goes_on = timeline.is_simple() || HasFiresLeft(timeline, progress);
  progress.next = goes_on ? timeline.Next(*progress.next) : std::nullopt;
}

std::optional<TimeRun> PassThrough(const Timeline& timeline, absl::Time until, Progress& progress) {
  if (!progress.next || *progress.next > until) {
    return std::nullopt;
  }
  // `next` counts even if a misfire rule put it off the timeline.
  TimeRun run{.first = *progress.next, .last = *progress.next, .count = 1};
  if (const std::optional<TimeRun> later = timeline.Between(run.first, until)) {
    run.last = later->last;
    run.count += later->count;
  }
  progress.next = timeline.Next(run.last);
  if (timeline.is_simple()) {
    progress.times_triggered += run.count;
  }
  return run;
}

std::vector<PassedOver> SkipPaused(const Timeline& timeline, std::span<const PastPause> pauses,
                                   Progress& progress) {
  std::vector<PassedOver> passed;
  if (!timeline.is_one_off()) {
    while (const std::optional<PassedOver> skipped = SkipOnePause(timeline, pauses, progress)) {
      passed.push_back(*skipped);
    }
  }
  return passed;
}

std::vector<PassedOver> Settle(Timeline& timeline, const MisfirePolicy& policy,
                               std::span<const PastPause> pauses, absl::Time now,
                               Progress& progress) {
  std::vector<PassedOver> passed = SkipPaused(timeline, pauses, progress);
  // Each round that goes on has moved past the beginning of a pause.
  while (progress.next && HasMisfired(timeline, policy, pauses, *progress.next, now)) {
    const Overdue overdue{.due = *progress.next, .now = SettlingTime(pauses, *progress.next, now)};
    if (const std::optional<TimeRun> missed =
            ApplyRule(timeline, Resolve(policy.rule, timeline), overdue, progress)) {
      passed.push_back({.times = *missed});
    }
    if (progress.next && *progress.next <= overdue.now) {
      break;
    }
    const std::vector<PassedOver> skipped = SkipPaused(timeline, pauses, progress);
    passed.insert(passed.end(), skipped.begin(), skipped.end());
  }
  return passed;
}

}  // namespace detent::schedule
