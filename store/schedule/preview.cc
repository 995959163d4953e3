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

absl::StatusOr<std::vector<absl::Time>> Preview(const v1::Trigger& normalized,
                                                std::shared_ptr<const Calendar> calendar,
                                                absl::Time after, int count) {
  const absl::StatusOr<Timeline> timeline = CompileTimeline(normalized, std::move(calendar), after);
  if (!timeline.ok()) {
    return timeline.status();
  }
  std::vector<absl::Time> times;
  if (timeline->is_one_off() && after - timeline->start() > kMaxOneOffAge) {
    return times;
  }
  Progress progress = BeginNew(*timeline, CompileMisfirePolicy(normalized), after);
  const bool begins_at_once = !normalized.has_start_time() &&
                              (normalized.has_simple() || normalized.has_calendar_interval());
  if (!timeline->is_one_off() && !begins_at_once) {
    // These would fire, and so use up repeats, but are not later than `after`.
    Progress passed = progress;
    if (const std::optional<TimeRun> fired = PassThrough(*timeline, after, passed)) {
      progress.times_triggered += fired->count;
      Seek(*timeline, absl::FromUnixMillis(FloorMillis(after) + 1), progress);
    }
  }
  for (; progress.next && std::cmp_less(times.size(), count); Advance(*timeline, progress)) {
    times.push_back(*progress.next);
  }
  return times;
}

}  // namespace detent::schedule
