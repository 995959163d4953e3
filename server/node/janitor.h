#pragma once

#include "server/node/engine.h"
#include "server/node/periodic.h"
#include "server/turn/turn.h"
#include "store/connection.h"

namespace detent::server {

// Deletes what has outlived its retention, and asks for a turn in the namespaces that need tidying.
class Janitor {
 public:
  Janitor(Engine& engine, store::Database& database, const NodeSettings& node);

  // Does one bounded batch. Returns how long to rest.
  Periodic::Rest RunOnce();

 private:
  Engine& engine_;
  store::Connection connection_;
  const NodeSettings& node_;
  Clock::time_point next_tidying_;
  Clock::time_point next_pause_review_;
};

}  // namespace detent::server
