#include "server/node/turn_taker.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <utility>

#include "store/events.h"

namespace detent::server {
namespace {

using store::Connection;
using store::DatabaseError;

// How many namespaces can be in a turn at once.
constexpr int kThreads = 4;

}  // namespace

TurnTaker::TurnTaker(Engine& engine, store::Database& database, const NodeSettings& node,
                     Metrics& metrics, std::function<void()> on_stops)
    : engine_(engine),
      connections_(database),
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

std::optional<Outcome> TurnTaker::Commit(Connection& connection, Work& work) {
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
  Outcome outcome = RunTurn(db, node_, work.batch);
  try {
    if (outcome.commit) transaction.Commit();
  } catch (const DatabaseError& error) {
    if (error.lost_connection()) work.in_doubt = std::move(outcome);
    throw;
  }
  return outcome;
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
    Tally tally = std::move(outcome->tally);
    engine_.Finish(std::move(work.batch), *std::move(outcome));
    if (ordered_stops) on_stops_();
    metrics_.CountTurn(ns, std::move(tally), began, locked);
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
