#include "server/api/cluster.h"

#include <utility>

#include "server/api/page_token.h"
#include "server/limits.h"
#include "server/status_macros.h"
#include "store/cluster.h"
#include "store/lock.h"
#include "store/schedule/proto_time.h"

namespace detent::server {

void CheckParticulars(v1::ListWorkersRequest& request, const Checker& check) {
  check.OptionalName("handler", request.handler(), kMaxHandlerLength);
}

absl::StatusOr<v1::ListWorkersResponse> Read(store::Namespace& db,
                                             const v1::ListWorkersRequest& request) {
  const Pager pager(request);
  ASSIGN_OR_RETURN(const store::Key after, pager.After());
  v1::ListWorkersResponse response;
  response.set_next_page_token(
      pager.Fill(store::ListWorkers(db, std::string(request.handler()), after.name, pager.limit()),
                 response.mutable_workers(), [](const v1::WorkerRecord& last) {
                   return store::Key{.name = std::string(last.worker_id())};
                 }));
  return response;
}

absl::StatusOr<v1::ListNodesResponse> Read(store::Namespace& db,
                                           const v1::ListNodesRequest& /*request*/) {
  v1::ListNodesResponse response;
  for (v1::NodeRecord& node : store::ListNodes(db)) *response.add_nodes() = std::move(node);
  *response.mutable_database_time() = ToProto(store::ReadClock(db.transaction()));
  return response;
}

}  // namespace detent::server
