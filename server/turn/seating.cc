#include "server/turn/seating.h"

#include <algorithm>
#include <numeric>

namespace detent::server {
namespace {

bool Prefer(const Seating::Seat& one, const Seating::Seat& other) {
  const int64_t free_share = int64_t{one.free} * other.worker->hello.slots();
  const int64_t other_free_share = int64_t{other.free} * one.worker->hello.slots();
  return free_share != other_free_share ? free_share > other_free_share
                                        : one.last_served < other.last_served;
}

}  // namespace

Seating::Seating(const Batch& batch, const Deliveries& deliveries) : ns_(batch.ns) {
  for (const WorkerPtr& worker : batch.available) {
    served_ = std::max(served_, worker->last_served);
    int64_t free = worker->hello.slots() - std::ssize(worker->held);
    auto isolated =
        std::ranges::count_if(worker->held, [](auto& held) { return held.second.isolated; });
    if (const auto delivery = deliveries.find(worker.get()); delivery != deliveries.end()) {
      free += std::ssize(delivery->second.freed);
      if (isolated > 0) {
        isolated -= std::ranges::count_if(delivery->second.freed,
                                          [&](auto& key) { return worker->held.at(key).isolated; });
      }
    }
    if (free <= 0) continue;
    for (const std::string& handler : worker->hello.handlers()) {
      by_handler_[handler].push_back(seats_.size());
    }
    seats_.push_back({.worker = worker.get(),
                      .free = static_cast<int>(free),
                      .holds_isolated = isolated > 0,
                      .last_served = worker->last_served});
  }
}

std::vector<store::Lane> Seating::Lanes(const Floors& floors) const {
  // Workers that share a handler are joined into one pool.
  std::vector<size_t> parent(seats_.size());
  std::iota(parent.begin(), parent.end(), 0);
  const auto pool_of = [&](size_t seat) {
    while (parent[seat] != seat) seat = parent[seat] = parent[parent[seat]];
    return seat;
  };
  for (const auto& [handler, seats] : by_handler_) {
    for (const size_t seat : seats) parent[pool_of(seat)] = pool_of(seats.front());
  }
  std::vector<int> pool_slots(seats_.size());
  for (size_t seat = 0; seat < seats_.size(); ++seat)
    pool_slots[pool_of(seat)] += seats_[seat].free;

  std::vector<store::Lane> lanes;
  for (const auto& [handler, seats] : by_handler_) {
    const size_t pool = pool_of(seats.front());
    store::Lane lane{.ns = ns_,
                     .handler = handler,
                     .pool = static_cast<int>(pool),
                     .pool_slots = pool_slots[pool]};
    for (const size_t seat : seats) {
      lane.free_slots += seats_[seat].free;
      if (seats_[seat].free > 0 && !seats_[seat].holds_isolated) ++lane.isolation_slots;
    }
    if (const auto floor = floors.find(handler); floor != floors.end()) lane.floor = floor->second;
    if (lane.free_slots > 0) lanes.push_back(std::move(lane));
  }
  return lanes;
}

bool Seating::HasRoom(const std::string& handler) const {
  const auto seats = by_handler_.find(handler);
  return seats != by_handler_.end() &&
         std::ranges::any_of(seats->second, [&](size_t seat) { return seats_[seat].free > 0; });
}

const Seating::Seat* Seating::Take(const std::string& handler, bool isolated) {
  const auto seats = by_handler_.find(handler);
  if (seats == by_handler_.end()) return nullptr;
  Seat* best = nullptr;
  for (const size_t index : seats->second) {
    Seat& seat = seats_[index];
    if (seat.free == 0 || (isolated && seat.holds_isolated)) continue;
    if (best == nullptr || Prefer(seat, *best)) best = &seat;
  }
  if (best == nullptr) return nullptr;
  --best->free;
  best->holds_isolated = best->holds_isolated || isolated;
  best->last_served = ++served_;
  return best;
}

}  // namespace detent::server
