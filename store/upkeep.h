// Chores across all namespaces. None of them takes a namespace's lock.
#pragma once

#include <string>
#include <vector>

#include "store/transaction.h"

namespace detent::store {

struct UntidyNamespace {
  std::string name;
  bool has_revisions = false;
};

// Namespaces with revisions to go on with, or rows that may be stranded.
std::vector<UntidyNamespace> FindUntidyNamespaces(Transaction& transaction);

// Deletes a batch of old history, events, request ids and spent times, unless another node is doing
// so. Returns whether more may be left.
bool DeleteExpiredRows(Transaction& transaction, absl::Duration history_retention);

// Deletes the past pauses that every trigger has moved beyond.
void DeleteOutlivedPauses(Transaction& transaction);

// Drops the indexes that only older nodes used, once those are gone.
void DropRetiredIndexes(Transaction& transaction);

}  // namespace detent::store
