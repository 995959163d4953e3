// Cases that must sit out long timeouts, or many leases.

#include <csignal>

#include "tests/failure/fixture.h"

namespace detent::test {
namespace {

using F11UnansweredCommit = FailureCases<Moment>;

// No other node is there to evict this one, so it has to give up on the connection by itself.
TEST_P(F11UnansweredCommit, IsResolvedByItsOwnNode) {
  Proxy& proxy = ProxyOf(StartNodeBehindProxy());
  StartSteadyWorker();
  StartTicks(node());
  ASSERT_TRUE(TicksGoOn());
  proxy.Set(AtCommitOf("tick-", GetParam().when, Trap::Action::kHold));
  proxy.AwaitSprung();
  EXPECT_TRUE(TicksGoOn());
  proxy.Restore();
  ExpectEachRanOnce(node());
}

INSTANTIATE_TEST_SUITE_P(, F11UnansweredCommit, testing::ValuesIn(kMoments), kByName);

using F19CrashingHandler = FailureTest;

TEST_F(F19CrashingHandler, EndsAsLostAndItsFifteenNeighboursSucceed) {
  const absl::Time due = FromNow();
  api().Must(Batch(Schedule("harmless", At(due), kHandler, {{"sleep", "200ms"}}), 15));
  api().Must(Schedule("poison", At(due), kHandler, {{"crash", "yes"}}));
  WorkerProcess& worker = StartWorker({.lease = kShortLease});
  for (int crashes = 0; crashes < 6; ++crashes) {
    ASSERT_EQ(worker.process().Wait(), 128 + SIGKILL);
    worker.Restart();
  }
  AwaitStory(api(), "poison", {"1 LOST", "2 LOST", "3 LOST", "4 LOST", "5 LOST", "6 LOST"});
  EXPECT_THAT(api().AwaitHistory(15, v1::FIRE_STATE_SUCCEEDED), testing::SizeIs(15));
  EXPECT_TRUE(worker.process().running());
}

using G8LongForeignLock = FailureTest;

TEST_F(G8LongForeignLock, MakesCallsFailAndIsStillLeftAlone) {
  StartNodes(2);
  for (const Node& each : nodes()) StartSteadyWorker(&each).AwaitRegistered();
  StartTicks(node());
  TakeLock(sql());
  for (const Node& each : nodes()) {
    EXPECT_THAT(each.api().Call(Schedule("refused", At(FromNow()))),
                IsStatus(absl::StatusCode::kUnavailable, "lock"));
    EXPECT_TRUE(each.api().IsServing(""));
  }
  EXPECT_NO_THROW(sql().Run("COMMIT"));
  ExpectEachRanOnce(node());
  EXPECT_THAT(Story(api(), "refused"), testing::IsEmpty());
}

}  // namespace
}  // namespace detent::test
