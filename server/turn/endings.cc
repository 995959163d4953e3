#include "server/turn/endings.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/random/random.h"
#include "server/limits.h"
#include "server/turn/new_fire.h"
#include "server/turn/trigger_rules.h"
#include "server/turn/views.h"
#include "store/listeners.h"
#include "store/schedule/proto_time.h"

namespace detent::server {
namespace {

using store::FireRow;
using store::Key;

// A fire that has lost this many workers no longer shares one with another that has. The one that
// crashes them then goes on alone, and its neighbours keep their last redeliveries.
constexpr int kLossesBeforeIsolation = 3;
constexpr size_t kInputBytesAtOnce = 16 * kMiB;

// A fire after which no attempt follows.
struct Verdict {
  Key job;
  store::FireId fire;
  bool succeeded = false;
  bool counts_failures = false;
};

absl::Duration Backoff(const v1::RetryPolicy& retry, int failures) {
  thread_local absl::BitGen random;
  const absl::Duration wait =
      std::min(FromProto(retry.initial_backoff()) * std::pow(retry.multiplier(), failures - 1),
               FromProto(retry.max_backoff()));
  return absl::Ceil(wait * (1 + (retry.jitter() * absl::Uniform(random, 0.0, 1.0))),
                    absl::Milliseconds(1));
}

void AddTo(std::string& reason, const std::string& more) {
  reason += reason.empty() ? more : "; " + more;
}

// Makes `next` the attempt that follows, if one does, and says so in the ending's reason.
bool PlanRetry(const Turn& turn, Ending& ending, FireRow& next) {
  const v1::RetryPolicy retry = ReadInput(next).job().retry();
  if (retry.max_retries() == 0) return false;
  if (ending.permanent || ++next.failures > retry.max_retries()) {
    AddTo(ending.reason,
          ending.permanent ? "the error is not worth retrying" : "no retries are left");
    return false;
  }
  const absl::Duration wait = Backoff(retry, next.failures);
  next.start = turn.now + wait;
  next.recovering = false;
  next.reason = fmt::format("retry {} of {}", next.failures, retry.max_retries());
  AddTo(ending.reason, fmt::format("{} follows in {}", next.reason, absl::FormatDuration(wait)));
  return true;
}

bool PlanRedelivery(const Turn& turn, Ending& ending, FireRow& next) {
  if (next.at_most_once || ++next.losses > kMaxRedeliveries) {
    AddTo(ending.reason, next.at_most_once
                             ? "the job runs at most once, so it is not redelivered"
                             : fmt::format("it has been redelivered {} times", kMaxRedeliveries));
    return false;
  }
  // It keeps its place in the queue.
  next.start = std::min(next.key.fire.scheduled, turn.now);
  next.recovering = true;
  next.isolated = next.losses >= kLossesBeforeIsolation;
  next.reason = fmt::format("redelivery {} of {}", next.losses, kMaxRedeliveries);
  AddTo(ending.reason, next.reason + " follows");
  return true;
}

std::optional<FireRow> NextAttempt(const Turn& turn, Ending& ending) {
  if (!store::IsFailure(ending.state)) return std::nullopt;
  if (ending.fire.job_deleted) {
    AddTo(ending.reason, "the job was deleted, so no attempt follows");
    return std::nullopt;
  }
  FireRow next = ending.fire;
  ++next.key.number;
  next.stage = store::Stage::kWaiting;
  next.worker_id.clear();
  next.deadline.reset();
  const auto plan = ending.state == v1::FIRE_STATE_LOST ? PlanRedelivery : PlanRetry;
  if (!plan(turn, ending, next)) return std::nullopt;
  return next;
}

void RecordEnding(Turn& turn, Ending& ending, bool keep_input) {
  if (!keep_input) ending.fire.input.clear();
  if (ending.fire.pending()) ending.fire.start.reset();
  store::HistoryRow record{std::move(static_cast<store::Attempt&>(ending.fire))};
  record.state = ending.state;
  if (ending.state == v1::FIRE_STATE_SKIPPED) {
    record.last_scheduled = record.key.fire.scheduled;
    record.count = 1;
  }
  record.reason = std::move(ending.reason);
  record.error = std::move(ending.error);
  record.output = std::move(ending.output);
  turn.journal.Record(std::move(record));
}

void EndSome(Turn& turn, std::span<Ending> endings, std::vector<Verdict>& verdicts) {
  std::vector<FireRow*> unsuccessful;
  std::vector<const FireRow*> stopping;
  std::vector<store::RowId> ended;
  for (Ending& ending : endings) {
    FireRow& fire = ending.fire;
    if (fire.origin == v1::FIRE_ORIGIN_BACKFILL) {
      turn.ended_backfill_fires.push_back(fire.key.fire.serial);
    }
    if (ending.state != v1::FIRE_STATE_SUCCEEDED) unsuccessful.push_back(&fire);
    if (ending.interrupts) {
      fire.reason = ending.reason;
      stopping.push_back(&fire);
    } else {
      ended.push_back(fire.row);
      if (fire.exclusive) turn.released_jobs.insert(fire.job);
    }
  }
  store::LoadInputs(turn.db, unsuccessful);
  store::MarkStopping(turn.db, stopping);
  store::DeleteFires(turn.db, ended);
  turn.ordered_stops = turn.ordered_stops || !stopping.empty();

  std::vector<FireRow> following;
  for (Ending& ending : endings) {
    const FireRow& fire = ending.fire;
    std::optional<FireRow> next = NextAttempt(turn, ending);
    const bool succeeded = ending.state == v1::FIRE_STATE_SUCCEEDED;
    const bool is_final =
        !next && !fire.job_deleted && (succeeded || store::IsFailure(ending.state));
    if (is_final && (fire.counts_failures || turn.has_listeners)) {
      verdicts.push_back({fire.job, fire.key.fire, succeeded, fire.counts_failures});
    }
    RecordEnding(turn, ending, /*keep_input=*/!next);
    if (next) following.push_back(*std::move(next));
  }
  Enqueue(turn, following);
}

void CountFailures(Turn& turn, const std::vector<Verdict>& verdicts) {
  std::vector<Key> keys;
  for (const Verdict& verdict : verdicts) {
    if (verdict.counts_failures) keys.push_back(verdict.job);
  }
  store::Jobs jobs = store::LoadJobs(turn.db, keys, store::kNoInput);
  absl::flat_hash_set<const store::JobRow*> changed;
  std::vector<Key> paused;
  for (const Verdict& verdict : verdicts) {
    const auto stored = jobs.find(verdict.job);
    if (stored == jobs.end()) continue;
    v1::Job& job = stored->second.job;
    const int failures = verdict.succeeded ? 0 : job.consecutive_failures() + 1;
    if (failures != job.consecutive_failures()) changed.insert(&stored->second);
    job.set_consecutive_failures(failures);
    if (job.pause_after_failures() > 0 && failures >= job.pause_after_failures() &&
        !job.has_pause()) {
      const std::string reason = fmt::format("{} fires in a row failed", failures);
      *job.mutable_pause() = store::MakePause(v1::PAUSE_SCOPE_JOB, turn.now, reason);
      turn.warnings.push_back(DescribeLayer(job.pause(), verdict.job));
      paused.push_back(verdict.job);
    }
  }
  store::SaveJobStatus(turn.db, std::vector(changed.begin(), changed.end()));
  for (const Key& job : paused) Revise(turn, {.job = job});
}

void RunListener(Turn& turn, const v1::JobListener& listener, const Verdict& verdict,
                 const store::JobRow& target, std::vector<FireRow>& fires) {
  const Key key = store::TargetOf(listener);
  store::FireInput input = InputFor(target.job, {});
  input.set_cause_fire_id(verdict.fire.ToString());
  FireRow fire = NewFire(turn, key, v1::FIRE_ORIGIN_LISTENER, turn.now, input);
  const std::vector<v1::Pause> layers = turn.pauses.Inherited("", target.job);
  if (layers.empty() && target.unreadable.empty()) {
    fire.reason = fmt::format("started by listener {}", store::KeyOf(listener).Quoted());
    fires.push_back(std::move(fire));
    return;
  }
  // With its input kept, RetryFire can make up for it.
  fire.key.number = 0;
  Ending skipped{.fire = std::move(fire),
                 .state = v1::FIRE_STATE_SKIPPED,
                 .reason = layers.empty() ? target.unreadable : DescribeLayer(layers.front(), key)};
  RecordEnding(turn, skipped, /*keep_input=*/target.unreadable.empty());
}

void RunListeners(Turn& turn, const std::vector<Verdict>& verdicts) {
  if (!turn.has_listeners) return;
  std::vector<Key> watched;
  watched.reserve(verdicts.size());
  for (const Verdict& verdict : verdicts) watched.push_back(verdict.job);
  absl::flat_hash_map<Key, std::vector<v1::JobListener>> listeners;
  std::vector<Key> target_keys;
  for (const v1::JobListener& listener : store::LoadListenersOfJobs(turn.db, watched)) {
    listeners[store::JobKeyOf(listener)].push_back(listener);
    target_keys.push_back(store::TargetOf(listener));
  }
  const store::Jobs targets = store::LoadJobs(turn.db, target_keys, store::kAllInput);
  std::vector<FireRow> fires;
  for (const Verdict& verdict : verdicts) {
    const v1::ListenerCondition other =
        verdict.succeeded ? v1::LISTENER_CONDITION_FAILED : v1::LISTENER_CONDITION_SUCCEEDED;
    for (const v1::JobListener& listener : listeners[verdict.job]) {
      if (listener.condition() == other) continue;
      RunListener(turn, listener, verdict, targets.at(store::TargetOf(listener)), fires);
    }
  }
  Enqueue(turn, fires);
}

}  // namespace

void EndAttemptsUnflushed(Turn& turn, std::span<Ending> endings) {
  std::vector<Verdict> verdicts;
  while (!endings.empty()) {
    size_t count = 0;
    for (size_t bytes = 0; count < endings.size() && bytes < kInputBytesAtOnce; ++count) {
      bytes += endings[count].fire.input_size;
    }
    EndSome(turn, endings.first(count), verdicts);
    endings = endings.subspan(count);
    if (!endings.empty()) turn.journal.FlushHistory();
  }
  CountFailures(turn, verdicts);
  RunListeners(turn, verdicts);
}

void EndAttempts(Turn& turn, std::span<Ending> endings) {
  if (endings.empty()) return;
  EndAttemptsUnflushed(turn, endings);
  turn.journal.FlushHistory();
}

void ConfirmStops(Turn& turn, std::span<const FireRow> fires) {
  std::vector<store::RowId> rows;
  for (const FireRow& fire : fires) {
    rows.push_back(fire.row);
    if (fire.exclusive) turn.released_jobs.insert(fire.job);
  }
  store::DeleteFires(turn.db, rows);
}

void LoseAttempts(Turn& turn, std::vector<FireRow> fires, const std::string& reason) {
  std::vector<FireRow> stopped;
  std::vector<Ending> lost;
  for (FireRow& fire : fires) {
    if (fire.stage == store::Stage::kStopping) {
      stopped.push_back(std::move(fire));
    } else {
      lost.push_back({.fire = std::move(fire), .state = v1::FIRE_STATE_LOST, .reason = reason});
    }
  }
  ConfirmStops(turn, stopped);
  EndAttempts(turn, lost);
}

}  // namespace detent::server
