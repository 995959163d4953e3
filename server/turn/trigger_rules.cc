#include "server/turn/trigger_rules.h"

#include <fmt/format.h>

#include <algorithm>

#include "server/status_macros.h"
#include "server/turn/fingerprint.h"
#include "server/turn/views.h"
#include "store/revisions.h"
#include "store/schedule/compile.h"
#include "store/schedule/proto_time.h"
#include "store/trigger_encoding.h"

namespace detent::server {
namespace {

using store::TriggerRow;

constexpr int kRevisionBatch = 1000;
constexpr absl::Duration kTick = absl::Milliseconds(1);

std::vector<schedule::PastPause> Windows(const Course& course) {
  std::vector<schedule::PastPause> windows;
  windows.reserve(course.past_pauses.size());
  for (const store::PastPauseRow& pause : course.past_pauses) windows.push_back(pause.window);
  return windows;
}

void RecordPassed(Turn& turn, const TriggerRow& trigger, const Course& course,
                  const std::vector<schedule::PassedOver>& passed) {
  for (const auto& [times, pause_index] : passed) {
    if (pause_index) {
      const store::PastPauseRow& pause = course.past_pauses[*pause_index];
      turn.journal.Record(trigger, times, v1::FIRE_STATE_SKIPPED,
                          DescribePause(pause.scope, pause.subject, "was", pause.reason));
      continue;
    }
    turn.journal.Record(
        trigger, times, v1::FIRE_STATE_MISSED,
        fmt::format(
            "the trigger was over {} late, for want of a node, a worker or a free slot or "
            "behind a run of its job, and its rule is {}",
            absl::FormatDuration(schedule::CompileMisfirePolicy(trigger.definition).threshold),
            v1::Misfire_Name(trigger.definition.misfire())));
  }
}

struct Delays {
  // By how much the trigger is late on purpose.
  absl::Duration intended;
  absl::Time due;
};

Delays DelaysOf(const TriggerRow& trigger, const Course& course, absl::Time next) {
  Delays delays{.due = next};
  const auto delay = [&](absl::Time from, absl::Duration up_to) {
    if (up_to == absl::ZeroDuration()) return;
    const absl::Duration share = StableShare(trigger.key(), up_to);
    delays = {.intended = std::max(delays.intended, share),
              .due = std::max(delays.due, from + share)};
  };
  delay(next, FromProto(trigger.definition.jitter()));
  for (const store::PastPauseRow& pause : course.past_pauses) {
    if (next <= pause.window.until) delay(pause.window.until, pause.spread);
  }
  return delays;
}

void SeekPastExclusions(Turn& turn, TriggerRow& trigger, const schedule::Timeline& timeline) {
  if (!trigger.progress.next) return;
  const absl::Time before = *trigger.progress.next;
  schedule::Seek(timeline, std::min(before, turn.now + kTick), trigger.progress);
  // An excluded time is no scheduled time, but one that was owed, or the last, is not dropped
  // without a trace.
  if (trigger.progress.next != before && (before <= turn.now || !trigger.progress.next)) {
    turn.journal.Record(
        trigger, {.first = before, .last = before, .count = 1}, v1::FIRE_STATE_SKIPPED,
        fmt::format("calendar \"{}\" now excludes it", trigger.definition.calendar_name()));
  }
}

bool IsAtRest(const TriggerRow& trigger) {
  return trigger.state == v1::TRIGGER_STATE_COMPLETE || trigger.state == v1::TRIGGER_STATE_ERROR;
}

}  // namespace

absl::StatusOr<schedule::Timeline> TimelineOf(Turn& turn, const TriggerRow& trigger) {
  if (!trigger.unreadable.empty()) return absl::DataLossError(trigger.unreadable);
  ASSIGN_OR_RETURN(auto calendar, turn.calendars.Get(trigger.definition.calendar_name()));
  return schedule::CompileTimeline(trigger.definition, std::move(calendar), turn.now);
}

std::optional<Course> Refresh(Turn& turn, TriggerRow& trigger, const store::JobRow* job) {
  if (IsAtRest(trigger)) return std::nullopt;
  absl::StatusOr<schedule::Timeline> timeline = TimelineOf(turn, trigger);
  if (job == nullptr || !job->unreadable.empty() || !timeline.ok()) {
    PutInError(turn, trigger,
               job == nullptr             ? "its job is missing"
               : !job->unreadable.empty() ? job->unreadable
                                          : std::string(timeline.status().message()));
    return std::nullopt;
  }
  // It may have been the one whose run was to move its job's queue on.
  if (store::RunLimit(job->job) > 0 && trigger.due() <= turn.now) {
    turn.released_jobs.insert(trigger.job());
  }

  const bool was_paused = trigger.state == v1::TRIGGER_STATE_PAUSED;
  std::vector<v1::Pause> layers = turn.pauses.Over(trigger, job->job);
  if (trigger.own_pause) layers.insert(layers.begin(), *trigger.own_pause);
  if (!layers.empty() && trigger.progress.next) {
    trigger.state = v1::TRIGGER_STATE_PAUSED;
    if (!was_paused) {
      turn.journal.Announce(trigger, v1::TRIGGER_CHANGE_PAUSED,
                            DescribeLayer(layers.front(), trigger.job()));
    }
    return std::nullopt;
  }
  if (was_paused && layers.empty()) turn.journal.Announce(trigger, v1::TRIGGER_CHANGE_RESUMED);

  // A changed calendar may not have reached this trigger yet.
  const auto calendar = turn.calendars.Get(trigger.definition.calendar_name()).value();
  if (calendar && trigger.progress.next && calendar->Excludes(*trigger.progress.next)) {
    SeekPastExclusions(turn, trigger, *timeline);
  }
  Course course{.timeline = *std::move(timeline), .past_pauses = turn.pauses.PastOf(trigger)};
  AwaitNextTime(turn, trigger, course);
  if (IsAtRest(trigger)) return std::nullopt;
  return course;
}

void Recompute(Turn& turn, TriggerRow& trigger) {
  if (trigger.state == v1::TRIGGER_STATE_COMPLETE) return;
  if (const auto timeline = TimelineOf(turn, trigger); timeline.ok()) {
    SeekPastExclusions(turn, trigger, *timeline);
  }
}

absl::Time UndelayedNow(const Turn& turn, const TriggerRow& trigger, const Course& course) {
  return turn.now - DelaysOf(trigger, course, trigger.progress.next.value_or(turn.now)).intended;
}

bool SettleLateness(Turn& turn, TriggerRow& trigger, Course& course) {
  const absl::Time now = UndelayedNow(turn, trigger, course);
  const auto shape = [&] {
    return std::pair(course.timeline.start(), course.timeline.repeat_count());
  };
  const auto shape_before = shape();
  RecordPassed(turn, trigger, course,
               schedule::Settle(course.timeline, schedule::CompileMisfirePolicy(trigger.definition),
                                Windows(course), now, trigger.progress));
  if (const auto [start, repeats] = shape();
      shape() != shape_before && trigger.definition.has_simple()) {
    trigger.restarted = true;
    *trigger.definition.mutable_start_time() = ToProto(start);
    if (repeats) trigger.definition.mutable_simple()->set_repeat_count(static_cast<int>(*repeats));
  }
  return trigger.progress.next && *trigger.progress.next <= now;
}

void AwaitNextTime(Turn& turn, TriggerRow& trigger, const Course& course) {
  if (!course.past_pauses.empty()) {
    RecordPassed(turn, trigger, course,
                 schedule::SkipPaused(course.timeline, Windows(course), trigger.progress));
  }
  if (!trigger.progress.next) {
    trigger.state = v1::TRIGGER_STATE_COMPLETE;
    trigger.delay = absl::ZeroDuration();
    turn.journal.Announce(trigger, v1::TRIGGER_CHANGE_COMPLETED);
    return;
  }
  trigger.state = v1::TRIGGER_STATE_WAITING;
  trigger.delay = DelaysOf(trigger, course, *trigger.progress.next).due - *trigger.progress.next;
}

void PutInError(Turn& turn, TriggerRow& trigger, const std::string& reason) {
  trigger.state = v1::TRIGGER_STATE_ERROR;
  trigger.error_reason = reason;
  turn.released_jobs.insert(trigger.job());
  turn.journal.Announce(trigger, v1::TRIGGER_CHANGE_ERROR, reason);
  turn.warnings.push_back(
      fmt::format("trigger {} is now in the error state: {}", trigger.key().Quoted(), reason));
}

void RefreshAndSave(Turn& turn, std::span<TriggerRow> triggers) {
  const store::Jobs jobs = store::LoadJobs(turn.db, JobsOf(triggers), store::kNoInput);
  turn.pauses.Prefetch(triggers);
  for (TriggerRow& trigger : triggers) {
    if (Refresh(turn, trigger, Find(jobs, trigger.job()))) turn.NoteDue(trigger.due());
  }
  store::SaveTriggers(turn.db, triggers);
}

void Revise(Turn& turn, const store::TriggerFilter& filter, const store::Key& after) {
  auto [rows, stopped_at] = store::PageTriggers(turn.db, filter, after, kRevisionBatch);
  std::vector<TriggerRow> triggers = store::LoadTriggers(turn.db, rows);
  if (!filter.calendar.empty()) {
    for (TriggerRow& trigger : triggers) Recompute(turn, trigger);
  }
  RefreshAndSave(turn, triggers);
  if (triggers.size() == kRevisionBatch) stopped_at = triggers.back().key();
  if (stopped_at) {
    store::InsertRevision(turn.db, filter, *stopped_at);
    turn.has_revisions = true;
  }
}

std::vector<store::Key> JobsOf(std::span<const TriggerRow> triggers) {
  std::vector<store::Key> jobs;
  jobs.reserve(triggers.size());
  for (const TriggerRow& trigger : triggers) jobs.push_back(trigger.job());
  return jobs;
}

}  // namespace detent::server
