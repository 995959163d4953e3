#include "server/node/turn_taker.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <utility>

#include "server/limits.h"
#include "store/events.h"

namespace detent::server {
namespace {

using store::Connection;
using store::DatabaseError;

// How many namespaces can be in a turn at once.
constexpr int kThreads = 4;
// A pooler may have no second connection to give, and the draft may be holding the lock.
constexpr std::chrono::seconds kWitnessPatience(1);

// Two drafts are often of the same call, sent again or by every instance of a service, and would
// spoil each other. The wait is bounded, because the other's node may be frozen.
void AwaitOtherDrafts(store::Namespace& db) {
  const Clock::time_point deadline = Clock::now() + kMaxQueueWait;
  while (!store::TakeTurnToDraft(db) && Clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
}

Outcome CommitOrDoubt(store::Transaction& transaction, Outcome outcome, Work& work) {
  try {
    if (outcome.commit) transaction.Commit();
  } catch (const DatabaseError& error) {
    if (error.lost_connection()) work.in_doubt = std::move(outcome);
    throw;
  }
  return outcome;
}

}  // namespace

TurnTaker::TurnTaker(Engine& engine, store::Database& database, const NodeSettings& node,
                     Metrics& metrics, std::function<void()> on_stops)
    : engine_(engine),
      connections_(database),
      witnesses_(database, kWitnessPatience),
      node_(node),
      metrics_(metrics),
      on_stops_(std::move(on_stops)) {
  for (int i = 0; i < kThreads; ++i) {
    threads_.emplace_back([this](const std::stop_token& stop) {
      while (std::optional<Work> work = engine_.AwaitWork(stop)) Do(*std::move(work));
    });
  }
}

void TurnTaker::RequestStop() {
  for (std::jthread& thread : threads_) thread.request_stop();
}

Outcome TurnTaker::CommitDraft(Connection& connection, Work& work) {
  const Batch& batch = work.batch;
  if (batch.calls.empty()) return {};
  try {
    const auto witness = witnesses_.Borrow();
    store::Transaction watching(*witness, Connection::Access::kWrite);
    store::Namespace present(watching, batch.ns);
    AwaitOtherDrafts(present);
    store::Transaction transaction(connection, Connection::Access::kWriteSnapshot);
    store::Namespace db(transaction, batch.ns);
    return CommitOrDoubt(transaction, RunDraft(db, present, node_, batch), work);
  } catch (const NeedsLock&) {
    spdlog::debug("namespace \"{}\": a drafted call needs the lock after all", batch.ns);
  } catch (const DatabaseError& error) {
    if (work.in_doubt) throw;
    spdlog::debug("namespace \"{}\": a drafted call failed: {}", batch.ns, error.what());
  }
  return {.answers = {std::nullopt}};
}

std::optional<Outcome> TurnTaker::Commit(Connection& connection, Work& work) {
  if (work.batch.draft && !work.in_doubt) return CommitDraft(connection, work);
  store::Transaction transaction(connection, Connection::Access::kWrite);
  store::Namespace db(transaction, work.batch.ns);
  if (work.in_doubt) {
    store::LockNamespace(db, /*recovering=*/false);
    const bool committed = store::TurnCommitted(db, work.in_doubt->turn, node_.id);
    // That commit may be local only. This one waits for any synchronous standby to have both.
    transaction.Commit();
    spdlog::warn("namespace \"{}\": the commit that was in doubt {}", db.name(),
                 committed ? "went through" : "failed, and its turn is repeated");
    std::optional<Outcome> outcome = std::exchange(work.in_doubt, std::nullopt);
    return committed ? std::move(outcome) : std::nullopt;
  }
  return CommitOrDoubt(transaction, RunTurn(db, node_, work.batch), work);
}

void TurnTaker::Do(Work work) {
  const std::string ns = work.batch.ns;
  std::optional<Outcome> outcome;
  absl::Status fault;
  bool back_off = false;
  const Clock::time_point began = Clock::now();
  try {
    outcome = Commit(*connections_.Borrow(), work);
  } catch (const EndedClaims& ended) {
    for (const WorkerPtr& worker : work.batch.workers) {
      if (worker->claim && std::ranges::count(ended.claims, *worker->claim) > 0) {
        engine_.EndClaim(worker);
      }
    }
  } catch (const DatabaseError& error) {
    back_off = error.kind() != DatabaseError::Kind::kBusy;
    if (!back_off) Evict(ns);
    if (error.lost_connection())
      spdlog::warn("namespace \"{}\": a turn failed: {}", ns, error.what());
    if (!error.transient()) fault = error.ToStatus();
  } catch (const std::exception& error) {
    fault = absl::InternalError(error.what());
  }

  if (!fault.ok()) spdlog::error("namespace \"{}\": {}", ns, std::string(fault.message()));
  if (!outcome) metrics_.CountFailedTurn(ns, began);
  if (outcome) {
    for (const std::string& warning : outcome->warnings)
      spdlog::warn("namespace \"{}\": {}", ns, warning);
    const bool ordered_stops = outcome->ordered_stops;
    const Clock::time_point locked = outcome->clock.steady;
    const bool draft = work.batch.draft;
    const bool held_lock = outcome->turn > 0;
    Tally tally = std::move(outcome->tally);
    engine_.Finish(std::move(work.batch), *std::move(outcome));
    if (ordered_stops) on_stops_();
    if (held_lock) metrics_.CountTurn(ns, std::move(tally), draft ? locked : began, locked);
  } else if (fault.ok() || work.in_doubt) {
    engine_.Retry(std::move(work), back_off);
  } else {
    engine_.Fail(std::move(work.batch), fault);
  }
}

void TurnTaker::Evict(const std::string& ns) {
  try {
    const auto connection = connections_.Borrow();
    store::Transaction transaction(*connection, Connection::Access::kWrite);
    const std::vector<std::string> evicted = store::EvictStuckNodes(transaction);
    for (const std::string& address : evicted) {
      spdlog::warn("evicted a stuck node at {}, which held locks and had stopped talking", address);
    }
    if (evicted.empty()) spdlog::info("namespace \"{}\": still waiting for the lock", ns);
  } catch (const DatabaseError& error) {
    spdlog::warn("could not look for stuck nodes: {}", error.what());
  }
}

}  // namespace detent::server
