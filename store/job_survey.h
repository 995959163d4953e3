// Finds the jobs that are worth a look. Each search reads a bounded number of rows.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "detent/v1/fire.pb.h"
#include "detent/v1/trigger.pb.h"
#include "store/key.h"
#include "store/transaction.h"

namespace detent::store {

struct JobSample {
  // Each once.
  std::vector<Key> jobs;
  // The search stopped at its limit.
  bool cut_off = false;
};

// From the latest `limit` records of each of `states`, none of which may be success, with a
// scheduled time in [from, to). The latest come first.
JobSample FindJobsWithRecords(Namespace& db, std::span<const v1::FireState> states, absl::Time from,
                              absl::Time to, int limit);

// The same among all records.
JobSample FindJobsWithRecords(Namespace& db, absl::Time from, absl::Time to, int limit);

// Those of `jobs` whose latest outcome is a failure, the most recent first. One that is gone counts
// only if it failed after `gone_since`.
std::vector<Key> KeepFailingJobs(Namespace& db, std::span<const Key> jobs, absl::Time gone_since);

// From the triggers and pending fires that are due in [from, to). `handlers` share `limit`.
JobSample FindDueJobs(Namespace& db, std::span<const std::string> handlers, absl::Time from,
                      absl::Time to, int limit);

// How many triggers and pending fires of each handler were due before `to`, up to `limit`.
std::vector<int> CountDue(Namespace& db, std::span<const std::string> handlers, absl::Time to,
                          int limit);

// From `limit` triggers in `state`, which may not be waiting; only those due before `due_before`.
JobSample FindJobsWithTriggersIn(Namespace& db, v1::TriggerState state, absl::Time due_before,
                                 int limit);

// From `limit` attempts that have not ended.
JobSample FindRunningJobs(Namespace& db, int limit);

// Among `reach` jobs, those with a pause of their own. They may have no trigger to show it.
std::vector<Key> FindPausedJobs(Namespace& db, int reach);

// Empty fields match everything.
struct JobSearch {
  // A part of the name, in any letter case.
  std::string text;
  std::string group;
  std::string handler;
};

struct JobMatches {
  std::vector<Key> jobs;
  // Where to go on. Empty once every job has been looked at.
  std::optional<Key> last;
};

// Up to `limit` matches among the `reach` jobs after `after`, by name and then group.
JobMatches SearchJobs(Namespace& db, const JobSearch& search, const Key& after, int limit,
                      int reach);

// The first `limit` of `jobs` that exist and match.
std::vector<Key> KeepMatchingJobs(Namespace& db, std::span<const Key> jobs, const JobSearch& search,
                                  int limit);

std::vector<std::string> ListNamespaces(Transaction& transaction);

}  // namespace detent::store
