// The ends of attempts that workers report, or fail to report in time.
#pragma once

#include <span>

#include "server/turn/batch.h"
#include "server/turn/turn.h"

namespace detent::server {

void StoreResults(Turn& turn, std::span<const Report> reports, Deliveries& deliveries);

// Ends the attempts of `workers` that are past their deadlines.
void EnforceTimeouts(Turn& turn, std::span<const WorkerPtr> workers, Deliveries& deliveries);

}  // namespace detent::server
