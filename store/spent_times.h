// QRTZ_SPENT_TIMES: what is remembered of triggers that are gone.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "store/key.h"
#include "store/transaction.h"

namespace detent::store {

struct SpentTime {
  Key trigger;
  absl::Time time;
  // Set if the trigger had finished.
  std::optional<int64_t> schedule_hash;
  std::optional<int64_t> definition_hash;
};

struct SpentQuery {
  Key trigger;
  // The time of a one-off that is about to take the name.
  std::optional<absl::Time> time;
};

// Returns the latest spent time of each name, and the queried time if it is spent.
Later<std::vector<SpentTime>> RequestSpentTimes(Namespace& db, std::span<const SpentQuery> queries);

// Whether a fire for this time of this trigger is under way or in the history.
bool HasFired(Namespace& db, const Key& trigger, absl::Time time);

// No two may have the same trigger and time.
void SaveSpentTimes(Namespace& db, std::span<const SpentTime> times, absl::Time now);

}  // namespace detent::store
