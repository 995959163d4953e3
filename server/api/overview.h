// What the console shows. The cost of each call is bounded, however large the namespace.
#pragma once

#include "absl/status/statusor.h"
#include "detent/v1/overview.pb.h"
#include "server/access/caller.h"
#include "server/api/checker.h"
#include "store/transaction.h"

namespace detent::server {

void CheckParticulars(v1::GetOverviewRequest& request, const Checker& check);
void CheckParticulars(v1::ListJobSummariesRequest& request, const Checker& check);
void CheckParticulars(v1::GetTimelineRequest& request, const Checker& check);

absl::StatusOr<v1::GetOverviewResponse> Read(store::Namespace& db,
                                             const v1::GetOverviewRequest& request);
absl::StatusOr<v1::ListJobSummariesResponse> Read(store::Namespace& db,
                                                  const v1::ListJobSummariesRequest& request);
absl::StatusOr<v1::GetTimelineResponse> Read(store::Namespace& db,
                                             const v1::GetTimelineRequest& request);
absl::StatusOr<v1::ListNamespacesResponse> Read(store::Namespace& db,
                                                const v1::ListNamespacesRequest& request,
                                                const Caller& caller);

}  // namespace detent::server
