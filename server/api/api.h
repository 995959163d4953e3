#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "google/protobuf/descriptor.h"
#include "google/protobuf/message.h"
#include "server/access/guard.h"
#include "server/api/allowance.h"
#include "server/limits.h"
#include "server/node/node.h"

namespace detent::server {

template <typename... Requests>
struct RequestList;

// The methods of the Scheduler service, for any transport: each request is admitted, validated
// and handed to a turn or a reader. Thread-safe.
class Api {
 public:
  using Reply = std::function<void(Answer)>;

  // What a transport knows of a call beside its request.
  struct Context {
    // For the route of this method.
    Pass pass;
    std::string peer;
    // The header, if there is one.
    std::string traceparent;
    Clock::duration patience = kMaxQueueWait;
  };

  explicit Api(Node& node, size_t max_queued_bytes = kDefaultQueuedBytes);

  static const google::protobuf::ServiceDescriptor& Service();

  // `request` is serialized. Calls `reply` once, on any thread, perhaps before it returns.
  // WatchFired is answered with its next message.
  void Call(const google::protobuf::MethodDescriptor& method, Context context,
            std::string_view request, Reply reply);

  // For the metrics: a transport has refused a call itself.
  void CountRefusal(const google::protobuf::MethodDescriptor& method, const absl::Status& status);

 private:
  struct Admitted {
    Context context;
    std::string_view request;
    Clock::time_point deadline;
    Reply reply;
  };
  using Handler = void (Api::*)(Admitted);

  template <typename... Requests>
  void Register(RequestList<Requests...> all);
  template <typename Request>
  void Handle(Admitted admitted);
  // Returns how much of the allowance the call has taken.
  absl::StatusOr<size_t> Admit(const google::protobuf::MethodDescriptor& method,
                               std::string_view request);

  Node& node_;
  // By the index of the method.
  std::vector<Handler> handlers_;
  Allowance queued_bytes_;
};

}  // namespace detent::server
