// The attempts that a worker answers for.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "client/fire_context.h"

namespace detent::internal {

// Follows each attempt from its arrival to the receipt for its result. Not thread-safe.
class HeldFires {
 public:
  // A running attempt to be told to stop. The caller does so without its lock, since that runs the
  // handler's stop callbacks.
  struct StopOrder {
    std::shared_ptr<FireContext> context;
    std::string reason;
  };
  using StopOrders = std::vector<StopOrder>;
  enum class Which : uint8_t { kAll, kExclusive };

  // Queues an attempt. Returns null if it is held already, or was lately.
  std::shared_ptr<FireContext> Admit(v1::Fire fire);
  // Marks a queued attempt as running. Returns false if it was stopped meanwhile.
  bool Start(const v1::Fire& fire);
  // Keeps the result of a running attempt until its receipt.
  void Finish(v1::Result result);
  // Forgets a finished attempt.
  void Settle(const v1::Receipt& receipt);

  // An attempt that is queued or unknown gets an interrupted result, a running one is added to
  // `orders` the first time, and a finished one keeps its result.
  void Stop(const v1::Stop& stop, StopOrders& orders);
  void StopEach(Which which, const std::string& reason, StopOrders& orders);

  // For a new stream: lists every attempt in `hello`, and counts every result as unsent.
  void Resume(v1::Hello& hello);
  // Copies unsent results into `request`, oldest first, as far as one message holds them.
  void TakeUnsent(v1::WorkRequest& request);

  [[nodiscard]] bool HasUnsent() const { return !unsent_.empty(); }
  // Attempts that are queued or running.
  [[nodiscard]] size_t unfinished() const { return unfinished_; }
  [[nodiscard]] size_t size() const { return held_.size(); }

 private:
  using Key = std::pair<std::string, int32_t>;
  enum class Stage : uint8_t { kQueued, kRunning, kStopping, kFinished };
  struct Attempt {
    Stage stage = Stage::kQueued;
    std::shared_ptr<FireContext> context;  // Until finished.
    std::unique_ptr<v1::Result> result;    // Once finished.
  };

  template <typename Message>
  static Key KeyOf(const Message& message) {
    return {std::string(message.fire_id()), message.attempt()};
  }

  void Stop(const Key& key, Attempt& attempt, const std::string& reason, StopOrders& orders);
  void Finish(Attempt& attempt, v1::Result result);

  absl::flat_hash_map<Key, Attempt> held_;
  size_t unfinished_ = 0;
  std::deque<Key> unsent_;
  // Two generations of settled attempts, which bounds their memory.
  absl::flat_hash_set<Key> settled_;
  absl::flat_hash_set<Key> settled_earlier_;
};

}  // namespace detent::internal
