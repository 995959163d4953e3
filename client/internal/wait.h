// Waiting that a stop request cuts short.
#pragma once

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <stop_token>

#include "absl/random/random.h"
#include "absl/time/time.h"

namespace detent::internal {

using Clock = std::chrono::steady_clock;

// Treats a century as for ever, so that adding the result to a time cannot overflow.
inline Clock::duration ToChrono(absl::Duration span) {
  return absl::ToChronoNanoseconds(std::min(span, absl::Hours(24 * 365 * 100)));
}

// Returns false if `stop` was requested before `span` had passed.
inline bool Sleep(Clock::duration span, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, span, [] { return false; });
  return !stop.stop_requested();
}

// The waits between tries: none at first, then growing to half a second, with jitter.
class Backoff {
 public:
  Clock::duration Next() {
    using std::chrono::milliseconds;
    const Clock::duration wait = ceiling_ * absl::Uniform(absl::BitGen(), 50, 100) / 100;
    ceiling_ = std::clamp<Clock::duration>(2 * ceiling_, milliseconds(10), milliseconds(500));
    return wait;
  }

 private:
  Clock::duration ceiling_{};
};

}  // namespace detent::internal
