// What needs attention in the whole cluster.
#pragma once

#include <string>
#include <vector>

#include "store/handler_queues.h"
#include "store/transaction.h"

namespace detent::store {

struct ErrorCount {
  std::string ns;
  // Counted up to 100.
  int triggers = 0;
};

struct Survey {
  absl::Time now;
  // The queues whose heads are due, the oldest first.
  std::vector<HandlerQueue> overdue;
  // Of the namespaces that have any.
  std::vector<ErrorCount> errors;
  // How many namespaces and queues were looked at.
  size_t extent = 0;
};

// Needs no lock. It costs a few index probes for each namespace and handler, however many triggers
// they have.
Survey TakeSurvey(Transaction& transaction);

}  // namespace detent::store
