// Bounded looks at what is coming or under way, for people rather than for firing.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "store/key.h"
#include "store/transaction.h"

namespace detent::store {

struct ComingTrigger {
  RowId row;
  absl::Time due;
  // The triggers that follow it in its list are due at this time or later.
  absl::Time floor;
  Key key;
  std::string job_group;
  // In its list, from 1.
  int place = 0;
};

struct ComingFilter {
  absl::Time until;
  // Of those due in the millisecond before `until`, only the ones up to this. Empty keeps all.
  Key last;
  // Empty matches everything.
  std::string job_group;
};

// For each handler, looks at its first `limit` waiting triggers that are due from its element of
// `from` on and before `filter.until`. Returns those that match, and the last in any case.
std::vector<std::vector<ComingTrigger>> FindComingOfHandlers(Namespace& db,
                                                             std::span<const std::string> handlers,
                                                             std::span<const absl::Time> from,
                                                             const ComingFilter& filter, int limit);

// The job's first triggers that wait or are blocked.
std::vector<ComingTrigger> FindComingOfJob(Namespace& db, const Key& job, int limit);

// In no order.
std::vector<ComingTrigger> FindBlockedTriggers(Namespace& db, int limit);

// The job's triggers in any state, by next time, and then those that have none.
std::vector<RowId> FindFirstTriggersOfJob(Namespace& db, const Key& job, int limit);

// The job's earliest attempts that have not ended, up to `limit` of each stage.
std::vector<RowId> FindFirstFiresOfJob(Namespace& db, const Key& job, int limit);

// Those of `jobs` that have an attempt which has not ended.
std::vector<Key> FindJobsWithFires(Namespace& db, std::span<const Key> jobs);

}  // namespace detent::store
