// GetCaller and ListAuditRecords.
#pragma once

#include "absl/status/statusor.h"
#include "detent/v1/access.pb.h"
#include "server/access/caller.h"
#include "server/api/checker.h"
#include "store/transaction.h"

namespace detent::server {

void CheckParticulars(v1::ListAuditRecordsRequest& request, const Checker& check);

absl::StatusOr<v1::GetCallerResponse> Read(store::Namespace& db,
                                           const v1::GetCallerRequest& request,
                                           const Caller& caller);
absl::StatusOr<v1::ListAuditRecordsResponse> Read(store::Namespace& db,
                                                  const v1::ListAuditRecordsRequest& request);

}  // namespace detent::server
