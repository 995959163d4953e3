// The calls that change something, as steps of a turn. Requests are validated, with their defaults
// filled in. A call that fails has changed nothing.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "detent/v1/scheduler.pb.h"
#include "server/turn/catalog.h"
#include "server/turn/turn.h"

namespace detent::server {

using google::protobuf::Empty;

// Applies any number of ScheduleJob calls with one set of statements.
class JobScheduler {
 public:
  JobScheduler(Turn& turn, std::span<const v1::ScheduleJobRequest* const> requests);

  // `request` is one of those given to the constructor.
  absl::StatusOr<v1::ScheduleJobResponse> Schedule(const v1::ScheduleJobRequest& request);

  void Save() { catalog_.Save(); }

 private:
  Turn& turn_;
  Catalog catalog_;
};

// schedule_calls.cc
absl::StatusOr<v1::BatchScheduleJobsResponse> Apply(Turn& turn,
                                                    const v1::BatchScheduleJobsRequest& request);
absl::StatusOr<v1::Job> Apply(Turn& turn, const v1::AddJobRequest& request);
absl::StatusOr<v1::Trigger> Apply(Turn& turn, const v1::AddTriggerRequest& request);
absl::StatusOr<v1::Trigger> Apply(Turn& turn, const v1::RescheduleTriggerRequest& request);
absl::StatusOr<v1::UnscheduleTriggerResponse> Apply(Turn& turn,
                                                    const v1::UnscheduleTriggerRequest& request);
absl::StatusOr<Empty> Apply(Turn& turn, const v1::DeleteJobRequest& request);

// pause_calls.cc
absl::StatusOr<v1::Trigger> Apply(Turn& turn, const v1::PauseTriggerRequest& request);
absl::StatusOr<v1::Trigger> Apply(Turn& turn, const v1::ResumeTriggerRequest& request);
absl::StatusOr<v1::Trigger> Apply(Turn& turn, const v1::ResetTriggerRequest& request);
absl::StatusOr<v1::Job> Apply(Turn& turn, const v1::PauseJobRequest& request);
absl::StatusOr<v1::Job> Apply(Turn& turn, const v1::ResumeJobRequest& request);
absl::StatusOr<v1::Pause> Apply(Turn& turn, const v1::PauseGroupRequest& request);
absl::StatusOr<v1::ResumeGroupResponse> Apply(Turn& turn, const v1::ResumeGroupRequest& request);
absl::StatusOr<v1::Pause> Apply(Turn& turn, const v1::PauseNamespaceRequest& request);
absl::StatusOr<v1::ResumeNamespaceResponse> Apply(Turn& turn,
                                                  const v1::ResumeNamespaceRequest& request);

// fire_calls.cc
absl::StatusOr<v1::FireRecord> Apply(Turn& turn, const v1::TriggerJobRequest& request);
absl::StatusOr<v1::FireRecord> Apply(Turn& turn, const v1::CancelFireRequest& request);
absl::StatusOr<v1::FireRecord> Apply(Turn& turn, const v1::RetryFireRequest& request);

// backfill_calls.cc
absl::StatusOr<v1::BackfillResponse> Apply(Turn& turn, const v1::BackfillRequest& request);
absl::StatusOr<v1::CancelBackfillResponse> Apply(Turn& turn,
                                                 const v1::CancelBackfillRequest& request);

// manifest_calls.cc
absl::StatusOr<v1::ApplyResponse> Apply(Turn& turn, const v1::ApplyRequest& request);

// calendar_calls.cc
absl::StatusOr<v1::Calendar> Apply(Turn& turn, const v1::PutCalendarRequest& request);
absl::StatusOr<Empty> Apply(Turn& turn, const v1::DeleteCalendarRequest& request);

// listener_calls.cc
absl::StatusOr<v1::JobListener> Apply(Turn& turn, const v1::PutJobListenerRequest& request);
absl::StatusOr<Empty> Apply(Turn& turn, const v1::DeleteJobListenerRequest& request);

}  // namespace detent::server
