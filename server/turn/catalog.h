#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/container/node_hash_map.h"
#include "server/turn/turn.h"
#include "store/jobs.h"
#include "store/spent_times.h"
#include "store/triggers.h"

namespace detent::server {

// Some of a namespace's jobs and triggers, in memory. Many calls are applied to it one by one, and
// their sum is written in a few statements. Dropping it unsaved changes nothing in the database.
//
// Only what was loaded may be asked for or changed.
class Catalog {
 public:
  using SpentTimes = absl::btree_map<absl::Time, store::SpentTime>;

  explicit Catalog(Turn& turn) : turn_(turn) {}

  // Returns the keys of those that exist.
  std::vector<store::Key> LoadJobs(std::span<const store::Key> keys, size_t input_bytes);
  // Returns their keys.
  std::vector<store::Key> LoadTriggers(std::span<const store::RowId> rows);
  // Loads triggers by name, with what is remembered of earlier holders of the names.
  void LoadTriggerNames(std::span<const store::SpentQuery> names);

  // Null if there is none.
  [[nodiscard]] const store::JobRow* job(const store::Key& key) const;
  [[nodiscard]] const store::TriggerRow* trigger(const store::Key& key) const;

  // Those that are not complete.
  [[nodiscard]] std::vector<store::Key> LiveTriggersOf(const store::Key& job) const;

  // Includes what the name's present holder would leave behind.
  [[nodiscard]] SpentTimes SpentTimesOf(const store::Key& trigger) const;

  void PutJob(store::JobRow job);

  // Takes the place of any trigger of that name, whose job must be in the catalog.
  const store::TriggerRow& PutTrigger(store::TriggerRow trigger);

  // Records the times that the trigger still owes as skipped, for `reason`.
  void SkipOwedTimes(const store::Key& key, const std::string& reason);

  // Does that, and removes it. Its job goes too if that is then of no use.
  void Unschedule(const store::Key& key, const std::string& reason);

  // Removes it without a record, and remembers its last time.
  void Retire(const store::Key& key);

  void Remember(const store::SpentTime& spent);

  // Returns what became of the jobs that lost triggers. The catalog is then used up.
  store::UnusedJobs Save();

 private:
  void Drop(const store::Key& key);
  void AddTo(Footprint& footprint) const;

  Turn& turn_;
  store::Jobs jobs_;
  absl::node_hash_map<store::Key, store::TriggerRow> triggers_;
  absl::flat_hash_map<store::Key, absl::flat_hash_set<store::Key>> triggers_by_job_;
  absl::flat_hash_map<store::Key, SpentTimes> spent_;

  // In order, so that rows which are made together lie together.
  std::vector<store::Key> new_jobs_;
  std::vector<store::Key> changed_jobs_;
  std::vector<store::Key> written_triggers_;
  std::vector<store::RowId> dropped_rows_;
  std::vector<store::Key> shrunk_jobs_;
  absl::flat_hash_set<std::pair<store::Key, absl::Time>> unsaved_spent_;
};

}  // namespace detent::server
