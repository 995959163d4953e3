#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "server/node/engine.h"
#include "server/node/periodic.h"
#include "store/connection.h"
#include "store/quartz/ownership.h"
#include "store/transaction.h"

namespace detent::server {

// Keeps the node and its workers alive in the database, and notices when others are not. It takes
// no namespace's lock, so a busy or blocked namespace cannot cost a worker its lease. Whether it
// gets through decides whether the node is ready.
class Keeper {
 public:
  Keeper(Engine& engine, store::Database& database, std::string node);

  // Returns how long to rest.
  Periodic::Rest RunOnce();

  void CheckOut();

 private:
  void Tick();
  void CheckInElsewhere(store::Transaction& transaction, std::span<const Engine::Pulse> pulses);
  void WatchForJava(store::Transaction& transaction);

  Engine& engine_;
  store::Database& database_;
  store::Connection connection_;
  std::string node_;
  bool down_ = false;
  std::set<std::string> checked_in_;
  Clock::time_point next_full_check_in_;
  // As last seen.
  std::vector<store::JavaCheckIn> java_nodes_;
  std::set<std::string> yielded_;
  Clock::time_point next_reminder_;
};

}  // namespace detent::server
