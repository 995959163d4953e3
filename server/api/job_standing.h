// How jobs stand, and which may have a given status.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "detent/v1/overview.pb.h"
#include "store/job_survey.h"
#include "store/job_traces.h"
#include "store/triggers.h"

namespace detent::server {

// Work that is later than this needs attention.
inline constexpr absl::Duration kOverdueAfter = absl::Seconds(5);
// The same for work that is queued behind a run of its own job.
inline constexpr absl::Duration kBlockedAfter = absl::Minutes(1);
inline constexpr int kMaxSurveyedHandlers = 1000;
// Later than any scheduled time.
inline constexpr absl::Time kAfterAllTimes = absl::FromUnixSeconds(int64_t{1} << 40);

struct JobStanding {
  v1::JobSummary summary;
  // The earliest of its triggers that are going to fire.
  std::vector<store::TriggerRow> active_triggers;
  std::vector<store::MarkRow> live_marks;
};

// One for each of `keys`, judged by up to `triggers_each` of its triggers.
std::vector<JobStanding> LoadStandings(store::Namespace& db, std::span<const store::Key> keys,
                                       absl::Time now, int triggers_each = 3);

// Includes the jobs that have `status`, unless it is cut off. Not for idle or gone jobs. Failing
// jobs come most recent first.
store::JobSample FindSuspects(store::Namespace& db, v1::JobStatus status, absl::Time now);

// With its schedule in words, and without its data.
v1::Trigger Brief(v1::Trigger view, absl::Time now);

v1::Mark ViewOf(const store::MarkRow& mark);

}  // namespace detent::server
