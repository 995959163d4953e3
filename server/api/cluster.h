// The calls that show workers and nodes.
#pragma once

#include "absl/status/statusor.h"
#include "detent/v1/cluster.pb.h"
#include "server/api/checker.h"
#include "store/transaction.h"

namespace detent::server {

void CheckParticulars(v1::ListWorkersRequest& request, const Checker& check);

absl::StatusOr<v1::ListWorkersResponse> Read(store::Namespace& db,
                                             const v1::ListWorkersRequest& request);
absl::StatusOr<v1::ListNodesResponse> Read(store::Namespace& db,
                                           const v1::ListNodesRequest& request);

}  // namespace detent::server
