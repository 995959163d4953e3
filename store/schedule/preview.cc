#include "store/schedule/preview.h"

#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "store/schedule/compile.h"
#include "store/schedule/millis.h"

namespace detent::schedule {

Progress BeginNew(const Timeline& timeline, const MisfirePolicy& policy, absl::Time now) {
  const bool long_begun = !timeline.is_one_off() && now - timeline.start() > policy.threshold;
  return Begin(timeline, long_begun ? now : timeline.start());
}

void FireThrough(const Timeline& timeline, absl::Time until, Progress& progress) {
  Progress passed = progress;
  if (const std::optional<TimeRun> fired = PassThrough(timeline, until, passed)) {
    progress.times_triggered += fired->count;
    Seek(timeline, absl::FromUnixMillis(FloorMillis(until) + 1), progress);
  }
}

std::vector<absl::Time> TimesAfter(const Timeline& timeline, Progress progress, absl::Time after,
                                   int count) {
  FireThrough(timeline, after, progress);
  std::vector<absl::Time> times;
  for (; progress.next && std::cmp_less(times.size(), count); Advance(timeline, progress)) {
    times.push_back(*progress.next);
  }
  return times;
}

absl::StatusOr<std::vector<absl::Time>> Preview(const v1::Trigger& normalized,
                                                std::shared_ptr<const Calendar> calendar,
                                                absl::Time after, int count) {
  const absl::StatusOr<Timeline> timeline = CompileTimeline(normalized, std::move(calendar), after);
  if (!timeline.ok()) {
    return timeline.status();
  }
  if (timeline->is_one_off() && after - timeline->start() > kMaxOneOffAge) {
    return std::vector<absl::Time>();
  }
  const bool begins_at_once =
      timeline->is_one_off() || (!normalized.has_start_time() &&
                                 (normalized.has_simple() || normalized.has_calendar_interval()));
  return TimesAfter(*timeline, BeginNew(*timeline, CompileMisfirePolicy(normalized), after),
                    begins_at_once ? absl::InfinitePast() : after, count);
}

}  // namespace detent::schedule
