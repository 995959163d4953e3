// Workers that freeze, die or are cut off.

#include <algorithm>
#include <array>

#include "absl/time/clock.h"
#include "tests/failure/fixture.h"

namespace detent::test {
namespace {

using testing::ElementsAre;
using testing::SizeIs;

const std::map<std::string, std::string> kHangOnce = {{"sleep", "inf"}, {"attempts", "1"}};

using F9FrozenWorker = FailureTest;

TEST_F(F9FrozenWorker, IsToldToStopWhenItWakesAndThenWorksOn) {
  api().Must(Schedule("job", At(FromNow()), kHandler, kHangOnce));
  const WorkerProcess& frozen = StartWorker({.lease = kSafeLease});
  frozen.AwaitAttempts(1);
  frozen.process().Freeze();
  const WorkerProcess& heir = StartSteadyWorker();
  AwaitStory(api(), "job", {"1 LOST", "2 SUCCEEDED"});

  frozen.process().Thaw();
  EXPECT_EQ(AwaitOutcome(frozen), "stopped");
  EXPECT_EQ(heir.process().Terminate(), 0);
  api().Must(Schedule("later", At(FromNow())));
  AwaitStory(api(), "later", {"1 SUCCEEDED"});
  EXPECT_THAT(Story(api(), "job"), ElementsAre("1 LOST", "2 SUCCEEDED"));
}

TEST_F(F9FrozenWorker, HasItsResultRefusedWhileTheNextAttemptRuns) {
  auto request = Schedule("job", At(FromNow()));
  request.mutable_job()->set_durable(true);
  api().Must(request);
  RawWorker& silent = Register(node(), WithLease(Hello(1), kShortLease));
  const v1::Fire stale = silent.NextFire();
  silent.StopHeartbeats();
  RawWorker& heir = Register(StartNode(), WithLease(Hello(1), kPatience));
  const v1::Fire valid = heir.NextFire();
  EXPECT_EQ(valid.fire_id(), stale.fire_id());
  EXPECT_EQ(valid.attempt(), 2);

  RawWorker& woken = Register(node(), Resume(silent, {stale}));
  EXPECT_NE(woken.AwaitWelcome().worker_id(), silent.AwaitWelcome().worker_id());
  const v1::Stop stop = woken.NextStop();
  EXPECT_EQ(stop.fire_id(), stale.fire_id());
  EXPECT_EQ(stop.attempt(), 1);
  // Nor may it speak for the attempt that is another worker's.
  for (const v1::Fire& fire : {stale, valid}) {
    v1::Result result = ResultOf(fire);
    (*result.mutable_set_job_data())["written by"] = "the stale worker";
    woken.Send(result);
    EXPECT_TRUE(woken.NextReceipt().refused());
  }
  EXPECT_THAT(Story(api(), "job"), ElementsAre("1 LOST", "2 RUNNING"));
  EXPECT_THAT(api().Must<v1::Job>(Proto<v1::GetJobRequest>("name: 'job'")).data(), SizeIs(0));

  heir.Finish(valid);
  EXPECT_FALSE(heir.NextReceipt().refused());
}

class G6LostWorker : public FailureTest {
 protected:
  // A worker of three messages takes one fire, and its stream breaks.
  v1::Fire LoseNextFire() { return RawWorker(node().address(), Hello(1)).NextFire(); }

  void ExpectNothingLeftToDeliver() {
    api().Must(Schedule("marker", At(FromNow())));
    EXPECT_EQ(Register(node(), Hello(1)).NextFire().job_name(), "marker");
  }
};

TEST_F(G6LostWorker, ItsFireIsRedeliveredFiveTimesAtMost) {
  api().Must(Schedule("job", At(FromNow())));
  const v1::Fire first = LoseNextFire();
  EXPECT_FALSE(first.recovering());
  for (int attempt = 2; attempt <= 6; ++attempt) {
    const v1::Fire again = LoseNextFire();
    EXPECT_EQ(again.fire_id(), first.fire_id());
    EXPECT_EQ(again.attempt(), attempt);
    EXPECT_TRUE(again.recovering());
  }
  AwaitStory(api(), "job", {"1 LOST", "2 LOST", "3 LOST", "4 LOST", "5 LOST", "6 LOST"});
  ExpectNothingLeftToDeliver();
}

TEST_F(G6LostWorker, ItsAtMostOnceFireIsRecordedAsLost) {
  auto request = Schedule("job", At(FromNow()));
  request.mutable_job()->set_at_most_once(true);
  // Retries are for failures, and do not apply.
  request.mutable_job()->mutable_retry()->set_max_retries(3);
  api().Must(request);
  LoseNextFire();
  AwaitStory(api(), "job", {"1 LOST"});
  ExpectNothingLeftToDeliver();
}

TEST_F(G6LostWorker, OfThreeMessagesLosesItsFireAndItsStreamByFallingSilent) {
  api().Must(Schedule("job", At(FromNow())));
  RawWorker silent(node().address(), WithLease(Hello(1), kShortLease));
  silent.NextFire();
  silent.StopHeartbeats();
  EXPECT_TRUE(Register(node(), Hello(1)).NextFire().recovering());
  EXPECT_THAT(silent.AwaitEnd().code(),
              testing::AnyOf(absl::StatusCode::kAborted, absl::StatusCode::kUnavailable));
}

TEST_F(G6LostWorker, OfThreeMessagesLosesItsFireWithItsNode) {
  api().Must(Schedule("job", At(FromNow())));
  const Node& killed = StartNode();
  RawWorker worker(killed.address(), WithLease(Hello(1), kShortLease));
  worker.NextFire();
  killed.process().Kill();
  const RawWorker heir(node().address(), Hello(1), RawWorker::Results::kSucceedAtOnce);
  AwaitStory(api(), "job", {"1 LOST", "2 SUCCEEDED"});
}

TEST_F(G6LostWorker, ItsNoOverlapFireWaitsForTheLongerLease) {
  constexpr absl::Duration kExclusiveLease = absl::Seconds(6);
  api().Must(Schedule("ordinary", At(FromNow()), kHandler, kHangOnce));
  api().Must(NoOverlap(Schedule("no overlap", At(FromNow()), kHandler, kHangOnce)));
  const absl::Time before_hello = absl::Now();
  const WorkerProcess& killed =
      StartWorker({.lease = kShortLease, .exclusive_lease = kExclusiveLease});
  killed.AwaitAttempts(2);
  killed.process().Kill();

  for (const Attempt& attempt : StartSteadyWorker().AwaitAttempts(2)) {
    EXPECT_TRUE(attempt.fire.recovering());
    if (attempt.fire.exclusive()) {
      EXPECT_GE(attempt.wall_start, before_hello + kExclusiveLease);
    }
  }
  AwaitStory(api(), "no overlap", {"1 LOST", "2 SUCCEEDED"});
}

using F19PoisonousFires = FailureTest;

// As hard on the neighbours as can be: none that came with a poisonous fire is ever finished.
TEST_F(F19PoisonousFires, DoNotUseUpTheRedeliveriesOfTheirNeighbours) {
  const absl::Time due = FromNow();
  api().Must(Batch(Schedule("harmless", At(due)), 7));
  api().Must(Batch(Schedule("poison", At(due)), 2));
  api().Must(Batch(Schedule("harmless", At(due)), 8, 7));
  const auto count = [&](const std::string& state) {
    return api().History(Proto<v1::ListFiredRequest>("state: FIRE_STATE_" + state)).size();
  };
  const auto is_poison = [](const v1::Fire& fire) { return fire.job_name().starts_with("poison"); };

  std::optional<RawWorker> worker;
  int finished = 0;
  Await("every fire to end", [&] {
    if (!worker) worker.emplace(node().address(), Hello(17));
    const v1::WorkResponse received = worker->received();
    if (std::ranges::any_of(received.fires(), is_poison)) {
      worker.reset();
      finished = 0;
      return false;
    }
    while (finished < received.fires_size()) worker->Finish(received.fires(finished++));
    return count("SUCCEEDED") == 15 && count("PENDING") + count("RUNNING") == 0 &&
           Story(api(), "poison-0").size() + Story(api(), "poison-1").size() == 12;
  });
  for (const char* job : {"poison-0", "poison-1"}) {
    AwaitStory(api(), job, {"1 LOST", "2 LOST", "3 LOST", "4 LOST", "5 LOST", "6 LOST"});
  }
}

using G7CutOffWorker = FailureTest;

TEST_F(G7CutOffWorker, StopsItsNoOverlapRunBeforeTheNextBegins) {
  Proxy proxy(node().port());
  api().Must(NoOverlap(Schedule("job", At(FromNow()), kHandler, kHangOnce)));
  const WorkerProcess& cut_off = StartWorker(
      {.servers = {proxy.address()}, .lease = kShortLease, .exclusive_lease = 2 * kSafeLease});
  cut_off.AwaitAttempts(1);
  StartSteadyWorker();
  proxy.BlackHole();

  AwaitStory(api(), "job", {"1 LOST", "2 SUCCEEDED"});
  EXPECT_EQ(AwaitOutcome(cut_off), "stopped");
  ExpectNoOverlap("job");
}

enum class Ending : uint8_t { kCancel, kTimeout, kDelete };
constexpr std::array kEndingNames = {"Cancel", "Timeout", "Delete"};

// A run of a no-overlap job is ended from outside, through another node than its worker's, and a
// further run is due.
class G7EndedRun : public FailureCases<Ending> {
 protected:
  RawWorker& EndARunAndQueueAnother(absl::Duration lease) {
    auto request = NoOverlap(Schedule("job", At(FromNow())));
    request.mutable_job()->set_durable(true);
    if (GetParam() == Ending::kTimeout) request.mutable_job()->mutable_timeout()->set_seconds(1);
    api().Must(request);
    RawWorker& holder = Register(StartNode(), WithLease(Hello(1), lease));
    ended = holder.NextFire();

    if (GetParam() == Ending::kDelete) {
      api().Must(Proto<v1::DeleteJobRequest>("name: 'job'"));
    } else {
      if (GetParam() == Ending::kCancel) {
        api().Must(Proto<v1::CancelFireRequest>("fire_id: '" + ended.fire_id() + "'"));
      }
      EXPECT_EQ(holder.NextStop().fire_id(), ended.fire_id());
    }
    *request.mutable_triggers(0) = At(FromNow(absl::Milliseconds(1)));
    request.set_replace(true);
    api().Must(request);
    return holder;
  }

  v1::Fire ended;
};

TEST_P(G7EndedRun, ExcludesItsJobUntilItsWorkerConfirms) {
  RawWorker& holder = EndARunAndQueueAnother(2 * kPatience);
  api().Must(Proto<v1::TriggerJobRequest>("name: 'job'"));
  RawWorker& rival = Register(node(), Hello(10));
  api().Must(Schedule("marker", At(FromNow(absl::Seconds(1)))));
  EXPECT_EQ(rival.NextFire().job_name(), "marker");

  holder.Send(Proto<v1::WorkRequest>("drain: true"));
  Await("the holder to be drained", [&] { return holder.received().drained(); });
  holder.Finish(ended, v1::OUTCOME_INTERRUPTED);
  const v1::Fire next = rival.NextFire();
  EXPECT_EQ(next.job_name(), "job");
  EXPECT_NE(next.fire_id(), ended.fire_id());
}

TEST_P(G7EndedRun, ExcludesItsJobUntilTheLeaseEnds) {
  RawWorker& holder = EndARunAndQueueAnother(kSafeLease);
  RawWorker& rival = Register(node(), Hello(10));
  const absl::Time last_heartbeat = absl::Now();
  holder.Send(Proto<v1::WorkRequest>("sequence: 7"));
  Await("the lease to be renewed", [&] { return holder.received().renewed_sequence() == 7; });
  holder.StopHeartbeats();

  const v1::Fire next = rival.NextFire();
  EXPECT_GE(absl::Now(), last_heartbeat + kSafeLease);
  EXPECT_NE(next.fire_id(), ended.fire_id());
}

INSTANTIATE_TEST_SUITE_P(, G7EndedRun,
                         testing::Values(Ending::kCancel, Ending::kTimeout, Ending::kDelete),
                         [](const auto& info) { return kEndingNames.at(info.index); });

}  // namespace
}  // namespace detent::test
