#include "server/turn/batch.h"

#include <algorithm>
#include <utility>

#include "server/adoption/hold.h"
#include "server/turn/backfilling.h"
#include "server/turn/calls.h"
#include "server/turn/firing.h"
#include "server/turn/look_ahead.h"
#include "server/turn/membership.h"
#include "server/turn/results.h"
#include "server/turn/seating.h"
#include "server/turn/tidying.h"
#include "store/nodes.h"

namespace detent::server {
namespace {

// Other nodes find anything later than this by polling.
constexpr absl::Duration kNoticeHorizon = absl::Seconds(2);

std::vector<std::optional<Answer>> ApplyCalls(Turn& turn, std::span<const Call> calls) {
  if (calls.empty()) return {};
  turn.journal.FlushHistory();
  std::vector<RequestKey> keys;
  std::vector<const v1::ScheduleJobRequest*> schedules;
  for (const Call& call : calls) {
    keys.push_back(call.key);
    if (call.schedule) schedules.push_back(call.schedule.get());
  }
  turn.requests.Load(keys);
  std::vector<std::optional<Answer>> answers(calls.size());
  const auto answer = [&](size_t index, const auto& apply) {
    turn.traceparent = calls[index].traceparent;
    std::optional<Answer> recalled = turn.requests.Recall(keys[index]);
    Answer given = recalled ? *std::move(recalled) : apply();
    if (std::exchange(turn.call_unfinished, false)) return;
    if (given.ok()) turn.requests.Remember(keys[index], *given);
    answers[index] = std::move(given);
  };

  // None of the calls has been answered yet, so any order is a right one.
  JobScheduler scheduler(turn, schedules);
  for (size_t i = 0; i < calls.size(); ++i) {
    if (!calls[i].schedule) continue;
    answer(i, [&] {
      const auto response = scheduler.Schedule(*calls[i].schedule);
      if (response.ok()) turn.audit.Record(calls[i].author, *calls[i].schedule, *response);
      return Serialize(response);
    });
  }
  scheduler.Save();
  for (size_t i = 0; i < calls.size(); ++i) {
    if (calls[i].apply) answer(i, [&] { return calls[i].apply(turn); });
  }
  turn.traceparent = {};
  turn.requests.Save(turn.now);
  return answers;
}

void UnblockReleasedJobs(Turn& turn) {
  const std::vector<store::Key> jobs(turn.released_jobs.begin(), turn.released_jobs.end());
  turn.released_jobs.clear();
  if (const auto due = store::Unblock(turn.db, jobs)) turn.NoteDue(*due);
}

Floors LoweredFloors(Floors floors, absl::Time due) {
  for (auto& [handler, floor] : floors) floor = std::min(floor, due);
  return floors;
}

// Visits what the workers will hold after this turn, and perhaps some that it frees.
template <typename Visit>
void ForEachHeld(const Batch& batch, const Deliveries& deliveries, Visit visit) {
  for (const WorkerPtr& worker : batch.workers) {
    for (const auto& [key, held] : worker->held) visit(held);
  }
  for (const auto& [worker, delivery] : deliveries) {
    for (const auto& [key, held] : delivery.taken) visit(held);
  }
}

std::vector<store::Key> PreemptibleJobs(const Batch& batch, const Deliveries& deliveries) {
  std::vector<store::Key> jobs;
  ForEachHeld(batch, deliveries, [&](const Held& held) {
    if (held.preemptible_job) jobs.push_back(*held.preemptible_job);
  });
  return store::Distinct(jobs);
}

std::vector<store::Claim> ClaimsGivenFires(const Deliveries& deliveries) {
  std::vector<store::Claim> claims;
  for (const auto& [worker, delivery] : deliveries) {
    if (worker->claim && !delivery.taken.empty()) claims.push_back(*worker->claim);
  }
  return claims;
}

void FireAndLookAhead(Turn& turn, const Batch& batch, Outcome& outcome) {
  Deliveries& deliveries = outcome.deliveries;
  Seating seating(batch, deliveries);
  const Fired fired =
      FireDue(turn, seating, seating.Lanes(LoweredFloors(batch.floors, turn.earliest_due)),
              PreemptibleJobs(batch, deliveries), deliveries);
  // The lock keeps claims from ending, so those that stand now stand at the commit.
  const std::vector<store::Claim> claims = ClaimsGivenFires(deliveries);
  const auto ended_claims = store::RequestEndedClaims(turn.db.transaction(), claims);
  UnblockReleasedJobs(turn);

  outcome.floors = LoweredFloors(batch.floors, turn.earliest_due);
  outcome.lanes = seating.Lanes(outcome.floors);
  // Fires that wait for this commit should not wait for reservations too.
  LookAhead(turn, outcome, /*reserve=*/claims.empty());
  outcome.backlog = fired.backlog;
  fired.note_addresses();
  if (auto ended = ended_claims(); !ended.empty()) throw EndedClaims(std::move(ended));
  ForEachHeld(batch, deliveries, [&](const Held& held) {
    if (held.deadline > turn.now) outcome.wake = std::min(outcome.wake, held.deadline);
  });
  // A job whose run has just ended has its turn through the lanes, once there is a slot.
  std::vector<store::Key> preemptible = PreemptibleJobs(batch, deliveries);
  const absl::flat_hash_map<store::Key, int> runs = store::CountRuns(turn.db, preemptible);
  std::erase_if(preemptible, [&](const store::Key& job) { return runs.at(job) == 0; });
  for (const store::DueTrigger& next : store::FindNextTriggers(turn.db, preemptible)) {
    // One that stays due needs a slot after all, because its job has been redefined.
    constexpr absl::Duration kLookAgain = absl::Milliseconds(50);
    outcome.wake = std::min(outcome.wake, next.due > turn.now ? next.due : turn.now + kLookAgain);
  }
  if (turn.has_revisions) outcome.wake = turn.now;
}

void Close(Turn& turn, int64_t number) {
  turn.audit.Save(turn.db, number, turn.now);
  turn.journal.Close(number, turn.now, turn.node.id);
  store::Transaction& transaction = turn.db.transaction();
  if (turn.earliest_due < turn.now + kNoticeHorizon) {
    store::SendNotice(transaction,
                      {.sender = turn.node.id, .ns = turn.db.name(), .due = turn.earliest_due});
  }
  if (turn.ordered_stops)
    store::SendNotice(transaction, {.sender = turn.node.id, .ns = turn.db.name()});
}

void EndTurn(Turn& turn, const Batch& batch, Outcome& outcome) {
  // An answer read from an earlier commit is given only after a commit of its own, which waits for
  // any synchronous standby to have that one too.
  turn.journal.FlushHistory();
  outcome.commit =
      turn.db.changed() || !batch.reports.empty() ||
      std::ranges::any_of(outcome.answers, [](auto& answer) { return answer && answer->ok(); });
  if (outcome.commit) Close(turn, outcome.turn);
  outcome.warnings = std::move(turn.warnings);
  outcome.tally = std::move(turn.journal.tally());
  outcome.ordered_stops = turn.ordered_stops;
}

}  // namespace

Outcome RunTurn(store::Namespace& db, const NodeSettings& node, const Batch& batch) {
  const bool recovering = batch.expire_as_of || batch.repair || !batch.leaving.empty();
  const store::TurnStart start = store::LockNamespace(db, recovering);
  Outcome outcome{.turn = start.turn, .clock = {.database = start.now, .steady = Clock::now()}};
  Turn turn(db, start, node);
  const Hold hold = start.has_hold ? ReviewHold(turn) : Hold();

  StoreResults(turn, batch.reports, outcome.deliveries);
  Dismiss(turn, batch.leaving, outcome.deliveries);
  Admit(turn, batch.joining, outcome.deliveries);
  if (batch.expire_as_of) ExpireWorkers(turn, *batch.expire_as_of);
  if (hold.refusal.ok()) {
    outcome.answers = ApplyCalls(turn, batch.calls);
  } else {
    outcome.answers.assign(batch.calls.size(), Answer(hold.refusal));
  }
  if (batch.release_reservations && store::ReleaseReservations(db, node.id)) turn.NoteDue(turn.now);
  if (!batch.queued_only) {
    EnforceTimeouts(turn, batch.workers, outcome.deliveries);
    if (start.has_revisions) ContinueRevision(turn);
  }
  UnblockReleasedJobs(turn);
  if (batch.repair && !hold.halts) Repair(turn);
  ContinueBackfills(turn, std::move(turn.ended_backfill_fires), /*review=*/batch.repair);
  if (batch.queued_only) {
    outcome.wake = turn.now;
  } else if (!hold.halts) {
    FireAndLookAhead(turn, batch, outcome);
  } else if (!batch.workers.empty()) {
    outcome.wake = turn.now + kHoldReview;
  }
  EndTurn(turn, batch, outcome);
  return outcome;
}

Outcome RunDraft(store::Namespace& db, store::Namespace& present, const NodeSettings& node,
                 const Batch& batch) {
  const std::optional<store::TurnStart> start = store::BeginDraft(db);
  if (!start) throw NeedsLock();
  Turn turn(db, *start, node);
  Footprint& footprint = turn.footprint.emplace(db);
  Outcome outcome{.answers = ApplyCalls(turn, batch.calls)};
  UnblockReleasedJobs(turn);
  turn.journal.FlushHistory();

  // The first check leaves little for the second, which holds up the others.
  footprint.Check(present);
  const store::TurnStart locked = store::LockForDraft(db);
  outcome.turn = locked.turn;
  outcome.clock = {.database = locked.now, .steady = Clock::now()};
  footprint.Check(present);
  turn.now = locked.now;
  outcome.next_due = turn.earliest_due;
  EndTurn(turn, batch, outcome);
  return outcome;
}

}  // namespace detent::server
