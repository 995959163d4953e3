#pragma once

#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "tests/failure/faults.h"
#include "tests/support/fixture.h"
#include "tests/support/proxy.h"

namespace detent::test {

// The least that a node grants, for leases that are meant to run out.
inline constexpr absl::Duration kShortLease = absl::Seconds(2);
// For leases that a run must outlast: short, yet safe on a busy machine.
inline constexpr absl::Duration kSafeLease = absl::Seconds(4);

// Names the cases of a parameterized test after their `name` fields.
inline constexpr auto kByName = [](const auto& info) { return std::string(info.param.name); };

// Holds the handlers of the jobs that have its data until it is opened.
class Gate {
 public:
  [[nodiscard]] std::map<std::string, std::string> data() const;
  void Open() const;

 private:
  TempDir folder_;
};

v1::ScheduleJobRequest NoOverlap(v1::ScheduleJobRequest request);
v1::WorkRequest WithLease(v1::WorkRequest hello, absl::Duration lease);
// The hello that resumes the registration of `earlier`.
v1::WorkRequest Resume(RawWorker& earlier, const std::vector<v1::Fire>& held);

// A job's attempts in the history, earliest first, such as {"1 LOST", "2 SUCCEEDED"}.
std::vector<std::string> Story(const Api& api, const std::string& job);
void AwaitStory(const Api& api, const std::string& job, const std::vector<std::string>& story);

// Waits until the node commits a change.
void AwaitCommit(const Node& node);
void AwaitDeparture(const WorkerProcess& worker, const std::string& address);
// Waits until the worker's first attempt has ended, and returns how.
std::string AwaitOutcome(const WorkerProcess& worker);

// Adds a load to the cluster, and keeps account of what that load must run.
class FailureTest : public ClusterTest {
 protected:
  using ClusterTest::ClusterTest;

  // Starts a node that reaches the database through a proxy of its own.
  Node& StartNodeBehindProxy();
  Proxy& ProxyOf(const Node& node) { return proxies_.at(&node); }

  // A worker whose lease no fault here outlasts. Without `home` it knows all nodes.
  WorkerProcess& StartSteadyWorker(const Node* home = nullptr);

  // Schedules jobs, named tick-0 and onwards, that fire every 200 ms and never skip a time.
  void StartTicks(const Node& node, int jobs = 10);
  // Whether, within `timeout`, the last tick job runs for a time that is still to come.
  [[nodiscard]] bool TicksGoOn(absl::Duration timeout = kPatience) const;

  // Schedules one-offs, and counts them as owed.
  void ScheduleOwed(const Node& node, const v1::ScheduleJobRequest& request);

  // Until StopCalls, schedules one-offs through the client library and all nodes. Every call must
  // succeed, and is then owed.
  void StartCalls();
  void StopCalls();

  // Waits for what is owed and for the ticks up to now. Each must have run once, not early, and be
  // in the node's history as one successful first attempt. Nothing else may have run twice.
  void ExpectEachRanOnce(const Node& node);
  // No attempt of the job began before the one before it had ended.
  void ExpectNoOverlap(const std::string& job) const;
  // Lets `span` pass, in which no handler may start.
  void ExpectNoNewAttemptFor(absl::Duration span) const;

 private:
  [[nodiscard]] std::set<std::string> Owed() const;

  std::map<const Node*, Proxy> proxies_;
  absl::Time tick_start_;
  int tick_jobs_ = 0;
  std::set<std::string> owed_;
  std::set<std::string> called_;  // Belongs to caller_ while that runs.
  std::jthread caller_;
};

// On a server of its own, which the test may stop, crash or give a standby.
class DatabaseFailureTest : protected OwnPostgres, public FailureTest {
 protected:
  DatabaseFailureTest() : FailureTest(postgres) {}
};

template <typename Case>
class FailureCases : public FailureTest, public testing::WithParamInterface<Case> {};

// On which side of a commit a fault strikes.
struct Moment {
  const char* name;
  Trap::When when;
};
inline constexpr Moment kMoments[] = {{"JustBefore", Trap::When::kBefore},
                                      {"JustAfter", Trap::When::kAfter}};

}  // namespace detent::test
