// QRTZ_REVISIONS: sets of triggers that a change has yet to reach.
#pragma once

#include <optional>

#include "store/transaction.h"
#include "store/trigger_search.h"

namespace detent::store {

struct Revision {
  // Without a state.
  TriggerFilter filter;
  // The triggers up to here are done.
  Key after;
};

void InsertRevision(Namespace& db, const TriggerFilter& filter, const Key& after);

// Removes and returns the oldest. Whoever does part of it inserts the rest.
std::optional<Revision> TakeRevision(Namespace& db);

}  // namespace detent::store
