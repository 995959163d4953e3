// Finds triggers for LoadTriggers.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "detent/v1/trigger.pb.h"
#include "store/key.h"
#include "store/scan.h"
#include "store/transaction.h"

namespace detent::store {

// Empty fields match everything. `job.name` needs `job.group`.
struct TriggerFilter {
  std::string group;
  Key job;
  std::string calendar;
  v1::TriggerState state = v1::TRIGGER_STATE_UNSPECIFIED;
};

// The triggers after `after`, by name and then group.
std::vector<RowId> FindTriggers(Namespace& db, const TriggerFilter& filter, const Key& after,
                                int limit);
// The same, among a bounded number of rows.
Page<RowId> PageTriggers(Namespace& db, const TriggerFilter& filter, const Key& after, int limit);

std::vector<RowId> FindTriggersByKey(Namespace& db, std::span<const Key> keys);

std::vector<RowId> FindTriggersOfJobs(Namespace& db, std::span<const Key> jobs,
                                      int64_t limit = kAllRows);

// Triggers in a passing state that nothing is going to move on: reserved by a node that is gone,
// or blocked with no run ahead of them.
std::vector<RowId> FindStrandedTriggers(Namespace& db, absl::Time now, int limit);

}  // namespace detent::store
