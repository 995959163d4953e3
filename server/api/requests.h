// The request of every method of the Scheduler service, with the checks of each.
#pragma once

#include "server/api/access.h"
#include "server/api/apply.h"
#include "server/api/backfill.h"
#include "server/api/cluster.h"
#include "server/api/explain.h"
#include "server/api/overview.h"
#include "server/api/validation.h"

namespace detent::server {

template <typename... Requests>
struct RequestList {};

using AllRequests = RequestList<
    v1::ScheduleJobRequest, v1::BatchScheduleJobsRequest, v1::AddJobRequest, v1::GetJobRequest,
    v1::ListJobsRequest, v1::DeleteJobRequest, v1::TriggerJobRequest, v1::AddTriggerRequest,
    v1::GetTriggerRequest, v1::ListTriggersRequest, v1::RescheduleTriggerRequest,
    v1::UnscheduleTriggerRequest, v1::ResetTriggerRequest, v1::PauseTriggerRequest,
    v1::ResumeTriggerRequest, v1::PauseJobRequest, v1::ResumeJobRequest, v1::PauseGroupRequest,
    v1::ResumeGroupRequest, v1::PauseNamespaceRequest, v1::ResumeNamespaceRequest,
    v1::ListPausesRequest, v1::PreviewScheduleRequest, v1::ListFiredRequest, v1::WatchFiredRequest,
    v1::CancelFireRequest, v1::RetryFireRequest, v1::PutCalendarRequest, v1::GetCalendarRequest,
    v1::ListCalendarsRequest, v1::DeleteCalendarRequest, v1::PutJobListenerRequest,
    v1::ListJobListenersRequest, v1::DeleteJobListenerRequest, v1::ExplainRequest,
    v1::ListUpcomingRequest, v1::BackfillRequest, v1::GetBackfillRequest, v1::ListBackfillsRequest,
    v1::CancelBackfillRequest, v1::ApplyRequest, v1::ListWorkersRequest, v1::ListNodesRequest,
    v1::GetOverviewRequest, v1::ListNamespacesRequest, v1::GetCallerRequest,
    v1::ListAuditRecordsRequest, v1::ListJobSummariesRequest, v1::GetTimelineRequest>;

}  // namespace detent::server
