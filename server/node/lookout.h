#pragma once

#include <functional>
#include <string>

#include "server/node/engine.h"
#include "server/node/periodic.h"
#include "store/connection.h"

namespace detent::server {

// Learns what others have made due: at once from their notices, and by a poll that covers lost
// notices, poolers and programs that write to the tables themselves.
class Lookout {
 public:
  Lookout(Engine& engine, store::Database& database, std::string node);

  // Polls if it is time to, and then listens for a moment. Calls `on_stops` if another node has
  // ordered some worker to stop a fire. Returns how long to rest.
  Periodic::Rest RunOnce(const std::function<void()>& on_stops);

 private:
  void Poll();

  Engine& engine_;
  store::Connection connection_;
  std::string node_;
  Clock::time_point next_poll_;
  Clock::time_point next_deep_poll_;
};

}  // namespace detent::server
