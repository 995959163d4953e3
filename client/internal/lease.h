// A worker's view of its leases.
#pragma once

#include <chrono>
#include <cstdint>
#include <deque>

#include "client/internal/wait.h"

namespace detent::internal {

// Numbers a worker's messages, and works out from the node's answers how long the worker may count
// on its registration. Reads no clock. Not thread-safe.
class Lease {
 public:
  // A new stream begins: answers to earlier messages will not come, and silence counts from `now`.
  void Restart(Clock::time_point now);
  // Returns the sequence number for a message that is sent at `now`.
  int64_t Send(Clock::time_point now);
  // The node welcomed the stream's first message, with these terms.
  void Grant(Clock::duration term, Clock::duration exclusive_term, Clock::time_point now);
  // The node renewed the leases as of message `sequence`.
  void Renew(int64_t sequence, Clock::time_point now);

  // Turns false early enough for handlers to stop before the cluster gives their jobs to others.
  [[nodiscard]] bool MayRunExclusive(Clock::time_point now) const { return now < exclusive_until_; }
  // The node has been silent for so long that another should be tried while the lease lasts.
  [[nodiscard]] bool NodeIsSilent(Clock::time_point now) const;
  [[nodiscard]] Clock::time_point NextHeartbeat() const;
  [[nodiscard]] Clock::duration exclusive_term() const { return exclusive_term_; }

 private:
  struct Sent {
    int64_t sequence;
    Clock::time_point time;
  };

  Clock::duration term_ = std::chrono::seconds(10);
  Clock::duration exclusive_term_ = std::chrono::seconds(60);
  int64_t sequence_ = 0;
  std::deque<Sent> unanswered_;
  Clock::time_point last_sent_;
  Clock::time_point last_heard_;
  Clock::time_point exclusive_until_ = Clock::time_point::min();
};

}  // namespace detent::internal
