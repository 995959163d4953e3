#include "server/node/agenda.h"

#include <algorithm>
#include <utility>

#include "server/limits.h"
#include "store/schedule/proto_time.h"

namespace detent::server {
namespace {

using std::chrono::microseconds;

constexpr size_t kBatchBytes = 16 * kMiB;
constexpr size_t kMostReports = 2000;
constexpr size_t kMostWorkers = 200;
constexpr std::chrono::milliseconds kWithheldWait(250);
constexpr std::chrono::milliseconds kBacklogMemory(50);

// As many rows as calls can write before the next trigger is due, within bounds.
size_t RowsForCalls(const Agenda& agenda, Clock::time_point now) {
  constexpr microseconds kEach(80);
  constexpr int64_t kLeast = 64;
  constexpr int64_t kMost = 2000;
  // Fires that are late anyway share the turn evenly.
  if (now < agenda.backlog_until) return kMost / 2;
  return std::clamp<int64_t>((agenda.next_due - now) / kEach, kLeast, kMost);
}

// A worker that has gone quiet is probably lost, and what it is given would be too.
bool MayBeGivenFires(const Worker& worker, Clock::time_point now) {
  const double patience = worker.hello.resumable() ? 0.5 : 0.8;
  return absl::FromChrono(now - worker.heard) < FromProto(worker.hello.lease()) * patience &&
         !worker.link->congested();
}

size_t WeightOf(const Report& report) {
  const v1::Result& result = report.result;
  const auto key = store::AttemptKey::Of(result);
  const auto held = key ? report.worker->held.find(*key) : report.worker->held.end();
  return result.ByteSizeLong() + (held == report.worker->held.end() ? 0 : held->second.input_size);
}

void TakeItems(Agenda& agenda, Batch& batch, size_t most_rows) {
  const auto has_room = [&] { return !batch.queued_only || CountItems(batch) == 0; };
  size_t bytes = 0;
  while (!agenda.reports.empty() && batch.reports.size() < kMostReports && bytes < kBatchBytes &&
         has_room()) {
    bytes += WeightOf(agenda.reports.front());
    agenda.reports.front().worker->queued.Remove(agenda.reports.front().result);
    batch.reports.push_back(std::move(agenda.reports.front()));
    agenda.reports.pop_front();
  }
  const auto take_workers = [&](std::vector<WorkerPtr>& from, std::vector<WorkerPtr>& to) {
    std::erase_if(from, [&](const WorkerPtr& worker) {
      const bool has_reports = worker->queued.count > worker->early_results.size();
      if (has_reports || to.size() == kMostWorkers || !has_room()) return false;
      to.push_back(worker);
      return true;
    });
  };
  take_workers(agenda.leaving, batch.leaving);
  take_workers(agenda.joining, batch.joining);
  bytes = 0;
  for (size_t rows = 0;
       !agenda.calls.empty() && rows < most_rows && bytes < kBatchBytes && has_room();) {
    rows += agenda.calls.front().rows;
    bytes += agenda.calls.front().bytes;
    batch.calls.push_back(std::move(agenda.calls.front()));
    agenda.calls.pop_front();
  }
}

void UpdateWorker(Worker& worker, Delivery& delivery) {
  for (const store::AttemptKey& key : delivery.timed_out) {
    worker.held.at(key).deadline = absl::InfiniteFuture();
  }
  for (const store::AttemptKey& key : delivery.freed) {
    worker.held.erase(key);
    worker.told_to_stop.erase(key);
  }
  for (auto& [key, held] : delivery.taken) worker.held.insert_or_assign(key, std::move(held));
  worker.last_served = std::max(worker.last_served, delivery.last_served);
  if (delivery.claim) worker.claim = std::move(delivery.claim);
}

}  // namespace

size_t CountItems(const Batch& batch) {
  return batch.calls.size() + batch.reports.size() + batch.joining.size() + batch.leaving.size();
}

Work Agenda::Take(Clock::time_point now, bool stopping) {
  wake = Clock::time_point::max();
  if (in_doubt) return *std::exchange(in_doubt, std::nullopt);

  Batch batch{.ns = ns, .draft = for_drafts, .workers = workers, .queued_only = suspects > 0};
  TakeItems(*this, batch, for_drafts ? 1 : RowsForCalls(*this, now));
  for (const WorkerPtr& worker : workers) {
    if (stopping || worker->draining) {
      if (worker->draining && !worker->told_drained) batch.draining.push_back(worker);
    } else if (MayBeGivenFires(*worker, now)) {
      batch.available.push_back(worker);
    } else {
      wake = now + kWithheldWait;
    }
  }
  for (auto& [handler, floor] : floors) floor = std::min(floor, foreseen);
  foreseen = absl::InfiniteFuture();
  batch.floors = floors;
  if (batch.queued_only) {
    --suspects;
    return {.batch = std::move(batch)};
  }
  batch.expire_as_of = std::exchange(expire_as_of, std::nullopt);
  batch.release_reservations = std::exchange(release_reservations, false);
  batch.repair = std::exchange(repair, false);
  return {.batch = std::move(batch)};
}

void Agenda::Return(Work work) {
  if (work.in_doubt) {
    in_doubt = std::move(work);
    return;
  }
  // The chores are asked for again and again anyway.
  Batch& batch = work.batch;
  std::erase_if(batch.calls, [](const Call& call) { return !call.reply; });
  calls.insert(calls.begin(), std::move_iterator(batch.calls.begin()),
               std::move_iterator(batch.calls.end()));
  for (const Report& report : batch.reports) report.worker->queued.Add(report.result);
  reports.insert(reports.begin(), std::move_iterator(batch.reports.begin()),
                 std::move_iterator(batch.reports.end()));
  std::erase_if(batch.joining, [](const WorkerPtr& worker) { return worker->gone; });
  joining.insert(joining.begin(), batch.joining.begin(), batch.joining.end());
  leaving.insert(leaving.begin(), batch.leaving.begin(), batch.leaving.end());
}

void Agenda::Conclude(Batch& batch, Outcome& outcome) {
  failures_in_a_row = 0;
  clock = outcome.clock;
  wake = std::min(wake, clock.ToSteady(outcome.wake));
  for (auto& [worker, delivery] : outcome.deliveries) UpdateWorker(*worker, delivery);
  for (const WorkerPtr& worker : batch.draining) worker->told_drained = true;
  for (const WorkerPtr& worker : batch.joining) {
    if (worker->gone) continue;
    workers.push_back(worker);
    wake = clock.steady;
    for (v1::Result& result : std::exchange(worker->early_results, {})) {
      reports.push_back({worker, std::move(result)});
    }
  }
  if (outcome.backlog) backlog_until = Clock::now() + kBacklogMemory;
  lanes = std::move(outcome.lanes);
  floors = std::move(outcome.floors);
  next_due = clock.ToSteady(outcome.next_due);
}

void Agenda::Continue(Batch& batch, const Outcome& outcome) {
  for (size_t i = 0; i < batch.calls.size(); ++i) {
    if (outcome.answers[i] || !batch.calls[i].reply) continue;
    batch.calls[i].deadline = Clock::now() + kMaxQueueWait;
    calls.push_back(std::exchange(batch.calls[i], {}));
  }
}

void Agenda::Foresee(absl::Time due, absl::Time wake_at) {
  foreseen = std::min(foreseen, due);
  wake = std::min(wake, clock.ToSteady(wake_at));
}

std::vector<std::function<void(Answer)>> Agenda::TakeRepliesDueBy(Clock::time_point time) {
  std::vector<std::function<void(Answer)>> replies;
  const auto take = [&](Call& call) {
    if (call.reply && call.deadline < time) replies.push_back(std::exchange(call.reply, nullptr));
  };
  std::ranges::for_each(calls, take);
  if (in_doubt) std::ranges::for_each(in_doubt->batch.calls, take);
  if (!replies.empty()) std::erase_if(calls, [](const Call& call) { return !call.reply; });
  return replies;
}

bool Agenda::HasQueuedWork() const {
  return !calls.empty() || !reports.empty() || !joining.empty() || !leaving.empty() || in_doubt ||
         expire_as_of || release_reservations || repair;
}

}  // namespace detent::server
