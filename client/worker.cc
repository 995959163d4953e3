#include "client/worker.h"

#include <unistd.h>

#include <array>
#include <atomic>
#include <climits>
#include <future>
#include <iostream>
#include <optional>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "client/internal/channel.h"
#include "client/internal/registration.h"
#include "client/internal/servers.h"
#include "client/internal/signals.h"
#include "client/internal/utf8.h"
#include "detent/v1/dispatch.grpc.pb.h"

namespace detent {
namespace {

using internal::Clock;
using State = internal::Registration::State;

// How often leases, silence and signals are looked at. Fires and results never wait for it.
constexpr std::chrono::milliseconds kTick(25);
// How long a worker that is leaving looks for a node when it has nothing to lose by giving up.
constexpr Clock::duration kFarewell = std::chrono::seconds(1);
constexpr std::chrono::seconds kLogRepeatInterval(30);
// A stream that lasted this long was healthy, so its successor is opened without a wait.
constexpr std::chrono::seconds kHealthyStream(1);

WorkerOptions WithDefaults(WorkerOptions options) {
  options.namespace_name = internal::NamespaceOrDefault(options.namespace_name);
  if (options.name.empty()) {
    std::array<char, HOST_NAME_MAX + 1> host{};
    gethostname(host.data(), host.size() - 1);
    options.name = host.data();
  }
  options.name = internal::ToUtf8(options.name);
  if (!options.log) {
    options.log = [](std::string_view line) { std::cerr << "detent: " + std::string(line) + "\n"; };
  }
  return options;
}

// A worker that was once accepted outwaits whatever else a node may say.
bool IsFatal(const absl::Status& status, bool ever_registered) {
  return absl::IsInvalidArgument(status) ||
         (!ever_registered &&
          (absl::IsFailedPrecondition(status) || absl::IsUnimplemented(status) ||
           absl::IsPermissionDenied(status) || absl::IsUnauthenticated(status)));
}

}  // namespace

// Run's thread keeps time and never waits for the network. A second thread connects and reads, and
// a third writes. A stream has ended before the next begins, so no late message races a resume.
class Worker::Impl {
 public:
  explicit Impl(WorkerOptions options)
      : options_(WithDefaults(std::move(options))), registration_(options_) {}

  internal::Registration& registration() { return registration_; }

  absl::Status Run() {
    if (ran_.exchange(true)) return absl::FailedPreconditionError("a worker runs only once");
    absl::StatusOr<internal::Servers> servers = internal::Servers::Parse(options_.servers);
    if (!servers.ok()) return servers.status();
    const auto identity = internal::Identity::Create(options_.credentials);
    if (!identity.ok()) return identity.status();
    std::optional<internal::ShutdownSignals> signals;
    if (options_.handle_signals) signals.emplace();

    std::future<absl::Status> link =
        std::async(std::launch::async, [&] { return StayConnected(*servers, **identity); });
    while (link.wait_for(kTick) != std::future_status::ready) Tick();
    absl::Status status = link.get();

    registration_.Stop("the worker was refused: " + std::string(status.message()));
    while (registration_.state().unfinished > 0) std::this_thread::sleep_for(kTick);
    if (const State state = registration_.state(); !state.left && state.unreceipted > 0) {
      status.Update(absl::UnavailableError(absl::StrCat(
          "no node took the last ", state.unreceipted,
          " result(s); the cluster will treat those fires as lost with their worker")));
    }
    return status;
  }

  void Stop(const std::string& reason) {
    if (!stopping_.exchange(true)) options_.log("stopping the handlers: " + reason);
    registration_.Stop(reason);
  }

 private:
  void Tick() {
    registration_.EnforceLease();
    const int signals = options_.handle_signals ? internal::ShutdownSignals::Count() : 0;
    if (signals > 0) registration_.Drain();
    if (signals > 1 && !stopping_) Stop("the worker got a second signal");

    const State state = registration_.state();
    if (state.draining) TickDrain(state);
    const std::scoped_lock lock(mutex_);
    // Asked again under the lock, so that one stream's silence cannot end the next.
    if (stream_ != nullptr &&
        (give_up_.stop_requested() || (state.node_silent && registration_.state().node_silent))) {
      stream_->TryCancel();
      stream_ = nullptr;
    }
  }

  void TickDrain(const State& state) {
    const Clock::time_point now = Clock::now();
    if (!drain_start_) {
      drain_start_ = last_useful_ = now;
      options_.log(absl::StrCat("draining, with ", state.unfinished, " fire(s) to finish"));
    }
    if (!stopping_ && now - *drain_start_ >= internal::ToChrono(options_.drain_timeout)) {
      Stop("the worker's drain timed out");
    }
    if (state.welcomed || state.unfinished > 0) last_useful_ = now;
    const bool owes_results = state.unreceipted > 0 && !stopping_;
    if (now - last_useful_ > (owes_results ? state.exclusive_lease : kFarewell))
      give_up_.request_stop();
  }

  // Returns OK once the worker has left or given up, or else the reason why it was refused.
  absl::Status StayConnected(internal::Servers& servers, internal::Identity& identity) {
    internal::Backoff backoff;
    Clock::time_point quiet_until;
    while (internal::Sleep(backoff.Next(), give_up_.get_token())) {
      const Clock::time_point start = Clock::now();
      const absl::StatusOr<internal::Link> link = internal::OpenLink(servers, identity);
      bool welcomed = false;
      absl::Status status = link.ok() ? Converse(*link, identity, welcomed) : link.status();
      const State state = registration_.state();
      if (state.left || give_up_.stop_requested()) break;
      if (IsFatal(status, !state.worker_id.empty())) return status;

      const Clock::time_point now = Clock::now();
      if (welcomed) {
        options_.log(
            absl::StrCat("lost ", link->address, " (", status.message(), "); reconnecting"));
        if (now - start >= kHealthyStream) {
          backoff = {};
          servers.StartOver();
        }
        quiet_until = now + kHealthyStream;
      } else if (now >= quiet_until) {
        options_.log(absl::StrCat("waiting for a node at ", servers.ToString(), " (",
                                  status.message(), ")"));
        quiet_until = now + kLogRepeatInterval;
      }
    }
    return absl::OkStatus();
  }

  // Carries one stream from its hello to its end.
  absl::Status Converse(const internal::Link& link, internal::Identity& identity, bool& welcomed) {
    v1::Dispatch::Stub stub(link.channel);
    grpc::ClientContext context;
    internal::AddToken(identity, context);
    const v1::WorkRequest hello = registration_.Open();
    SetStream(&context);
    const auto stream = stub.Work(&context);
    std::thread writer([&] {
      std::optional<v1::WorkRequest> request = hello;
      while (request && stream->Write(*request)) request = registration_.AwaitRequest();
      // A half-close deregisters the worker, so it must not follow a mere break.
      if (registration_.state().left) stream->WritesDone();
    });
    for (v1::WorkResponse response; stream->Read(&response); response = {}) {
      if (response.has_welcome()) {
        welcomed = true;
        options_.log(
            absl::StrCat("connected to ", link.address, " as ", response.welcome().worker_id()));
      }
      registration_.Receive(std::move(response));
    }
    registration_.Close();
    writer.join();
    const absl::Status status = internal::FromGrpc(stream->Finish());
    const bool cancelled_here = SetStream(nullptr) == nullptr;
    return cancelled_here ? absl::UnavailableError("the node stopped answering") : status;
  }

  grpc::ClientContext* SetStream(grpc::ClientContext* stream) {
    const std::scoped_lock lock(mutex_);
    return std::exchange(stream_, stream);
  }

  const WorkerOptions options_;
  std::atomic<bool> ran_ = false;
  std::atomic<bool> stopping_ = false;
  std::stop_source give_up_;

  // For Run's thread only.
  std::optional<Clock::time_point> drain_start_;
  Clock::time_point last_useful_;

  std::mutex mutex_;
  grpc::ClientContext* stream_ = nullptr;  // Guarded by mutex_. Null once cancelled.

  internal::Registration registration_;
};

Worker::Worker(WorkerOptions options) : impl_(std::make_unique<Impl>(std::move(options))) {}

Worker::~Worker() = default;

void Worker::Handle(std::string name, Handler handler) {
  impl_->registration().Handle(std::move(name), std::move(handler));
}

absl::Status Worker::Run() { return impl_->Run(); }

void Worker::Drain() { impl_->registration().Drain(); }

void Worker::Stop() { impl_->Stop("the worker is shutting down"); }

bool Worker::WaitUntilRegistered(absl::Duration timeout) const {
  return impl_->registration().WaitUntilRegistered(internal::ToChrono(timeout));
}

std::string Worker::id() const { return impl_->registration().state().worker_id; }

}  // namespace detent
