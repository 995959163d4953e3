#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "tests/support/api.h"
#include "tests/support/eventually.h"
#include "tests/support/node.h"
#include "tests/support/postgres.h"
#include "tests/support/raw_worker.h"
#include "tests/support/requests.h"
#include "tests/support/sql.h"
#include "tests/support/worker_process.h"

namespace detent::test {

// Matches an absl::Status by its code and a part of its message.
testing::Matcher<absl::Status> IsStatus(absl::StatusCode code, const std::string& part = "");
inline testing::Matcher<absl::Status> IsOk() { return IsStatus(absl::StatusCode::kOk); }

// Gives each test an empty database, and owns the nodes and workers that the test starts.
// With DETENT_TEST_VIA_PGBOUNCER set, nodes reach the database through PgBouncer.
class ClusterTest : public testing::Test {
 protected:
  explicit ClusterTest(const Postgres& postgres = Postgres::Shared());

  // The URL that nodes get unless their options name another.
  [[nodiscard]] std::string database_url() const;
  [[nodiscard]] const Database& database() const { return database_; }
  // A direct connection, opened at first use.
  Sql& sql();

  // Starts a node and waits until it is ready.
  Node& StartNode(NodeOptions options = {});
  // Starts them together, then waits for all.
  void StartNodes(int count, const NodeOptions& options = {});
  // Starts a node and does not wait.
  Node& LaunchNode(NodeOptions options = {});

  // Connects to all nodes unless the options name servers.
  WorkerProcess& StartWorker(WorkerProcessOptions options = {});

  // Registers a resumable raw worker and waits for its welcome, so that it counts from now on.
  RawWorker& Register(const Node& node, v1::WorkRequest hello,
                      RawWorker::Results results = RawWorker::Results::kByHand);

  std::deque<Node>& nodes() { return nodes_; }
  std::deque<WorkerProcess>& workers() { return workers_; }
  // The first node, which is started if there is none.
  Node& node();
  const Api& api() { return node().api(); }

  // What the handlers of all worker processes have logged.
  [[nodiscard]] std::vector<Attempt> Attempts() const;

 private:
  Database database_;
  std::optional<PgBouncer> pgbouncer_;
  std::optional<Sql> sql_;
  std::deque<Node> nodes_;
  std::deque<WorkerProcess> workers_;
  std::deque<RawWorker> raw_workers_;
};

// A base of OwnPostgresTest, so that the server starts before the cluster and ends after it.
struct OwnPostgres {
  Postgres postgres;
};

// A ClusterTest on a server of its own, which the test may stop, crash or give a standby.
class OwnPostgresTest : protected OwnPostgres, public ClusterTest {
 protected:
  OwnPostgresTest() : ClusterTest(postgres) {}
};

}  // namespace detent::test
