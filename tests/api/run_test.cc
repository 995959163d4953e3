// What a fire carries, what its result can do, and the policies for runs that go wrong.

#include <set>

#include "tests/api/api_fixture.h"

namespace detent::test {
namespace {

using FireTest = ApiTest;
using ResultTest = ApiTest;
using RetryTest = ApiTest;
using StopTest = ApiTest;

constexpr char kRetryAtOnce[] = "retry { max_retries: 1 initial_backoff { nanos: 1000000 } }";

template <typename Item>
std::string IdOf(const Item& item) {
  return StrCat("fire_id: '", item.fire_id(), "'");
}

TEST_F(FireTest, CarriesItsPreviousAndNextTimes) {
  const Times times = Series(FromNow(-Seconds(1)), Milliseconds(100), 3);
  Put(Schedule("job", Every(Milliseconds(100), times[0], 3)));
  const Fires fires = Worker().NextFires(3);
  EXPECT_EQ(TimesOf(fires), times);
  EXPECT_FALSE(fires[0].has_previous_fire_time());
  EXPECT_THAT(fires[1], Has(StrCat("origin: FIRE_ORIGIN_SCHEDULE previous_fire_time ",
                                   Stamp(times[0]), " next_fire_time ", Stamp(times[2]))));
  EXPECT_FALSE(fires[2].has_next_fire_time());
  EXPECT_THAT(GetTrigger("job"),
              Has("state: TRIGGER_STATE_COMPLETE previous_fire_time " + Stamp(times[2])));
}

TEST_F(FireTest, HasTheTriggersDataOverTheJobsFixedWhenItIsMade) {
  RawWorker& worker = Worker();
  const auto trigger = With(At(FromNow()), "data { key: 'b' value: 'trigger' } data { key: 'c' }");
  Put(With(Schedule("job", trigger, kHandler, {{"a", "job"}, {"b", "job"}, {"c", "job"}}),
           StrCat("job { payload: 'old' ", kRetryAtOnce, " }")));
  const Data merged = {{"a", "job"}, {"b", "trigger"}, {"c", ""}};
  const v1::Fire first = worker.NextFire();
  EXPECT_EQ(DataOf(first), merged);

  Do("AddJob", "replace: true job { name: 'job' handler: 'work' durable: true payload: 'new' }");
  Fail(worker, first, "set_job_data { key: 'a' value: 'result' }");
  const v1::Fire second = worker.NextFire();
  EXPECT_THAT(second, Has(IdOf(first) + "attempt: 2 payload: 'old'"));
  EXPECT_EQ(DataOf(second), merged);
}

TEST_F(FireTest, JitterDelaysFiresAndLeavesScheduledTimesAlone) {
  constexpr size_t kTriggers = 40;
  EagerWorker();
  const absl::Time start = FromNow();
  Put(ScheduleMany("brief", With(At(start), "jitter { seconds: 2 }"), kTriggers));
  const Records brief = api().AwaitHistory(kTriggers, v1::FIRE_STATE_SUCCEEDED);
  EXPECT_EQ(TimesOf(brief), Times(kTriggers, start));
  EXPECT_THAT(brief, testing::Contains(testing::ResultOf(
                         [](const auto& record) { return FromProto(record.start_time()); },
                         testing::Gt(start + Seconds(1)))));
}

TEST_F(FireTest, JitterDelaysTheSameTriggersEveryTimeAndIsNoMisfire) {
  constexpr size_t kTriggers = 40;
  const absl::Time start = FromNow(Hours(1));
  // Up to 20 hours of jitter, and a threshold of 11.
  const auto daily = With(Every(Hours(24), start), R"(
      jitter { seconds: 72000 } misfire_threshold { seconds: 39600 } misfire: MISFIRE_SKIP)");
  Put(ScheduleMany("job", daily, kTriggers));
  const auto fired_after = [&](absl::Duration span) {
    Rewind(span);
    RawWorker& worker = Worker();
    std::set<std::string> names;
    for (const v1::Fire& fire : DueFires(worker)) {
      names.emplace(fire.trigger_name());
      Succeed(worker, fire);
    }
    worker.Close();
    EXPECT_THAT(worker.AwaitEnd(), IsOk());
    return names;
  };
  const std::set<std::string> early = fired_after(Hours(11));
  const std::set<std::string> late = fired_after(Hours(10));
  EXPECT_GE(early.size(), kTriggers / 4);
  EXPECT_GE(late.size(), kTriggers / 4);
  EXPECT_EQ(early.size() + late.size(), kTriggers);
  EXPECT_EQ(fired_after(Hours(14)), early);
}

TEST_F(ResultTest, ChangesTheJobsDataForItsNextRun) {
  RawWorker& worker = Worker();
  const auto request = With(ScheduleMany("job", At(FromNow()), 2), R"(job {
      overlap: OVERLAP_QUEUE durable: true
      data { key: 'count' value: '0' } data { key: 'kept' value: 'yes' } data { key: 'gone' } })");
  Put(request);
  Succeed(worker, worker.NextFire(),
          "set_job_data { key: 'count' value: '1' } remove_job_data: 'gone'");
  const Data changed = {{"count", "1"}, {"kept", "yes"}};
  EXPECT_EQ(DataOf(worker.NextFire()), changed);

  EXPECT_EQ(Put(request).change(), v1::CHANGE_UNCHANGED);
  EXPECT_EQ(DataOf(GetJob("job")), changed);
}

TEST_F(ResultTest, KeepsTheEndOfItsOutputAndError) {
  constexpr size_t kKept = 16 * 1024;
  RawWorker& worker = Worker();
  AddJob("job");
  TriggerJob("job");
  v1::Result result = ResultOf(worker.NextFire(), v1::OUTCOME_FAILED);
  // The cut falls inside the euro sign.
  const std::string tail(kKept - 1, 'z');
  result.set_output("dropped \u20ac" + tail);
  result.set_error(std::string("nul\0'\"\\ \U0001F600", 12));
  Report(worker, result);

  const v1::FireRecord record = History("job").at(0);
  EXPECT_EQ(record.output(), tail);
  EXPECT_EQ(record.error(), result.error());
  EXPECT_EQ(record.worker_id(), worker.AwaitWelcome().worker_id());
  EXPECT_GE(FromProto(record.end_time()), FromProto(record.start_time()));
}

TEST_F(ResultTest, DecliningIsNeitherAFailureNorRetried) {
  RawWorker& worker = Worker();
  AddJob("job", StrCat(kRetryAtOnce, " pause_after_failures: 1"));
  TriggerJob("job");
  Report(worker, ResultOf(worker.NextFire(), v1::OUTCOME_DECLINED));
  EXPECT_THAT(History("job"), ElementsAre(IsAttempt(1, v1::FIRE_STATE_DECLINED)));
  EXPECT_FALSE(GetJob("job").has_pause());
}

TEST_F(ResultTest, CanRemoveOrBreakItsTriggerOrAllOfTheJobs) {
  RawWorker& worker = Worker();
  const auto states_after = [&](const std::string& action) {
    Put(With(Schedule(action, Every(Hours(1), FromNow())),
             StrCat("triggers { name: '", action, " too' at ", Stamp(kFuture), " }")));
    Succeed(worker, worker.NextFire(), "trigger_action: TRIGGER_ACTION_" + action);
    EXPECT_THAT(History(action), ElementsAre(IsAttempt(1, v1::FIRE_STATE_SUCCEEDED)));
    return Ask<v1::ListTriggersResponse>("ListTriggers", "job_name: '" + action + "'").triggers();
  };
  const Has broken("state: TRIGGER_STATE_ERROR");
  const Has untouched("state: TRIGGER_STATE_WAITING at " + Stamp(kFuture));
  EXPECT_THAT(states_after("UNSCHEDULE"), ElementsAre(untouched));
  EXPECT_THAT(states_after("UNSCHEDULE_ALL"), IsEmpty());
  EXPECT_THAT(states_after("ERROR"), ElementsAre(broken, untouched));
  EXPECT_THAT(states_after("ERROR_ALL"), ElementsAre(broken, broken));
}

TEST_F(ResultTest, ATriggerInErrorWaitsForAResetAndThenFollowsItsMisfireRule) {
  RawWorker& worker = Worker();
  const absl::Time start = FromNow();
  Put(Schedule("job", Every(Hours(1), start)));
  Fail(worker, worker.NextFire(), "trigger_action: TRIGGER_ACTION_ERROR");
  Rewind(Minutes(210));
  Do("PauseTrigger", "name: 'job'");
  const auto resumed = Ask<v1::Trigger>("ResumeTrigger", "name: 'job'");
  EXPECT_EQ(resumed.state(), v1::TRIGGER_STATE_ERROR);
  EXPECT_NE(resumed.state_reason(), "");
  EXPECT_THAT(DueFires(worker), IsEmpty());

  Do("ResetTrigger", "name: 'job'");
  EXPECT_EQ(TimeOf(worker.NextFire()), start - Minutes(30));
  EXPECT_THAT(History("job", v1::FIRE_STATE_MISSED), ElementsAre(Has("count: 2")));
}

TEST_F(RetryTest, WaitsGrowUpToTheirLimitAndEachAttemptIsListed) {
  RawWorker& worker = Worker();
  AddJob("job", R"(retry { max_retries: 3 jitter: 0 multiplier: 3
                           initial_backoff { seconds: 3600 } max_backoff { seconds: 18000 } })");
  const std::string id = IdOf(TriggerJob("job"));
  for (const absl::Duration wait : {Hours(1), Hours(3), Hours(5)}) {
    Fail(worker, worker.NextFire());
    const Records records = History("job");
    ASSERT_EQ(records.at(0).state(), v1::FIRE_STATE_PENDING);
    EXPECT_EQ(FromProto(records[0].start_time()) - FromProto(records.at(1).end_time()), wait);
    EXPECT_THAT(DueFires(worker), IsEmpty());
    Do("RetryFire", id);
  }
  const v1::Fire last = worker.NextFire();
  EXPECT_FALSE(last.recovering());
  Fail(worker, last);
  EXPECT_THAT(
      api().History(Proto<v1::ListFiredRequest>(id)),
      ElementsAre(IsAttempt(4, v1::FIRE_STATE_FAILED), IsAttempt(3, v1::FIRE_STATE_FAILED),
                  IsAttempt(2, v1::FIRE_STATE_FAILED), IsAttempt(1, v1::FIRE_STATE_FAILED)));
}

TEST_F(RetryTest, ByDefaultAWaitIsUpToAFifthLonger) {
  constexpr int kFires = 20;
  RawWorker& worker = Worker();
  Put(With(ScheduleMany("job", At(FromNow()), kFires),
           "job { retry { max_retries: 1 initial_backoff { seconds: 3000 } } }"));
  std::set<absl::Duration> waits;
  for (const v1::Fire& fire : worker.NextFires(kFires)) {
    Fail(worker, fire);
    const Records records = api().History(Proto<v1::ListFiredRequest>(IdOf(fire)));
    waits.insert(FromProto(records.at(0).start_time()) - FromProto(records.at(1).end_time()));
  }
  EXPECT_GT(waits.size(), kFires / 2);
  EXPECT_GE(*waits.begin(), Minutes(50));
  EXPECT_LE(*waits.rbegin(), Minutes(60));
}

TEST_F(RetryTest, AWaitingRetrySurvivesItsNodeAndItsOneOffTrigger) {
  RawWorker& leaving = Worker();
  Put(With(Schedule("job", At(FromNow()), kHandler, {{"plan", "pro"}}),
           "job { retry { max_retries: 1 } }"));
  const v1::Fire first = leaving.NextFire();
  leaving.Send(Proto<v1::WorkRequest>("drain: true"));
  Fail(leaving, first);
  node().Restart();

  const v1::Fire second = Worker().NextFire();
  EXPECT_THAT(second, Has(IdOf(first) + "attempt: 2 data { key: 'plan' value: 'pro' }"));
  const Records records = History("job");
  EXPECT_GE(FromProto(records.at(0).start_time()) - FromProto(records.at(1).end_time()),
            Seconds(1));
}

TEST_F(RetryTest, APermanentErrorIsRetriedOnlyOnRequestWithItsOriginalData) {
  RawWorker& worker = Worker();
  Put(With(Schedule("job", At(FromNow()), kHandler, {{"plan", "pro"}}),
           StrCat("job { ", kRetryAtOnce, " }")));
  const v1::Fire first = worker.NextFire();
  EXPECT_THAT(Try("RetryFire", IdOf(first)), IsStatus(kFailedPrecondition, "running"));
  Fail(worker, first, "permanent: true");
  AwaitSweep("job");
  EXPECT_THAT(History("job"), ElementsAre(IsAttempt(1, v1::FIRE_STATE_FAILED)));

  EXPECT_THAT(Ask<v1::FireRecord>("RetryFire", IdOf(first)), IsAttempt(2, v1::FIRE_STATE_PENDING));
  const v1::Fire second = worker.NextFire();
  EXPECT_THAT(second, Has(IdOf(first) + "attempt: 2 data { key: 'plan' value: 'pro' }"));
  Succeed(worker, second);
  EXPECT_THAT(Try("RetryFire", IdOf(first)), IsStatus(kFailedPrecondition, "SUCCEEDED"));
  EXPECT_THAT(Try("CancelFire", IdOf(first)), IsStatus(kFailedPrecondition, "SUCCEEDED"));
  EXPECT_THAT(Try("RetryFire", IdOf(first) + "namespace: 'other'"), IsStatus(kNotFound));
}

TEST_F(RetryTest, AJobPausesAfterSoManyFiresInARowFailedForGood) {
  RawWorker& worker = Worker();
  Put(With(Schedule("job", At(kFuture)),
           StrCat("job { pause_after_failures: 2 ", kRetryAtOnce, " }")));
  const auto fail_for_good = [&] {
    TriggerJob("job");
    Fail(worker, worker.NextFire());
    Fail(worker, worker.NextFire());
  };
  fail_for_good();
  EXPECT_EQ(GetJob("job").consecutive_failures(), 1);
  TriggerJob("job");
  Succeed(worker, worker.NextFire());
  fail_for_good();
  EXPECT_FALSE(GetJob("job").has_pause());
  fail_for_good();
  EXPECT_THAT(GetJob("job").pause().reason(), HasSubstr("failed"));
  EXPECT_EQ(GetTrigger("job").state(), v1::TRIGGER_STATE_PAUSED);

  Do("ResumeJob", "name: 'job'");
  fail_for_good();
  EXPECT_EQ(GetTrigger("job").state(), v1::TRIGGER_STATE_WAITING);
}

TEST_F(StopTest, F14_AHungHandlerTimesOutButExcludesItsJobUntilItStops) {
  RawWorker& worker = Worker();
  AddJob("job", StrCat("overlap: OVERLAP_QUEUE timeout { nanos: 300000000 } ", kRetryAtOnce));
  TriggerJob("job");
  const v1::Fire hung = worker.NextFire();
  EXPECT_THAT(hung, Has("timeout { nanos: 300000000 }"));
  EXPECT_THAT(worker.NextStop(), Has(IdOf(hung) + "attempt: 1"));
  EXPECT_THAT(DueFires(worker), IsEmpty());
  const Records records = History("job");
  ASSERT_THAT(records, ElementsAre(IsAttempt(2, v1::FIRE_STATE_PENDING),
                                   IsAttempt(1, v1::FIRE_STATE_TIMED_OUT)));
  EXPECT_GE(FromProto(records[1].end_time()) - FromProto(records[1].start_time()),
            Milliseconds(300));

  EXPECT_TRUE(Succeed(worker, hung, "set_job_data { key: 'stale' }").refused());
  EXPECT_THAT(worker.NextFire(), Has(IdOf(hung) + "attempt: 2"));
  EXPECT_THAT(DataOf(GetJob("job")), IsEmpty());
}

TEST_F(StopTest, F14_AHungHandlerIsCancelledThroughAnotherNodeAndKeepsItsSlot) {
  RawWorker& worker = Worker(1);
  RawWorker& marker = Worker(1, 0, "marker");
  AddJob("job", kRetryAtOnce);
  TriggerJob("job");
  const v1::Fire hung = worker.NextFire();
  const v1::FireRecord next = TriggerJob("job");

  const auto cancel = RequestFor("CancelFire", IdOf(hung) + "reason: 'it hangs'");
  const auto cancelled = NodeAt(1).api().Must<v1::FireRecord>(*cancel);
  EXPECT_THAT(cancelled, IsAttempt(1, v1::FIRE_STATE_CANCELLED));
  EXPECT_THAT(cancelled.reason(), HasSubstr("it hangs"));
  EXPECT_THAT(worker.NextStop(), Has(IdOf(hung)));
  Put(Schedule("marker", At(FromNow()), "marker"));
  marker.NextFire();
  EXPECT_THAT(History("job"), ElementsAre(IsAttempt(1, v1::FIRE_STATE_PENDING),
                                          IsAttempt(1, v1::FIRE_STATE_CANCELLED)));

  Fail(worker, hung);
  EXPECT_EQ(worker.NextFire().fire_id(), next.fire_id());
  EXPECT_THAT(History("job"), SizeIs(2));
}

TEST_F(StopTest, F14_AHandlerOfTheClientLibraryIsStoppedByItsTimeout) {
  const WorkerProcess& worker = StartWorker({.slots = 1, .lease = kPatience});
  Put(With(Schedule("hangs", At(FromNow(-Seconds(1))), kHandler, {{"sleep", "inf"}}),
           "job { timeout { nanos: 200000000 } }"));
  Put(Schedule("next", At(FromNow())));
  api().AwaitHistory(1, v1::FIRE_STATE_SUCCEEDED);
  EXPECT_THAT(History("hangs"), ElementsAre(IsAttempt(1, v1::FIRE_STATE_TIMED_OUT)));
  for (const Attempt& attempt : worker.Attempts()) {
    EXPECT_EQ(attempt.outcome, attempt.fire.job_name() == "hangs" ? "stopped" : "succeeded");
  }
}

TEST_F(StopTest, ATimeoutHoldsAfterItsWorkerMovesToAnotherNode) {
  const Node& other = NodeAt(1);
  RawWorker& before = Worker();
  AddJob("job", "timeout { seconds: 2 }");
  TriggerJob("job");
  const v1::Fire hung = before.NextFire();
  v1::WorkRequest hello = With(Hello(1), "hello { held { attempt: 1 " + IdOf(hung) + " } }");
  hello.mutable_hello()->set_resume_token(before.AwaitWelcome().resume_token());
  node().process().Kill();
  EXPECT_THAT(Register(other, hello).NextStop(), Has(IdOf(hung)));
  EXPECT_THAT(other.api().History(), ElementsAre(IsAttempt(1, v1::FIRE_STATE_TIMED_OUT)));
}

TEST_F(StopTest, ACancelledPendingFireNeverRuns) {
  AddJob("job");
  const std::string id = IdOf(TriggerJob("job"));
  Do("CancelFire", id);
  EXPECT_THAT(Ask<v1::FireRecord>("CancelFire", id), IsAttempt(1, v1::FIRE_STATE_CANCELLED));
  EXPECT_THAT(DueFires(Worker()), IsEmpty());
}

}  // namespace
}  // namespace detent::test
