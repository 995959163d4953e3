// A glance at each of some jobs: its next triggers and the marks that its runs have left.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "detent/v1/fire.pb.h"
#include "store/fire_id.h"
#include "store/key.h"
#include "store/transaction.h"

namespace detent::store {

struct MarkRow {
  FireId fire;
  v1::FireState state = v1::FIRE_STATE_UNSPECIFIED;
  // When it was handed out or, while it is pending, when it is due.
  std::optional<absl::Time> start;
  // When it ended, or the last of a run of times.
  std::optional<absl::Time> end;
  int64_t count = 0;
  // The start of a failure's error, or else of its reason. It may end inside a character.
  std::string problem;
  // Pending behind a run of its job.
  bool blocked = false;
};

// One list for each job, in the order of the jobs.
using MarksByJob = std::vector<std::vector<MarkRow>>;

// The latest 12 records, newest first.
MarksByJob LoadLatestMarks(Namespace& db, std::span<const Key> jobs);

// The earliest few attempts of each kind that have not ended.
MarksByJob LoadLiveMarks(Namespace& db, std::span<const Key> jobs);

// In each step from `from` to `to`, the first record and the first of each state but success. Also
// the runs of missed or skipped times that reach in from before. In no order, and without
// `problem`.
MarksByJob LoadSpacedMarks(Namespace& db, std::span<const Key> jobs, absl::Time from, absl::Time to,
                           absl::Duration step);

// Up to `limit` triggers of each job, out of its 200 earliest: those in error, then those that
// wait, earliest first, then paused and finished ones.
std::vector<RowId> FindLeadingTriggers(Namespace& db, std::span<const Key> jobs, int limit);

}  // namespace detent::store
