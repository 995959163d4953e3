#include "server/rpc/dispatch_service.h"

#include <atomic>
#include <mutex>
#include <optional>
#include <utility>

#include "detent/v1/dispatch.grpc.pb.h"
#include "server/api/validation.h"
#include "server/rpc/grpc_status.h"
#include "server/rpc/outbox.h"

namespace detent::server {
namespace {

constexpr size_t kCongestedBytes = 8 * kMiB;
// Only a worker that sends without ever reading gets this far.
constexpr size_t kOverflowBytes = 1024 * kMiB;

// The engine may hold on to it as a link after gRPC is done with it as a reactor.
class WorkStream : public grpc::ServerBidiReactor<v1::WorkRequest, v1::WorkResponse>,
                   public WorkerLink {
 public:
  static WorkStream* Open(Engine& engine) {
    const auto stream = std::make_shared<WorkStream>(engine);
    stream->self_ = stream;
    stream->StartSendInitialMetadata();
    stream->StartRead(&stream->incoming_);
    return stream.get();
  }

  explicit WorkStream(Engine& engine) : engine_(engine) {}

  void Send(v1::WorkResponse response) override {
    std::unique_lock lock(mutex_);
    if (closing_) return;
    outbox_.Add(std::move(response));
    if (outbox_.bytes() > kOverflowBytes) {
      Abandon(absl::ResourceExhaustedError("the worker does not read what it is sent"));
    }
    Proceed(lock);
  }

  void Close(absl::Status status) override {
    std::unique_lock lock(mutex_);
    if (!closing_) closing_ = std::move(status);
    Proceed(lock);
  }

  [[nodiscard]] bool congested() const override { return congested_; }

  void OnReadDone(bool ok) override {
    if (!ok) {
      worker_ ? engine_.Leave(worker_) : Close(absl::OkStatus());
      return;
    }
    const absl::Status validity = ValidateWork(incoming_, /*is_first=*/!worker_);
    if (!worker_ && validity.ok()) {
      worker_ = std::make_shared<Worker>(Worker{.ns = incoming_.namespace_(),
                                                .hello = std::move(*incoming_.mutable_hello()),
                                                .link = self_});
      engine_.Join(worker_);
    }
    if (worker_) engine_.Hear(worker_, std::move(incoming_));
    if (!validity.ok()) {
      Close(validity);
      return;
    }
    // Under the mutex, because no read may start after Finish.
    const std::scoped_lock lock(mutex_);
    if (!closing_) StartRead(&incoming_);
  }

  void OnWriteDone(bool ok) override {
    std::unique_lock lock(mutex_);
    writing_ = false;
    if (!ok) Abandon(absl::CancelledError("the stream broke"));
    Proceed(lock);
  }

  void OnCancel() override {
    std::unique_lock lock(mutex_);
    Abandon(absl::CancelledError("the stream broke"));
    Proceed(lock);
  }

  void OnDone() override {
    if (const WorkerPtr worker = std::move(worker_)) engine_.Leave(worker);
    const auto last_reference = std::move(self_);
  }

 private:
  // These need the mutex.
  void Abandon(absl::Status status) {
    outbox_ = {};
    if (!closing_) closing_ = std::move(status);
  }

  void Proceed(std::unique_lock<std::mutex>& lock) {
    congested_ = outbox_.bytes() > kCongestedBytes;
    if (writing_ || finished_) return;
    if (std::optional<v1::WorkResponse> next = outbox_.Take()) {
      outgoing_ = *std::move(next);
      writing_ = true;
      lock.unlock();
      StartWrite(&outgoing_);
    } else if (closing_) {
      const grpc::Status status = ToGrpc(*closing_);
      finished_ = true;
      lock.unlock();
      Finish(status);
    }
  }

  Engine& engine_;
  // Only the reading side and OnDone touch these three.
  std::shared_ptr<WorkStream> self_;
  WorkerPtr worker_;
  v1::WorkRequest incoming_;

  std::atomic<bool> congested_ = false;
  std::mutex mutex_;
  // Guarded by mutex_.
  Outbox outbox_;
  v1::WorkResponse outgoing_;
  bool writing_ = false;
  std::optional<absl::Status> closing_;
  bool finished_ = false;
};

class DispatchService : public v1::Dispatch::CallbackService {
 public:
  explicit DispatchService(Engine& engine) : engine_(engine) {}

  grpc::ServerBidiReactor<v1::WorkRequest, v1::WorkResponse>* Work(
      grpc::CallbackServerContext* /*context*/) override {
    return WorkStream::Open(engine_);
  }

 private:
  Engine& engine_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeDispatchService(Engine& engine) {
  return std::make_unique<DispatchService>(engine);
}

}  // namespace detent::server
