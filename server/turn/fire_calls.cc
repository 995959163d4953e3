// The calls that start, cancel and repeat single fires.
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "server/status_macros.h"
#include "server/turn/calls.h"
#include "server/turn/endings.h"
#include "server/turn/lookup.h"
#include "server/turn/new_fire.h"
#include "store/history.h"

namespace detent::server {
namespace {

using store::FireRow;

// The fire's pending or executing attempt.
std::optional<FireRow> LiveAttempt(Turn& turn, const store::FireId& id) {
  for (FireRow& fire : store::LoadFires(turn.db, store::FindAttemptsOf(turn.db, id))) {
    if (fire.stage != store::Stage::kStopping) return std::move(fire);
  }
  return std::nullopt;
}

absl::StatusOr<store::HistoryRow> LatestRecord(Turn& turn, const store::FireId& id) {
  turn.journal.FlushHistory();
  std::optional<store::HistoryRow> latest = store::LoadLatestAttempt(turn.db, id);
  if (latest) return *std::move(latest);
  return absl::NotFoundError(fmt::format("fire_id: there is no fire {} in namespace \"{}\"",
                                         id.ToString(), turn.db.name()));
}

v1::FireRecord EnqueueOne(Turn& turn, const FireRow& fire) {
  Enqueue(turn, {&fire, 1});
  return ViewOf(fire);
}

store::FireId IdIn(const std::string& validated) {
  return store::FireId::Parse(validated).value_or(store::FireId());
}

}  // namespace

absl::StatusOr<v1::FireRecord> Apply(Turn& turn, const v1::TriggerJobRequest& request) {
  const store::Key key = store::KeyOf(request);
  ASSIGN_OR_RETURN(const store::JobRow stored, LookUpJob(turn.db, key));
  if (!stored.unreadable.empty()) {
    return absl::FailedPreconditionError("the fire cannot be made: " + stored.unreadable);
  }
  store::FireInput input = InputFor(stored.job, request.data());
  input.set_traceparent(std::string(turn.traceparent));
  return EnqueueOne(turn, NewFire(turn, key, v1::FIRE_ORIGIN_MANUAL, turn.now, input));
}

absl::StatusOr<v1::FireRecord> Apply(Turn& turn, const v1::CancelFireRequest& request) {
  const store::FireId id = IdIn(request.fire_id());
  if (std::optional<FireRow> live = LiveAttempt(turn, id)) {
    const bool running = !live->pending();
    Ending ending{
        .fire = *std::move(live),
        .state = v1::FIRE_STATE_CANCELLED,
        .reason = request.reason().empty() ? "cancelled" : "cancelled: " + request.reason(),
        .interrupts = running};
    EndAttempts(turn, {&ending, 1});
  }
  ASSIGN_OR_RETURN(const store::HistoryRow latest, LatestRecord(turn, id));
  if (latest.state == v1::FIRE_STATE_CANCELLED) return ViewOf(latest);
  return absl::FailedPreconditionError(fmt::format("fire {} has already ended as {}", id.ToString(),
                                                   v1::FireState_Name(latest.state)));
}

absl::StatusOr<v1::FireRecord> Apply(Turn& turn, const v1::RetryFireRequest& request) {
  const store::FireId id = IdIn(request.fire_id());
  if (std::optional<FireRow> live = LiveAttempt(turn, id)) {
    if (!live->pending()) {
      return absl::FailedPreconditionError(
          fmt::format("fire {} is running; cancel it first, or wait for its end", id.ToString()));
    }
    if (live->start <= turn.now) return ViewOf(*live);
    FireRow* fire = &*live;
    store::LoadInputs(turn.db, {&fire, 1});
    store::DeleteFires(turn.db, {&fire->row, 1});
    fire->start = turn.now;
    return EnqueueOne(turn, *fire);
  }

  ASSIGN_OR_RETURN(store::HistoryRow latest, LatestRecord(turn, id));
  const store::FireInput input = ReadInput(latest);
  if (input.job().handler().empty()) {
    return absl::FailedPreconditionError(
        fmt::format("fire {} ended as {} and cannot be retried; TriggerJob starts a new run",
                    id.ToString(), v1::FireState_Name(latest.state)));
  }
  FireRow fire{{.key = {.fire = id, .number = latest.key.number + 1},
                .job = latest.job,
                .trigger = latest.trigger,
                .origin = latest.origin,
                .recovering = latest.state == v1::FIRE_STATE_LOST,
                .start = turn.now,
                .reason = "retried on request"}};
  fire.priority = kDefaultPriority;
  SetInput(fire, input);
  // The job may have been given a limit since.
  const auto job = LookUpJob(turn.db, fire.job, store::kNoInput);
  fire.exclusive = fire.exclusive || (job.ok() && store::RunLimit(job->job) > 0);
  return EnqueueOne(turn, fire);
}

}  // namespace detent::server
