// Each scheduled time fires once, under the lock, in its own namespace.

#include <algorithm>
#include <iterator>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "tests/support/fixture.h"

namespace detent::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using FiringTest = ClusterTest;

// Scheduled times of jobs, each as "JOB at TIME".
using Times = std::multiset<std::string>;

std::string Label(const std::string& job, absl::Time time) {
  return absl::StrCat(job, " at ", absl::ToUnixMillis(time));
}

template <typename Fire>
std::string Label(const Fire& fire) {
  return Label(fire.job_name(), FromProto(fire.scheduled_time()));
}

Times Without(const Times& these, const Times& those) {
  Times rest;
  std::ranges::set_difference(these, those, std::inserter(rest, rest.end()));
  return rest;
}

void ExpectSame(const Times& actual, const Times& expected) {
  EXPECT_THAT(Without(expected, actual), IsEmpty()) << "These are missing.";
  EXPECT_THAT(Without(actual, expected), IsEmpty()) << "These are too many.";
}

Times Succeeded(const std::vector<v1::FireRecord>& history) {
  Times times;
  for (const v1::FireRecord& record : history) {
    EXPECT_EQ(record.state(), v1::FIRE_STATE_SUCCEEDED) << record.ShortDebugString();
    times.insert(Label(record));
  }
  return times;
}

// Schedules 3,000 one-offs and 100 fast repeating triggers, through all nodes.
Times ScheduleMixedLoad(const std::deque<Node>& nodes) {
  constexpr int kRepeats = 15;
  constexpr absl::Duration kInterval = absl::Milliseconds(200);
  const absl::Time start = FromNow(absl::Seconds(2));
  Times times;

  const auto repeating = Batch(Schedule("repeating", Every(kInterval, start, kRepeats)), 100);
  nodes.front().api().Must(repeating);
  for (const v1::ScheduleJobRequest& request : repeating.requests()) {
    for (int i = 0; i < kRepeats; ++i) {
      times.insert(Label(request.job().name(), start + i * kInterval));
    }
  }
  for (int i = 0; i < 30; ++i) {
    const absl::Time due = start + i * absl::Milliseconds(100);
    const auto batch = Batch(Schedule("once", At(due)), 100, i * 100);
    nodes[i % nodes.size()].api().Must(batch);
    for (const auto& request : batch.requests()) times.insert(Label(request.job().name(), due));
  }
  return times;
}

TEST_F(FiringTest, FiveNodesAndFiveWorkersFireEveryTimeOnce) {
  StartNodes(5);
  for (const Node& each : nodes()) {
    StartWorker({.servers = {each.address()}, .slots = 32, .lease = kPatience});
  }
  for (const WorkerProcess& worker : workers()) worker.AwaitRegistered();
  const absl::Time tomorrow = FromNow(absl::Hours(24));
  api().Must(Schedule("tomorrow", At(tomorrow)));

  const Times expected = ScheduleMixedLoad(nodes());
  Await("all runs", [&] { return Attempts().size() >= expected.size(); }, 3 * kPatience);
  api().AwaitHistory(expected.size(), v1::FIRE_STATE_SUCCEEDED);
  ExpectSame(Succeeded(api().History()), expected);

  for (const Node& each : nodes()) EXPECT_EQ(each.process().Terminate(), 0);
  for (Node& each : nodes()) each.Restart();
  for (const Node& each : nodes()) ExpectSame(Succeeded(each.api().History()), expected);
  const auto waiting = api().Must<v1::Trigger>(Proto<v1::GetTriggerRequest>("name: 'tomorrow'"));
  EXPECT_EQ(FromProto(waiting.next_fire_time()), tomorrow);

  Times ran;
  for (const Attempt& attempt : Attempts()) {
    ran.insert(Label(attempt.fire));
    EXPECT_GE(attempt.wall_start, FromProto(attempt.fire.scheduled_time())) << Label(attempt.fire);
  }
  ExpectSame(ran, expected);
}

TEST_F(FiringTest, NothingFiresWhileAnotherClientHoldsTheLock) {
  constexpr absl::Duration kInterval = absl::Milliseconds(100);
  // Longer than the nodes put up with a holder that is one of their own.
  constexpr absl::Duration kHold = absl::Seconds(4);
  RawWorker& worker = Register(node(), Hello(100), RawWorker::Results::kSucceedAtOnce);
  StartNode();
  absl::Time next = FromNow();
  api().Must(Schedule("tick", Every(kInterval, next)));
  ASSERT_EQ(FromProto(worker.NextFire().scheduled_time()), next);

  sql().Run("BEGIN");
  ASSERT_EQ(sql().Number("SELECT 1 FROM qrtz_locks WHERE sched_name = 'default' "
                         "AND lock_name = 'TRIGGER_ACCESS' FOR UPDATE"),
            1);
  const absl::Time locked = absl::Now();
  const auto fired_since_locking = [&] {
    return FromProto(worker.received().fires().rbegin()->scheduled_time()) > locked;
  };
  EXPECT_FALSE(Eventually(fired_since_locking, kHold));
  sql().Run("COMMIT");

  while (next < locked + kHold) {
    next += kInterval;
    ASSERT_EQ(FromProto(worker.NextFire().scheduled_time()), next);
  }
}

TEST_F(FiringTest, CronFiresAtEachMatchingSecond) {
  RawWorker& worker = Register(node(), Hello(10), RawWorker::Results::kSucceedAtOnce);
  const auto reply = api().Must<v1::ScheduleJobResponse>(Schedule("tick", Cron("* * * * * ?")));
  const absl::Time first = FromProto(reply.triggers(0).next_fire_time());
  EXPECT_EQ(absl::ToUnixMillis(first) % 1000, 0);
  for (const absl::Time due : {first, first + absl::Seconds(1), first + absl::Seconds(2)}) {
    EXPECT_EQ(FromProto(worker.NextFire().scheduled_time()), due);
    EXPECT_GE(absl::Now(), due);
  }
}

TEST_F(FiringTest, NamespacesShareNeitherNamesNorWorkersNorHistory) {
  const auto in = [](const std::string& name, auto request) {
    request.set_namespace_(name);
    return request;
  };
  RawWorker& red = Register(node(), in("red", Hello(10)));
  RawWorker& blue = Register(node(), in("blue", Hello(10)));
  const RawWorker& plain = Register(node(), Hello(10));
  for (const std::string name : {"red", "blue"}) {
    auto request = Schedule("job", At(FromNow()), kHandler, {{"from", name}});
    request.mutable_job()->set_durable(true);
    api().Must(in(name, request));
  }

  const v1::Fire red_fire = red.NextFire();
  EXPECT_EQ(red_fire.data().at("from"), "red");
  EXPECT_EQ(blue.NextFire().data().at("from"), "blue");
  red.Finish(red_fire);
  api().AwaitHistory(1, v1::FIRE_STATE_SUCCEEDED, in("red", v1::ListFiredRequest()));
  EXPECT_THAT(api().History(in("blue", v1::ListFiredRequest())),
              ElementsAre(testing::Property(&v1::FireRecord::state, v1::FIRE_STATE_RUNNING)));
  EXPECT_THAT(api().History(), IsEmpty());
  EXPECT_EQ(plain.fire_count(), 0);

  api().Must(in("red", Proto<v1::DeleteJobRequest>("name: 'job'")));
  const auto get = Proto<v1::GetJobRequest>("name: 'job'");
  EXPECT_THAT(api().Call(in("red", get)), IsStatus(absl::StatusCode::kNotFound));
  EXPECT_THAT(api().Call(in("blue", get)), IsOk());
}

TEST_F(FiringTest, ALockedNamespaceHoldsUpNoOther) {
  auto stuck = Schedule("tick", Every(absl::Milliseconds(100), FromNow()));
  auto hello = Hello(10);
  stuck.set_namespace_("stuck");
  hello.set_namespace_("stuck");
  api().Must(stuck);
  Register(node(), hello, RawWorker::Results::kSucceedAtOnce).NextFire();
  sql().Run("BEGIN");
  ASSERT_THAT(sql().Run("SELECT 1 FROM qrtz_locks WHERE sched_name = 'stuck' "
                        "AND lock_name = 'TRIGGER_ACCESS' FOR UPDATE"),
              testing::SizeIs(1));

  Register(node(), Hello(10), RawWorker::Results::kSucceedAtOnce);
  api().Must(Schedule("free", Every(absl::Milliseconds(100), FromNow(), 10)));
  EXPECT_THAT(api().AwaitHistory(10, v1::FIRE_STATE_SUCCEEDED), testing::SizeIs(10));
}

}  // namespace
}  // namespace detent::test
