#include "server/rpc/dispatch_service.h"

#include <atomic>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "absl/random/random.h"
#include "detent/v1/dispatch.grpc.pb.h"
#include "server/api/allowance.h"
#include "server/api/validation.h"
#include "server/api/wire.h"
#include "server/rpc/grpc_access.h"
#include "server/rpc/grpc_types.h"
#include "server/rpc/outbox.h"
#include "server/status_macros.h"

namespace detent::server {
namespace {

constexpr size_t kCongestedBytes = 8 * kMiB;
// Only a worker that sends without ever reading gets this far.
constexpr size_t kOverflowBytes = 1024 * kMiB;

constexpr char kWorkRoute[] = "/detent.v1.Dispatch/Work";

using WorkReactor = grpc::ServerBidiReactor<grpc::ByteBuffer, v1::WorkResponse>;

absl::Status CheckPlace(const Pass& pass, const std::string& ns, const v1::Hello& hello) {
  RETURN_IF_ERROR(pass.CheckNamespace(ns));
  for (const std::string& handler : hello.handlers()) RETURN_IF_ERROR(pass.CheckHandler(handler));
  return absl::OkStatus();
}

absl::Status ParseWork(const grpc::ByteBuffer& buffer, v1::WorkRequest& request) {
  const FlatBytes bytes(buffer);
  RETURN_IF_ERROR(
      Weigh(*v1::WorkRequest::descriptor(), bytes.view(), kDefaultQueuedBytes).status());
  return ParseWire(bytes.view(), request);
}

class RefusedStream : public WorkReactor {
 public:
  explicit RefusedStream(const absl::Status& status) { Finish(ToGrpc(status)); }
  void OnDone() override { delete this; }
};

// What the guard has let in.
struct Entrant {
  Credentials credentials;
  Pass pass;
  std::string peer;
  // When it is sent on, if it can resume.
  Clock::time_point too_old;
};

// The engine may hold on to it as a link after gRPC is done with it as a reactor.
class WorkStream : public WorkReactor, public WorkerLink {
 public:
  // Returns its place in `open_streams` when it ends.
  static std::shared_ptr<WorkStream> Open(Engine& engine, Allowance& open_streams,
                                          Entrant entrant) {
    auto stream = std::make_shared<WorkStream>(engine, open_streams, std::move(entrant));
    stream->self_ = stream;
    stream->StartSendInitialMetadata();
    stream->StartRead(&stream->incoming_);
    return stream;
  }

  WorkStream(Engine& engine, Allowance& open_streams, Entrant entrant)
      : engine_(engine), open_streams_(open_streams), entrant_(std::move(entrant)) {}

  void Review(const Guard& guard, Clock::time_point now) {
    std::unique_lock lock(mutex_);
    if (closing_) return;
    const WorkerPtr worker = worker_;
    lock.unlock();
    const absl::StatusOr<Pass> pass = guard.Check(kWorkRoute, entrant_.credentials);
    absl::Status status = pass.status();
    if (!worker) {
      if (now > opened_ + kMaxHelloWait) {
        status.Update(absl::AbortedError("hello: it did not come in time; connect again"));
      }
      if (!status.ok()) Close(status);
      return;
    }
    if (status.ok()) status = CheckPlace(*pass, worker->ns, worker->hello);
    if (worker->hello.resumable() && now > entrant_.too_old) {
      status.Update(absl::UnavailableError("the stream has reached the maximum connection age"));
    }
    if (!status.ok()) engine_.Disconnect(worker, status);
  }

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
    if (const absl::Status status = Hear(); !status.ok()) {
      Close(status);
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
    if (const WorkerPtr worker = SetWorker(nullptr)) engine_.Leave(worker);
    open_streams_.Return(1);
    const auto last_reference = std::move(self_);
  }

 private:
  absl::Status Hear() {
    v1::WorkRequest request;
    RETURN_IF_ERROR(ParseWork(incoming_, request));
    incoming_.Clear();
    // The sound results of a faulty message still count.
    absl::Status validity = ValidateWork(request, /*is_first=*/!worker_);
    if (!worker_) {
      RETURN_IF_ERROR(validity);
      RETURN_IF_ERROR(CheckPlace(entrant_.pass, request.namespace_(), request.hello()));
      const auto worker = std::make_shared<Worker>(
          Worker{.ns = request.namespace_(),
                 .hello = std::move(*request.mutable_hello()),
                 .link = self_,
                 .author = {.name = entrant_.pass.caller()->name, .peer = entrant_.peer}});
      engine_.Join(worker);
      SetWorker(worker);
    }
    engine_.Hear(worker_, std::move(request));
    return validity;
  }

  WorkerPtr SetWorker(WorkerPtr worker) {
    const std::scoped_lock lock(mutex_);
    return std::exchange(worker_, std::move(worker));
  }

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
  Allowance& open_streams_;
  const Entrant entrant_;
  const Clock::time_point opened_ = Clock::now();
  // Only the reading side and OnDone touch these two.
  std::shared_ptr<WorkStream> self_;
  grpc::ByteBuffer incoming_;
  // They alone set this, under the mutex.
  WorkerPtr worker_;

  std::atomic<bool> congested_ = false;
  std::mutex mutex_;
  // Guarded by mutex_.
  Outbox outbox_;
  v1::WorkResponse outgoing_;
  bool writing_ = false;
  std::optional<absl::Status> closing_;
  bool finished_ = false;
};

// Takes raw bytes, to weigh them before they are parsed.
class RawDispatchService : public DispatchService, private v1::Dispatch::Service {
 public:
  RawDispatchService(Engine& engine, const Guard& guard, absl::Duration max_age)
      : engine_(engine), guard_(guard), max_age_(max_age) {
    MarkMethodRawCallback(
        0, new grpc::internal::CallbackBidiHandler<grpc::ByteBuffer, v1::WorkResponse>(
               [this](const grpc::CallbackServerContext* context) { return Open(*context); }));
  }

  grpc::Service& service() override { return *this; }

  void ReviewStreams() override {
    std::unique_lock lock(mutex_);
    std::erase_if(streams_, [](const auto& stream) { return stream.expired(); });
    const std::vector<std::weak_ptr<WorkStream>> streams = streams_;
    lock.unlock();
    const Clock::time_point now = Clock::now();
    for (const std::weak_ptr<WorkStream>& weak : streams) {
      if (const auto stream = weak.lock()) stream->Review(guard_, now);
    }
  }

 private:
  WorkReactor* Open(const grpc::CallbackServerContext& context) {
    Credentials credentials = CredentialsOf(context);
    absl::StatusOr<Pass> pass = guard_.Check(kWorkRoute, credentials);
    if (!pass.ok()) return new RefusedStream(pass.status());
    if (!open_streams_.Take(1)) return new RefusedStream(Overloaded("workers"));
    const std::shared_ptr<WorkStream> stream = WorkStream::Open(
        engine_, open_streams_,
        {std::move(credentials), *std::move(pass), PeerOf(context), ChooseEndOfStream()});
    const std::scoped_lock lock(mutex_);
    streams_.push_back(stream);
    return stream.get();
  }

  // Workers that came together leave apart. They leave after gRPC has retired their connection,
  // which is up to a tenth late, so that a channel that is kept looks the name up again.
  [[nodiscard]] Clock::time_point ChooseEndOfStream() const {
    if (max_age_ == absl::ZeroDuration()) return Clock::time_point::max();
    return Clock::now() +
           absl::ToChronoMilliseconds(max_age_ * absl::Uniform(absl::BitGen(), 1.1, 1.3));
  }

  Engine& engine_;
  const Guard& guard_;
  const absl::Duration max_age_;
  Allowance open_streams_{kMaxWorkerStreams};
  std::mutex mutex_;
  std::vector<std::weak_ptr<WorkStream>> streams_;  // Guarded by mutex_.
};

}  // namespace

std::unique_ptr<DispatchService> DispatchService::Make(Engine& engine, const Guard& guard,
                                                       absl::Duration max_age) {
  return std::make_unique<RawDispatchService>(engine, guard, max_age);
}

}  // namespace detent::server
