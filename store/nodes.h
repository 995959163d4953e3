// QRTZ_SCHEDULER_STATE, and the notices that nodes send one another.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "store/transaction.h"

namespace detent::store {

// Every node checks in here, and less often in the other namespaces in which it has workers,
// unless they are Java's.
inline constexpr char kDefaultNamespace[] = "default";

struct ClusterClock {
  absl::Time now;
  // How long no node has checked in.
  absl::Duration silence;
};

ClusterClock ReadClusterClock(Transaction& transaction);

void CheckIn(Transaction& transaction, const std::string& node,
             std::span<const std::string> namespaces, absl::Duration interval);

void CheckOut(Transaction& transaction, const std::string& node);

// Deletes the check-ins that are more than `grace` overdue. Returns the nodes that are dead.
std::vector<std::string> RemoveDeadNodes(Transaction& transaction, absl::Duration grace);

// Sent on commit. Nothing depends on one arriving: it only spares a node the wait for its next
// poll.
struct Notice {
  // Holds no space.
  std::string sender;
  std::string ns;
  // Something is now due at this time. Without it, a worker is to be told to stop a fire.
  std::optional<absl::Time> due;
};

void SendNotice(Transaction& transaction, const Notice& notice);
std::vector<Notice> AwaitNotices(Connection& connection, std::chrono::milliseconds timeout);

}  // namespace detent::store
