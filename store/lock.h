// The namespace's rows of QRTZ_LOCKS.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "store/transaction.h"

namespace detent::store {

// What a turn learns once it holds the lock. The flags spare it statements that would find nothing.
struct TurnStart {
  absl::Time now;    // The database's clock, to the microsecond.
  int64_t turn = 0;  // Higher than that of every earlier turn in the namespace.
  bool has_group_pauses = false;
  bool has_past_pauses = false;
  bool has_listeners = false;
  bool has_revisions = false;
  bool has_hold = false;  // Java Quartz may keep the turn from firing; see quartz/ownership.h.
};

// Takes TRIGGER_ACCESS, and STATE_ACCESS before it if `recovering`, making the rows if they are
// missing. In a namespace that is Java's, it takes a lock of Detent's own instead. Throws a kBusy
// error after about a second of waiting.
TurnStart LockNamespace(Namespace& db, bool recovering);

// A draft does its work without the lock, and takes that only to check and commit it. So it takes
// effect between two turns, like any other. Empty if the namespace is new or has a hold.
std::optional<TurnStart> BeginDraft(Namespace& db);

// Throws a kBusy error as soon as another transaction is seen to wait for the draft's rows.
TurnStart LockForDraft(Namespace& db);

// False while another transaction has been given it. Drafts are right without it.
bool TakeTurnToDraft(Namespace& db);

// Ends the transactions of Detent nodes that have frozen or been cut off while holding locks.
// Returns their client addresses.
std::vector<std::string> EvictStuckNodes(Transaction& transaction);

absl::Time ReadClock(Transaction& transaction);

}  // namespace detent::store
