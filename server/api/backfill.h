// The calls about backfills. Those that change something are in server/turn/backfill_calls.cc.
#pragma once

#include "absl/status/statusor.h"
#include "detent/v1/backfill.pb.h"
#include "server/api/checker.h"
#include "store/transaction.h"

namespace detent::server {

void CheckParticulars(v1::BackfillRequest& request, const Checker& check);
void CheckParticulars(v1::GetBackfillRequest& request, const Checker& check);
void CheckParticulars(v1::CancelBackfillRequest& request, const Checker& check);

absl::StatusOr<v1::GetBackfillResponse> Read(store::Namespace& db,
                                             const v1::GetBackfillRequest& request);
absl::StatusOr<v1::ListBackfillsResponse> Read(store::Namespace& db,
                                               const v1::ListBackfillsRequest& request);

}  // namespace detent::server
