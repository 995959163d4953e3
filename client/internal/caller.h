// The layer beneath Client: defaults, retries and the choice of node.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string>

#include "client/client.h"
#include "client/internal/identity.h"
#include "client/internal/servers.h"
#include "detent/v1/scheduler.grpc.pb.h"

namespace detent::internal {

// Sends every call to one node until that fails, so that calls share the node's commits.
// Thread-safe.
class Caller {
 public:
  using Stub = v1::Scheduler::Stub;

  Caller(Servers servers, std::shared_ptr<Identity> identity, const ClientOptions& options);

  template <typename Request, typename Response>
  absl::StatusOr<Response> Call(grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&,
                                                             Response*),
                                Request& request) {
    if (request.namespace_().empty()) request.set_namespace_(namespace_);
    if constexpr (requires { request.request_id(); }) {
      if (request.request_id().empty()) request.set_request_id(NewRequestId());
    }
    Response response;
    absl::Status status = Retry(
        [&](Stub& stub, grpc::ClientContext& context) {
          return (stub.*method)(&context, request, &response);
        },
        {});
    if (!status.ok()) return status;
    return response;
  }

  // Gives a batch and its members one namespace, wherever they name none.
  void FillNamespaces(v1::BatchScheduleJobsRequest& batch) const;

  // As Client::WatchFired.
  absl::Status Watch(v1::WatchFiredRequest& request,
                     const std::function<bool(const v1::WatchFiredResponse&)>& on_response,
                     const std::stop_token& stop);

 private:
  struct Node;
  using Try = std::function<grpc::Status(Stub&, grpc::ClientContext&)>;

  static std::string NewRequestId();

  // Calls `try_once` on one node after another until one answers or the deadline passes. Returns OK
  // if `stop` is requested.
  absl::Status Retry(const Try& try_once, const std::stop_token& stop);
  absl::StatusOr<std::shared_ptr<Node>> CurrentNode();
  [[nodiscard]] std::string Traceparent() const;
  [[nodiscard]] absl::Status OutOfTime(const absl::Status& failure) const;
  void Abandon(const std::shared_ptr<Node>& node);
  size_t RoundLength();

  const ClientOptions options_;
  const std::shared_ptr<Identity> identity_;
  const std::string namespace_;
  const std::string server_names_;
  std::atomic<bool> ever_reached_ = false;

  std::mutex mutex_;
  Servers servers_;                // Guarded by mutex_.
  std::shared_ptr<Node> current_;  // Guarded by mutex_.
};

}  // namespace detent::internal
