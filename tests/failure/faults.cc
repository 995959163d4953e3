#include "tests/failure/faults.h"

#include <algorithm>
#include <stdexcept>

#include "absl/time/clock.h"
#include "tests/support/eventually.h"

namespace detent::test {

Trap AtCommitOf(const std::string& marker, Trap::When when, Trap::Action action) {
  // The NUL that ends the statement tells it from READ COMMITTED.
  return {.pattern = std::string("COMMIT") + '\0',
          .when = when,
          .action = action,
          .preceded_by = marker};
}

void TakeLock(Sql& sql) {
  sql.Run("BEGIN");
  sql.Text(R"sql(
    SELECT 1 FROM qrtz_locks WHERE sched_name = 'default' AND lock_name = 'TRIGGER_ACCESS'
       FOR UPDATE)sql");
}

std::string WhatTheLockHolderAwaits(Sql& sql) {
  return sql.Text(R"sql(
    SELECT coalesce(max(wait_event), '')
      FROM qrtz_locks JOIN pg_stat_activity ON backend_xid = qrtz_locks.xmax
     WHERE sched_name = 'default' AND lock_name = 'TRIGGER_ACCESS' AND wait_event_type = 'Client'
       AND state_change < clock_timestamp() - interval '300 ms')sql");
}

absl::Time FreezeHoldingLock(const Node& node, Sql& sql) {
  absl::Time frozen;
  // A node that is frozen in the queue for the lock is still given it.
  Await("the node to freeze with the lock", [&] {
    TakeLock(sql);
    Await("a node to queue for the lock", [&] {
      return sql.Number(R"sql(
        SELECT count(*) FROM pg_locks
         WHERE NOT granted AND transactionid = pg_current_xact_id()::xid)sql") > 0;
    });
    node.process().Freeze();
    sql.Run("COMMIT");
    frozen = absl::Now();
    if (Eventually([&] { return !WhatTheLockHolderAwaits(sql).empty(); }, absl::Seconds(0.6))) {
      return true;
    }
    node.process().Thaw();
    return false;
  });
  return frozen;
}

std::string ConnectedAddress(const WorkerProcess& worker) {
  const std::string lead = "connected to ";
  worker.process().AwaitLog(lead);
  const std::string log = worker.process().Output();
  const size_t start = log.rfind(lead) + lead.size();
  return log.substr(start, log.find(' ', start) - start);
}

Node& NodeOf(const WorkerProcess& worker, std::deque<Node>& nodes) {
  const std::string address = ConnectedAddress(worker);
  const auto node = std::ranges::find(nodes, address, &Node::address);
  if (node == nodes.end()) throw std::runtime_error("no node is at " + address);
  return *node;
}

}  // namespace detent::test
