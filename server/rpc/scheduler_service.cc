#include "server/rpc/scheduler_service.h"

#include <grpcpp/alarm.h>

#include <atomic>
#include <utility>

#include "detent/v1/scheduler.grpc.pb.h"
#include "server/limits.h"
#include "server/rpc/grpc_access.h"
#include "server/rpc/grpc_types.h"

namespace detent::server {
namespace {

using google::protobuf::MethodDescriptor;
using grpc::ByteBuffer;

constexpr std::chrono::milliseconds kWatchInterval(100);

// What the calls of one method share.
struct Endpoint {
  Api& api;
  const Guard& guard;
  // gRPC may hold an answer for longer than the service lives.
  std::shared_ptr<Allowance> unsent_bytes;
  Allowance& watchers;
  const MethodDescriptor& method;
  std::string route;
};

// A call's way into the API, past the guard.
void Ask(const Endpoint& endpoint, const grpc::CallbackServerContext& context,
         std::string_view request, Api::Reply reply) {
  absl::StatusOr<Pass> pass = endpoint.guard.Check(endpoint.route, CredentialsOf(context));
  if (!pass.ok()) {
    endpoint.api.CountRefusal(endpoint.method, pass.status());
    reply(pass.status());
    return;
  }
  endpoint.api.Call(endpoint.method,
                    {.pass = *std::move(pass),
                     .peer = PeerOf(context),
                     .traceparent = HeaderOf(context, "traceparent"),
                     .patience = context.deadline() - std::chrono::system_clock::now()},
                    request, std::move(reply));
}

// A large answer counts until gRPC has sent it, since its caller may be slow to read. Only that of
// a query can be refused, since a change has been made by now.
absl::Status Wrap(const Endpoint& endpoint, std::string answer, ByteBuffer& buffer) {
  struct Unsent {
    std::string bytes;
    std::shared_ptr<Allowance> allowance;
  };
  const auto sent = [](void* owned) {
    const std::unique_ptr<Unsent> unsent(static_cast<Unsent*>(owned));
    unsent->allowance->Return(unsent->bytes.size());
  };
  const bool is_large = answer.size() > kCallOverheadBytes;
  grpc::Slice slice;
  if (is_large && endpoint.unsent_bytes->Take(answer.size())) {
    auto* unsent = new Unsent{std::move(answer), endpoint.unsent_bytes};
    slice = grpc::Slice(unsent->bytes.data(), unsent->bytes.size(), sent, unsent);
  } else if (is_large && endpoint.method.options().idempotency_level() ==
                             google::protobuf::MethodOptions::NO_SIDE_EFFECTS) {
    return Overloaded("answers that callers have yet to read");
  } else {
    slice = grpc::Slice(answer);
  }
  buffer = ByteBuffer(&slice, 1);
  return absl::OkStatus();
}

grpc::ServerUnaryReactor* CallUnary(const Endpoint& endpoint, grpc::CallbackServerContext& context,
                                    const ByteBuffer& request, ByteBuffer* response) {
  grpc::ServerUnaryReactor* reactor = context.DefaultReactor();
  Ask(endpoint, context, FlatBytes(request).view(), [&endpoint, reactor, response](Answer answer) {
    absl::Status status = answer.status();
    if (status.ok()) status = Wrap(endpoint, *std::move(answer), *response);
    reactor->Finish(ToGrpc(status));
  });
  return reactor;
}

// Asks for the next events only once the last are written, so a slow watcher costs one message, and
// one whose token is withdrawn gets no more. At any time it has one query, write or alarm under
// way, and that one decides what follows.
class WatchStream : public grpc::ServerWriteReactor<ByteBuffer> {
 public:
  WatchStream(const Endpoint& endpoint, const grpc::CallbackServerContext& context,
              const ByteBuffer& request)
      : endpoint_(endpoint), context_(context) {
    const FlatBytes bytes(request);
    Ask(endpoint, context, bytes.view(), [this, bytes](const Answer& answer) {
      if (!answer.ok()) {
        Finish(ToGrpc(answer.status()));
      } else if (counted_ = endpoint_.watchers.Take(1); !counted_) {
        Finish({grpc::RESOURCE_EXHAUSTED, "the node has too many watchers; use another"});
      } else {
        Greet(bytes.view(), *answer);
      }
    });
  }

  void OnWriteDone(bool ok) override {
    message_.Clear();
    ok ? AskAgain() : Finish(grpc::Status::CANCELLED);
  }
  void OnCancel() override { cancelled_ = true; }
  void OnDone() override {
    if (counted_) endpoint_.watchers.Return(1);
    delete this;
  }

 private:
  // The first message only confirms the cursor.
  void Greet(std::string_view request, const std::string& answer) {
    request_.ParseFromArray(request.data(), static_cast<int>(request.size()));
    request_.DiscardUnknownFields();
    v1::WatchFiredResponse response;
    response.ParseFromString(answer);
    if (request_.cursor().empty()) request_.set_cursor(response.cursor());
    response.clear_events();
    response.set_cursor(request_.cursor());
    Write(response.SerializeAsString());
  }

  void AskAgain() {
    if (cancelled_) {
      Finish(grpc::Status::CANCELLED);
      return;
    }
    Ask(endpoint_, context_, request_.SerializeAsString(), [this](const Answer& answer) {
      answer.ok() ? Relay(*answer) : Finish(ToGrpc(answer.status()));
    });
  }

  void Relay(const std::string& answer) {
    v1::WatchFiredResponse response;
    response.ParseFromString(answer);
    if (response.cursor() != request_.cursor()) {
      request_.set_cursor(response.cursor());
      Write(answer);
      return;
    }
    // The new alarm may ring, and even end the stream, before Set returns.
    const auto alarm = alarm_ = std::make_shared<grpc::Alarm>();
    alarm->Set(gpr_time_add(gpr_now(GPR_CLOCK_MONOTONIC),
                            gpr_time_from_millis(kWatchInterval.count(), GPR_TIMESPAN)),
               [this](bool /*rang*/) { AskAgain(); });
  }

  void Write(const std::string& bytes) {
    const absl::Status status = Wrap(endpoint_, bytes, message_);
    status.ok() ? StartWrite(&message_) : Finish(ToGrpc(status));
  }

  const Endpoint& endpoint_;
  const grpc::CallbackServerContext& context_;
  std::atomic<bool> cancelled_ = false;
  bool counted_ = false;
  v1::WatchFiredRequest request_;
  ByteBuffer message_;
  std::shared_ptr<grpc::Alarm> alarm_;
};

// Registers handlers as the generated WithRawCallbackMethod classes do, but for all methods at
// once.
class SchedulerService : public v1::Scheduler::Service {
 public:
  SchedulerService(Api& api, const Guard& guard, size_t max_unsent_bytes) {
    const auto unsent_bytes = std::make_shared<Allowance>(max_unsent_bytes);
    using Unary = grpc::internal::CallbackUnaryHandler<ByteBuffer, ByteBuffer>;
    using Streaming = grpc::internal::CallbackServerStreamingHandler<ByteBuffer, ByteBuffer>;
    for (int i = 0; i < Api::Service().method_count(); ++i) {
      const MethodDescriptor& method = *Api::Service().method(i);
      const Endpoint endpoint{api, guard, unsent_bytes, watchers_, method, RouteOf(method)};
      if (method.server_streaming()) {
        MarkMethodRawCallback(i,
                              new Streaming([endpoint](auto* context, const ByteBuffer* request) {
                                return new WatchStream(endpoint, *context, *request);
                              }));
      } else {
        MarkMethodRawCallback(i, new Unary([endpoint](auto* context, const ByteBuffer* request,
                                                      ByteBuffer* response) {
                                return CallUnary(endpoint, *context, *request, response);
                              }));
      }
    }
  }

 private:
  Allowance watchers_{kMaxWatchers};
};

}  // namespace

std::unique_ptr<grpc::Service> MakeSchedulerService(Api& api, const Guard& guard,
                                                    size_t max_unsent_bytes) {
  return std::make_unique<SchedulerService>(api, guard, max_unsent_bytes);
}

}  // namespace detent::server
