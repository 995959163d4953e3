#include "server/rpc/scheduler_service.h"

#include <grpcpp/alarm.h>

#include <atomic>
#include <utility>

#include "detent/v1/scheduler.grpc.pb.h"
#include "server/limits.h"
#include "server/rpc/grpc_status.h"

namespace detent::server {
namespace {

using google::protobuf::MethodDescriptor;
using grpc::ByteBuffer;

constexpr std::chrono::milliseconds kWatchInterval(100);

absl::StatusOr<Api::Request> Parse(const MethodDescriptor& method, const ByteBuffer& bytes) {
  Api::Request request = Api::NewRequest(method);
  ByteBuffer unread = bytes;
  if (grpc::SerializationTraits<google::protobuf::Message>::Deserialize(&unread, request.get())
          .ok()) {
    return request;
  }
  return absl::InvalidArgumentError("the request is not a valid " +
                                    std::string(method.input_type()->full_name()) +
                                    "; check that its strings are UTF-8");
}

ByteBuffer ToBuffer(const std::string& bytes) {
  grpc::Slice slice(bytes);
  return {&slice, 1};
}

grpc::ServerUnaryReactor* CallUnary(Api& api, const MethodDescriptor& method,
                                    grpc::CallbackServerContext& context, const ByteBuffer& bytes,
                                    ByteBuffer* response) {
  grpc::ServerUnaryReactor* reactor = context.DefaultReactor();
  absl::StatusOr<Api::Request> request = Parse(method, bytes);
  if (!request.ok()) {
    reactor->Finish(ToGrpc(request.status()));
    return reactor;
  }
  api.Call(method, *std::move(request), context.deadline() - std::chrono::system_clock::now(),
           [reactor, response](const Answer& answer) {
             if (answer.ok()) *response = ToBuffer(*answer);
             reactor->Finish(ToGrpc(answer.status()));
           });
  return reactor;
}

// Asks for the next events only once the last are written, so a slow watcher costs one message.
// At any time it has one query, write or alarm under way, and that one decides what follows.
class WatchStream : public grpc::ServerWriteReactor<ByteBuffer> {
 public:
  WatchStream(Api& api, const MethodDescriptor& method, const ByteBuffer& bytes,
              std::atomic<int>& watchers)
      : api_(api), method_(method), watchers_(watchers) {
    const absl::StatusOr<Api::Request> request = Parse(method, bytes);
    if (++watchers_ > kMaxWatchers) {
      Finish({grpc::RESOURCE_EXHAUSTED, "the node has too many watchers; use another"});
    } else if (!request.ok()) {
      Finish(ToGrpc(request.status()));
    } else {
      request_.CopyFrom(**request);
      Ask();
    }
  }

  void OnWriteDone(bool ok) override { ok ? Ask() : Finish(grpc::Status::CANCELLED); }
  void OnCancel() override { cancelled_ = true; }
  void OnDone() override {
    --watchers_;
    delete this;
  }

 private:
  void Ask() {
    if (cancelled_) {
      Finish(grpc::Status::CANCELLED);
      return;
    }
    api_.Call(method_, std::make_shared<v1::WatchFiredRequest>(request_), kMaxQueueWait,
              [this](const Answer& answer) {
                answer.ok() ? Pass(*answer) : Finish(ToGrpc(answer.status()));
              });
  }

  void Pass(const std::string& answer) {
    v1::WatchFiredResponse response;
    response.ParseFromString(answer);
    if (!std::exchange(greeted_, true)) {
      // The first message only confirms the cursor.
      if (request_.cursor().empty()) request_.set_cursor(response.cursor());
      response.clear_events();
      response.set_cursor(request_.cursor());
      Write(response.SerializeAsString());
    } else if (response.cursor() != request_.cursor()) {
      request_.set_cursor(response.cursor());
      Write(answer);
    } else {
      // The new alarm may ring, and even end the stream, before Set returns.
      const auto alarm = alarm_ = std::make_shared<grpc::Alarm>();
      alarm->Set(gpr_time_add(gpr_now(GPR_CLOCK_MONOTONIC),
                              gpr_time_from_millis(kWatchInterval.count(), GPR_TIMESPAN)),
                 [this](bool /*rang*/) { Ask(); });
    }
  }

  void Write(const std::string& bytes) {
    message_ = ToBuffer(bytes);
    StartWrite(&message_);
  }

  Api& api_;
  const MethodDescriptor& method_;
  std::atomic<int>& watchers_;
  std::atomic<bool> cancelled_ = false;
  v1::WatchFiredRequest request_;
  bool greeted_ = false;
  ByteBuffer message_;
  std::shared_ptr<grpc::Alarm> alarm_;
};

// Registers handlers as the generated WithRawCallbackMethod classes do, but for all methods at
// once.
class SchedulerService : public v1::Scheduler::Service {
 public:
  explicit SchedulerService(Api& api) {
    using Unary = grpc::internal::CallbackUnaryHandler<ByteBuffer, ByteBuffer>;
    using Streaming = grpc::internal::CallbackServerStreamingHandler<ByteBuffer, ByteBuffer>;
    for (int i = 0; i < Api::Service().method_count(); ++i) {
      const MethodDescriptor& method = *Api::Service().method(i);
      if (method.server_streaming()) {
        MarkMethodRawCallback(
            i, new Streaming([this, &api, &method](auto*, const ByteBuffer* request) {
              return new WatchStream(api, method, *request, watchers_);
            }));
      } else {
        MarkMethodRawCallback(i, new Unary([&api, &method](auto* context, const ByteBuffer* request,
                                                           ByteBuffer* response) {
                                return CallUnary(api, method, *context, *request, response);
                              }));
      }
    }
  }

 private:
  std::atomic<int> watchers_ = 0;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeSchedulerService(Api& api) {
  return std::make_unique<SchedulerService>(api);
}

}  // namespace detent::server
