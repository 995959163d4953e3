// Defining, repeating, replacing and removing jobs and triggers.

#include "tests/api/api_fixture.h"

namespace detent::test {
namespace {

using ScheduleTest = ApiTest;
using BatchTest = ApiTest;

TEST_F(ScheduleTest, FillsInTheDefaults) {
  Do("ScheduleJob", R"(job { name: 'bill' group: 'money' handler: 'work' }
                       triggers { cron { expression: '0 0 0 1 1 ? 2100' } }
                       triggers { name: 'other' cron { expression: '@yearly' } })");
  EXPECT_THAT(GetTrigger("bill", "money"),
              Has(R"(name: 'bill' group: 'money' job_name: 'bill' job_group: 'money' priority: 5
                     handler: 'work' cron { time_zone: 'UTC' } misfire: MISFIRE_FIRE_LATEST
                     state: TRIGGER_STATE_WAITING)"));
  EXPECT_EQ(NextTime("bill", "money"), kFuture);
  EXPECT_THAT(Ask<v1::Trigger>("GetTrigger", "namespace: 'default' name: 'other' group: 'DEFAULT'"),
              Has("job_name: 'bill' job_group: 'money'"));
}

TEST_F(ScheduleTest, ByDefaultRunsOverlapAndAFailureIsNeitherRetriedNorTheEnd) {
  RawWorker& worker = Worker();
  const absl::Time start = FromNow(-Seconds(1));
  Put(Schedule("job", Every(Milliseconds(100), start)));
  const Fires both = worker.NextFires(2);
  EXPECT_FALSE(both[0].exclusive());
  EXPECT_FALSE(both[0].has_timeout());
  Fail(worker, both[0]);

  const absl::Time failed = absl::Now();
  while (TimeOf(worker.NextFire()) < failed) {
  }
  EXPECT_THAT(History("job"), Each(Has("attempt: 1")));
  EXPECT_THAT(TimesOf(History("job", v1::FIRE_STATE_FAILED)), ElementsAre(start));
}

TEST_F(ScheduleTest, RepeatCountIsTheFiresAfterTheFirst) {
  EagerWorker();
  Put(Schedule("four",
               Proto<v1::Trigger>("simple { interval { nanos: 5000000 } repeat_count: 3 }")));
  Put(Schedule("one", Proto<v1::Trigger>("simple { repeat_count: 0 }")));
  AwaitSweep("four");
  AwaitSweep("one");
  EXPECT_THAT(History("four"), SizeIs(4));
  EXPECT_THAT(History("one"), SizeIs(1));
}

TEST_F(ScheduleTest, ATriggerNameOfAnotherJobIsRefused) {
  const v1::Trigger shared = With(At(kFuture), "name: 'shared'");
  Put(Schedule("owner", shared));
  AddJob("rival");
  const Texts before = Snapshot();
  const auto refused = IsStatus(kAlreadyExists, "owner");
  EXPECT_THAT(api().Call(Schedule("new", shared)), refused);
  EXPECT_THAT(api().Call(With(Schedule("new", shared), "replace: true")), refused);
  EXPECT_THAT(
      Try("AddTrigger", StrCat("replace: true trigger { name: 'shared' job_name: 'rival' at ",
                               Stamp(kFuture), "}")),
      refused);
  EXPECT_EQ(Snapshot(), before);
}

TEST_F(ScheduleTest, AnIdenticalRequestChangesNothing) {
  for (const char* schedule :
       {"at { seconds: 4102444800 nanos: 1 }", "simple { repeat_count: 0 }",
        "simple { interval { seconds: 3600 } }", "cron { expression: ' 0 0  9 ? * mon ' }",
        "calendar_interval { interval: 1 unit: UNIT_MONTH time_zone: 'europe/berlin' }",
        "daily_time_interval { interval: 1 unit: UNIT_HOUR days_of_week: ['TUE', 'MON'] }"}) {
    SCOPED_TRACE(schedule);
    const auto request = With(Schedule(schedule, Proto<v1::Trigger>(schedule), kHandler,
                                       {{"a", "1"}, {"b", "2"}, {"c", "3"}}),
                              "job { retry { max_retries: 2 } payload: 'x' }");
    EXPECT_EQ(Put(request).change(), v1::CHANGE_CREATED);
    const Texts before = Snapshot();
    EXPECT_EQ(NodeAt(1).api().Must<v1::ScheduleJobResponse>(request).change(),
              v1::CHANGE_UNCHANGED);
    EXPECT_EQ(Put(With(request, "replace: true")).change(), v1::CHANGE_UNCHANGED);
    EXPECT_EQ(Snapshot(), before);
  }
}

TEST_F(ScheduleTest, ADifferentRequestIsToldWhatDiffers) {
  const v1::Trigger daily = Cron("@daily");
  const auto stored = Schedule("job", daily);
  Put(stored);
  const Texts before = Snapshot();
  const std::pair<v1::ScheduleJobRequest, std::string> cases[] = {
      {Schedule("job", daily, "other"), "handler"},
      {Schedule("job", daily, kHandler, {{"plan", "pro"}}), "data"},
      {With(stored, "job { payload: 'x' }"), "payload"},
      {With(stored, "job { overlap: OVERLAP_SKIP }"), "overlap"},
      {With(stored, "job { timeout { seconds: 1 } }"), "timeout"},
      {Schedule("job", Cron("@hourly")), "@hourly"},
      {Schedule("job", With(daily, "cron { time_zone: 'Asia/Tokyo' }")), "Asia/Tokyo"},
      {Schedule("job", With(daily, "priority: 0")), "priority"},
      {Schedule("job", With(daily, "name: 'renamed'")), "trigger"},
      {With(stored, "triggers { name: 'second' cron { expression: '@daily' } }"), "second"},
  };
  for (const auto& [request, difference] : cases) {
    EXPECT_THAT(api().Call(request), IsStatus(kAlreadyExists, difference));
  }
  EXPECT_EQ(Snapshot(), before);
}

TEST_F(ScheduleTest, AnIdenticalOneOffDoesNotFireAgainWhileRunningFinishedOrSwept) {
  RawWorker& worker = Worker();
  const auto request = Schedule("job", At(FromNow()));
  const auto expect_no_change = [&] {
    EXPECT_THAT(Put(request),
                Has("change: CHANGE_UNCHANGED triggers { state: TRIGGER_STATE_COMPLETE }"));
    EXPECT_THAT(DueFires(worker), IsEmpty());
  };
  Put(request);
  const v1::Fire fire = worker.NextFire();
  expect_no_change();
  Succeed(worker, fire);
  expect_no_change();
  AwaitSweep("job");
  expect_no_change();
  EXPECT_THAT(Try("GetJob", "name: 'job'"), IsStatus(kNotFound));
  EXPECT_THAT(History("job"), ElementsAre(IsAttempt(1, v1::FIRE_STATE_SUCCEEDED)));
}

TEST_F(ScheduleTest, ARequestStaysIdenticalAfterOneOfItsTriggersWasSwept) {
  RawWorker& worker = Worker();
  auto request = ScheduleMany("job", At(kFuture), 3);
  *request.mutable_triggers(0)->mutable_at() = ToProto(FromNow());
  request.mutable_triggers(1)->mutable_simple()->set_repeat_count(0);
  Put(request);
  for (const v1::Fire& fire : worker.NextFires(2)) Succeed(worker, fire);
  Await("the sweep", [&] { return sql().Number("SELECT count(*) FROM qrtz_triggers") == 1; });

  EXPECT_EQ(Put(request).change(), v1::CHANGE_UNCHANGED);
  EXPECT_EQ(Put(With(request, "replace: true job { description: 'new' }")).change(),
            v1::CHANGE_UPDATED);
  EXPECT_THAT(DueFires(worker), IsEmpty());
}

TEST_F(ScheduleTest, AFinishedJobsNameIsFreeBeforeTheSweepAsAfterIt) {
  RawWorker& worker = Worker();
  for (const char* name : {"added", "scheduled"}) {
    Put(With(Schedule(name, At(FromNow(-Seconds(1)))), "job { pause_after_failures: 1 }"));
    Fail(worker, worker.NextFire());
  }
  EXPECT_THAT(Try("AddJob", "job { name: 'added' handler: 'other' durable: true }"), IsOk());
  EXPECT_THAT(Put(Schedule("scheduled", At(kFuture))),
              Has("change: CHANGE_CREATED triggers { state: TRIGGER_STATE_WAITING }"));
}

TEST_F(ScheduleTest, ADifferentOneOffCannotHaveATimeThatFired) {
  RawWorker& worker = Worker();
  const v1::Trigger once = At(FromNow());
  Put(Schedule("job", once));
  Succeed(worker, worker.NextFire());
  AwaitSweep("job");

  const auto different = Schedule("job", once, kHandler, {{"plan", "pro"}});
  EXPECT_THAT(api().Call(different), IsStatus(kAlreadyExists));
  EXPECT_THAT(Put(With(different, "replace: true")),
              Has("triggers { state: TRIGGER_STATE_COMPLETE }"));
  EXPECT_THAT(DueFires(worker), IsEmpty());
}

TEST_F(ScheduleTest, AFinishedNameIsFreeForANewTimeEvenAnEarlierOne) {
  RawWorker& worker = Worker();
  const absl::Time now = FromNow();
  const Times times = {now - Minutes(2), now - Minutes(1), now - Minutes(3)};
  for (const absl::Time time : times) {
    const Data data = {{"for", absl::FormatTime(time)}};
    EXPECT_EQ(Put(Schedule("job", At(time), kHandler, data)).change(), v1::CHANGE_CREATED);
    const v1::Fire fire = worker.NextFire();
    EXPECT_EQ(TimeOf(fire), time);
    EXPECT_EQ(DataOf(fire), data);
    Succeed(worker, fire);
  }
  const auto first = Schedule("job", At(times[0]), kHandler, {{"for", absl::FormatTime(times[0])}});
  EXPECT_EQ(Put(first).change(), v1::CHANGE_UNCHANGED);
  EXPECT_THAT(DueFires(worker), IsEmpty());
}

TEST_F(ScheduleTest, ReplaceDeletesOmittedTriggersAndKeepsPausesProgressAndRuns) {
  RawWorker& worker = Worker();
  auto request = Schedule("job", Proto<v1::Trigger>("simple { interval { seconds: 3600 } }"));
  *request.add_triggers() = With(Cron("0 0 0 1 1 ? 2100"), "name: 'paused'");
  *request.add_triggers() = With(At(kFuture), "name: 'omitted' group: 'old'");
  Put(request);
  const v1::Fire running = worker.NextFire();
  Do("PauseTrigger", "name: 'paused' reason: 'own'");
  Do("PauseJob", "name: 'job' reason: 'whole'");

  request.mutable_triggers()->RemoveLast();
  request.mutable_triggers(1)->mutable_cron()->set_expression("0 0 1 1 1 ? 2100");
  EXPECT_THAT(Put(With(request, "replace: true job { description: 'new' }")),
              Has("change: CHANGE_UPDATED removed_triggers { name: 'omitted' group: 'old' }"));

  EXPECT_THAT(Try("GetTrigger", "name: 'omitted' group: 'old'"), IsStatus(kNotFound));
  EXPECT_THAT(GetJob("job"), Has("description: 'new' pause { reason: 'whole' }"));
  Do("ResumeJob", "name: 'job'");
  EXPECT_THAT(GetTrigger("paused"), Has("state: TRIGGER_STATE_PAUSED pauses { reason: 'own' }"));
  EXPECT_EQ(NextTime("paused"), kFuture + Hours(1));
  EXPECT_EQ(NextTime("job"), TimeOf(running) + Hours(1));
  EXPECT_FALSE(Succeed(worker, running).refused());
  EXPECT_THAT(History("job"), ElementsAre(IsAttempt(1, v1::FIRE_STATE_SUCCEEDED)));
}

TEST_F(ScheduleTest, ANewHandlerTakesOverTheJobsTriggers) {
  Put(Schedule("job", At(FromNow()), "old"));
  RawWorker& worker = Worker();
  Do("AddJob", "replace: true job { name: 'job' handler: 'work' }");
  EXPECT_THAT(worker.NextFire(), Has("job_name: 'job' handler: 'work'"));
}

TEST_F(ScheduleTest, F2_ATriggerReplacedWhileAcquiredFollowsItsNewSchedule) {
  RawWorker& worker = Worker();
  const absl::Time start = FromNow(Seconds(2));
  Put(Schedule("job", Every(Hours(1), start)));
  // A trigger is acquired only briefly, so a busy machine may replace it just after its time.
  while (sql().Text("SELECT trigger_state FROM qrtz_triggers") != "ACQUIRED" &&
         absl::Now() < start) {
    absl::SleepFor(Milliseconds(1));
  }
  Put(With(Schedule("job", Every(Milliseconds(300), start)), "replace: true"));
  EXPECT_EQ(TimesOf(worker.NextFires(4)), Series(start, Milliseconds(300), 4));
}

TEST_F(ScheduleTest, APastOneOffFiresNowUnlessOver30DaysOld) {
  RawWorker& worker = Worker();
  const absl::Time old = FromNow(-Hours(30 * 24 - 1));
  Put(Schedule("old", At(old)));
  EXPECT_THAT(api().Call(Schedule("older", At(old - Hours(2)))),
              IsStatus(kInvalidArgument, "30 days"));
  EXPECT_THAT(TimesOf(DueFires(worker)), ElementsAre(old));
}

TEST_F(ScheduleTest, ARepeatingTriggerThatBeganLongAgoBeginsWithItsNextTime) {
  RawWorker& worker = Worker();
  const absl::Time start = FromNow(-Minutes(150));
  Put(Schedule("long ago", Every(Hours(1), start)));
  Put(Schedule("lately", With(Every(Hours(1), start), "misfire_threshold { seconds: 10800 }")));
  EXPECT_EQ(TimesOf(DueFires(worker)), Series(start, Hours(1), 3));
  EXPECT_THAT(History("long ago"), IsEmpty());
  EXPECT_EQ(NextTime("long ago"), start + Hours(3));
}

TEST_F(ScheduleTest, AScheduleThatCanNeverFireIsRefused) {
  for (const v1::Trigger& trigger :
       {Cron("0 0 0 30 2 ?"), Cron("0 0 0 1 1 ? 2001"), Every(Hours(1), FromNow(-Hours(9)), 3),
        With(Every(Hours(1), kFuture), "end_time " + Stamp(kFuture)),
        With(Cron("@daily"), "end_time " + Stamp(FromNow(-Hours(1))))}) {
    EXPECT_THAT(api().Call(Schedule("job", trigger)), IsStatus(kInvalidArgument, "never"))
        << trigger.ShortDebugString();
  }
  EXPECT_THAT(Snapshot(), IsEmpty());
}

TEST_F(ScheduleTest, F12_ATriggerWithoutAWorkerWaitsVisiblyAndThenRuns) {
  RawWorker& other = Worker();
  const absl::Time due = FromNow();
  Put(With(Schedule("job", At(due), "absent"), "job { retry { max_retries: 1 } }"));
  EXPECT_THAT(DueFires(other), IsEmpty());
  const v1::Trigger waiting = GetTrigger("job");
  EXPECT_EQ(waiting.state(), v1::TRIGGER_STATE_WAITING);
  EXPECT_THAT(waiting.state_reason(), testing::AllOf(HasSubstr("worker"), HasSubstr("absent")));
  EXPECT_THAT(Ask<v1::ListTriggersResponse>("ListTriggers").triggers(0).state_reason(),
              HasSubstr("absent"));
  EXPECT_THAT(History("job"), IsEmpty());

  EXPECT_THAT(Worker(1, 1, "absent").NextFire(), Has("attempt: 1 scheduled_time " + Stamp(due)));
}

TEST_F(ScheduleTest, AJobGoesWithItsLastTriggerUnlessDurable) {
  Put(ScheduleMany("plain", At(kFuture), 2));
  Put(With(Schedule("durable", At(kFuture)), "job { durable: true }"));
  const auto deletes_job = [&](const std::string& trigger) {
    return Ask<v1::UnscheduleTriggerResponse>("UnscheduleTrigger", "name: '" + trigger + "'")
        .job_deleted();
  };
  EXPECT_FALSE(deletes_job("plain-0"));
  EXPECT_TRUE(deletes_job("plain-1"));
  EXPECT_FALSE(deletes_job("durable"));
  EXPECT_THAT(Ask<v1::ListJobsResponse>("ListJobs"), Has("jobs { name: 'durable' }"));
}

TEST_F(ScheduleTest, AddJobAddTriggerAndRescheduleEachChangeOnlyTheirPart) {
  AddJob("job");
  const std::string add =
      "trigger { name: 'new year' job_name: 'job' cron { expression: '0 0 0 1 1 ? 2100' } }";
  Do("AddTrigger", add);
  Do("PauseTrigger", "name: 'new year'");
  const Texts before = Snapshot();
  Do("AddTrigger", add);
  AddJob("job");
  const std::string changed = "job { name: 'job' handler: 'other' durable: true }";
  EXPECT_THAT(Try("AddJob", changed), IsStatus(kAlreadyExists, "handler"));
  EXPECT_THAT(
      Try("AddTrigger", "trigger { name: 'new year' job_name: 'job' at " + Stamp(kFuture) + "}"),
      IsStatus(kAlreadyExists, "cron"));
  EXPECT_EQ(Snapshot(), before);

  Do("AddJob", changed + " replace: true");
  EXPECT_EQ(NextTime("new year"), kFuture);
  const std::string later = Stamp(kFuture + Hours(1));
  Do("RescheduleTrigger", "name: 'new year' trigger { at " + later + "}");
  EXPECT_THAT(GetTrigger("new year"),
              Has(StrCat("job_name: 'job' handler: 'other' state: TRIGGER_STATE_PAUSED at ", later,
                         " next_fire_time ", later)));
}

TEST_F(ScheduleTest, DeleteJobCancelsPendingFiresAndLetsRunningOnesFinishOnce) {
  RawWorker& worker = Worker(1);
  Put(With(Schedule("job", At(kFuture)), "job { retry { max_retries: 3 } }"));
  TriggerJob("job");
  const v1::Fire running = worker.NextFire();
  TriggerJob("job");
  Do("DeleteJob", "name: 'job'");

  EXPECT_THAT(Try("GetTrigger", "name: 'job'"), IsStatus(kNotFound));
  EXPECT_FALSE(Fail(worker, running).refused());
  EXPECT_THAT(History("job"), ElementsAre(IsAttempt(1, v1::FIRE_STATE_CANCELLED),
                                          IsAttempt(1, v1::FIRE_STATE_FAILED)));
}

TEST_F(ScheduleTest, TriggerJobMakesAMarkedFireAndLeavesTheScheduleAlone) {
  Put(Schedule("job", At(kFuture), kHandler, {{"a", "job"}, {"b", "job"}}));
  const auto record =
      Ask<v1::FireRecord>("TriggerJob", "name: 'job' data { key: 'b' value: 'call' }");
  EXPECT_THAT(History("job"),
              ElementsAre(Has("state: FIRE_STATE_PENDING origin: FIRE_ORIGIN_MANUAL")));

  const v1::Fire fire = Worker().NextFire();
  EXPECT_EQ(fire.fire_id(), record.fire_id());
  EXPECT_EQ(fire.origin(), v1::FIRE_ORIGIN_MANUAL);
  EXPECT_EQ(fire.trigger_name(), "");
  EXPECT_EQ(DataOf(fire), (Data{{"a", "job"}, {"b", "call"}}));
  EXPECT_EQ(NextTime("job"), kFuture);
}

TEST_F(BatchTest, TenThousandRequestsAreAnsweredInOrder) {
  Put(Schedule("job-7", At(kFuture)));
  const auto batch = Batch(Schedule("job", At(kFuture)), 10'000);
  const auto reply = api().Must<v1::BatchScheduleJobsResponse>(batch);
  ASSERT_EQ(reply.responses_size(), 10'000);
  for (int i = 0; i < reply.responses_size(); ++i) {
    ASSERT_EQ(reply.responses(i).change(), i == 7 ? v1::CHANGE_UNCHANGED : v1::CHANGE_CREATED);
    ASSERT_EQ(reply.responses(i).triggers(0).name(), batch.requests(i).job().name());
    ASSERT_EQ(FromProto(reply.responses(i).triggers(0).next_fire_time()), kFuture);
  }
  EXPECT_EQ(sql().Number("SELECT count(*) FROM qrtz_triggers"), 10'000);
  EXPECT_THAT(api().Call(Batch(Schedule("more", At(kFuture)), 10'001)),
              IsStatus(kInvalidArgument, "requests"));
}

TEST_F(BatchTest, OneBadRequestIsNamedAndStoresNone) {
  Put(Schedule("taken", At(kFuture)));
  Put(Schedule("overdue", Every(Hours(1), FromNow())));
  const Texts before = Snapshot();
  const std::pair<v1::ScheduleJobRequest, absl::StatusCode> cases[] = {
      {Schedule("bad", Cron("0 61 * * * ?")), kInvalidArgument},
      {Schedule("never", Cron("0 0 0 1 1 ? 2001")), kInvalidArgument},
      {With(Schedule("elsewhere", At(kFuture)), "namespace: 'other'"), kInvalidArgument},
      {Schedule("taken", Cron("@daily")), kAlreadyExists},
      {Schedule("job-3", Cron("@daily")), kAlreadyExists},
      {Schedule("lost", With(At(kFuture), "calendar_name: 'none'")), kNotFound},
  };
  for (const auto& [bad, code] : cases) {
    auto batch = With(Batch(Schedule("job", At(kFuture)), 1200), "namespace: 'default'");
    *batch.mutable_requests(0) = With(Schedule("overdue", At(kFuture)), "replace: true");
    *batch.mutable_requests(1100) = bad;
    EXPECT_THAT(api().Call(batch), IsStatus(code, "requests[1100]")) << bad.job().name();
    ASSERT_EQ(Snapshot(), before);
  }
}

TEST_F(BatchTest, LaterRequestsSeeEarlierOnes) {
  v1::BatchScheduleJobsRequest batch;
  *batch.add_requests() = Schedule("job", With(At(kFuture), "name: 'first'"));
  *batch.add_requests() = batch.requests(0);
  *batch.add_requests() =
      With(Schedule("job", With(At(kFuture), "name: 'second'")), "replace: true");
  *batch.add_requests() = Schedule("heir", With(At(kFuture), "name: 'first'"));
  EXPECT_THAT(api().Must<v1::BatchScheduleJobsResponse>(batch),
              Has(R"(responses { change: CHANGE_CREATED }
                     responses { change: CHANGE_UNCHANGED }
                     responses { change: CHANGE_UPDATED removed_triggers { name: 'first' } }
                     responses { change: CHANGE_CREATED })"));
  EXPECT_THAT(Ask<v1::ListTriggersResponse>("ListTriggers"),
              Has(R"(triggers { name: 'first' job_name: 'heir' }
                     triggers { name: 'second' job_name: 'job' })"));
}

TEST_F(BatchTest, AJobWithThousandsOfTriggersIsDeletedInStepsAndAnsweredOnce) {
  Put(ScheduleMany("job", At(kFuture), 5000));
  const int64_t turns = sql().Number("SELECT count(*) FROM qrtz_events");
  Do("DeleteJob", "name: 'job' request_id: 'id'");
  EXPECT_THAT(Snapshot(), IsEmpty());
  EXPECT_EQ(sql().Number("SELECT count(*) FROM qrtz_events"), turns + 3);
  Do("DeleteJob", "name: 'job' request_id: 'id'");
}

}  // namespace
}  // namespace detent::test
