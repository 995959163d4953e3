// How fires are shared out among workers, and what becomes of those of a lost worker.

#include <algorithm>

#include "tests/support/fixture.h"

namespace detent::test {
namespace {

using testing::ElementsAre;
using testing::Pair;
using testing::SizeIs;
using DispatchTest = ClusterTest;

// The attempts in the history, latest first.
std::vector<std::pair<int, v1::FireState>> States(const Api& api) {
  std::vector<std::pair<int, v1::FireState>> states;
  for (const v1::FireRecord& record : api.History()) {
    states.emplace_back(record.attempt(), record.state());
  }
  return states;
}

TEST_F(DispatchTest, AWorkerNeedsOnlyHelloResultsAndHeartbeats) {
  RawWorker worker(node().address(), Hello(1));
  const absl::Time due = FromNow();
  auto request = Schedule("billing", At(due), kHandler, {{"plan", "pro"}});
  const std::string payload("\0\xff\\x", 4);
  request.mutable_job()->set_payload(payload);
  api().Must(request);

  const v1::Fire fire = worker.NextFire();
  EXPECT_EQ(fire.job_name(), "billing");
  EXPECT_EQ(fire.trigger_name(), "billing");
  EXPECT_EQ(fire.handler(), kHandler);
  EXPECT_EQ(FromProto(fire.scheduled_time()), due);
  EXPECT_EQ(fire.data().at("plan"), "pro");
  EXPECT_EQ(fire.payload(), payload);
  EXPECT_FALSE(fire.recovering());
  EXPECT_THAT(States(api()), ElementsAre(Pair(1, v1::FIRE_STATE_RUNNING)));

  worker.Finish(fire);
  EXPECT_EQ(api().AwaitHistory(1, v1::FIRE_STATE_SUCCEEDED).front().fire_id(), fire.fire_id());
}

TEST_F(DispatchTest, SlotsLimitWhatAWorkerHolds) {
  constexpr size_t kSlots = 3;
  constexpr size_t kJobs = 10;
  RawWorker& worker = Register(node(), Hello(kSlots));
  RawWorker& marker = Register(node(), Hello(kJobs, {"marker"}));
  api().Must(Batch(Schedule("job", At(FromNow())), kJobs));

  for (size_t finished = 0; finished < kJobs; ++finished) {
    // Once a later job has fired, the node has had its chance to send too much.
    api().Must(Schedule("marker-" + std::to_string(finished), At(FromNow()), "marker"));
    marker.NextFire();
    const size_t allowed = std::min(finished + kSlots, kJobs);
    Await("the free slots to fill", [&] { return worker.fire_count() >= allowed; });
    ASSERT_EQ(worker.fire_count(), allowed);
    worker.Finish(worker.NextFire());
  }
  EXPECT_THAT(api().AwaitHistory(kJobs, v1::FIRE_STATE_SUCCEEDED), SizeIs(kJobs));
}

// Three workers of one handler, on as many nodes as the parameter says.
class SpreadTest : public ClusterTest, public testing::WithParamInterface<int> {
 protected:
  std::vector<RawWorker*> RegisterThree(int slots, RawWorker::Results results) {
    StartNodes(GetParam());
    std::vector<RawWorker*> three;
    for (int i = 0; i < 3; ++i) {
      three.push_back(&Register(nodes()[i % GetParam()], Hello(slots), results));
    }
    return three;
  }
};

TEST_P(SpreadTest, ABurstFillsEveryWorker) {
  const std::vector<RawWorker*> three = RegisterThree(5, RawWorker::Results::kByHand);
  api().Must(Batch(Schedule("job", At(FromNow())), 15));
  for (RawWorker* worker : three) worker->NextFires(5);
  EXPECT_THAT(api().History(), SizeIs(15));
}

TEST_P(SpreadTest, ALoadThatOneWorkerCouldCarryReachesAll) {
  const std::vector<RawWorker*> three = RegisterThree(1000, RawWorker::Results::kSucceedAtOnce);
  api().Must(Batch(Schedule("tick", Every(absl::Milliseconds(200), FromNow())), 12));
  for (const RawWorker* worker : three) {
    EXPECT_TRUE(Eventually([&] { return worker->fire_count() >= 20; }, kPatience / 2))
        << "The workers got " << three[0]->fire_count() << ", " << three[1]->fire_count() << " and "
        << three[2]->fire_count() << " fires.";
  }
}

INSTANTIATE_TEST_SUITE_P(Nodes, SpreadTest, testing::Values(1, 3),
                         testing::PrintToStringParamName());

TEST_F(DispatchTest, TheFiresOfADroppedStreamGoToAnotherWorker) {
  RawWorker lost(node().address(), Hello(1));
  api().Must(Schedule("job", At(FromNow())));
  const v1::Fire first = lost.NextFire();
  RawWorker& heir = Register(StartNode(), Hello(1));
  lost.Drop();

  const v1::Fire second = heir.NextFire();
  EXPECT_EQ(second.fire_id(), first.fire_id());
  EXPECT_TRUE(second.recovering());
  heir.Finish(second);
  EXPECT_FALSE(heir.NextReceipt().refused());
  EXPECT_THAT(States(api()),
              ElementsAre(Pair(2, v1::FIRE_STATE_SUCCEEDED), Pair(1, v1::FIRE_STATE_LOST)));
}

TEST_F(DispatchTest, TheFiresOfAKilledWorkerComeBackUnlessAtMostOnce) {
  const WorkerProcess& lost = StartWorker();
  const std::map<std::string, std::string> hang = {{"sleep", "inf"}, {"attempts", "1"}};
  api().Must(Schedule("again", At(FromNow()), kHandler, hang));
  auto once = Schedule("once", At(FromNow()), kHandler, hang);
  once.mutable_job()->set_at_most_once(true);
  api().Must(once);
  lost.AwaitAttempts(2);
  lost.process().Kill();

  const WorkerProcess& heir = StartWorker();
  api().AwaitHistory(2, v1::FIRE_STATE_LOST);
  api().AwaitHistory(1, v1::FIRE_STATE_SUCCEEDED);
  const std::vector<Attempt> attempts = heir.Attempts();
  ASSERT_THAT(attempts, SizeIs(1));
  EXPECT_EQ(attempts.front().fire.job_name(), "again");
  EXPECT_EQ(attempts.front().fire.attempt(), 2);
  EXPECT_TRUE(attempts.front().fire.recovering());
  EXPECT_THAT(api().History(), SizeIs(3));
}

}  // namespace
}  // namespace detent::test
