// What a turn does in a namespace that is not, or not only, Detent's.
#pragma once

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "server/turn/turn.h"

namespace detent::server {

// How often a node whose workers wait looks whether a hold has ended.
inline constexpr absl::Duration kHoldReview = absl::Milliseconds(500);

struct Hold {
  // Nothing is fired, repaired or swept. Results are still stored.
  bool halts = false;
  // The answer to every call, if it is an error.
  absl::Status refusal;
};

// Ends a hold whose cause has gone, and returns what is left.
Hold ReviewHold(Turn& turn);

}  // namespace detent::server
