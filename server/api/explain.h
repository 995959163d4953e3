// The calls that say what is going to happen, and why something did or did not.
#pragma once

#include "absl/status/statusor.h"
#include "detent/v1/scheduler.pb.h"
#include "server/api/checker.h"
#include "store/transaction.h"

namespace detent::server {

// explain.cc
void CheckParticulars(v1::ExplainRequest& request, const Checker& check);
absl::StatusOr<v1::ExplainResponse> Read(store::Namespace& db, const v1::ExplainRequest& request);

// upcoming.cc
void CheckParticulars(v1::ListUpcomingRequest& request, const Checker& check);
absl::StatusOr<v1::ListUpcomingResponse> Read(store::Namespace& db,
                                              const v1::ListUpcomingRequest& request);

// preview.cc
absl::StatusOr<v1::PreviewScheduleResponse> Read(store::Namespace& db,
                                                 const v1::PreviewScheduleRequest& request);

}  // namespace detent::server
