#pragma once

#include <string>

#include "store/transaction.h"

namespace detent::store {

// A text that changes with anything that a call reads, apart from jobs, triggers and their fires:
// calendars, pauses, listeners, manifests and eras. Empty if Java Quartz may write to the
// namespace, since its changes leave no events.
std::string DigestSurroundings(Namespace& db);

}  // namespace detent::store
