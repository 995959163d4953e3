// What Java Quartz will make of a namespace, and what must change for it.
#pragma once

#include <vector>

#include "server/adoption/report.h"
#include "store/quartz/handover.h"
#include "store/quartz/ownership.h"

namespace detent::server::adoption {

struct ReturnPlan {
  Report report;
  std::vector<store::Amendment> amendments;
};

// Changes nothing. `ownership` gives Java's zone, which may be unknown, and its encoding.
ReturnPlan PlanReturn(store::Namespace& db, const store::Ownership& ownership);

}  // namespace detent::server::adoption
