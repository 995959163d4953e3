// A database that stops, crashes or cannot be reached.

#include <httplib.h>

#include "absl/time/clock.h"
#include "tests/failure/fixture.h"

namespace detent::test {
namespace {

using testing::ElementsAre;

// Far more than a node needs to give up on a silent database, and far less than a call's deadline.
constexpr absl::Duration kQuickly = absl::Seconds(12);

void ExpectQuickRefusals(const Node& node) {
  const Api api(node.address(), kQuickly);
  const auto unavailable = IsStatus(absl::StatusCode::kUnavailable);
  EXPECT_THAT(api.Call(Schedule("refused", At(FromNow(absl::Hours(1))))), unavailable);
  EXPECT_THAT(api.Call(v1::ListJobsRequest()), unavailable);
}

// A way to cut a proxy's connections.
struct Cut {
  const char* name;
  void (Proxy::*apply)();
};
constexpr Cut kCuts[] = {{"Refused", &Proxy::Refuse}, {"BlackHoled", &Proxy::BlackHole}};

using F6CutOffNodes = FailureCases<Cut>;

TEST_P(F6CutOffNodes, StartNoSecondCopyOfANoOverlapRun) {
  StartNodeBehindProxy();
  StartNodeBehindProxy();
  const Gate gate;
  auto request = NoOverlap(Schedule("job", At(FromNow()), kHandler, gate.data()));
  *request.add_triggers() = request.triggers(0);
  request.mutable_triggers(1)->set_name("queued behind it");
  ScheduleOwed(node(), request);
  // Its ordinary lease runs out meanwhile, which must not matter.
  const WorkerProcess& worker = StartWorker({.lease = kSafeLease});
  worker.AwaitAttempts(1);
  StartSteadyWorker().AwaitRegistered();

  const Node& first = NodeOf(worker, nodes());
  (ProxyOf(first).*GetParam().apply)();
  AwaitDeparture(worker, first.address());
  (ProxyOf(NodeOf(worker, nodes())).*GetParam().apply)();
  ExpectNoNewAttemptFor(kSafeLease * 1.5);
  for (const Node& each : nodes()) ProxyOf(each).Restore();
  for (const Node& each : nodes()) AwaitCommit(each);
  ExpectNoNewAttemptFor(absl::Seconds(2));

  gate.Open();
  ExpectEachRanOnce(first);
  ExpectNoOverlap("job");
}

TEST_P(F6CutOffNodes, RefuseCallsQuicklyAndLaterStoreWhatEndedMeanwhile) {
  Proxy& proxy = ProxyOf(StartNodeBehindProxy());
  const Gate gate;
  ScheduleOwed(node(), NoOverlap(Schedule("job", At(FromNow()), kHandler, gate.data())));
  const WorkerProcess& worker = StartSteadyWorker();
  worker.AwaitAttempts(1);
  StartTicks(node());

  (proxy.*GetParam().apply)();
  gate.Open();
  ExpectQuickRefusals(node());
  EXPECT_EQ(AwaitOutcome(worker), "succeeded");
  proxy.Restore();
  ExpectEachRanOnce(node());
}

INSTANTIATE_TEST_SUITE_P(, F6CutOffNodes, testing::ValuesIn(kCuts), kByName);

using G8DatabaseOutage = DatabaseFailureTest;

TEST_F(G8DatabaseOutage, LongerThanALeaseCostsNoWorkerItsFires) {
  StartNodes(2);
  const Gate gate;
  ScheduleOwed(node(), Schedule("long", At(FromNow()), kHandler, gate.data()));
  StartWorker({.lease = kSafeLease}).AwaitAttempts(1);
  StartSteadyWorker().AwaitRegistered();

  postgres.Stop();
  for (const Node& each : nodes()) ExpectQuickRefusals(each);
  ExpectNoNewAttemptFor(kSafeLease * 1.25);
  postgres.Start();
  for (const Node& each : nodes()) AwaitCommit(each);
  ExpectNoNewAttemptFor(kSafeLease * 1.25);
  gate.Open();
  ExpectEachRanOnce(node());
}

TEST_F(G8DatabaseOutage, GivesAnAbsentWorkerOneFreshTerm) {
  api().Must(Schedule("job", At(FromNow())));
  RawWorker& absent = Register(node(), WithLease(Hello(1), kSafeLease));
  absent.NextFire();
  postgres.Stop();
  absent.AwaitEnd().IgnoreError();
  absl::SleepFor(kSafeLease);

  const absl::Time back = absl::Now();
  postgres.Start();
  AwaitCommit(node());
  EXPECT_TRUE(Register(node(), Hello(1)).NextFire().recovering());
  EXPECT_GE(absl::Now(), back + kSafeLease);
}

TEST_F(G8DatabaseOutage, LeavesAThreeMessageWorkerItsStreamAndItsFire) {
  api().Must(Schedule("job", At(FromNow())));
  RawWorker worker(node().address(), Hello(1));
  const v1::Fire fire = worker.NextFire();
  postgres.Stop();
  Await("the node to notice", [&] { return !api().IsServing(); });
  worker.Finish(fire);

  postgres.Start();
  AwaitCommit(node());
  api().Must(Schedule("later", At(FromNow())));
  EXPECT_EQ(worker.NextFire().job_name(), "later");
  EXPECT_THAT(Story(api(), "job"), ElementsAre("1 SUCCEEDED"));
}

TEST_F(G8DatabaseOutage, DoesNotKeepANodeFromShuttingDown) {
  Proxy& proxy = ProxyOf(StartNodeBehindProxy());
  StartSteadyWorker();
  StartTicks(node());
  ASSERT_TRUE(TicksGoOn());
  proxy.BlackHole();
  EXPECT_EQ(node().process().Terminate(), 0);
}

using F16Crash = DatabaseFailureTest;

TEST_F(F16Crash, UnderLoadLosesAndDoublesNothing) {
  StartNodes(3);
  for (int i = 0; i < 3; ++i) StartSteadyWorker().AwaitRegistered();
  StartTicks(node(), 30);
  StartCalls();
  for (int round = 0; round < 3; ++round) {
    ASSERT_TRUE(TicksGoOn());
    postgres.Crash();
    postgres.Start();
  }
  StopCalls();
  for (const Node& each : nodes()) AwaitCommit(each);
  ExpectEachRanOnce(node());
}

class F25Health : public DatabaseFailureTest {
 protected:
  int StatusOf(const std::string& path) {
    httplib::Client client("127.0.0.1", watched.http_port());
    client.set_read_timeout(absl::ToChronoSeconds(kPatience));
    const httplib::Result reply = client.Get(path);
    return reply ? reply->status : 0;
  }

  // Checks liveness all the while.
  void AwaitReadiness(bool ready) {
    Await(ready ? "the node to be ready" : "the node to be not ready", [&] {
      EXPECT_TRUE(watched.api().IsServing(""));
      EXPECT_EQ(StatusOf("/healthz"), 200);
      return watched.api().IsServing() == ready && StatusOf("/readyz") == (ready ? 200 : 503);
    });
  }

  const Node& watched = StartNodeBehindProxy();
};

TEST_F(F25Health, ReadinessFollowsADatabaseThatStopsAndLivenessDoesNot) {
  AwaitReadiness(true);
  postgres.Stop();
  AwaitReadiness(false);
  postgres.Start();
  AwaitReadiness(true);
  EXPECT_THAT(api().Call(Schedule("job", At(FromNow()))), IsOk());
}

TEST_F(F25Health, ReadinessFollowsADatabaseThatFallsSilentAndLivenessDoesNot) {
  ProxyOf(watched).BlackHole();
  AwaitReadiness(false);
  ProxyOf(watched).Restore();
  AwaitReadiness(true);
  EXPECT_THAT(api().Call(Schedule("job", At(FromNow()))), IsOk());
}

}  // namespace
}  // namespace detent::test
