#pragma once

#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "detent/v1/scheduler.pb.h"
#include "tests/support/eventually.h"

namespace grpc {
class Channel;
}

namespace detent::test {

// Calls the Scheduler service of one node. Unlike the client library it adds nothing and repeats
// nothing, so a test sees the node's own answer. The request's type picks the method:
//
//   auto trigger = api.Must<v1::Trigger>(Proto<v1::GetTriggerRequest>("name: 'nightly'"));
//
// Thread-safe. Copies share a connection.
class Api {
 public:
  explicit Api(const std::string& address, absl::Duration deadline = kPatience);

  // A copy that sends this bearer token.
  [[nodiscard]] Api As(std::string token) const;

  template <typename Response>
  [[nodiscard]] absl::StatusOr<Response> Call(const google::protobuf::Message& request) const {
    Response response;
    if (absl::Status status = Invoke(request, &response); !status.ok()) return status;
    return response;
  }

  // For when the answer's contents do not matter.
  absl::Status Call(const google::protobuf::Message& request) const;

  // These throw unless the call succeeds.
  template <typename Response>
  [[nodiscard]] Response Must(const google::protobuf::Message& request) const {
    Response response;
    Check(request, Invoke(request, &response));
    return response;
  }
  void Must(const google::protobuf::Message& request) const;

  // Every page of ListFired. Throws unless each call succeeds.
  [[nodiscard]] std::vector<v1::FireRecord> History(v1::ListFiredRequest filter = {}) const;

  // Waits until at least `count` records are in `state`, and returns them.
  std::vector<v1::FireRecord> AwaitHistory(size_t count, v1::FireState state,
                                           v1::ListFiredRequest filter = {}) const;

  // Whether the health service answers SERVING.
  [[nodiscard]] bool IsServing(const std::string& service = "detent.v1.Scheduler") const;

 private:
  static void Check(const google::protobuf::Message& request, const absl::Status& status);
  absl::Status Invoke(const google::protobuf::Message& request,
                      google::protobuf::Message* response) const;
  absl::Status Invoke(const std::string& path, const google::protobuf::Message& request,
                      google::protobuf::Message& response) const;

  std::shared_ptr<grpc::Channel> channel_;
  absl::Duration deadline_;
  std::string token_;
};

}  // namespace detent::test
