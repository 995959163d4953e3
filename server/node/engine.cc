#include "server/node/engine.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "server/limits.h"
#include "server/turn/look_ahead.h"

namespace detent::server {
namespace {

constexpr Clock::time_point kNever = Clock::time_point::max();
constexpr std::chrono::milliseconds kBackOff(200);
constexpr std::chrono::seconds kFaultBackOff(1);
// Beyond its slots: results that it repeats after resuming, and answers to stops.
constexpr size_t kSpareResults = 100'000;
constexpr size_t kMostResultBytes = 256 * kMiB;

absl::Status Stopping() { return absl::UnavailableError("the node is shutting down; use another"); }

}  // namespace

Agenda& Engine::AgendaOf(const std::string& ns, bool for_drafts) {
  const auto [entry, added] = agendas_.try_emplace({ns, for_drafts});
  if (added) std::tie(entry->second.ns, entry->second.for_drafts) = entry->first;
  return entry->second;
}

absl::Status Engine::ReadinessLocked() const { return stopping_ ? Stopping() : database_status_; }

absl::Status Engine::Readiness() {
  const std::scoped_lock lock(mutex_);
  return ReadinessLocked();
}

void Engine::Reschedule(Agenda& agenda) {
  if (agenda.running) return;
  const Clock::time_point wanted = agenda.HasQueuedWork() ? Clock::now() : agenda.wake;
  const Clock::time_point time = std::max(wanted, agenda.not_before);
  if (time < agenda.scheduled) {
    timetable_.erase({agenda.scheduled, &agenda});
    agenda.scheduled = time;
    timetable_.emplace(time, &agenda);
    // Every thread may be asleep until a later time, and each takes one piece of work.
    work_ready_.notify_one();
  } else if (agenda.scheduled == kNever && agenda.workers.empty()) {
    agendas_.erase({agenda.ns, agenda.for_drafts});
  }
}

void Engine::Submit(const std::string& ns, Call call) {
  std::unique_lock lock(mutex_);
  if (const absl::Status readiness = ReadinessLocked(); !readiness.ok()) {
    lock.unlock();
    call.reply(readiness);
    return;
  }
  Agenda& agenda = AgendaOf(ns, call.draftable);
  agenda.calls.push_back(std::move(call));
  Reschedule(agenda);
}

void Engine::Join(const WorkerPtr& worker) {
  std::unique_lock lock(mutex_);
  // A worker that cannot resume may not know to try again, so it waits for the database.
  if (stopping_ || (worker->hello.resumable() && !database_status_.ok())) {
    const absl::Status readiness = ReadinessLocked();
    worker->gone = true;
    lock.unlock();
    worker->link->Close(readiness);
    return;
  }
  worker->heard = worker->renewed = Clock::now();
  Agenda& agenda = AgendaOf(worker->ns);
  agenda.joining.push_back(worker);
  Reschedule(agenda);
}

void Engine::Hear(const WorkerPtr& worker, v1::WorkRequest request) {
  std::unique_lock lock(mutex_);
  if (worker->gone) return;
  worker->heard = Clock::now();
  worker->sequence = std::max(worker->sequence, request.sequence());
  Agenda& agenda = AgendaOf(worker->ns);
  if (request.drain() && !std::exchange(worker->draining, true)) agenda.release_reservations = true;
  for (v1::Result& result : *request.mutable_results()) {
    worker->queued.Add(result);
    if (worker->claim) {
      agenda.reports.push_back({worker, std::move(result)});
    } else {
      worker->early_results.push_back(std::move(result));
    }
  }
  Reschedule(agenda);
  if (worker->queued.count > worker->hello.slots() + kSpareResults ||
      worker->queued.bytes > kMostResultBytes) {
    lock.unlock();
    Disconnect(worker,
               absl::ResourceExhaustedError("results: over 256 MiB are waiting, or far more than "
                                            "the worker has slots; send each once"));
  }
}

void Engine::Leave(const WorkerPtr& worker) {
  const std::scoped_lock lock(mutex_);
  if (std::exchange(worker->gone, true)) return;
  Agenda& agenda = AgendaOf(worker->ns);
  std::erase(agenda.joining, worker);
  std::erase(agenda.workers, worker);
  agenda.leaving.push_back(worker);
  agenda.release_reservations = true;
  Reschedule(agenda);
}

void Engine::Disconnect(const WorkerPtr& worker, const absl::Status& status) {
  worker->link->Close(status);
  Leave(worker);
}

std::optional<Work> Engine::AwaitWork(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  const auto first = [this] {
    return timetable_.empty() || !database_status_.ok() ? kNever : timetable_.begin()->first;
  };
  for (Clock::time_point time = first(); time > Clock::now(); time = first()) {
    const Clock::time_point limit = std::min(time, Clock::now() + std::chrono::hours(1));
    work_ready_.wait_until(lock, stop, limit, [&] { return first() < time; });
    if (stop.stop_requested()) return std::nullopt;
  }
  if (stop.stop_requested()) return std::nullopt;
  Agenda& agenda = *timetable_.begin()->second;
  timetable_.erase(timetable_.begin());
  if (!timetable_.empty()) work_ready_.notify_one();
  agenda.scheduled = kNever;
  agenda.running = true;
  return agenda.Take(Clock::now(), stopping_);
}

void Engine::Finish(Batch batch, Outcome outcome) {
  // Before the workers' records change, so that no stop can overtake its fire.
  for (auto& [worker, delivery] : outcome.deliveries)
    worker->link->Send(std::move(delivery.response));
  for (const WorkerPtr& worker : batch.draining) {
    v1::WorkResponse response;
    response.set_drained(true);
    worker->link->Send(std::move(response));
  }
  for (const WorkerPtr& worker : batch.leaving) worker->link->Close(absl::OkStatus());
  {
    const std::scoped_lock lock(mutex_);
    Agenda& agenda = AgendaOf(batch.ns, batch.draft);
    Agenda& turns = AgendaOf(batch.ns);
    agenda.Conclude(batch, outcome);
    turns.Continue(batch, outcome);
    agenda.running = false;
    if (batch.draft) Reschedule(turns);
    Reschedule(agenda);
  }
  if (batch.draft) NoteDue(batch.ns, outcome.next_due);
  for (size_t i = 0; i < batch.calls.size(); ++i) {
    std::optional<Answer>& answer = outcome.answers[i];
    if (answer && batch.calls[i].reply) batch.calls[i].reply(*std::move(answer));
  }
  turn_ended_.notify_all();
}

void Engine::Retry(Work work, bool back_off) {
  {
    const std::scoped_lock lock(mutex_);
    Agenda& agenda = AgendaOf(work.batch.ns, work.batch.draft);
    agenda.wake = Clock::now();
    // The first failure may be no more than a stale connection.
    if (back_off && agenda.failures_in_a_row++ > 0) agenda.not_before = agenda.wake + kBackOff;
    if (work.batch.queued_only && !work.in_doubt) ++agenda.suspects;
    agenda.Return(std::move(work));
    agenda.running = false;
    Reschedule(agenda);
  }
  ShedCalls();
}

void Engine::Fail(Batch batch, const absl::Status& status) {
  if (batch.queued_only) {
    for (Call& call : batch.calls) call.reply(status);
    for (const Report& report : batch.reports) Disconnect(report.worker, status);
    for (const WorkerPtr& worker : batch.joining) Disconnect(worker, status);
    for (const WorkerPtr& worker : batch.leaving) worker->link->Close(status);
  }
  const std::scoped_lock lock(mutex_);
  Agenda& agenda = AgendaOf(batch.ns, batch.draft);
  agenda.wake = Clock::now();
  if (!batch.queued_only) {
    agenda.suspects = CountItems(batch);
    if (agenda.suspects == 0) agenda.not_before = agenda.wake + kFaultBackOff;
    agenda.Return({.batch = std::move(batch)});
  }
  agenda.running = false;
  Reschedule(agenda);
}

std::vector<WorkerPtr> Engine::WorkersWhere(
    const std::function<bool(const Agenda&, const Worker&)>& test) {
  std::vector<WorkerPtr> found;
  for (const auto& [key, agenda] : agendas_) {
    for (const auto* workers : {&agenda.workers, &agenda.joining}) {
      for (const WorkerPtr& worker : *workers) {
        if (test(agenda, *worker)) found.push_back(worker);
      }
    }
  }
  return found;
}

std::vector<Engine::Pulse> Engine::Pulses() {
  const std::scoped_lock lock(mutex_);
  std::vector<Pulse> pulses;
  for (const WorkerPtr& worker : WorkersWhere([](auto&, auto&) { return true; })) {
    if (!worker->claim) continue;
    pulses.push_back({.worker = worker,
                      .claim = *worker->claim,
                      .heard = worker->heard,
                      .sequence = worker->sequence,
                      .fresh = worker->heard > worker->renewed,
                      .held = worker->held.size()});
  }
  return pulses;
}

void Engine::ConfirmRenewals(std::span<const Pulse> renewed) {
  {
    const std::scoped_lock lock(mutex_);
    for (const Pulse& pulse : renewed) pulse.worker->renewed = pulse.heard;
  }
  for (const Pulse& pulse : renewed) {
    if (!pulse.worker->hello.resumable()) continue;
    v1::WorkResponse response;
    response.set_renewed_sequence(pulse.sequence);
    pulse.worker->link->Send(std::move(response));
  }
}

void Engine::OrderStop(const WorkerPtr& worker, const store::StopOrder& order) {
  {
    const std::scoped_lock lock(mutex_);
    if (!worker->held.contains(order.key) || !worker->told_to_stop.insert(order.key).second) return;
  }
  v1::WorkResponse response;
  AddStop(response, order.key, order.reason);
  worker->link->Send(std::move(response));
}

void Engine::EndClaim(const WorkerPtr& worker) {
  const std::string reason = "the worker's lease ran out, or it resumed on another stream";
  // One that can resume then learns which of its fires it may keep.
  if (!worker->hello.resumable()) {
    v1::WorkResponse response;
    {
      const std::scoped_lock lock(mutex_);
      for (const auto& [key, held] : worker->held) AddStop(response, key, reason);
    }
    worker->link->Send(std::move(response));
  }
  Disconnect(worker, absl::AbortedError(reason + "; connect again"));
}

void Engine::SetDatabaseStatus(const absl::Status& status) {
  std::vector<WorkerPtr> resumable;
  {
    const std::scoped_lock lock(mutex_);
    if (database_status_.ok() && status.ok()) return;
    database_status_ = status;
    work_ready_.notify_all();
    if (status.ok()) return;
    // Another node may still reach the database.
    resumable = WorkersWhere([](auto&, const Worker& worker) { return worker.hello.resumable(); });
  }
  for (const WorkerPtr& worker : resumable) Disconnect(worker, status);
  ShedCalls();
}

void Engine::ShedCalls() {
  std::vector<std::function<void(Answer)>> replies;
  absl::Status status;
  {
    const std::scoped_lock lock(mutex_);
    status = database_status_;
    for (auto& [key, agenda] : agendas_) {
      std::ranges::move(agenda.TakeRepliesDueBy(status.ok() ? Clock::now() : kNever),
                        std::back_inserter(replies));
    }
  }
  if (status.ok()) {
    status = absl::UnavailableError(
        "the call waited too long for the namespace's lock in QRTZ_LOCKS; repeat it with the same "
        "request_id");
  }
  for (const auto& reply : replies) reply(status);
}

void Engine::ExpireLeases(const std::string& ns, absl::Time as_of) {
  const std::scoped_lock lock(mutex_);
  if (stopping_) return;
  Agenda& agenda = AgendaOf(ns);
  agenda.expire_as_of = as_of;
  Reschedule(agenda);
}

void Engine::Tidy(const std::string& ns, bool repair) {
  const std::scoped_lock lock(mutex_);
  if (stopping_) return;
  Agenda& agenda = AgendaOf(ns);
  agenda.repair = agenda.repair || repair;
  agenda.wake = Clock::now();
  Reschedule(agenda);
}

bool Engine::FiresAreWaiting(const std::string& ns) {
  // Long enough to span a turn.
  constexpr std::chrono::milliseconds kMemory(300);
  const std::scoped_lock lock(mutex_);
  const auto found = agendas_.find({ns, false});
  return found != agendas_.end() && Clock::now() < found->second.backlog_until + kMemory;
}

std::vector<store::Lane> Engine::Lanes() {
  const std::scoped_lock lock(mutex_);
  std::vector<store::Lane> lanes;
  for (const auto& [key, agenda] : agendas_) {
    lanes.insert(lanes.end(), agenda.lanes.begin(), agenda.lanes.end());
  }
  return lanes;
}

void Engine::Foresee(const store::Lane& lane, const store::Outlook& outlook,
                     const ClockReading& clock) {
  const std::scoped_lock lock(mutex_);
  const auto found = agendas_.find({lane.ns, false});
  if (found == agendas_.end()) return;
  found->second.clock = clock;
  found->second.Foresee(outlook.first, WakeFor(outlook, clock.database));
  Reschedule(found->second);
}

void Engine::NoteDue(const std::string& ns, absl::Time due) {
  const std::scoped_lock lock(mutex_);
  const auto found = agendas_.find({ns, false});
  if (found == agendas_.end() || found->second.workers.empty()) return;
  Agenda& agenda = found->second;
  const absl::Time now =
      agenda.clock.database + absl::FromChrono(Clock::now() - agenda.clock.steady);
  agenda.Foresee(due, WakeForWaiting(due, now));
  Reschedule(agenda);
}

void Engine::AwaitQuiet(Clock::time_point deadline, bool disconnect_busy) {
  std::unique_lock lock(mutex_);
  while (true) {
    const std::vector<WorkerPtr> done =
        WorkersWhere([&](const Agenda& agenda, const Worker& worker) {
          return disconnect_busy || worker.hello.resumable() ||
                 (worker.held.empty() && !agenda.running);
        });
    lock.unlock();
    for (const WorkerPtr& worker : done) Disconnect(worker, Stopping());
    lock.lock();
    const bool quiet = std::ranges::none_of(agendas_, [](const auto& entry) {
      const Agenda& agenda = entry.second;
      return agenda.running || agenda.HasQueuedWork() || !agenda.workers.empty();
    });
    if (quiet || !database_status_.ok() || Clock::now() >= deadline) return;
    turn_ended_.wait_for(lock, std::chrono::milliseconds(20));
  }
}

void Engine::Drain(Clock::duration grace) {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
    for (auto& [key, agenda] : agendas_) {
      agenda.release_reservations = true;
      Reschedule(agenda);
    }
  }
  AwaitQuiet(Clock::now() + grace, /*disconnect_busy=*/false);
  AwaitQuiet(Clock::now() + std::chrono::seconds(1), /*disconnect_busy=*/true);
}

}  // namespace detent::server
