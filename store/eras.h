// The stretches of time by which the history's indexes by name are divided. Migration 8 says why.
#pragma once

#include <string>
#include <vector>

#include "store/transaction.h"

namespace detent::store {

// The namespaces whose latest era has a record older than `length`.
std::vector<std::string> FindLongEras(Transaction& transaction, absl::Duration length);

// Takes the lock. If the latest era is still that long, begins another and forgets the empty ones.
void BeginEra(Namespace& db, absl::Duration length);

}  // namespace detent::store
