#pragma once

#include <deque>
#include <optional>
#include <string>

#include "server/node/engine.h"
#include "server/turn/turn.h"
#include "store/connection.h"

namespace detent::server {

// Deletes finished triggers. That costs more than firing them, so each slice is a draft, which runs
// beside the turns and holds the lock only to commit.
class Sweeper {
 public:
  Sweeper(Engine& engine, store::Connection& connection, const NodeSettings& node);

  // Does at most one slice. Returns when to do the next.
  Clock::time_point RunOnce();

 private:
  // One walk through a namespace's finished triggers.
  struct Pass {
    std::string ns;
    store::Key after;
    int slice = 0;
    // Since when it has stood back for fires.
    std::optional<Clock::time_point> yielding_since;
  };

  void BeginPasses();
  bool ShouldYield(Pass& pass);
  // Returns whether the pass goes on.
  bool Advance(Pass& pass);
  void CountSearch(Clock::time_point began);

  Engine& engine_;
  store::Connection& connection_;
  const NodeSettings& node_;
  std::deque<Pass> passes_;
  Clock::time_point next_round_;
};

}  // namespace detent::server
