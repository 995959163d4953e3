#pragma once

#include "server/node/engine.h"
#include "server/node/periodic.h"
#include "store/connection.h"

namespace detent::server {

// Deletes what has outlived its retention, and asks for a turn in the namespaces that need tidying.
class Janitor {
 public:
  Janitor(Engine& engine, store::Database& database, absl::Duration history_retention);

  // Does one bounded batch. Returns how long to rest.
  Periodic::Rest RunOnce();

 private:
  Engine& engine_;
  store::Connection connection_;
  absl::Duration history_retention_;
  Clock::time_point next_tidying_;
  Clock::time_point next_pause_review_;
};

}  // namespace detent::server
