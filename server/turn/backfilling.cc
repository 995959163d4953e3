#include "server/turn/backfilling.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "server/turn/endings.h"
#include "server/turn/new_fire.h"
#include "server/turn/trigger_rules.h"
#include "server/turn/views.h"
#include "store/schedule/proto_time.h"

namespace detent::server {
namespace {

using store::BackfillRow;
using store::BackfillTimeRow;
using store::Key;
using store::TriggerRow;

// Of times that turn out to need no run, a step looks at about this many.
constexpr int kMostTimesInAStep = 1000;

void AddToCount(v1::BackfillRecord& progress, v1::BackfillTimeState state, int more) {
  switch (state) {
    case v1::BACKFILL_TIME_STATE_WAITING:
      progress.set_waiting(progress.waiting() + more);
      break;
    case v1::BACKFILL_TIME_STATE_RUNNING:
      progress.set_running(progress.running() + more);
      break;
    case v1::BACKFILL_TIME_STATE_SUCCEEDED:
      progress.set_succeeded(progress.succeeded() + more);
      break;
    case v1::BACKFILL_TIME_STATE_FAILED:
      progress.set_failed(progress.failed() + more);
      break;
    case v1::BACKFILL_TIME_STATE_SKIPPED:
      progress.set_skipped(progress.skipped() + more);
      break;
    default:
      progress.set_cancelled(progress.cancelled() + more);
  }
}

void MoveTo(v1::BackfillTimeState state, std::string reason, BackfillTimeRow& time,
            v1::BackfillRecord& progress) {
  AddToCount(progress, std::exchange(time.state, state), -1);
  AddToCount(progress, state, 1);
  time.reason = std::move(reason);
}

void GiveUpWaitingTimes(v1::BackfillRecord& progress, const std::string& reason) {
  progress.set_cancelled(progress.cancelled() + progress.waiting());
  progress.set_waiting(0);
  progress.set_state_reason(reason);
}

// Brings times that have a fire up to date with it.
void NoteOutcomes(Turn& turn, BackfillRow& backfill, std::vector<BackfillTimeRow> times) {
  v1::BackfillRecord& progress = backfill.progress;
  const Coverage coverage(turn, backfill.job(), times);
  std::vector<BackfillTimeRow> changed;
  for (BackfillTimeRow& time : times) {
    const store::FireStanding* fire = coverage.OwnFire(time);
    const v1::BackfillTimeState before = time.state;
    switch (fire != nullptr ? fire->state : v1::FIRE_STATE_UNSPECIFIED) {
      case v1::FIRE_STATE_RUNNING:
        MoveTo(v1::BACKFILL_TIME_STATE_RUNNING, "", time, progress);
        break;
      case v1::FIRE_STATE_SUCCEEDED:
        MoveTo(v1::BACKFILL_TIME_STATE_SUCCEEDED, "", time, progress);
        break;
      case v1::FIRE_STATE_DECLINED:
        MoveTo(v1::BACKFILL_TIME_STATE_SKIPPED, "the handler declined it", time, progress);
        break;
      case v1::FIRE_STATE_CANCELLED:
        MoveTo(v1::BACKFILL_TIME_STATE_CANCELLED, fire->reason, time, progress);
        break;
      default:
        MoveTo(v1::BACKFILL_TIME_STATE_FAILED,
               fire != nullptr ? fire->reason : "its fire has left no record", time, progress);
        if (progress.stop_on_failure() && progress.waiting() > 0) {
          GiveUpWaitingTimes(progress, fmt::format("the run for {} failed", Rfc3339(time.time)));
        }
    }
    if (time.state != before) changed.push_back(std::move(time));
  }
  store::SaveBackfillTimes(turn.db, changed);
}

void Conclude(Turn& turn, BackfillRow& backfill) {
  v1::BackfillRecord& progress = backfill.progress;
  const bool goes_on = progress.waiting() + progress.running() > 0;
  if (progress.state() != v1::BACKFILL_STATE_CANCELLED) {
    progress.set_state(goes_on ? v1::BACKFILL_STATE_RUNNING
                       : progress.failed() + progress.cancelled() > 0
                           ? v1::BACKFILL_STATE_FAILED
                           : v1::BACKFILL_STATE_SUCCEEDED);
  }
  if (goes_on) {
    progress.clear_finish_time();
  } else {
    *progress.mutable_finish_time() = ToProto(turn.now);
  }
  store::SaveBackfill(turn.db, backfill);
}

// Starts a backfill's waiting times, in order, for as long as nothing holds the next one up.
class Starter {
 public:
  Starter(Turn& turn, BackfillRow& backfill, const store::JobRow& job)
      : turn_(turn), backfill_(backfill), progress_(backfill.progress), job_(job) {}

  // Returns what holds the backfill up, if anything does.
  std::string Run() {
    // Fires beyond the job's limit would queue, and could then start out of order.
    const int limit = store::RunLimit(job_.job);
    const int most = std::min(progress_.parallelism(), limit > 0 ? limit : INT32_MAX);
    std::string hold = job_.unreadable;
    for (int batch = most; hold.empty() && progress_.waiting() > 0 && progress_.running() < most &&
                           batch <= kMostTimesInAStep;
         batch *= 2) {
      hold = StartSome(
          store::LoadBackfillTimes(turn_.db, backfill_.serial, v1::BACKFILL_TIME_STATE_WAITING,
                                   backfill_.next_index, batch),
          most);
    }
    return hold;
  }

 private:
  std::string StartSome(std::vector<BackfillTimeRow> times, int most) {
    const Coverage coverage(turn_, backfill_.job(), times);
    std::vector<Key> keys;
    for (const BackfillTimeRow& time : times) keys.push_back(time.trigger);
    const std::vector<TriggerRow> triggers =
        store::LoadTriggers(turn_.db, store::FindTriggersByKey(turn_.db, keys));
    std::vector<store::FireRow> fires;
    std::string hold;
    size_t done = 0;
    for (; done < times.size() && progress_.running() < most; ++done) {
      BackfillTimeRow& time = times[done];
      const auto trigger = std::ranges::find(triggers, time.trigger, &TriggerRow::key);
      if (!progress_.rerun_succeeded() && SkipIfSucceeded(coverage, time, progress_)) continue;
      if (trigger == triggers.end() || trigger->job() != backfill_.job()) {
        MoveTo(v1::BACKFILL_TIME_STATE_CANCELLED, "its trigger is gone", time, progress_);
        continue;
      }
      hold = HoldOn(time, *trigger, coverage);
      if (!hold.empty()) break;
      fires.push_back(FireFor(time, *trigger));
    }
    times.resize(done);
    if (!times.empty()) backfill_.next_index = times.back().index + 1;
    store::SaveBackfillTimes(turn_.db, times);
    Enqueue(turn_, fires);
    return hold;
  }

  std::string HoldOn(const BackfillTimeRow& time, const TriggerRow& trigger,
                     const Coverage& coverage) {
    std::vector<v1::Pause> layers = turn_.pauses.Over(trigger, job_.job);
    if (trigger.own_pause) layers.push_back(*trigger.own_pause);
    if (!layers.empty()) return DescribeLayer(layers.front(), backfill_.job());
    if (!trigger.unreadable.empty()) {
      return fmt::format("trigger {} cannot be read", time.trigger.Quoted());
    }
    // Either of these may yet make the time succeed, and it must not run twice.
    if (const store::FireStanding* other = coverage.Find(time, v1::FIRE_STATE_RUNNING)) {
      return fmt::format("fire {} has the time {} in hand", other->fire.ToString(),
                         Rfc3339(time.time));
    }
    if (trigger.progress.next && *trigger.progress.next <= time.time) {
      return fmt::format("trigger {} is behind, and may yet fire the time {} itself",
                         time.trigger.Quoted(), Rfc3339(time.time));
    }
    return "";
  }

  store::FireRow FireFor(BackfillTimeRow& time, const TriggerRow& trigger) {
    store::FireInput input = InputForTrigger(job_.job, trigger.definition);
    if (const auto timeline = ReadTimeline(turn_.calendars, trigger); timeline.ok()) {
      const schedule::Timeline all = timeline->Backdated();
      if (const auto previous = all.Last(time.time - absl::Milliseconds(1))) {
        *input.mutable_previous_fire_time() = ToProto(*previous);
      }
      if (const auto next = all.Next(time.time)) *input.mutable_next_fire_time() = ToProto(*next);
    }
    store::FireRow fire =
        NewFire(turn_, backfill_.job(), v1::FIRE_ORIGIN_BACKFILL, time.time, input);
    // Those that are made together are due together, and then start by priority.
    fire.priority = -time.index;
    fire.reason = fmt::format("backfill {}, time {} of {}", backfill_.serial, time.index + 1,
                              progress_.total());
    time.fire_serial = fire.key.fire.serial;
    MoveTo(v1::BACKFILL_TIME_STATE_RUNNING, "", time, progress_);
    return fire;
  }

  Turn& turn_;
  BackfillRow& backfill_;
  v1::BackfillRecord& progress_;
  const store::JobRow& job_;
};

void StartNextRuns(Turn& turn, BackfillRow& backfill) {
  v1::BackfillRecord& progress = backfill.progress;
  if (progress.waiting() == 0 || progress.running() >= progress.parallelism()) return;
  const Key key = backfill.job();
  const store::Jobs jobs = store::LoadJobs(turn.db, {&key, 1}, store::kAllInput);
  if (const store::JobRow* job = Find(jobs, key)) {
    progress.set_state_reason(Starter(turn, backfill, *job).Run());
  } else {
    progress.set_state(v1::BACKFILL_STATE_CANCELLED);
    GiveUpWaitingTimes(progress, "the job is gone");
  }
}

}  // namespace

Coverage::Coverage(Turn& turn, const Key& job, std::span<const BackfillTimeRow> times) {
  std::vector<absl::Time> instants;
  instants.reserve(times.size());
  for (const BackfillTimeRow& time : times) {
    instants.push_back(time.time);
    present_triggers_.insert(time.trigger);
  }
  std::ranges::sort(instants);
  turn.journal.FlushHistory();
  std::vector<Key> others;
  for (store::FireStanding& fire : store::FindFiresAt(turn.db, job, instants)) {
    if (!present_triggers_.contains(fire.trigger)) others.push_back(fire.trigger);
    fires_[fire.fire.scheduled].push_back(std::move(fire));
  }
  for (const TriggerRow& other :
       store::LoadTriggers(turn.db, store::FindTriggersByKey(turn.db, others))) {
    if (other.job() == job) present_triggers_.insert(other.key());
  }
}

std::span<const store::FireStanding> Coverage::At(absl::Time time) const {
  const auto found = fires_.find(time);
  if (found == fires_.end()) return {};
  return found->second;
}

const store::FireStanding* Coverage::Find(const BackfillTimeRow& time, v1::FireState state) const {
  for (const store::FireStanding& fire : At(time.time)) {
    const bool stands_for =
        fire.trigger == time.trigger || !present_triggers_.contains(fire.trigger);
    if (stands_for && fire.state == state) return &fire;
  }
  return nullptr;
}

const store::FireStanding* Coverage::OwnFire(const BackfillTimeRow& time) const {
  for (const store::FireStanding& fire : At(time.time)) {
    if (fire.fire.serial == time.fire_serial) return &fire;
  }
  return nullptr;
}

bool SkipIfSucceeded(const Coverage& coverage, BackfillTimeRow& time,
                     v1::BackfillRecord& progress) {
  const store::FireStanding* success = coverage.Find(time, v1::FIRE_STATE_SUCCEEDED);
  if (success == nullptr) return false;
  time.covering_serial = success->fire.serial;
  MoveTo(v1::BACKFILL_TIME_STATE_SKIPPED, "it had already succeeded", time, progress);
  return true;
}

void StepBackfill(Turn& turn, BackfillRow& backfill) {
  StartNextRuns(turn, backfill);
  Conclude(turn, backfill);
}

void StopBackfill(Turn& turn, BackfillRow& backfill, const std::string& reason) {
  backfill.progress.set_state(v1::BACKFILL_STATE_CANCELLED);
  GiveUpWaitingTimes(backfill.progress, reason);
  std::vector<BackfillTimeRow> running = store::LoadRunningBackfillTimes(turn.db);
  std::erase_if(running, [&](auto& time) { return time.backfill != backfill.serial; });
  std::vector<Ending> pending;
  for (const BackfillTimeRow& time : running) {
    const store::FireId id{time.time, time.fire_serial.value_or(0)};
    for (store::FireRow& fire : store::LoadFires(turn.db, store::FindAttemptsOf(turn.db, id))) {
      if (!fire.pending()) continue;
      pending.push_back({.fire = std::move(fire),
                         .state = v1::FIRE_STATE_CANCELLED,
                         .reason = "its backfill was stopped: " + reason});
    }
  }
  EndAttempts(turn, pending);
  NoteOutcomes(turn, backfill, std::move(running));
  Conclude(turn, backfill);
}

void StopBackfillsOf(Turn& turn, std::span<const Key> jobs, const std::string& reason) {
  if (jobs.empty()) return;
  for (BackfillRow& backfill : store::LoadUnfinishedBackfills(turn.db)) {
    const bool running = backfill.progress.state() == v1::BACKFILL_STATE_RUNNING;
    if (running && std::ranges::count(jobs, backfill.job()) > 0)
      StopBackfill(turn, backfill, reason);
  }
}

void ContinueBackfills(Turn& turn, std::vector<int64_t> fires, bool review) {
  std::map<int64_t, BackfillRow> backfills;
  if (review) {
    for (BackfillRow& backfill : store::LoadUnfinishedBackfills(turn.db)) {
      backfills[backfill.serial] = std::move(backfill);
    }
  }
  if (!backfills.empty()) {
    for (const BackfillTimeRow& time : store::LoadRunningBackfillTimes(turn.db)) {
      fires.push_back(time.fire_serial.value_or(0));
    }
  }
  std::map<int64_t, std::vector<BackfillTimeRow>> times;
  for (BackfillTimeRow& time : store::LoadBackfillTimesOfFires(turn.db, fires)) {
    if (!backfills.contains(time.backfill)) {
      if (auto stored = store::LoadBackfill(turn.db, time.backfill))
        backfills[time.backfill] = *stored;
    }
    times[time.backfill].push_back(std::move(time));
  }
  for (auto& [serial, backfill] : backfills) {
    const std::string before = backfill.progress.SerializeAsString();
    NoteOutcomes(turn, backfill, std::move(times[serial]));
    StartNextRuns(turn, backfill);
    if (backfill.progress.SerializeAsString() != before) Conclude(turn, backfill);
  }
}

}  // namespace detent::server
