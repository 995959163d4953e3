// When a namespace next needs a turn, and the reservations made just before that.
#pragma once

#include <span>

#include "server/turn/batch.h"
#include "server/turn/turn.h"

namespace detent::server {

// When to take a turn for a trigger that is due at `due` and that no node has reserved. It is a
// little earlier, by a random amount so that nodes take turns at being first.
absl::Time WakeForWaiting(absl::Time due, absl::Time now);

absl::Time WakeFor(const store::Outlook& outlook, absl::Time now);

// Sets the outcome's floors and times and, if `reserve`, reserves this node's share of what
// `outcome.lanes` have coming.
void LookAhead(Turn& turn, Outcome& outcome, bool reserve);

}  // namespace detent::server
