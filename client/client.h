// The scheduling client.
#pragma once

#include <functional>
#include <memory>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "client/credentials.h"
#include "detent/v1/scheduler.pb.h"

namespace detent {

namespace internal {
class Caller;
}  // namespace internal

struct ClientOptions {
  // Each is HOST:PORT, or several joined by commas. A DNS name stands for all of its addresses.
  // Empty means $DETENT_SERVER, or else 127.0.0.1:7070.
  std::vector<std::string> servers;
  // For requests that name none. Empty means $DETENT_NAMESPACE, or else `default`.
  std::string namespace_name;
  // How long a call may take, with all its tries.
  absl::Duration deadline = absl::Seconds(30);
  // How long a node may take before the next is tried. It doubles each time that it runs out.
  absl::Duration try_deadline = absl::Seconds(3);
  // Until the client has reached a node for the first time, a call gives up once every server has
  // refused it for this long, since the address is then more likely wrong than restarting.
  absl::Duration first_contact_deadline = absl::Seconds(1);
  Credentials credentials;
  // Is asked once for each call, on the calling thread, for its W3C `traceparent` header.
  std::function<std::string()> traceparent;
};

// One method for each RPC of the Scheduler service; scheduler.proto says what they do.
//
// A call fills in `namespace` and a random `request_id` where they are empty, and moves on to the
// next server when one is down, frozen or overloaded. After Unavailable, DeadlineExceeded or
// ResourceExhausted a change may or may not be stored: set `request_id` yourself to be able to
// repeat it safely.
//
// Threads may share a client. Copies are cheap, and share the connection.
class Client {
 public:
  // Returns InvalidArgument if an option is malformed. Connects at the first call.
  static absl::StatusOr<Client> Create(const ClientOptions& options = {});

  absl::StatusOr<v1::ScheduleJobResponse> ScheduleJob(v1::ScheduleJobRequest request) const;
  absl::StatusOr<v1::BatchScheduleJobsResponse> BatchScheduleJobs(
      v1::BatchScheduleJobsRequest request) const;
  absl::StatusOr<v1::Job> AddJob(v1::AddJobRequest request) const;
  absl::StatusOr<v1::Job> GetJob(v1::GetJobRequest request) const;
  absl::StatusOr<v1::ListJobsResponse> ListJobs(v1::ListJobsRequest request) const;
  absl::Status DeleteJob(v1::DeleteJobRequest request) const;
  absl::StatusOr<v1::FireRecord> TriggerJob(v1::TriggerJobRequest request) const;
  absl::StatusOr<v1::Trigger> AddTrigger(v1::AddTriggerRequest request) const;
  absl::StatusOr<v1::Trigger> GetTrigger(v1::GetTriggerRequest request) const;
  absl::StatusOr<v1::ListTriggersResponse> ListTriggers(v1::ListTriggersRequest request) const;
  absl::StatusOr<v1::Trigger> RescheduleTrigger(v1::RescheduleTriggerRequest request) const;
  absl::StatusOr<v1::UnscheduleTriggerResponse> UnscheduleTrigger(
      v1::UnscheduleTriggerRequest request) const;
  absl::StatusOr<v1::Trigger> ResetTrigger(v1::ResetTriggerRequest request) const;
  absl::StatusOr<v1::Trigger> PauseTrigger(v1::PauseTriggerRequest request) const;
  absl::StatusOr<v1::Trigger> ResumeTrigger(v1::ResumeTriggerRequest request) const;
  absl::StatusOr<v1::Job> PauseJob(v1::PauseJobRequest request) const;
  absl::StatusOr<v1::Job> ResumeJob(v1::ResumeJobRequest request) const;
  absl::StatusOr<v1::Pause> PauseGroup(v1::PauseGroupRequest request) const;
  absl::StatusOr<v1::ResumeGroupResponse> ResumeGroup(v1::ResumeGroupRequest request) const;
  absl::StatusOr<v1::Pause> PauseNamespace(v1::PauseNamespaceRequest request) const;
  absl::StatusOr<v1::ResumeNamespaceResponse> ResumeNamespace(
      v1::ResumeNamespaceRequest request) const;
  absl::StatusOr<v1::ListPausesResponse> ListPauses(v1::ListPausesRequest request) const;
  absl::StatusOr<v1::PreviewScheduleResponse> PreviewSchedule(
      v1::PreviewScheduleRequest request) const;
  absl::StatusOr<v1::ListFiredResponse> ListFired(v1::ListFiredRequest request) const;
  absl::StatusOr<v1::FireRecord> CancelFire(v1::CancelFireRequest request) const;
  absl::StatusOr<v1::FireRecord> RetryFire(v1::RetryFireRequest request) const;
  absl::StatusOr<v1::Calendar> PutCalendar(v1::PutCalendarRequest request) const;
  absl::StatusOr<v1::Calendar> GetCalendar(v1::GetCalendarRequest request) const;
  absl::StatusOr<v1::ListCalendarsResponse> ListCalendars(v1::ListCalendarsRequest request) const;
  absl::Status DeleteCalendar(v1::DeleteCalendarRequest request) const;
  absl::StatusOr<v1::JobListener> PutJobListener(v1::PutJobListenerRequest request) const;
  absl::StatusOr<v1::ListJobListenersResponse> ListJobListeners(
      v1::ListJobListenersRequest request) const;
  absl::Status DeleteJobListener(v1::DeleteJobListenerRequest request) const;
  absl::StatusOr<v1::ExplainResponse> Explain(v1::ExplainRequest request) const;
  absl::StatusOr<v1::ListUpcomingResponse> ListUpcoming(v1::ListUpcomingRequest request) const;
  absl::StatusOr<v1::BackfillResponse> Backfill(v1::BackfillRequest request) const;
  absl::StatusOr<v1::GetBackfillResponse> GetBackfill(v1::GetBackfillRequest request) const;
  absl::StatusOr<v1::ListBackfillsResponse> ListBackfills(v1::ListBackfillsRequest request) const;
  absl::StatusOr<v1::CancelBackfillResponse> CancelBackfill(
      v1::CancelBackfillRequest request) const;
  absl::StatusOr<v1::ApplyResponse> Apply(v1::ApplyRequest request) const;
  absl::StatusOr<v1::ListWorkersResponse> ListWorkers(v1::ListWorkersRequest request) const;
  absl::StatusOr<v1::ListNodesResponse> ListNodes(v1::ListNodesRequest request) const;
  absl::StatusOr<v1::GetOverviewResponse> GetOverview(v1::GetOverviewRequest request) const;
  absl::StatusOr<v1::ListNamespacesResponse> ListNamespaces(
      v1::ListNamespacesRequest request) const;
  absl::StatusOr<v1::GetCallerResponse> GetCaller(v1::GetCallerRequest request) const;
  absl::StatusOr<v1::ListAuditRecordsResponse> ListAuditRecords(
      v1::ListAuditRecordsRequest request) const;

  // Calls `on_response` on this thread until it returns false or `stop` is requested, and then
  // returns OK. Events come once each and in order, across broken connections. A response may hold
  // only a cursor, as the first does. Fails if no node answers for the length of the deadline.
  absl::Status WatchFired(v1::WatchFiredRequest request,
                          const std::function<bool(const v1::WatchFiredResponse&)>& on_response,
                          const std::stop_token& stop = {}) const;

 private:
  explicit Client(std::shared_ptr<internal::Caller> caller) : caller_(std::move(caller)) {}

  std::shared_ptr<internal::Caller> caller_;
};

}  // namespace detent
