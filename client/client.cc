#include "client/client.h"

#include "client/internal/caller.h"

namespace detent {

using Stub = v1::Scheduler::Stub;

absl::StatusOr<Client> Client::Create(const ClientOptions& options) {
  for (const auto& [name, span] :
       {std::pair{"deadline", options.deadline}, {"try_deadline", options.try_deadline}}) {
    if (span <= absl::ZeroDuration()) {
      return absl::InvalidArgumentError(std::string(name) + " is " + absl::FormatDuration(span) +
                                        "; make it positive");
    }
  }
  absl::StatusOr<internal::Servers> servers = internal::Servers::Parse(options.servers);
  if (!servers.ok()) return servers.status();
  auto identity = internal::Identity::Create(options.credentials);
  if (!identity.ok()) return identity.status();
  return Client(
      std::make_shared<internal::Caller>(*std::move(servers), *std::move(identity), options));
}

absl::StatusOr<v1::ScheduleJobResponse> Client::ScheduleJob(v1::ScheduleJobRequest request) const {
  return caller_->Call(&Stub::ScheduleJob, request);
}

absl::StatusOr<v1::BatchScheduleJobsResponse> Client::BatchScheduleJobs(
    v1::BatchScheduleJobsRequest request) const {
  caller_->FillNamespaces(request);
  return caller_->Call(&Stub::BatchScheduleJobs, request);
}

absl::StatusOr<v1::Job> Client::AddJob(v1::AddJobRequest request) const {
  return caller_->Call(&Stub::AddJob, request);
}

absl::StatusOr<v1::Job> Client::GetJob(v1::GetJobRequest request) const {
  return caller_->Call(&Stub::GetJob, request);
}

absl::StatusOr<v1::ListJobsResponse> Client::ListJobs(v1::ListJobsRequest request) const {
  return caller_->Call(&Stub::ListJobs, request);
}

absl::Status Client::DeleteJob(v1::DeleteJobRequest request) const {
  return caller_->Call(&Stub::DeleteJob, request).status();
}

absl::StatusOr<v1::FireRecord> Client::TriggerJob(v1::TriggerJobRequest request) const {
  return caller_->Call(&Stub::TriggerJob, request);
}

absl::StatusOr<v1::Trigger> Client::AddTrigger(v1::AddTriggerRequest request) const {
  return caller_->Call(&Stub::AddTrigger, request);
}

absl::StatusOr<v1::Trigger> Client::GetTrigger(v1::GetTriggerRequest request) const {
  return caller_->Call(&Stub::GetTrigger, request);
}

absl::StatusOr<v1::ListTriggersResponse> Client::ListTriggers(
    v1::ListTriggersRequest request) const {
  return caller_->Call(&Stub::ListTriggers, request);
}

absl::StatusOr<v1::Trigger> Client::RescheduleTrigger(v1::RescheduleTriggerRequest request) const {
  return caller_->Call(&Stub::RescheduleTrigger, request);
}

absl::StatusOr<v1::UnscheduleTriggerResponse> Client::UnscheduleTrigger(
    v1::UnscheduleTriggerRequest request) const {
  return caller_->Call(&Stub::UnscheduleTrigger, request);
}

absl::StatusOr<v1::Trigger> Client::ResetTrigger(v1::ResetTriggerRequest request) const {
  return caller_->Call(&Stub::ResetTrigger, request);
}

absl::StatusOr<v1::Trigger> Client::PauseTrigger(v1::PauseTriggerRequest request) const {
  return caller_->Call(&Stub::PauseTrigger, request);
}

absl::StatusOr<v1::Trigger> Client::ResumeTrigger(v1::ResumeTriggerRequest request) const {
  return caller_->Call(&Stub::ResumeTrigger, request);
}

absl::StatusOr<v1::Job> Client::PauseJob(v1::PauseJobRequest request) const {
  return caller_->Call(&Stub::PauseJob, request);
}

absl::StatusOr<v1::Job> Client::ResumeJob(v1::ResumeJobRequest request) const {
  return caller_->Call(&Stub::ResumeJob, request);
}

absl::StatusOr<v1::Pause> Client::PauseGroup(v1::PauseGroupRequest request) const {
  return caller_->Call(&Stub::PauseGroup, request);
}

absl::StatusOr<v1::ResumeGroupResponse> Client::ResumeGroup(v1::ResumeGroupRequest request) const {
  return caller_->Call(&Stub::ResumeGroup, request);
}

absl::StatusOr<v1::Pause> Client::PauseNamespace(v1::PauseNamespaceRequest request) const {
  return caller_->Call(&Stub::PauseNamespace, request);
}

absl::StatusOr<v1::ResumeNamespaceResponse> Client::ResumeNamespace(
    v1::ResumeNamespaceRequest request) const {
  return caller_->Call(&Stub::ResumeNamespace, request);
}

absl::StatusOr<v1::ListPausesResponse> Client::ListPauses(v1::ListPausesRequest request) const {
  return caller_->Call(&Stub::ListPauses, request);
}

absl::StatusOr<v1::PreviewScheduleResponse> Client::PreviewSchedule(
    v1::PreviewScheduleRequest request) const {
  return caller_->Call(&Stub::PreviewSchedule, request);
}

absl::StatusOr<v1::ListFiredResponse> Client::ListFired(v1::ListFiredRequest request) const {
  return caller_->Call(&Stub::ListFired, request);
}

absl::StatusOr<v1::FireRecord> Client::CancelFire(v1::CancelFireRequest request) const {
  return caller_->Call(&Stub::CancelFire, request);
}

absl::StatusOr<v1::FireRecord> Client::RetryFire(v1::RetryFireRequest request) const {
  return caller_->Call(&Stub::RetryFire, request);
}

absl::StatusOr<v1::Calendar> Client::PutCalendar(v1::PutCalendarRequest request) const {
  return caller_->Call(&Stub::PutCalendar, request);
}

absl::StatusOr<v1::Calendar> Client::GetCalendar(v1::GetCalendarRequest request) const {
  return caller_->Call(&Stub::GetCalendar, request);
}

absl::StatusOr<v1::ListCalendarsResponse> Client::ListCalendars(
    v1::ListCalendarsRequest request) const {
  return caller_->Call(&Stub::ListCalendars, request);
}

absl::Status Client::DeleteCalendar(v1::DeleteCalendarRequest request) const {
  return caller_->Call(&Stub::DeleteCalendar, request).status();
}

absl::StatusOr<v1::JobListener> Client::PutJobListener(v1::PutJobListenerRequest request) const {
  return caller_->Call(&Stub::PutJobListener, request);
}

absl::StatusOr<v1::ListJobListenersResponse> Client::ListJobListeners(
    v1::ListJobListenersRequest request) const {
  return caller_->Call(&Stub::ListJobListeners, request);
}

absl::Status Client::DeleteJobListener(v1::DeleteJobListenerRequest request) const {
  return caller_->Call(&Stub::DeleteJobListener, request).status();
}

absl::StatusOr<v1::ExplainResponse> Client::Explain(v1::ExplainRequest request) const {
  return caller_->Call(&Stub::Explain, request);
}

absl::StatusOr<v1::ListUpcomingResponse> Client::ListUpcoming(
    v1::ListUpcomingRequest request) const {
  return caller_->Call(&Stub::ListUpcoming, request);
}

absl::StatusOr<v1::BackfillResponse> Client::Backfill(v1::BackfillRequest request) const {
  return caller_->Call(&Stub::Backfill, request);
}

absl::StatusOr<v1::GetBackfillResponse> Client::GetBackfill(v1::GetBackfillRequest request) const {
  return caller_->Call(&Stub::GetBackfill, request);
}

absl::StatusOr<v1::ListBackfillsResponse> Client::ListBackfills(
    v1::ListBackfillsRequest request) const {
  return caller_->Call(&Stub::ListBackfills, request);
}

absl::StatusOr<v1::CancelBackfillResponse> Client::CancelBackfill(
    v1::CancelBackfillRequest request) const {
  return caller_->Call(&Stub::CancelBackfill, request);
}

absl::StatusOr<v1::ApplyResponse> Client::Apply(v1::ApplyRequest request) const {
  return caller_->Call(&Stub::Apply, request);
}

absl::StatusOr<v1::ListWorkersResponse> Client::ListWorkers(v1::ListWorkersRequest request) const {
  return caller_->Call(&Stub::ListWorkers, request);
}

absl::StatusOr<v1::ListNodesResponse> Client::ListNodes(v1::ListNodesRequest request) const {
  return caller_->Call(&Stub::ListNodes, request);
}

absl::StatusOr<v1::GetOverviewResponse> Client::GetOverview(v1::GetOverviewRequest request) const {
  return caller_->Call(&Stub::GetOverview, request);
}

absl::StatusOr<v1::ListNamespacesResponse> Client::ListNamespaces(
    v1::ListNamespacesRequest request) const {
  return caller_->Call(&Stub::ListNamespaces, request);
}

absl::StatusOr<v1::GetCallerResponse> Client::GetCaller(v1::GetCallerRequest request) const {
  return caller_->Call(&Stub::GetCaller, request);
}

absl::StatusOr<v1::ListAuditRecordsResponse> Client::ListAuditRecords(
    v1::ListAuditRecordsRequest request) const {
  return caller_->Call(&Stub::ListAuditRecords, request);
}

absl::Status Client::WatchFired(
    v1::WatchFiredRequest request,
    const std::function<bool(const v1::WatchFiredResponse&)>& on_response,
    const std::stop_token& stop) const {
  return caller_->Watch(request, on_response, stop);
}

}  // namespace detent
