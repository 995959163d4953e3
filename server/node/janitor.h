#pragma once

#include <functional>
#include <string_view>

#include "server/node/engine.h"
#include "server/node/periodic.h"
#include "server/node/sweeper.h"
#include "server/turn/turn.h"
#include "store/connection.h"
#include "store/transaction.h"

namespace detent::server {

// Deletes what is finished or has outlived its retention, and asks for a turn in the namespaces
// that need tidying.
class Janitor {
 public:
  Janitor(Engine& engine, store::Database& database, const NodeSettings& node);

  // Does a bounded piece of each chore that is due. Returns how long to rest.
  Periodic::Rest RunOnce();

 private:
  // Runs `chore` in a transaction of its own, so that its failure costs no other.
  void Commit(std::string_view what, const std::function<void(store::Transaction&)>& chore);
  // These return when they are next due.
  Clock::time_point SeekUntidy();
  Clock::time_point Expire();
  Clock::time_point Review();

  Engine& engine_;
  store::Connection connection_;
  const NodeSettings& node_;
  Sweeper sweeper_;
  Clock::time_point next_search_;
  Clock::time_point next_expiry_;
  Clock::time_point next_review_;
  Clock::time_point next_sweep_;
};

}  // namespace detent::server
