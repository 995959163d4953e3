// Connections that break at the worst moment: a worker's stream, or a node's around a commit.

#include <tuple>

#include "tests/failure/fixture.h"

namespace detent::test {
namespace {

using testing::ElementsAre;
using testing::SizeIs;
using Action = Trap::Action;
using Direction = Trap::Direction;

class F7Resume : public FailureTest {
 protected:
  F7Resume() {
    api().Must(Schedule("job", At(FromNow())));
    fire = old_stream.NextFire();
  }

  RawWorker& old_stream = Register(node(), WithLease(Hello(100), kPatience));
  const Node& second = StartNode();
  v1::Fire fire;
};

TEST_F(F7Resume, KeepsAHeldFireAndEndsTheOldStream) {
  RawWorker& resumed = Register(second, Resume(old_stream, {fire}));
  EXPECT_EQ(resumed.AwaitWelcome().worker_id(), old_stream.AwaitWelcome().worker_id());
  EXPECT_GT(resumed.AwaitWelcome().epoch(), old_stream.AwaitWelcome().epoch());

  // The first node learns of these before it learns that its stream is stale.
  api().Must(Batch(Schedule("later", At(FromNow())), 20));
  for (const v1::Fire& later : resumed.NextFires(20)) EXPECT_NE(later.job_name(), "job");
  EXPECT_THAT(old_stream.AwaitEnd(), IsStatus(absl::StatusCode::kAborted));
  EXPECT_EQ(old_stream.fire_count(), 1);

  AwaitCommit(node());
  resumed.Finish(fire);
  EXPECT_FALSE(resumed.NextReceipt().refused());
  EXPECT_THAT(Story(api(), "job"), ElementsAre("1 SUCCEEDED"));
}

TEST_F(F7Resume, SendsAgainAFireThatTheWorkerNeverSaw) {
  RawWorker& resumed = Register(second, Resume(old_stream, {}));
  EXPECT_EQ(resumed.NextFire().DebugString(), fire.DebugString());
  resumed.Finish(fire);
  AwaitStory(api(), "job", {"1 SUCCEEDED"});
}

TEST_F(F7Resume, StoresOnceAResultThatIsSentOnBothStreams) {
  old_stream.Finish(fire);
  old_stream.NextReceipt();
  RawWorker& resumed = Register(second, Resume(old_stream, {fire}));
  resumed.Finish(fire);
  EXPECT_FALSE(resumed.NextReceipt().refused());
  EXPECT_THAT(Story(api(), "job"), ElementsAre("1 SUCCEEDED"));
  EXPECT_EQ(resumed.fire_count(), 0);
}

// The message with which a stream fails.
struct LostMessage {
  const char* name;
  bool after_the_run;
  Direction direction;
};

using F7FailingStream = FailureCases<std::tuple<LostMessage, Action>>;

TEST_P(F7FailingStream, RunsTheHandlerOnce) {
  const auto& [message, action] = GetParam();
  Proxy first(StartNode().port());
  Proxy second(StartNode().port());
  second.Refuse();
  const WorkerProcess& worker =
      StartWorker({.servers = {first.address(), second.address()}, .lease = kPatience});
  worker.AwaitRegistered();
  second.Restore();

  const Gate gate;
  Trap trap{.pattern = "doomed", .action = action, .direction = message.direction};
  if (!message.after_the_run) first.Set(trap);
  ScheduleOwed(node(), Schedule("doomed", At(FromNow()), kHandler, gate.data()));
  trap.pattern = worker.AwaitAttempts(1).front().fire.fire_id();
  if (message.after_the_run) first.Set(trap);
  gate.Open();
  first.AwaitSprung();
  AwaitDeparture(worker, first.address());

  // What was held up now reaches the first node late.
  first.Restore();
  ScheduleOwed(node(), Schedule("later", At(FromNow())));
  ExpectEachRanOnce(node());
  EXPECT_EQ(worker.process().Terminate(), 0) << "A result is still without its receipt.";
}

INSTANTIATE_TEST_SUITE_P(
    , F7FailingStream,
    testing::Combine(testing::Values(LostMessage{"Fire", false, Direction::kToClient},
                                     LostMessage{"Result", true, Direction::kToServer},
                                     LostMessage{"Receipt", true, Direction::kToClient}),
                     testing::Values(Action::kBreak, Action::kHold)),
    [](const auto& info) {
      return std::string(std::get<1>(info.param) == Action::kBreak ? "BrokenAt" : "SilentAt") +
             std::get<0>(info.param).name;
    });

class F11BrokenCommit : public FailureCases<Moment> {
 protected:
  void BreakAtCommitOf(const std::string& marker) {
    proxy.Set(AtCommitOf(marker, GetParam().when, Action::kBreak));
  }

  // Fails if the worker is sent anything before a fire that is scheduled now.
  void ExpectNoFurtherFire(RawWorker& worker) {
    other.api().Must(Schedule("marker", At(FromNow())));
    EXPECT_EQ(worker.NextFire().job_name(), "marker");
  }

  const Node& broken = StartNodeBehindProxy();
  Proxy& proxy = ProxyOf(broken);
  const Node& other = StartNode();
};

// This worker cannot resume, so only its node can make up for the lost answer.
TEST_P(F11BrokenCommit, OfAFireDeliversItOnce) {
  RawWorker worker(broken.address(), WithLease(Hello(10), kPatience));
  BreakAtCommitOf("doomed");
  other.api().Must(Schedule("doomed", At(FromNow())));
  const v1::Fire fire = worker.NextFire();
  EXPECT_TRUE(proxy.sprung());
  EXPECT_FALSE(fire.recovering());
  worker.Finish(fire);
  AwaitStory(other.api(), "doomed", {"1 SUCCEEDED"});
  ExpectNoFurtherFire(worker);
}

TEST_P(F11BrokenCommit, OfAResultStoresItOnceAndFreesItsSlot) {
  RawWorker& worker = Register(broken, WithLease(Hello(1), kPatience));
  auto request = Schedule("job", At(FromNow()));
  *request.mutable_job()->mutable_retry() =
      Proto<v1::RetryPolicy>("max_retries: 3 initial_backoff {seconds: 3600}");
  other.api().Must(request);
  v1::Result result = ResultOf(worker.NextFire(), v1::OUTCOME_FAILED);
  result.set_output("doomed");
  BreakAtCommitOf("doomed");
  worker.Send(result);

  EXPECT_FALSE(worker.NextReceipt().refused());
  EXPECT_TRUE(proxy.sprung());
  EXPECT_THAT(Story(other.api(), "job"), ElementsAre("1 FAILED", "2 PENDING"));
  ExpectNoFurtherFire(worker);
}

TEST_P(F11BrokenCommit, OfACallLetsItBeRepeated) {
  other.api().Must(Proto<v1::AddJobRequest>("job {name: 'job' handler: 'work' durable: true}"));
  const auto run_now = Proto<v1::TriggerJobRequest>("name: 'job' request_id: 'doomed'");
  BreakAtCommitOf("doomed");
  const absl::Status status = broken.api().Call(run_now);
  EXPECT_TRUE(proxy.sprung());
  if (status.ok()) {
    EXPECT_THAT(Story(other.api(), "job"), SizeIs(1));
  } else {
    EXPECT_THAT(status, IsStatus(absl::StatusCode::kUnavailable));
  }

  other.api().Must(run_now);
  AwaitCommit(broken);
  EXPECT_THAT(Story(other.api(), "job"), ElementsAre("1 PENDING"));
}

TEST_P(F11BrokenCommit, OfARegistrationLeavesOneWorker) {
  other.api().Must(Schedule("job", At(FromNow())));
  BreakAtCommitOf("doomed");
  RawWorker& worker = Register(broken, Hello(1, {kHandler, "doomed"}));
  EXPECT_TRUE(proxy.sprung());
  EXPECT_THAT(sql().Column("SELECT worker_id FROM qrtz_workers"),
              ElementsAre(worker.AwaitWelcome().worker_id()));
  worker.Finish(worker.NextFire());
  AwaitStory(other.api(), "job", {"1 SUCCEEDED"});
}

TEST_P(F11BrokenCommit, AgainAndAgainUnderLoadLosesAndDoublesNothing) {
  StartSteadyWorker(&broken).AwaitRegistered();
  StartTicks(other);
  StartCalls();
  for (int round = 0; round < 10; ++round) {
    BreakAtCommitOf("tick-");
    proxy.AwaitSprung();
  }
  StopCalls();
  ExpectEachRanOnce(other);
}

INSTANTIATE_TEST_SUITE_P(, F11BrokenCommit, testing::ValuesIn(kMoments), kByName);

}  // namespace
}  // namespace detent::test
