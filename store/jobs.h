// QRTZ_JOB_DETAILS.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/container/node_hash_map.h"
#include "detent/v1/job.pb.h"
#include "store/key.h"
#include "store/scan.h"
#include "store/transaction.h"

namespace detent::store {

struct JobRow {
  v1::Job job;
  std::optional<int64_t> definition_hash;
  // Whether `job` has its data and payload.
  bool has_input = true;
  // Of those two, as they are stored.
  size_t input_size = 0;
  // Why the stored data cannot be read, if so.
  std::string unreadable;
  // The stored data, if it is Java-serialized. Writing keeps its types.
  std::string java_data;
};

using Jobs = absl::node_hash_map<Key, JobRow>;

inline constexpr size_t kNoInput = 0;
inline constexpr size_t kAllInput = SIZE_MAX / 2;

// How many runs of the job may go at once; 0 for any number.
int RunLimit(const v1::Job& job);

// Returns those of `keys` that exist. Each job's data and payload are read if they are within its
// share of `input_bytes`, and larger ones, in the order of `keys`, until they have filled it.
Jobs LoadJobs(Namespace& db, std::span<const Key> keys, size_t input_bytes);
Later<Jobs> RequestJobs(Namespace& db, std::span<const Key> keys, size_t input_bytes);

struct JobFilter {
  std::string group;
  std::string handler;
  std::string name_prefix;
};

// The keys after `after`, by name and then group.
Page<Key> PageJobs(Namespace& db, const JobFilter& filter, const Key& after, int limit);

void InsertJobs(Namespace& db, std::span<const JobRow* const> jobs);

// Overwrites existing jobs, which must have their input, and carries a new handler to their
// triggers.
void UpdateJobs(Namespace& db, std::span<const JobRow* const> jobs);

// Writes only the pause and the count of failures.
void SaveJobStatus(Namespace& db, std::span<const JobRow* const> jobs);

// The job must have no triggers.
void DeleteJob(Namespace& db, const Key& key);

struct UnusedJobs {
  bool any_deleted = false;
  // Those that are left and not locked, so that a turn can change them during a draft.
  std::vector<Key> spared;
};

// Deletes those of `keys` that are not durable and that no trigger or listener would run.
UnusedJobs DeleteUnusedJobs(Namespace& db, std::span<const Key> keys);

}  // namespace detent::store
