#pragma once

#include <string>
#include <vector>

#include "tests/chaos/cluster.h"
#include "tests/chaos/notebook.h"

namespace detent::chaos {

std::vector<std::string> FaultNames();

// Causes the named kinds of fault until the dice's end, and returns once all is healed.
//
// Faults of the nodes and of the database follow one another, since a worker that meets two silent
// nodes in a row may rightly lose its lease. Each worker has faults of its own beside those.
void CauseFaults(const std::vector<std::string>& names, Cluster& cluster, const Site& site,
                 Dice dice);

}  // namespace detent::chaos
