// Moves a trigger along its timeline: firing, misfires and pauses that have ended.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "absl/time/time.h"
#include "store/schedule/timeline.h"

namespace detent::schedule {

// How far a trigger has come. `next` is empty once it has no time left.
struct Progress {
  std::optional<absl::Time> next;
  int64_t times_triggered = 0;
};

// The values of detent.v1.Misfire, which documents them.
enum class Misfire : uint8_t {
  kFireLatest,
  kFireAll,
  kSkip,
  kFireNow,
  kRestartKeepCount,
  kRestartReduceCount,
  kSkipKeepCount,
  kQuartzSmart,
};

struct MisfirePolicy {
  Misfire rule = Misfire::kFireLatest;
  absl::Duration threshold = absl::Seconds(60);
};

enum class PausedTimes : uint8_t { kSkip, kOnce, kAll };

// A pause that has ended. It covers the times t with from < t <= until. Where pauses overlap, a
// time fires only if each of them lets it.
struct PastPause {
  absl::Time from;
  absl::Time until;
  PausedTimes times = PausedTimes::kSkip;
};

// Times that will not fire.
struct PassedOver {
  TimeRun times;
  // The index of the pause that skipped them; empty if they were missed.
  std::optional<size_t> pause;
};

// Returns the progress of a new trigger that begins with its first time at or after `from`.
Progress Begin(const Timeline& timeline, absl::Time from);

// Points `progress` at the first time at or after `from`, which may be earlier than it stood: the
// calendar has changed. Fires already made still count against a repeat count.
void Seek(const Timeline& timeline, absl::Time from, Progress& progress);

// Moves past `progress.next`, which has fired.
void Advance(const Timeline& timeline, Progress& progress);

// Moves past every time up to and including `until` and returns them, if there are any. They use
// up a simple schedule's repeat count, but not a daily one's.
std::optional<TimeRun> PassThrough(const Timeline& timeline, absl::Time until, Progress& progress);

// While `progress.next` is a time that `pauses` skip, moves past it. Never skips a one-off.
std::vector<PassedOver> SkipPaused(const Timeline& timeline, std::span<const PastPause> pauses,
                                   Progress& progress);

// Prepares a due trigger for firing: skips paused times and, if it is later than the threshold,
// applies the misfire rule. If `progress.next` is then at or before `now`, it is to be fired.
//
// A pause is not an outage, so its length does not count as lateness. Times owed from before one
// are settled among themselves, as of its beginning. The times that a pause lets through never
// misfire. After a kAll pause neither do the later ones that wait behind them, for as long again
// as the pause lasted and while it is in `pauses`. A one-off that came due in a pause fires under
// any rule. A second call with the same arguments changes nothing.
//
// The restarting rules change the start time and repeat count of `timeline`, as in Quartz.
std::vector<PassedOver> Settle(Timeline& timeline, const MisfirePolicy& policy,
                               std::span<const PastPause> pauses, absl::Time now,
                               Progress& progress);

}  // namespace detent::schedule
