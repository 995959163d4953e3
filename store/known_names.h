#pragma once

#include <vector>

#include "store/key.h"
#include "store/spent_times.h"
#include "store/transaction.h"

namespace detent::store {

// Keeps the jobs that exist, and the triggers that exist or have spent times. Most names are new,
// and then this one statement spares their three.
void KeepKnownNames(Namespace& db, std::vector<Key>& jobs, std::vector<SpentQuery>& triggers);

}  // namespace detent::store
