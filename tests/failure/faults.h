#pragma once

#include <deque>
#include <string>

#include "absl/time/time.h"
#include "tests/support/node.h"
#include "tests/support/proxy.h"
#include "tests/support/sql.h"
#include "tests/support/worker_process.h"

// Ways to aim a fault.

namespace detent::test {

// Springs at the COMMIT of the next transaction in which `marker` passes.
Trap AtCommitOf(const std::string& marker, Trap::When when, Trap::Action action);

// Opens a transaction on `sql` that holds the default namespace's TRIGGER_ACCESS row.
void TakeLock(Sql& sql);

// The wait event of a backend that has held that row for a while without doing anything, such as
// "ClientRead"; or the empty string.
std::string WhatTheLockHolderAwaits(Sql& sql);

// Freezes a busy node at a moment when it holds that row, and returns the moment.
absl::Time FreezeHoldingLock(const Node& node, Sql& sql);

// The address at which the worker was last welcomed, by its log. Waits for the first.
std::string ConnectedAddress(const WorkerProcess& worker);
Node& NodeOf(const WorkerProcess& worker, std::deque<Node>& nodes);

}  // namespace detent::test
