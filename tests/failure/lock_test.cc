// Nodes that stall with the lock or a reservation, and other trouble with the lock.

#include <future>
#include <tuple>

#include "tests/failure/fixture.h"

namespace detent::test {
namespace {

using Action = Trap::Action;
using When = Trap::When;

// Ample for an eviction, and less than any timeout that would free the lock without one.
constexpr absl::Duration kEvictionBound = absl::Seconds(14);

struct Stall {
  const char* name;
  Trap trap;
};

using F1StalledNode = FailureCases<Stall>;

TEST_P(F1StalledNode, FiresNothingThatAnotherHasFiredMeanwhile) {
  const Node& stalled = StartNodeBehindProxy();
  const Node& other = StartNode();
  StartSteadyWorker(&stalled).AwaitRegistered();
  ProxyOf(stalled).Set(GetParam().trap);
  StartTicks(other, 1);
  ProxyOf(stalled).AwaitSprung();

  StartSteadyWorker(&other).AwaitAttempts(1);
  ProxyOf(stalled).Restore();
  AwaitCommit(stalled);
  ExpectEachRanOnce(other);
}

INSTANTIATE_TEST_SUITE_P(
    , F1StalledNode,
    testing::Values(Stall{"AfterReserving", AtCommitOf("SET trigger_state = 'ACQUIRED'",
                                                       When::kAfter, Action::kHold)},
                    Stall{"AfterReading",
                          {.pattern = "tick-0",
                           .when = When::kAfter,
                           .action = Action::kHold,
                           .direction = Trap::Direction::kToClient}},
                    Stall{"BeforeCommitting", AtCommitOf("tick-0", When::kBefore, Action::kHold)},
                    Stall{"AfterCommitting", AtCommitOf("tick-0", When::kAfter, Action::kHold)}),
    kByName);

using F3MissingLockRows = FailureTest;

TEST_F(F3MissingLockRows, ComeBackAndNothingFiresTwice) {
  StartNodes(3);
  for (const Node& each : nodes()) StartSteadyWorker(&each).AwaitRegistered();
  StartTicks(node(), 30);
  StartCalls();
  const auto await_row = [&](const std::string& name) {
    Await("the row " + name, [&] {
      return sql().Number("SELECT count(*) FROM qrtz_locks WHERE lock_name = $1", {name}) == 1;
    });
  };

  for (int round = 0; round < 100; ++round) {
    // One at a time, so that the test cannot deadlock with a node.
    sql().Run("DELETE FROM qrtz_locks WHERE lock_name = 'STATE_ACCESS'");
    sql().Run("DELETE FROM qrtz_locks WHERE lock_name = 'TRIGGER_ACCESS'");
    await_row("TRIGGER_ACCESS");
  }
  sql().Run("TRUNCATE qrtz_locks");
  await_row("TRIGGER_ACCESS");
  StopCalls();

  // The other row is taken only to recover, as from a worker that leaves.
  EXPECT_EQ(workers().back().process().Terminate(), 0);
  await_row("STATE_ACCESS");
  ExpectEachRanOnce(node());
}

// Where in its turn a node stops, and what its backend is then left waiting for.
struct StuckPoint {
  const char* name;
  Trap trap;
  const char* wait_event;
};

class F15StuckLockHolder : public FailureCases<std::tuple<StuckPoint, bool>> {
 protected:
  // The turn that fires these reads more than the sockets between it and the database can hold.
  void ScheduleBulkyJobs(const Node& node) {
    for (int i = 0; i < 8; ++i) {
      auto request = Schedule("bulky-" + std::to_string(i), At(FromNow()));
      request.mutable_job()->set_payload(std::string(1'000'000, 'z'));
      ScheduleOwed(node, request);
    }
  }
};

TEST_P(F15StuckLockHolder, IsEvictedAndLaterRejoins) {
  const auto& [point, frozen] = GetParam();
  const Node& stuck = StartNodeBehindProxy();
  const Node& other = StartNode();
  ScheduleBulkyJobs(other);
  StartTicks(other);
  Proxy& proxy = ProxyOf(stuck);
  proxy.Set(point.trap);
  StartSteadyWorker(&stuck);
  proxy.AwaitSprung();
  frozen ? stuck.process().Freeze() : proxy.BlackHole();
  Await(std::string("the lock's holder to be in ") + point.wait_event,
        [&, event = point.wait_event] { return WhatTheLockHolderAwaits(sql()) == event; });

  StartSteadyWorker(&other);
  EXPECT_TRUE(TicksGoOn(kEvictionBound));

  stuck.process().Thaw();
  proxy.Restore();
  AwaitCommit(stuck);
  ExpectEachRanOnce(other);
}

INSTANTIATE_TEST_SUITE_P(
    , F15StuckLockHolder,
    testing::Combine(
        testing::Values(
            StuckPoint{"Idle", AtCommitOf("bulky-", When::kBefore, Action::kHold), "ClientRead"},
            // The payloads come in hexadecimal.
            StuckPoint{"MidRead",
                       {.pattern = "7a7a7a7a7a7a7a7a",
                        .when = When::kWithin,
                        .action = Action::kHold,
                        .direction = Trap::Direction::kToClient},
                       "ClientWrite"},
            StuckPoint{"MidSend",
                       {.pattern = "zzzzzzzz", .when = When::kWithin, .action = Action::kHold},
                       "ClientRead"}),
        testing::Bool()),
    [](const auto& info) {
      return std::string(std::get<1>(info.param) ? "Frozen" : "BlackHoled") +
             std::get<0>(info.param).name;
    });

using F17PgBouncer = FailureTest;

TEST_F(F17PgBouncer, AClusterBehindItSurvivesAStuckNodeAndAKilledOne) {
  const PgBouncer pooler(Postgres::Shared().port());
  StartNodes(3, {.database_url = DatabaseUrl({pooler.port()}, database().name())});
  for (int i = 0; i < 3; ++i) StartSteadyWorker().AwaitRegistered();
  StartTicks(node());
  StartCalls();
  ASSERT_TRUE(TicksGoOn());

  const Node& stuck = NodeOf(workers()[0], nodes());
  FreezeHoldingLock(stuck, sql());
  EXPECT_TRUE(TicksGoOn(kEvictionBound));
  stuck.process().Thaw();
  AwaitCommit(stuck);

  NodeOf(workers()[1], nodes()).Restart();
  EXPECT_TRUE(TicksGoOn());
  StopCalls();
  ExpectEachRanOnce(node());
}

// The pooler delivers no notifications.
TEST_F(F17PgBouncer, WorkAndStopsStillPassFromNodeToNode) {
  const PgBouncer pooler(Postgres::Shared().port());
  StartNodes(2, {.database_url = DatabaseUrl({pooler.port()}, database().name())});
  RawWorker& worker = Register(nodes()[0], Hello(1));
  nodes()[1].api().Must(Schedule("job", At(FromNow())));
  v1::CancelFireRequest cancel;
  cancel.set_fire_id(worker.NextFire().fire_id());
  nodes()[1].api().Must(cancel);
  EXPECT_EQ(worker.NextStop().fire_id(), cancel.fire_id());
}

using G8ForeignLockHolder = FailureTest;

TEST_F(G8ForeignLockHolder, IsNeverTerminatedAndCostsNoWorkerItsLease) {
  StartNodes(2);
  const Gate gate;
  ScheduleOwed(node(), Schedule("long", At(FromNow()), kHandler, gate.data()));
  StartWorker({.lease = kSafeLease}).AwaitAttempts(1);
  StartSteadyWorker().AwaitRegistered();

  TakeLock(sql());
  // These give both nodes a reason to want the lock.
  const auto first = std::async(std::launch::async, [&] { AwaitCommit(nodes()[0]); });
  const auto second = std::async(std::launch::async, [&] { AwaitCommit(nodes()[1]); });
  ExpectNoNewAttemptFor(kSafeLease * 1.5);
  EXPECT_THAT(Story(api(), "long"), testing::ElementsAre("1 RUNNING"));
  EXPECT_EQ(first.wait_for(std::chrono::seconds(0)), std::future_status::timeout);
  EXPECT_EQ(second.wait_for(std::chrono::seconds(0)), std::future_status::timeout);
  EXPECT_NO_THROW(sql().Run("COMMIT"));

  for (const Node& each : nodes()) AwaitCommit(each);
  ExpectNoNewAttemptFor(absl::Seconds(1));
  gate.Open();
  ExpectEachRanOnce(node());
}

}  // namespace
}  // namespace detent::test
