// The calls that change nothing. Requests are validated, with their defaults filled in.
#pragma once

#include "absl/status/statusor.h"
#include "detent/v1/scheduler.pb.h"
#include "store/transaction.h"

namespace detent::server {

absl::StatusOr<v1::Job> Read(store::Namespace& db, const v1::GetJobRequest& request);
absl::StatusOr<v1::ListJobsResponse> Read(store::Namespace& db, const v1::ListJobsRequest& request);
absl::StatusOr<v1::Trigger> Read(store::Namespace& db, const v1::GetTriggerRequest& request);
absl::StatusOr<v1::ListTriggersResponse> Read(store::Namespace& db,
                                              const v1::ListTriggersRequest& request);
absl::StatusOr<v1::ListPausesResponse> Read(store::Namespace& db,
                                            const v1::ListPausesRequest& request);
absl::StatusOr<v1::ListFiredResponse> Read(store::Namespace& db,
                                           const v1::ListFiredRequest& request);
absl::StatusOr<v1::Calendar> Read(store::Namespace& db, const v1::GetCalendarRequest& request);
absl::StatusOr<v1::ListCalendarsResponse> Read(store::Namespace& db,
                                               const v1::ListCalendarsRequest& request);
absl::StatusOr<v1::ListJobListenersResponse> Read(store::Namespace& db,
                                                  const v1::ListJobListenersRequest& request);

// The next events after the request's cursor, and the cursor after them. Does not wait.
absl::StatusOr<v1::WatchFiredResponse> Read(store::Namespace& db,
                                            const v1::WatchFiredRequest& request);

}  // namespace detent::server
