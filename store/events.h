// QRTZ_EVENTS: one row for each committed turn.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "store/transaction.h"

namespace detent::store {

struct TurnRecord {
  int64_t turn = 0;
  absl::Time time;
  // A serialized WatchFiredResponse.
  std::string events;
};

void InsertTurn(Namespace& db, const TurnRecord& record, const std::string& node);

// Conclusive only under the lock, which shows that the turn's transaction is over.
bool TurnCommitted(Namespace& db, int64_t turn, const std::string& node);

// The turns from `first` on, in order: about a megabyte of them, and at least one if there is any.
std::vector<TurnRecord> LoadTurns(Namespace& db, int64_t first);

struct KeptTurns {
  // This turn and those before it have been deleted.
  int64_t expired_through = 0;
  int64_t latest = 0;
};

KeptTurns LoadKeptTurns(Namespace& db);

}  // namespace detent::store
