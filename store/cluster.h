// The workers and nodes, as operators see them.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "detent/v1/cluster.pb.h"
#include "store/transaction.h"

namespace detent::store {

// Those with a running lease whose id is after `after`. An empty `handler` matches all.
std::vector<v1::WorkerRecord> ListWorkers(Namespace& db, const std::string& handler,
                                          const std::string& after, int limit);

// Every node of the cluster, with its part of this namespace's workers.
std::vector<v1::NodeRecord> ListNodes(Namespace& db);

struct Capacity {
  int workers = 0;
  int64_t slots = 0;
  int64_t busy_slots = 0;
};

// Of the workers that serve `handler`.
Capacity CapacityFor(Namespace& db, const std::string& handler);

}  // namespace detent::store
