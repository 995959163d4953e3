#pragma once

#include <memory>
#include <optional>

#include "server/metrics/metrics.h"
#include "server/node/engine.h"
#include "server/node/janitor.h"
#include "server/node/keeper.h"
#include "server/node/lookout.h"
#include "server/node/periodic.h"
#include "server/node/readers.h"
#include "server/node/turn_taker.h"

namespace detent::server {

// One member of the cluster, without its transports. The database must be migrated.
class Node {
 public:
  // Checks in, and starts its threads.
  Node(store::Database& database, absl::Duration history_retention);
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  ~Node();

  // Drains, answers every call that is left, and checks out. Later calls are refused.
  void Shutdown(Clock::duration grace);

  [[nodiscard]] const std::string& id() const { return settings_.id; }
  Engine& engine() { return engine_; }
  Metrics& metrics() { return metrics_; }
  Readers& readers() { return readers_; }

 private:
  store::Database& database_;
  NodeSettings settings_;
  Engine engine_;
  Metrics metrics_;
  Readers readers_;
  Keeper keeper_;
  Lookout lookout_;
  Janitor janitor_;

  // In the order in which they start. They end in the reverse.
  struct Threads {
    explicit Threads(Node& node);

    Periodic keeper;
    Periodic lookout;
    Periodic janitor;
    TurnTaker turns;
  };
  std::unique_ptr<Threads> threads_;
};

}  // namespace detent::server
