#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/status.h"
#include "detent/v1/dispatch.pb.h"
#include "server/turn/audit_trail.h"
#include "store/fires.h"
#include "store/workers.h"

namespace detent::server {

using Clock = std::chrono::steady_clock;

// The way to a worker. Thread-safe, never blocks, and does nothing once the stream has ended.
class WorkerLink {
 public:
  virtual ~WorkerLink() = default;
  virtual void Send(v1::WorkResponse response) = 0;
  // Ends the stream after what has been sent.
  virtual void Close(absl::Status status) = 0;
  // Whether much of what was sent has yet to be taken.
  [[nodiscard]] virtual bool congested() const = 0;
};

// What a node remembers of an attempt that takes up a slot.
struct Held {
  absl::Time deadline = absl::InfiniteFuture();
  size_t input_size = 0;
  bool isolated = false;
  // Its job, if a newer run would skip or replace this one.
  std::optional<store::Key> preemptible_job;
  // Its row, without input. Null unless it was executing.
  std::shared_ptr<store::FireRow> fire;
};

inline Held HeldFor(store::FireRow fire) {
  Held held{.deadline = fire.deadline.value_or(absl::InfiniteFuture()),
            .input_size = fire.input_size,
            .isolated = fire.isolated};
  if (fire.stage != store::Stage::kExecuting) return held;
  if (fire.preempts) held.preemptible_job = fire.job;
  fire.input.clear();
  fire.input.shrink_to_fit();
  held.fire = std::make_shared<store::FireRow>(std::move(fire));
  return held;
}

// A worker's results that wait for a turn.
struct ResultQueueSize {
  void Add(const v1::Result& result) {
    ++count;
    bytes += result.ByteSizeLong();
  }
  void Remove(const v1::Result& result) {
    --count;
    bytes -= result.ByteSizeLong();
  }

  size_t count = 0;
  size_t bytes = 0;
};

// One worker's stream to this node.
struct Worker {
  // These never change. `hello` is validated, with its defaults filled in.
  std::string ns;
  v1::Hello hello;
  std::shared_ptr<WorkerLink> link;
  Author author;

  // These change only between two turns of the namespace, under the node's mutex.
  std::optional<store::Claim> claim;
  absl::flat_hash_map<store::AttemptKey, Held> held;
  // When it was last given a fire, counted in fires of the namespace.
  uint64_t last_served = 0;

  // These are guarded by the node's mutex, and turns do not look at them.
  Clock::time_point heard;
  Clock::time_point renewed;
  int64_t sequence = 0;
  ResultQueueSize queued;
  // Those of them that came before it was registered.
  std::vector<v1::Result> early_results;
  bool draining = false;
  bool told_drained = false;
  bool gone = false;
  absl::flat_hash_set<store::AttemptKey> told_to_stop;
};

using WorkerPtr = std::shared_ptr<Worker>;

inline void AddStop(v1::WorkResponse& response, const store::AttemptKey& key,
                    const std::string& reason) {
  v1::Stop& stop = *response.add_stops();
  stop.set_fire_id(key.fire.ToString());
  stop.set_attempt(key.number);
  stop.set_reason(reason);
}

}  // namespace detent::server
