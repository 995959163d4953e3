// What waits for each handler, found by stepping through the due indexes from handler to handler.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "store/transaction.h"

namespace detent::store {

struct HandlerQueue {
  std::string ns;
  std::string handler;
  // Of its earliest waiting trigger or pending fire. Blocked and paused ones do not count.
  absl::Time due;
  bool has_worker = false;
};

// The first `limit` handlers, by name, that have a waiting trigger or a pending fire. Costs a few
// index probes for each, however many triggers there are.
std::vector<HandlerQueue> ListHandlerQueues(Namespace& db, int limit);

// The same for each of `namespaces`, in one statement.
std::vector<HandlerQueue> ListHandlerQueues(Transaction& transaction,
                                            std::span<const std::string> namespaces, int limit);

}  // namespace detent::store
