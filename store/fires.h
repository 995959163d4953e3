// QRTZ_FIRED_TRIGGERS: the attempts that have not ended.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "detent/v1/fire.pb.h"
#include "store/enum_text.h"
#include "store/fire_id.h"
#include "store/key.h"
#include "store/transaction.h"

namespace detent::store {

enum class Stage : uint8_t {
  kWaiting,    // For its time or for a worker.
  kBlocked,    // Behind other runs of its job.
  kExecuting,  // With a worker.
  kStopping,   // Ended in the history; its worker has yet to confirm the stop.
};

// What is known of an attempt both before and after it ends.
struct Attempt {
  AttemptKey key;
  Key job;
  Key trigger;
  std::string handler;
  v1::FireOrigin origin = v1::FIRE_ORIGIN_SCHEDULE;
  std::string worker_id;
  bool recovering = false;
  // When it was handed out or, while it waits, when it is due.
  std::optional<absl::Time> start;
  std::string reason;
  // A serialized FireInput. Loaded only on request.
  std::string input;
};

// Reads sched_time, fire_serial and attempt.
AttemptKey ReadAttemptKey(Row& row);

// Reads those and then the columns from job_name to reason, which both tables have.
Attempt ReadAttempt(Row& row);

// Calls `write` with the same columns.
template <typename Range, typename Write>
void WithAttemptColumns(const Range& rows, Write write) {
  write(Column(rows, [](const Attempt& row) { return row.key.fire.scheduled; }),
        Column(rows, [](const Attempt& row) { return row.key.fire.serial; }),
        Column(rows, [](const Attempt& row) { return row.key.number; }),
        Column(rows, [](const Attempt& row) { return std::string_view(row.job.name); }),
        Column(rows, [](const Attempt& row) { return std::string_view(row.job.group); }),
        Column(rows, [](const Attempt& row) { return std::string_view(row.trigger.name); }),
        Column(rows, [](const Attempt& row) { return std::string_view(row.trigger.group); }),
        Column(rows, &Attempt::handler),
        Column(rows, [](const Attempt& row) { return EnumText(row.origin); }),
        Column(rows, [](const Attempt& row) { return NullIfEmpty(row.worker_id); }),
        Column(rows, &Attempt::recovering), Column(rows, &Attempt::start),
        Column(rows, [](const Attempt& row) { return NullIfEmpty(row.reason); }));
}

struct FireRow : Attempt {
  RowId row;
  Stage stage = Stage::kWaiting;
  int32_t priority = 0;
  std::optional<absl::Time> deadline;
  // Of earlier attempts.
  int32_t failures = 0;
  int32_t losses = 0;
  // See the comments in the schema.
  bool exclusive = false;
  bool at_most_once = false;
  bool isolated = false;
  bool preempts = false;
  bool counts_failures = false;
  bool job_deleted = false;
  size_t input_size = 0;

  [[nodiscard]] bool pending() const {
    return stage == Stage::kWaiting || stage == Stage::kBlocked;
  }
};

// In the order of `rows`, without input.
std::vector<FireRow> LoadFires(Namespace& db, std::span<const RowId> rows);
void LoadInputs(Namespace& db, std::span<FireRow* const> fires);

// Those of `keys` that have not ended, without input. `remembered` has for each key null or its
// executing row as it once was, which saves reading it if it is unchanged.
std::vector<FireRow> LoadAttempts(Namespace& db, std::span<const AttemptKey> keys,
                                  std::span<const FireRow* const> remembered);

std::vector<RowId> FindAttemptsOf(Namespace& db, const FireId& fire);
std::vector<RowId> FindFiresOfWorkers(Namespace& db, std::span<const std::string> worker_ids);
std::vector<RowId> FindPendingFiresOfJob(Namespace& db, const Key& job);
std::vector<RowId> FindExecutingFiresOfJobs(Namespace& db, std::span<const Key> jobs);

// Attempts whose worker has no registration.
std::vector<RowId> FindOrphanedFires(Namespace& db);
// Jobs with blocked fires.
std::vector<Key> FindJobsWithBlockedFires(Namespace& db);

// Counts executing and stopping attempts.
absl::flat_hash_map<Key, int> CountRuns(Namespace& db, std::span<const Key> jobs);

// Their addresses follow, in order.
Later<std::vector<RowId>> InsertFires(Namespace& db, std::span<const FireRow> fires,
                                      const std::string& node);
void DeleteFires(Namespace& db, std::span<const RowId> rows);

// Writes their reasons too.
void MarkStopping(Namespace& db, std::span<const FireRow* const> fires);

// The fires that `jobs` already have count against the limits that they now have.
void MarkExclusive(Namespace& db, std::span<const Key> jobs);

// No further attempt follows those that the job has.
void MarkJobDeleted(Namespace& db, const Key& job);

struct StopOrder {
  std::string worker_id;
  AttemptKey key;
  std::string reason;
};

// The stops that the workers have yet to confirm, in any namespace.
std::vector<StopOrder> FindStopOrders(Transaction& transaction,
                                      std::span<const std::string> worker_ids);

}  // namespace detent::store
