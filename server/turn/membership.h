// Workers coming and going, and what becomes of their fires.
#pragma once

#include <span>

#include "server/turn/batch.h"
#include "server/turn/turn.h"

namespace detent::server {

// Registers each worker, or resumes its registration and squares its fires with what it holds.
void Admit(Turn& turn, std::span<const WorkerPtr> joining, Deliveries& deliveries);

// Deregisters the workers that hold nothing, and takes the fires back from those that cannot
// resume. Exclusive fires stay until the longer lease ends, since a worker may not have noticed yet
// that its stream broke.
void Dismiss(Turn& turn, std::span<const WorkerPtr> leaving, const Deliveries& deliveries);

// Takes the fires back from workers whose leases ran out before `as_of`.
void ExpireWorkers(Turn& turn, absl::Time as_of);

}  // namespace detent::server
