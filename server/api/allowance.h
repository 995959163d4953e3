#pragma once

#include <atomic>
#include <cstddef>
#include <string>

#include "absl/status/status.h"

namespace detent::server {

// A limited amount of something, such as bytes or streams, that calls share. Thread-safe.
class Allowance {
 public:
  explicit Allowance(size_t limit) : limit_(limit) {}

  // Takes all of `amount`, or returns false.
  [[nodiscard]] bool Take(size_t amount) {
    size_t taken = taken_;
    while (taken + amount <= limit_) {
      if (taken_.compare_exchange_weak(taken, taken + amount)) return true;
    }
    return false;
  }
  void Return(size_t amount) { taken_ -= amount; }

  [[nodiscard]] size_t limit() const { return limit_; }

 private:
  const size_t limit_;
  std::atomic<size_t> taken_ = 0;
};

// For a call that changed nothing and may succeed later. Clients go by the message's ending.
inline absl::Status Overloaded(const std::string& what) {
  return absl::ResourceExhaustedError("the node has too many " + what + "; try again later");
}

}  // namespace detent::server
