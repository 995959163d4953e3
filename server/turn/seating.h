#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "server/turn/batch.h"

namespace detent::server {

// The free slots of this node's workers during one turn.
class Seating {
 public:
  struct Seat {
    Worker* worker = nullptr;
    int free = 0;
    bool holds_isolated = false;
    uint64_t last_served = 0;
  };

  // Counts the slots that `deliveries` frees.
  Seating(const Batch& batch, const Deliveries& deliveries);

  // One for each handler that has a free slot.
  [[nodiscard]] std::vector<store::Lane> Lanes(const Floors& floors) const;

  [[nodiscard]] bool HasRoom(const std::string& handler) const;

  // Takes a slot of the least loaded worker, and among equals of the one that has waited longest.
  // Null if there is none.
  const Seat* Take(const std::string& handler, bool isolated);

 private:
  const std::string& ns_;
  std::vector<Seat> seats_;
  absl::flat_hash_map<std::string, std::vector<size_t>> by_handler_;
  uint64_t served_ = 0;
};

}  // namespace detent::server
