#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <vector>

#include "google/protobuf/descriptor.h"
#include "google/protobuf/message.h"
#include "server/node/node.h"

namespace detent::server {

// The methods of the Scheduler service, for any transport: each request is validated, admitted
// and handed to a turn or a reader. Thread-safe.
class Api {
 public:
  using Request = std::shared_ptr<google::protobuf::Message>;
  using Reply = std::function<void(Answer)>;

  explicit Api(Node& node);

  static const google::protobuf::ServiceDescriptor& Service();
  static Request NewRequest(const google::protobuf::MethodDescriptor& method);

  // Calls `reply` once, on any thread, perhaps before it returns. WatchFired is answered with its
  // next message.
  void Call(const google::protobuf::MethodDescriptor& method, Request request,
            Clock::duration patience, Reply reply);

 private:
  struct Admitted {
    Request request;
    size_t bytes = 0;
    Clock::time_point deadline;
    Reply reply;
  };
  using Handler = void (Api::*)(Admitted);

  template <typename... Requests>
  void Register();
  template <typename TypedRequest>
  void Handle(Admitted admitted);

  Node& node_;
  // By the index of the method.
  std::vector<Handler> handlers_;
  std::atomic<size_t> waiting_calls_ = 0;
  std::atomic<size_t> waiting_bytes_ = 0;
};

}  // namespace detent::server
