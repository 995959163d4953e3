// WatchFired and stored job listeners.

#include <deque>
#include <set>

#include "tests/api/api_fixture.h"
#include "tests/api/watcher.h"

namespace detent::test {
namespace {

using WatchTest = ApiTest;

Has IsChange(const std::string& change) {
  return Has("trigger { change: TRIGGER_CHANGE_" + change + " }");
}

Has IsFire(const std::string& state) { return Has("fire { state: FIRE_STATE_" + state + " }"); }

std::string After(const std::string& cursor) { return "cursor: '" + cursor + "'"; }

TEST_F(WatchTest, TellsATriggersLifeFromAnotherNodeInOrder) {
  AddJob("job");
  TriggerJob("job");
  Do("DeleteJob", "name: 'job'");
  Watcher watcher(NodeAt(1).address());
  const absl::Time start = FromNow();
  Put(Schedule("job", Every(Hours(1), start)));
  Do("PauseTrigger", "name: 'job' reason: 'lunch'");
  Do("ResumeTrigger", "name: 'job'");
  RawWorker& worker = Worker();
  Fail(worker, worker.NextFire(),
       "error: 'no' output: 'long' trigger_action: TRIGGER_ACTION_ERROR");
  Do("ResetTrigger", "name: 'job'");
  Do("UnscheduleTrigger", "name: 'job'");

  const std::vector<v1::Event> events = watcher.Next(8);
  EXPECT_THAT(events, ElementsAre(IsChange("SCHEDULED"), IsChange("PAUSED"), IsChange("RESUMED"),
                                  IsFire("RUNNING"), IsFire("FAILED"), IsChange("ERROR"),
                                  IsChange("RESUMED"), IsChange("UNSCHEDULED")));
  EXPECT_THAT(events[1].trigger().reason(), HasSubstr("lunch"));
  EXPECT_THAT(events[4].fire(), Has("job_name: 'job' error: 'no' scheduled_time " + Stamp(start)));
  EXPECT_EQ(events[4].fire().output(), "");
  EXPECT_GE(FromProto(events[0].event_time()), start);

  Put(Schedule("late", With(At(start - Hours(1)), "misfire: MISFIRE_SKIP")));
  EXPECT_THAT(watcher.Next(3),
              ElementsAre(IsChange("SCHEDULED"), IsFire("MISSED"), IsChange("COMPLETED")));
}

TEST_F(WatchTest, FiltersLetThroughOnlyWhatTheyName) {
  const std::string start = After(Watcher(node().address()).cursor());
  Put(With(Schedule("b", At(kFuture)), "namespace: 'other'"));
  Put(Schedule("a", At(kFuture)));
  Put(With(Schedule("b", With(At(kFuture), "name: 't' group: 'triggers'")),
           "job { group: 'jobs' }"));
  Put(Schedule("b", With(At(kFuture), "name: 't'")));
  Do("CancelFire", "fire_id: '" + TriggerJob("a").fire_id() + "'");

  const std::string plain = "trigger { job_name: 'b' job_group: 'DEFAULT' trigger_name: 't' }";
  const std::string grouped = "trigger { job_name: 'b' job_group: 'jobs' }";
  const std::pair<std::string, std::string> first_events[] = {
      {"", "trigger { job_name: 'a' }"},
      {"job_name: 'b'", plain},
      {"trigger_name: 't'", plain},
      {"job_group: 'jobs'", grouped},
      {"trigger_group: 'triggers'", grouped},
      {"job_name: 'b' job_group: 'jobs'", grouped},
      {"states: [FIRE_STATE_FAILED, FIRE_STATE_CANCELLED]", "fire { state: FIRE_STATE_CANCELLED }"},
  };
  for (const auto& [filter, event] : first_events) {
    EXPECT_THAT(Watcher(node().address(), start + filter).Next(1), ElementsAre(Has(event)))
        << filter;
  }
}

TEST_F(WatchTest, ACursorResumesOnAnyNodeWithoutGapsOrRepeats) {
  constexpr size_t kJobs = 30;
  constexpr int kFiresEach = 20;
  EagerWorker(0);
  EagerWorker(1);
  const std::string filter = "states: FIRE_STATE_SUCCEEDED ";
  Watcher steady(node().address(), filter);
  std::string cursor = steady.cursor();
  api().Must(Batch(Schedule("tick", Every(Milliseconds(50), FromNow(), kFiresEach)), kJobs));

  Texts hopping;
  for (size_t hop = 0; hop < kJobs; ++hop) {
    for (const v1::Event& event :
         Watcher(nodes()[hop % 2].address(), filter + After(cursor)).Next(kFiresEach)) {
      hopping.emplace_back(event.fire().fire_id());
      cursor = event.cursor();
    }
  }
  Texts unbroken;
  for (const v1::Event& event : steady.Next(hopping.size())) {
    unbroken.emplace_back(event.fire().fire_id());
  }
  EXPECT_EQ(hopping, unbroken);
  EXPECT_THAT(std::set(hopping.begin(), hopping.end()), SizeIs(kJobs * kFiresEach));
}

TEST_F(WatchTest, ACursorExpiresWithTheEventsAfterIt) {
  const std::string old = After(Watcher(node().address()).cursor());
  Put(Schedule("expires", At(kFuture)));
  const std::string caught_up = After(Watcher(node().address()).cursor());
  sql().Run("UPDATE qrtz_events SET turn_time = turn_time - 25 * 3600 * 1000");
  Await("the cursor to expire",
        [&] { return absl::IsOutOfRange(Watcher(node().address(), old).status()); });

  Watcher fresh(node().address());
  Put(Schedule("stays", At(kFuture)));
  const auto only_stays = ElementsAre(Has("trigger { job_name: 'stays' }"));
  EXPECT_THAT(fresh.Next(1), only_stays);
  EXPECT_THAT(Watcher(node().address(), caught_up).Next(1), only_stays);
  EXPECT_THAT(Watcher(node().address(), After("nonsense")).status(),
              IsStatus(kInvalidArgument, "cursor"));
}

int64_t ResidentBytes(const Process& process) {
  const std::string status = ReadFile(StrCat("/proc/", process.pid(), "/status"));
  const std::string label = "VmRSS:";
  return 1024 * std::stoll(status.substr(status.find(label) + label.size()));
}

TEST_F(WatchTest, WatchersThatDoNotReadHoldUpNobodyCostLittleAndMissNothing) {
  constexpr size_t kFires = 2000;
  constexpr size_t kSlots = 100;
  constexpr int64_t kErrorBytes = 16'000;
  constexpr int64_t kStalled = 16;
  RawWorker& worker = Worker(kSlots);
  const Node& serving = NodeAt(1);
  const std::string filter = "states: FIRE_STATE_FAILED";
  std::deque<Watcher> stalled;
  while (stalled.size() < kStalled) stalled.emplace_back(serving.address(), filter);
  Watcher reading(serving.address(), filter);
  const int64_t before = ResidentBytes(serving.process());

  Put(ScheduleMany("job", At(FromNow()), kFires));
  Texts failed;
  while (failed.size() < kFires) {
    v1::WorkRequest request;
    for (const v1::Fire& fire : worker.NextFires(kSlots)) {
      (*request.add_results() = ResultOf(fire, v1::OUTCOME_FAILED))
          .set_error(std::string(kErrorBytes, 'e'));
    }
    worker.Send(request);
    for (const v1::Event& event : reading.Next(kSlots)) failed.emplace_back(event.fire().fire_id());
  }

  const int64_t unread_bytes = kStalled * kFires * kErrorBytes;
  EXPECT_LT(ResidentBytes(serving.process()) - before, unread_bytes / 2);
  for (const std::string& id : failed) ASSERT_EQ(stalled.front().Next(1)[0].fire().fire_id(), id);
}

class ListenerTest : public ApiTest {
 protected:
  absl::Status Listen(const std::string& job, const std::string& target,
                      const std::string& condition = "FINISHED") {
    return Try("PutJobListener", StrCat("listener { name: '", job, " to ", target, "' job_name: '",
                                        job, "' target_job_name: '", target,
                                        "' condition: LISTENER_CONDITION_", condition, " }"));
  }
};

TEST_F(ListenerTest, EachConditionRespondsOnlyToTheEndOfAFire) {
  using testing::UnorderedElementsAre;
  RawWorker& worker = Worker();
  AddJob("job", "retry { max_retries: 1 initial_backoff { nanos: 1000000 } }");
  for (const char* condition : {"SUCCEEDED", "FAILED", "FINISHED"}) {
    AddJob(condition, "data { key: 'own' }");
    ASSERT_THAT(Listen("job", condition, condition), IsOk());
  }
  const auto run = [&] {
    TriggerJob("job");
    return worker.NextFire();
  };

  const v1::Fire cause = run();
  Succeed(worker, cause);
  const Fires caused = DueFires(worker);
  EXPECT_THAT(JobsOf(caused), UnorderedElementsAre("SUCCEEDED", "FINISHED"));
  EXPECT_THAT(caused, Each(Has(StrCat("origin: FIRE_ORIGIN_LISTENER data { key: 'own' } ",
                                      "cause_fire_id: '", cause.fire_id(), "'"))));

  Fail(worker, run());
  const v1::Fire retry = worker.NextFire();
  EXPECT_THAT(DueFires(worker), IsEmpty());
  Fail(worker, retry);
  EXPECT_THAT(JobsOf(DueFires(worker)), UnorderedElementsAre("FAILED", "FINISHED"));

  Report(worker, ResultOf(run(), v1::OUTCOME_DECLINED));
  Do("CancelFire", "fire_id: '" + run().fire_id() + "'");
  EXPECT_THAT(DueFires(worker), IsEmpty());
}

TEST_F(ListenerTest, RunsItsTargetOnceForEachFireThoughResultsRepeatOnTwoNodes) {
  constexpr size_t kFires = 200;
  const std::vector<RawWorker*> both = {&Worker(kFires / 2, 0), &Worker(kFires / 2, 1)};
  Do("PauseNamespace");
  Put(ScheduleMany("job", At(FromNow()), kFires));
  Do("AddJob", "job { name: 'target' handler: 'later' durable: true }");
  ASSERT_THAT(Listen("job", "target"), IsOk());
  Do("ResumeNamespace");

  const std::vector<Fires> held = {both[0]->NextFires(kFires / 2), both[1]->NextFires(kFires / 2)};
  std::multiset<std::string> causes;
  for (size_t i = 0; i < kFires; ++i) {
    const v1::Fire& fire = held[i % 2][i / 2];
    both[i % 2]->Finish(fire);
    both[i % 2]->Finish(fire);
    causes.emplace(fire.fire_id());
  }
  for (size_t i = 0; i < 2 * kFires; ++i) both[i % 2]->NextReceipt();
  node().Restart();

  EXPECT_THAT(History("target"), SizeIs(kFires));
  std::multiset<std::string> named;
  for (const v1::Fire& fire : Worker(kFires, 1, "later").NextFires(kFires)) {
    named.emplace(fire.cause_fire_id());
  }
  EXPECT_EQ(named, causes);
}

TEST_F(ListenerTest, OutlivesTheOneOffTriggersOfBothJobsUntilALostFireHasEnded) {
  RawWorker& worker = Worker();
  Put(Schedule("target", At(FromNow())));
  const v1::Fire own = worker.NextFire();
  Put(With(Schedule("job", At(FromNow())), "job { at_most_once: true }"));
  const v1::Fire watched = worker.NextFire();
  ASSERT_THAT(Listen("job", "target", "FAILED"), IsOk());
  Succeed(worker, own);
  Await("the target's trigger to be swept",
        [&] { return absl::IsNotFound(Try("GetTrigger", "name: 'target'")); });

  Report(worker, ResultOf(watched, v1::OUTCOME_INTERRUPTED));
  const v1::Fire caused = worker.NextFire();
  EXPECT_EQ(caused.cause_fire_id(), watched.fire_id());
  Succeed(worker, caused);
  AwaitSweep("job");
  AwaitSweep("target");
}

TEST_F(ListenerTest, ACycleIsRefusedButADiamondIsNot) {
  for (const char* name : {"a", "b", "c"}) AddJob(name);
  EXPECT_THAT(Listen("a", "b"), IsOk());
  EXPECT_THAT(Listen("b", "c", "FAILED"), IsOk());
  EXPECT_THAT(Listen("a", "c"), IsOk());
  EXPECT_THAT(Listen("a", "a"), IsStatus(kFailedPrecondition, "cycle"));
  EXPECT_THAT(Listen("c", "b", "SUCCEEDED"), IsStatus(kFailedPrecondition, "cycle"));
  Do("DeleteJobListener", "name: 'a to c'");
  EXPECT_THAT(Listen("c", "a"), IsStatus(kFailedPrecondition, "cycle"));

  EXPECT_THAT(Listen("a", "b"), IsOk());
  EXPECT_THAT(Listen("a", "b", "FAILED"), IsStatus(kAlreadyExists, "condition"));
  Do("PutJobListener", R"(replace: true listener { name: 'a to b' job_name: 'b' target_job_name: 'a'
                                                   condition: LISTENER_CONDITION_FAILED })");
  Do("DeleteJob", "name: 'c'");
  EXPECT_THAT(Ask<v1::ListJobListenersResponse>("ListJobListeners"),
              Has("listeners { name: 'a to b' job_name: 'b' target_job_name: 'a' }"));
}

TEST_F(ListenerTest, TheRunOfAPausedTargetIsRecordedAsSkipped) {
  RawWorker& worker = Worker();
  AddJob("job");
  AddJob("target");
  ASSERT_THAT(Listen("job", "target"), IsOk());
  Do("PauseJob", "name: 'target' reason: 'broken'");
  TriggerJob("job");
  Succeed(worker, worker.NextFire());
  const Records records = History("target");
  ASSERT_THAT(records, ElementsAre(Has("state: FIRE_STATE_SKIPPED origin: FIRE_ORIGIN_LISTENER")));
  EXPECT_THAT(records[0].reason(), HasSubstr("broken"));
  EXPECT_EQ(records[0].count(), 1);
}

}  // namespace
}  // namespace detent::test
