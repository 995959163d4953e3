#include "tests/support/fixture.h"

#include <cstdlib>
#include <utility>

namespace detent::test {

testing::Matcher<absl::Status> IsStatus(absl::StatusCode code, const std::string& part) {
  const auto message = [](const absl::Status& status) { return std::string(status.message()); };
  return testing::AllOf(testing::Property("code", &absl::Status::code, code),
                        testing::ResultOf(message, testing::HasSubstr(part)));
}

ClusterTest::ClusterTest(const Postgres& postgres) : database_(postgres.url()) {
  if (std::getenv("DETENT_TEST_VIA_PGBOUNCER") != nullptr) pgbouncer_.emplace(postgres.port());
}

std::string ClusterTest::database_url() const {
  return pgbouncer_ ? DatabaseUrl({pgbouncer_->port()}, database_.name()) : database_.url();
}

Sql& ClusterTest::sql() { return sql_ ? *sql_ : sql_.emplace(database_.url()); }

Node& ClusterTest::StartNode(NodeOptions options) {
  Node& started = LaunchNode(std::move(options));
  started.AwaitReady();
  return started;
}

void ClusterTest::StartNodes(int count, const NodeOptions& options) {
  const size_t first = nodes_.size();
  for (int i = 0; i < count; ++i) LaunchNode(options);
  for (size_t i = first; i < nodes_.size(); ++i) nodes_[i].AwaitReady();
}

Node& ClusterTest::LaunchNode(NodeOptions options) {
  if (options.database_url.empty()) options.database_url = database_url();
  return nodes_.emplace_back(std::move(options));
}

WorkerProcess& ClusterTest::StartWorker(WorkerProcessOptions options) {
  if (options.servers.empty()) {
    node();
    for (const Node& each : nodes_) options.servers.push_back(each.address());
  }
  return workers_.emplace_back(std::move(options));
}

RawWorker& ClusterTest::Register(const Node& node, v1::WorkRequest hello,
                                 RawWorker::Results results) {
  hello.mutable_hello()->set_resumable(true);
  RawWorker& worker = raw_workers_.emplace_back(node.address(), hello, results);
  worker.AwaitWelcome();
  return worker;
}

Node& ClusterTest::node() { return nodes_.empty() ? StartNode() : nodes_.front(); }

std::vector<Attempt> ClusterTest::Attempts() const {
  std::vector<Attempt> all;
  for (const WorkerProcess& worker : workers_) {
    for (Attempt& attempt : worker.Attempts()) all.push_back(std::move(attempt));
  }
  return all;
}

}  // namespace detent::test
