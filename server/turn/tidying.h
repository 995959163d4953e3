// Chores that need the lock. Each does a bounded batch.
#pragma once

#include "server/turn/turn.h"

namespace detent::server {

// Moves on the rows that nothing else will, and logs each.
void Repair(Turn& turn);

// Goes on with the oldest pause, resume or calendar change that has triggers left to reach.
void ContinueRevision(Turn& turn);

}  // namespace detent::server
