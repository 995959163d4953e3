// Finds what a mistyped name may have meant.
#pragma once

#include <optional>

#include "store/key.h"
#include "store/transaction.h"

namespace detent::store {

// These look only at a few hundred names that sort near `key`, however many there are.
std::optional<Key> FindSimilarJob(Namespace& db, const Key& key);
std::optional<Key> FindSimilarTrigger(Namespace& db, const Key& key);

}  // namespace detent::store
