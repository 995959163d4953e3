// QRTZ_FIRE_HISTORY: the attempts that have ended, and the times that did not fire.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "detent/v1/fire.pb.h"
#include "store/fires.h"
#include "store/scan.h"
#include "store/transaction.h"

namespace detent::store {

inline constexpr std::array kFailureStates = {v1::FIRE_STATE_FAILED, v1::FIRE_STATE_TIMED_OUT,
                                              v1::FIRE_STATE_LOST};

inline bool IsFailure(v1::FireState state) { return std::ranges::count(kFailureStates, state) > 0; }

struct HistoryRow : Attempt {
  v1::FireState state = v1::FIRE_STATE_UNSPECIFIED;
  absl::Time end;
  std::string error;
  std::string output;
  // For times that did not fire.
  std::optional<absl::Time> last_scheduled;
  int64_t count = 0;
};

void InsertHistory(Namespace& db, std::span<const HistoryRow> rows);

// Adds each run of times to its trigger's latest record, if that has the same state and reason and
// ends at or after the matching element of `since`. Returns which were added. The runs must be of
// different triggers.
std::vector<bool> ExtendRuns(Namespace& db, std::span<const HistoryRow> runs,
                             std::span<const absl::Time> since);

// Empty fields match everything. A name needs its group.
struct FireFilter {
  Key job;
  Key trigger;
  v1::FireState state = v1::FIRE_STATE_UNSPECIFIED;
  // Records from `from` up to, and not including, `before`.
  AttemptKey from;
  AttemptKey before;
};

// The last matches, in falling order, without input.
std::vector<HistoryRow> ListHistory(Namespace& db, const FireFilter& filter, int limit);

// The same, among a bounded number of rows.
Page<HistoryRow, AttemptKey> PageHistory(Namespace& db, const FireFilter& filter, int limit);

// The last matches among the attempts that have not ended.
std::vector<RowId> FindLiveAttempts(Namespace& db, const FireFilter& filter, int limit);

// The fire's latest record, with its input if that was kept.
std::optional<HistoryRow> LoadLatestAttempt(Namespace& db, const FireId& fire);

// For each attempt, the worker whose own result the history holds; otherwise empty.
std::vector<std::string> FindReporters(Namespace& db, std::span<const AttemptKey> keys);

}  // namespace detent::store
