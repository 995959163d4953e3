#pragma once

#include <functional>
#include <thread>
#include <vector>

#include "server/metrics/metrics.h"
#include "server/node/connection_pool.h"
#include "server/node/engine.h"
#include "server/turn/turn.h"

namespace detent::server {

// The threads that take the engine's work to the database, one transaction for each batch.
class TurnTaker {
 public:
  // `on_stops` is called after a turn that has ordered a worker to stop a fire.
  TurnTaker(Engine& engine, store::Database& database, const NodeSettings& node, Metrics& metrics,
            std::function<void()> on_stops);

  void RequestStop();

 private:
  // Returns the outcome if it stands, and nothing if the batch is to be tried again.
  std::optional<Outcome> Commit(store::Connection& connection, Work& work);
  // The same, but leaves the call unanswered if it needs an ordinary turn.
  Outcome CommitDraft(store::Connection& connection, Work& work);
  void Do(Work work);
  void Evict(const std::string& ns);

  Engine& engine_;
  ConnectionPool connections_;
  // Through these a draft sees what has happened since its snapshot.
  ConnectionPool witnesses_;
  const NodeSettings& node_;
  Metrics& metrics_;
  std::function<void()> on_stops_;
  std::vector<std::jthread> threads_;
};

}  // namespace detent::server
