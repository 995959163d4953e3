#include "server/turn/job_plan.h"

#include <utility>
#include <vector>

#include "server/turn/backfilling.h"
#include "server/turn/endings.h"
#include "server/turn/fingerprint.h"
#include "store/coming.h"
#include "store/fires.h"
#include "store/job_data.h"

namespace detent::server {
namespace {

using store::JobRow;

// A finished job passes on its pause and failures only while a fire of it is running, as when a
// handler schedules its own next run. Otherwise the answer would depend on when the sweep came.
const JobRow* Predecessor(Turn& turn, const JobRow* stored, bool in_use) {
  if (stored == nullptr || in_use) return stored;
  if (!stored->job.has_pause() && stored->job.consecutive_failures() == 0) return nullptr;
  const store::Key key = store::KeyOf(stored->job);
  return store::CountRuns(turn.db, {&key, 1}).at(key) > 0 ? stored : nullptr;
}

}  // namespace

v1::Job DefinitionOf(const JobRow& stored) {
  v1::Job definition = stored.job;
  definition.clear_pause();
  definition.clear_consecutive_failures();
  definition.clear_raw_data();
  return definition;
}

std::string JobDifferences(const JobRow& stored, const v1::Job& requested, int64_t hash) {
  if (!stored.unreadable.empty()) return stored.unreadable;
  return stored.definition_hash == hash ? "" : Differences(DefinitionOf(stored), requested);
}

JobRow Redefined(Turn& turn, const JobRow* stored, bool in_use, const v1::Job& requested,
                 int64_t hash) {
  JobRow row{.job = requested, .definition_hash = hash};
  if (const JobRow* before = Predecessor(turn, stored, in_use)) {
    if (before->job.has_pause()) *row.job.mutable_pause() = before->job.pause();
    row.job.set_consecutive_failures(before->job.consecutive_failures());
    store::KeepRawData(before->job, row.job);
    row.java_data = before->java_data;
  }
  return row;
}

void WindDown(Turn& turn, std::span<const store::Key> jobs) {
  if (turn.footprint) turn.footprint->AddJobs(jobs);
  StopBackfillsOf(turn, jobs, kJobDeleted);
  for (const store::Key& job : store::FindJobsWithFires(turn.db, jobs)) {
    turn.RequireLock();
    std::vector<Ending> pending;
    for (store::FireRow& fire :
         store::LoadFires(turn.db, store::FindPendingFiresOfJob(turn.db, job))) {
      pending.push_back(
          {.fire = std::move(fire), .state = v1::FIRE_STATE_CANCELLED, .reason = kJobDeleted});
    }
    EndAttempts(turn, pending);
    store::MarkJobDeleted(turn.db, job);
  }
}

}  // namespace detent::server
