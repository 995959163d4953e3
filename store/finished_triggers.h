// Complete triggers, which wait to be swept.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "store/key.h"
#include "store/transaction.h"

namespace detent::store {

struct FinishedTrigger {
  RowId row;
  Key key;
  Key job;
};

// The namespaces that have some, and that it falls to this node to sweep.
std::vector<std::string> FindNamespacesToSweep(Transaction& transaction, const std::string& node);

// Those after `after`, by name and then group.
std::vector<FinishedTrigger> FindFinishedTriggers(Namespace& db, const Key& after, int limit);

// Removes those that must stay because a fire has not ended. Returns how many.
size_t EraseThoseWithFires(Namespace& db, std::vector<FinishedTrigger>& triggers);

// Locks and returns the rows that still hold complete triggers, unless they are locked already.
std::vector<RowId> LockFinishedTriggers(Namespace& db, std::span<const FinishedTrigger> triggers);

}  // namespace detent::store
