// Moves backfills along. Their runs are ordinary pending fires, made a few at a time, and all their
// progress is stored, so any node can take the next step.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "server/turn/turn.h"
#include "store/backfills.h"

namespace detent::server {

// The fires that a job has had at some times.
class Coverage {
 public:
  Coverage(Turn& turn, const store::Key& job, std::span<const store::BackfillTimeRow> times);

  // A fire in `state` that stands for `time`, or null. That of a trigger which the job no longer
  // has stands for any, so that renaming a trigger does not make its times run again.
  [[nodiscard]] const store::FireStanding* Find(const store::BackfillTimeRow& time,
                                                v1::FireState state) const;

  // The fire that the backfill made for `time`, or null.
  [[nodiscard]] const store::FireStanding* OwnFire(const store::BackfillTimeRow& time) const;

 private:
  [[nodiscard]] std::span<const store::FireStanding> At(absl::Time time) const;

  absl::flat_hash_map<absl::Time, std::vector<store::FireStanding>> fires_;
  absl::flat_hash_set<store::Key> present_triggers_;
};

// Skips a waiting time if it has succeeded. Returns whether it did.
bool SkipIfSucceeded(const Coverage& coverage, store::BackfillTimeRow& time,
                     v1::BackfillRecord& progress);

// Starts the backfill's next runs, if it has room for any, and saves it.
void StepBackfill(Turn& turn, store::BackfillRow& backfill);

// Cancels the times that wait and the fires that have no worker yet, and saves the backfill.
void StopBackfill(Turn& turn, store::BackfillRow& backfill, const std::string& reason);

// Stops the backfills of jobs that are being deleted.
void StopBackfillsOf(Turn& turn, std::span<const store::Key> jobs, const std::string& reason);

// Notes the outcomes of the backfills' `fires`, given by serial, and starts what follows them. With
// `review`, does so for every backfill, which moves on those that were held up. Costs nothing
// without either.
void ContinueBackfills(Turn& turn, std::vector<int64_t> fires, bool review);

}  // namespace detent::server
