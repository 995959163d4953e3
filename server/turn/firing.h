#pragma once

#include <functional>
#include <span>

#include "server/turn/batch.h"
#include "server/turn/seating.h"
#include "server/turn/turn.h"

namespace detent::server {

// The most fires in one turn.
inline constexpr int kFiringBatch = 1000;

struct Fired {
  // More may be due than was fired.
  bool backlog = false;
  // Call it before the commit. It waits for the database, so call it late.
  std::function<void()> note_addresses = [] {};
};

// Fires the due triggers and pending fires of `lanes`, in order of time and then priority, while
// there are slots. The due triggers of `preemptible_jobs` are looked at even without a slot, since
// they skip or replace a run.
Fired FireDue(Turn& turn, Seating& seating, std::span<const store::Lane> lanes,
              std::span<const store::Key> preemptible_jobs, Deliveries& deliveries);

}  // namespace detent::server
