// Nodes that are killed, frozen or shut down while their workers run fires.

#include <csignal>

#include "absl/time/clock.h"
#include "tests/failure/fixture.h"

namespace detent::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::SizeIs;

class G5LostNode : public FailureTest {
 protected:
  // Starts a fire of each kind on one worker, and then a rival that would get any redelivery.
  const WorkerProcess& StartLongRuns(absl::Duration lease) {
    StartNodes(2);
    const auto job = [&](const char* name) {
      return Schedule(name, At(FromNow()), kHandler, gate.data());
    };
    auto once = job("at most once");
    once.mutable_job()->set_at_most_once(true);
    for (const auto& request : {job("ordinary"), NoOverlap(job("no overlap")), once}) {
      ScheduleOwed(node(), request);
    }
    const WorkerProcess& worker = StartWorker({.lease = lease});
    worker.AwaitAttempts(3);
    StartSteadyWorker().AwaitRegistered();
    return worker;
  }

  std::vector<std::string> CheckedIn() {
    return sql().Column("SELECT DISTINCT instance_name FROM qrtz_scheduler_state");
  }
  void AwaitCheckedIn(size_t count) {
    Await(std::to_string(count) + " nodes in QRTZ_SCHEDULER_STATE",
          [&] { return CheckedIn().size() == count; });
  }

  Gate gate;
};

TEST_F(G5LostNode, KilledItsWorkerKeepsItsFires) {
  const WorkerProcess& worker = StartLongRuns(kSafeLease);
  NodeOf(worker, nodes()).process().Kill();
  ExpectNoNewAttemptFor(kSafeLease * 1.5);
  gate.Open();
  ExpectEachRanOnce(NodeOf(worker, nodes()));
}

TEST_F(G5LostNode, FrozenItsWorkerKeepsItsFiresAlsoOnceItWakes) {
  // The worker spends two fifths of its lease on finding out.
  const WorkerProcess& worker = StartLongRuns(kSafeLease * 1.5);
  const Node& frozen = NodeOf(worker, nodes());
  frozen.process().Freeze();
  ExpectNoNewAttemptFor(kSafeLease * 2);
  frozen.process().Thaw();
  AwaitCommit(frozen);
  ExpectNoNewAttemptFor(absl::Seconds(1));
  gate.Open();
  ExpectEachRanOnce(frozen);
}

TEST_F(G5LostNode, AllKilledForLongerThanALeaseRerunsNothing) {
  StartLongRuns(kSafeLease);
  for (const Node& each : nodes()) each.process().Kill();
  ExpectNoNewAttemptFor(kSafeLease * 1.25);
  node().Restart();
  ExpectNoNewAttemptFor(kSafeLease * 1.25);
  gate.Open();
  ExpectEachRanOnce(node());
}

TEST_F(G5LostNode, KilledAgainAndAgainUnderLoadLosesAndDoublesNothing) {
  StartNodes(3);
  for (int i = 0; i < 2; ++i) StartSteadyWorker().AwaitRegistered();
  StartTicks(node(), 30);
  StartCalls();
  for (int round = 0; round < 6; ++round) {
    ASSERT_TRUE(TicksGoOn());
    NodeOf(workers()[round % 2], nodes()).Restart();
  }
  StopCalls();
  ExpectEachRanOnce(node());
}

TEST_F(G5LostNode, ARollingRestartFailsNoCallAndRerunsNoFire) {
  StartLongRuns(kPatience);
  StartTicks(node(), 30);
  StartCalls();
  for (int round = 0; round < 6; ++round) {
    ASSERT_TRUE(TicksGoOn());
    Node& next = nodes()[round % 2];
    EXPECT_EQ(next.process().Terminate(), 0);
    next.Restart();
  }
  StopCalls();
  gate.Open();
  ExpectEachRanOnce(node());
}

TEST_F(G5LostNode, LeavesTheSchedulerStateAndReturnsIfItWasOnlyFrozen) {
  StartNode();
  AwaitCheckedIn(1);
  const std::vector<std::string> survivor = CheckedIn();
  StartNodes(3);
  AwaitCheckedIn(4);

  EXPECT_EQ(nodes()[1].process().Terminate(), 0);
  EXPECT_THAT(CheckedIn(), SizeIs(3));
  nodes()[2].process().Kill();
  nodes()[3].process().Freeze();
  EXPECT_TRUE(Eventually([&] { return CheckedIn() == survivor; }));
  nodes()[3].process().Thaw();
  AwaitCheckedIn(2);
}

using F8Sigterm = FailureTest;

TEST_F(F8Sigterm, ToANodeAndThenAWorkerLetsARunOfThreeLeasesFinish) {
  StartNodes(2);
  const Gate gate;
  ScheduleOwed(node(), Schedule("long", At(FromNow()), kHandler, gate.data()));
  const WorkerProcess& worker = StartWorker({.lease = kSafeLease});
  worker.AwaitAttempts(1);
  const absl::Time end = absl::Now() + 3 * kSafeLease;

  const Node& leaving = NodeOf(worker, nodes());
  EXPECT_EQ(leaving.process().Terminate(), 0);
  AwaitDeparture(worker, leaving.address());
  const Node& staying = NodeOf(worker, nodes());
  worker.process().Signal(SIGTERM);
  worker.process().AwaitLog("draining");
  ScheduleOwed(staying, Schedule("later", At(FromNow(kSafeLease))));

  ExpectNoNewAttemptFor(std::max(end - absl::Now(), 2 * kSafeLease));
  gate.Open();
  EXPECT_EQ(worker.process().Wait(), 0);
  EXPECT_THAT(Story(staying.api(), "long"), ElementsAre("1 SUCCEEDED"));
  EXPECT_THAT(Story(staying.api(), "later"), IsEmpty());
  StartSteadyWorker(&staying);
  ExpectEachRanOnce(staying);
}

TEST_F(F8Sigterm, ToANodeWaitsForAWorkerThatCannotResumeAndSendsItNothingNew) {
  const Node& leaving = StartNode({.flags = {"--shutdown-grace", "60s"}});
  const Node& staying = StartNode();
  RawWorker worker(leaving.address(), Hello(10));
  staying.api().Must(Schedule("long", At(FromNow())));
  const v1::Fire fire = worker.NextFire();

  leaving.process().Signal(SIGTERM);
  Await("the node to be no longer ready", [&] { return !leaving.api().IsServing(); });
  staying.api().Must(Schedule("later", At(FromNow(absl::Seconds(1)))));
  EXPECT_FALSE(
      Eventually([&] { return worker.fire_count() > 1 || worker.ended(); }, absl::Seconds(3)));
  worker.Finish(fire);

  EXPECT_EQ(leaving.process().Wait(kPatience / 2), 0);
  EXPECT_THAT(Story(staying.api(), "long"), ElementsAre("1 SUCCEEDED"));
  EXPECT_THAT(Story(staying.api(), "later"), IsEmpty());
}

TEST_F(F8Sigterm, ToANodeHandsBackWhatOutlastsItsGrace) {
  const Node& leaving = StartNode({.flags = {"--shutdown-grace", "1s"}});
  const Node& staying = StartNode();
  // Longer than the test waits, so that only the node can have handed the fire back.
  RawWorker worker(leaving.address(), WithLease(Hello(1), 2 * kPatience));
  staying.api().Must(Schedule("long", At(FromNow())));
  worker.NextFire();

  EXPECT_EQ(leaving.process().Terminate(), 0);
  EXPECT_THAT(worker.AwaitEnd(), IsStatus(absl::StatusCode::kUnavailable));
  Register(staying, Hello(1), RawWorker::Results::kSucceedAtOnce);
  AwaitStory(staying.api(), "long", {"1 LOST", "2 SUCCEEDED"});
}

}  // namespace
}  // namespace detent::test
