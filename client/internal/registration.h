// The worker's side of the Work protocol, without the transport.
#pragma once

#include <condition_variable>
#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "client/internal/held_fires.h"
#include "client/internal/lease.h"
#include "client/internal/thread_pool.h"
#include "client/worker.h"

namespace detent::internal {

// Takes a node's messages, runs the handlers and makes the answers. It outlives streams, of which
// it has one at a time: Open, then Receive and AwaitRequest side by side, then Close. Thread-safe.
class Registration {
 public:
  // A view of one moment.
  struct State {
    std::string worker_id;
    bool welcomed = false;     // On the present stream.
    bool node_silent = false;  // A stream is open, and should be given up.
    bool draining = false;
    bool left = false;  // The drain is complete.
    size_t unfinished = 0;
    size_t unreceipted = 0;
    Clock::duration exclusive_lease{};
  };

  // `now` is the monotonic clock, which tests replace.
  explicit Registration(const WorkerOptions& options,
                        std::function<Clock::time_point()> now = Clock::now);

  // Call it before the first Open.
  void Handle(std::string name, Handler handler);

  // Returns the first message of a new stream.
  v1::WorkRequest Open();
  void Receive(v1::WorkResponse response);
  // Waits until there is something to send, if only a heartbeat. Returns nullopt once the stream
  // is closed, or the drain is complete and it is time to half-close.
  std::optional<v1::WorkRequest> AwaitRequest();
  void Close();

  // Stops exclusive fires if their lease has run out. Call it often.
  void EnforceLease();
  void Drain();
  // Drains, and stops every fire that is held or still arrives.
  void Stop(const std::string& reason);

  [[nodiscard]] State state() const;
  [[nodiscard]] bool WaitUntilRegistered(Clock::duration timeout) const;

 private:
  using Lock = std::unique_lock<std::mutex>;

  void Run(FireContext& context);
  absl::Status CallHandler(FireContext& context) const;
  // These three need mutex_.
  void Welcome(const v1::Welcome& welcome, HeldFires::StopOrders& orders);
  void StopWhatMayNotRun(HeldFires::StopOrders& orders);
  [[nodiscard]] bool MayRun(const v1::Fire& fire) const;
  // Releases `lock`, wakes AwaitRequest and carries out `orders`.
  void Publish(Lock& lock, const HeldFires::StopOrders& orders);

  const std::function<Clock::time_point()> now_;
  std::map<std::string, Handler, std::less<>> handlers_;

  mutable std::mutex mutex_;  // Guards all below.
  std::condition_variable sendable_;
  mutable std::condition_variable registered_;
  v1::WorkRequest greeting_;
  std::string worker_id_;
  HeldFires fires_;
  Lease lease_;
  bool draining_ = false;
  bool left_ = false;
  std::optional<std::string> stop_reason_;
  struct Stream {
    bool open = false;
    bool welcomed = false;
    bool drain_sent = false;
    bool drained = false;
  } stream_;

  ThreadPool pool_;  // Last, so that handlers end before what they use.
};

}  // namespace detent::internal
