#pragma once

#include <vector>

#include "server/turn/turn.h"
#include "store/finished_triggers.h"

namespace detent::server {

// The deletion of some finished triggers, and of their jobs if those are of no further use.
class Sweep {
 public:
  // Leaves out those that have a fire or are being changed. The turn may be a draft.
  Sweep(Turn& turn, std::vector<store::FinishedTrigger> found);

  [[nodiscard]] bool empty() const { return swept_.empty(); }

  // For a draft, once it holds the lock: takes account of the turns since it began. Returns whether
  // it may commit.
  [[nodiscard]] bool Confirm(store::Namespace& db);

 private:
  std::vector<store::FinishedTrigger> swept_;
  std::vector<store::Key> spared_jobs_;
};

}  // namespace detent::server
