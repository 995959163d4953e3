// Which of the due runs may start: overlap rules, caps and priorities.

#include <algorithm>
#include <set>

#include "tests/api/api_fixture.h"

namespace detent::test {
namespace {

using OverlapTest = ApiTest;
using PriorityTest = ApiTest;

// Who could take a second run while the first is going.
enum class Room : uint8_t { kFreeSlot, kNoSlot, kOtherNode };

void PrintTo(Room room, std::ostream* out) {
  *out << (room == Room::kFreeSlot ? "FreeSlot" : room == Room::kNoSlot ? "NoSlot" : "OtherNode");
}

// A run of "job" is going when a trigger of it comes due.
class SecondRunTest : public ApiTest, public testing::WithParamInterface<Room> {
 protected:
  void Begin(const std::string& overlap) {
    holder = &Worker(GetParam() == Room::kFreeSlot ? 10 : 1);
    AddJob("job", "overlap: " + overlap);
    TriggerJob("job");
    first = holder->NextFire();
    EXPECT_TRUE(first.exclusive());
    heir = holder;
    if (GetParam() == Room::kOtherNode) {
      holder->Send(Proto<v1::WorkRequest>("drain: true"));
      Await("the drain", [&] { return holder->received().drained(); });
      heir = &Worker(10, 1);
    }
    due = FromNow(Milliseconds(200));
    Do("AddTrigger", "trigger { job_name: 'job' at " + Stamp(due) + "}");
  }

  void ExpectNoSecondRun() {
    Await("its time", [&] { return absl::Now() > due; });
    if (GetParam() != Room::kNoSlot) {
      EXPECT_THAT(DueFires(*heir), IsEmpty());
    }
    EXPECT_THAT(History("job"), SizeIs(1));
  }

  RawWorker* holder = nullptr;
  RawWorker* heir = nullptr;
  v1::Fire first;
  absl::Time due;
};

TEST_P(SecondRunTest, QueueWaitsForTheFirstToEnd) {
  Begin("OVERLAP_QUEUE");
  ExpectNoSecondRun();
  if (GetParam() != Room::kNoSlot) {
    Await("BLOCKED", [&] { return GetTrigger("job").state() == v1::TRIGGER_STATE_BLOCKED; });
  }
  Succeed(*holder, first);
  EXPECT_EQ(TimeOf(heir->NextFire()), due);
}

TEST_P(SecondRunTest, SkipRecordsTheTimeWhileTheFirstGoesOn) {
  Begin("OVERLAP_SKIP");
  EXPECT_THAT(api().AwaitHistory(1, v1::FIRE_STATE_SKIPPED),
              ElementsAre(IsRun(v1::FIRE_STATE_SKIPPED, due, due, 1)));
  EXPECT_FALSE(Succeed(*holder, first).refused());
  EXPECT_THAT(DueFires(*heir), IsEmpty());
}

TEST_P(SecondRunTest, ReplaceCancelsTheFirstAndStartsOnceItHasStopped) {
  Begin("OVERLAP_REPLACE");
  EXPECT_EQ(holder->NextStop().fire_id(), first.fire_id());
  ExpectNoSecondRun();
  Report(*holder, ResultOf(first, v1::OUTCOME_INTERRUPTED));
  EXPECT_EQ(TimeOf(heir->NextFire()), due);
  EXPECT_THAT(History("job"), ElementsAre(IsAttempt(1, v1::FIRE_STATE_RUNNING),
                                          IsAttempt(1, v1::FIRE_STATE_CANCELLED)));
}

INSTANTIATE_TEST_SUITE_P(Overlap, SecondRunTest,
                         testing::Values(Room::kFreeSlot, Room::kNoSlot, Room::kOtherNode),
                         testing::PrintToStringParamName());

// Runs a job's triggers on three nodes, and returns the most runs that were going at once.
class ThreeNodeTest : public ApiTest {
 protected:
  int MostAtOnce(const std::string& limit, int triggers) {
    StartNodes(3);
    for (const Node& each : nodes()) StartWorker({.servers = {each.address()}, .lease = kPatience});
    for (const WorkerProcess& worker : workers()) worker.AwaitRegistered();
    Put(With(ScheduleMany("job", At(FromNow(Milliseconds(500))), triggers),
             "job { data { key: 'sleep' value: '50ms' } " + limit + " }"));
    api().AwaitHistory(triggers, v1::FIRE_STATE_SUCCEEDED);

    const std::vector<Attempt> attempts = Attempts();
    std::set<std::string> fired;
    int most = 0;
    for (const Attempt& attempt : attempts) {
      EXPECT_TRUE(fired.emplace(attempt.fire.trigger_name()).second);
      most = std::max<int>(most, std::ranges::count_if(attempts, [&](const Attempt& other) {
                             return other.start <= attempt.start && other.end > attempt.start;
                           }));
    }
    EXPECT_THAT(fired, SizeIs(triggers));
    return most;
  }
};

TEST_F(ThreeNodeTest, F5_TenTriggersOfANoOverlapJobRunOneAtATime) {
  EXPECT_EQ(MostAtOnce("overlap: OVERLAP_QUEUE", 10), 1);
}

TEST_F(ThreeNodeTest, ACapHoldsAcrossTheCluster) {
  EXPECT_LE(MostAtOnce("max_concurrent_runs: 3", 30), 3);
}

TEST_F(OverlapTest, ACapIsUsedInFullAndCountsManualRuns) {
  RawWorker& worker = Worker();
  Put(With(ScheduleMany("job", At(FromNow()), 4), "job { max_concurrent_runs: 3 }"));
  const Fires running = DueFires(worker);
  ASSERT_THAT(running, SizeIs(3));
  TriggerJob("job");
  EXPECT_THAT(DueFires(worker), IsEmpty());

  Succeed(worker, running[0]);
  EXPECT_EQ(worker.NextFire().origin(), v1::FIRE_ORIGIN_SCHEDULE);
  EXPECT_THAT(DueFires(worker), IsEmpty());
  Succeed(worker, running[1]);
  EXPECT_EQ(worker.NextFire().origin(), v1::FIRE_ORIGIN_MANUAL);
}

TEST_F(OverlapTest, AJobStaysExcludedByNameAfterItIsDeleted) {
  RawWorker& worker = Worker();
  const auto due = [](absl::Time time) {
    return With(Schedule("job", At(time)), "job { overlap: OVERLAP_QUEUE }");
  };
  const absl::Time now = FromNow();
  Put(due(now - Seconds(1)));
  const v1::Fire old = worker.NextFire();
  Do("DeleteJob", "name: 'job'");
  Put(due(now));
  EXPECT_THAT(DueFires(worker), IsEmpty());
  Succeed(worker, old);
  EXPECT_EQ(TimeOf(worker.NextFire()), now);
}

TEST_F(OverlapTest, ForbiddingOverlapCountsTheRunThatIsGoing) {
  RawWorker& worker = Worker();
  AddJob("job");
  TriggerJob("job");
  const v1::Fire running = worker.NextFire();
  Do("AddJob",
     "replace: true job { name: 'job' handler: 'work' durable: true overlap: OVERLAP_QUEUE }");
  const v1::FireRecord queued = TriggerJob("job");
  ASSERT_THAT(DueFires(worker), IsEmpty());
  Succeed(worker, running);
  EXPECT_EQ(worker.NextFire().fire_id(), queued.fire_id());
}

TEST_F(OverlapTest, AQueueMovesOnWhenItsHeadIsPausedOrRemoved) {
  RawWorker& worker = Worker();
  auto request = With(ScheduleMany("job", At(FromNow()), 4), "job { overlap: OVERLAP_QUEUE }");
  for (int i = 0; i < 4; ++i) request.mutable_triggers(i)->set_priority(10 - i);
  Put(request);
  const v1::Fire running = worker.NextFire();
  EXPECT_THAT(DueFires(worker), IsEmpty());
  Do("PauseTrigger", "name: 'job-1'");
  Do("UnscheduleTrigger", "name: 'job-2'");
  Succeed(worker, running);
  const v1::Fire last = worker.NextFire();
  EXPECT_EQ(last.trigger_name(), "job-3");

  Do("ResumeTrigger", "name: 'job-1'");
  EXPECT_THAT(DueFires(worker), IsEmpty());
  Succeed(worker, last);
  EXPECT_EQ(worker.NextFire().trigger_name(), "job-1");
}

TEST_F(OverlapTest, ARunOfAJobWithTenThousandDueTriggersRewritesOnlyAFew) {
  constexpr int kRuns = 20;
  RawWorker& worker = Worker();
  Put(With(ScheduleMany("job", At(FromNow()), 10'000), "job { overlap: OVERLAP_QUEUE }"));
  v1::Fire running = worker.NextFire();
  EXPECT_THAT(DueFires(worker), IsEmpty());
  sql().Run(
      "CREATE TEMP TABLE before AS SELECT trigger_name, xmin::text AS version FROM qrtz_triggers");
  for (int i = 0; i < kRuns; ++i) {
    Succeed(worker, running);
    running = worker.NextFire();
  }
  EXPECT_LE(sql().Number("SELECT count(*) FROM qrtz_triggers t JOIN before USING (trigger_name) "
                         "WHERE t.xmin::text <> version"),
            5 * kRuns);
}

TEST_F(PriorityTest, TimeComesFirstAndThenPriority) {
  const absl::Time now = FromNow();
  Put(Schedule("negative", With(At(now), "priority: -1")));
  Put(Schedule("zero", With(At(now), "priority: 0")));
  Put(Schedule("default", At(now)));
  Put(Schedule("high", With(At(now), "priority: 2147483647")));
  Put(Schedule("earlier", With(At(now - Milliseconds(1)), "priority: -2147483648")));
  RawWorker& worker = Worker(1);
  for (const char* name : {"earlier", "high", "default", "zero", "negative"}) {
    const v1::Fire fire = worker.NextFire();
    EXPECT_EQ(fire.job_name(), name);
    Succeed(worker, fire);
  }
}

TEST_F(PriorityTest, F24_ABurstRunsInPriorityOrderBesideAnotherHandlersJob) {
  constexpr int kTriggers = 10'000;
  constexpr int kSlots = 10;
  RawWorker& worker = Worker(kSlots);
  RawWorker& ticker = EagerWorker(0, "tick");
  const absl::Time start = FromNow();
  Put(Schedule("tick", Every(Seconds(1), start), "tick"));
  auto burst = ScheduleMany("burst", At(start + Seconds(2)), kTriggers);
  std::map<std::string, int> priorities;
  for (v1::Trigger& trigger : *burst.mutable_triggers()) {
    trigger.set_priority(static_cast<int>(priorities.size() * 37 % 100));
    priorities[trigger.name()] = trigger.priority();
  }
  Put(burst);

  std::vector<int> order;
  Times ticks;
  while (order.size() < kTriggers) {
    v1::WorkRequest results;
    for (const v1::Fire& fire : worker.NextFires(kSlots)) {
      order.push_back(priorities.at(fire.trigger_name()));
      priorities.erase(fire.trigger_name());
      *results.add_results() = ResultOf(fire);
    }
    // The other job has to catch up with the present while thousands of older times still wait.
    if (order.size() % 4000 == 0) {
      const absl::Time now = absl::Now();
      while (ticks.emplace_back(TimeOf(ticker.NextFire())) < now) {
      }
    }
    worker.Send(results);
  }
  EXPECT_TRUE(std::ranges::is_sorted(order, std::greater()));
  EXPECT_EQ(ticks, Series(start, Seconds(1), static_cast<int>(ticks.size())));
}

}  // namespace
}  // namespace detent::test
