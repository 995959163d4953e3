// The queue of what is due: triggers and pending fires, by handler, time and priority.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "store/key.h"
#include "store/transaction.h"

namespace detent::store {

// How long a node's reservation is respected once the trigger is due.
inline constexpr absl::Duration kTakeOverAfter = absl::Milliseconds(500);

// One handler's part of the queue, as one node sees it.
struct Lane {
  std::string ns;
  std::string handler;
  // Nothing is looked for before this. The index keeps the entries of fired triggers until the
  // next vacuum, and this steps over them.
  absl::Time floor = absl::UnixEpoch();
  int free_slots = 0;
  // How many workers could take a fire that is suspected of crashing workers.
  int isolation_slots = 0;
  // Lanes that share workers have the same pool, and together at most `pool_slots`.
  int pool = 0;
  int pool_slots = 0;
};

struct DueTrigger {
  RowId row;
  absl::Time due;
  int32_t priority = 0;
  Key job;
};

// Up to `limit` triggers that `node` may fire. Each pool gets an equal part, its earliest first.
std::vector<DueTrigger> FindDueTriggers(Namespace& db, std::span<const Lane> lanes,
                                        const std::string& node, absl::Time now, int limit);

// The same for pending fires.
Later<std::vector<RowId>> RequestDueFires(Namespace& db, std::span<const Lane> lanes,
                                          absl::Time now, int limit);

// The earliest waiting trigger of each of `jobs`.
std::vector<DueTrigger> FindNextTriggers(Namespace& db, std::span<const Key> jobs);

// Marks waiting triggers due by `horizon` as ACQUIRED by `node`: in each lane up to its free slots
// and to the node's share of the handler's slots, and up to `limit` in all.
void Reserve(Namespace& db, std::span<const Lane> lanes, const std::string& node,
             absl::Time horizon, int limit);

// Returns whether `node` had any.
bool ReleaseReservations(Namespace& db, const std::string& node);

// What comes next in a lane.
struct Outlook {
  absl::Time first = absl::InfiniteFuture();    // Any trigger, whoever has reserved it.
  absl::Time mine = absl::InfiniteFuture();     // A trigger that waits or that this node reserved.
  absl::Time waiting = absl::InfiniteFuture();  // A trigger that no node has reserved.
  absl::Time fire = absl::InfiniteFuture();     // A pending fire that this node could place.
};

// One for each lane, in order. Needs no lock.
std::vector<Outlook> LookAhead(Transaction& transaction, std::span<const Lane> lanes,
                               const std::string& node);

// Marks what is due of `jobs` as BLOCKED. What is not due stays as it is, so the cost of
// a run does not grow with the number of triggers. Triggers before `from` are not looked at.
void BlockDueTriggers(Namespace& db, std::span<const Key> jobs, absl::Time from, absl::Time now);
void BlockDueFires(Namespace& db, std::span<const Key> jobs, absl::Time now);

// Lets as many blocked triggers and fires of each job wait again as it has room to run. Returns
// the earliest time among them.
std::optional<absl::Time> Unblock(Namespace& db, std::span<const Key> jobs);

}  // namespace detent::store
