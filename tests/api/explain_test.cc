// Explain, ListUpcoming, ListWorkers and ListNodes.

#include <algorithm>
#include <random>

#include "tests/api/api_fixture.h"

namespace detent::test {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::Not;
using testing::Property;

testing::Matcher<const v1::Finding&> Says(v1::Cause cause, const std::string& part = "",
                                          const std::string& step = "") {
  return AllOf(Property(&v1::Finding::cause, cause), Property(&v1::Finding::text, HasSubstr(part)),
               Property(&v1::Finding::next_step, HasSubstr(step)));
}

class ExplainTest : public ApiTest {
 protected:
  std::vector<v1::Finding> Why(const std::string& job, const std::string& more = "") {
    const auto reply = Ask<v1::ExplainResponse>("Explain", StrCat("name: '", job, "' ", more));
    return {reply.findings().begin(), reply.findings().end()};
  }

  std::vector<v1::Finding> WhyAt(const std::string& job, absl::Time time) {
    return Why(job, "time " + Stamp(time));
  }
};

TEST_F(ExplainTest, AnIdleJobGivesItsScheduleAndNextTimeInItsZone) {
  Put(Schedule("job", With(Cron("0 0 9 1 1 ? 2100"), "cron { time_zone: 'Asia/Tokyo' }")));
  EXPECT_THAT(Why("job"), ElementsAre(Says(v1::CAUSE_NO_WORKER, "\"work\"", "Start a worker"),
                                      Says(v1::CAUSE_NOT_DUE, "Fri 2100-01-01 09:00 JST")));
  Worker();
  EXPECT_THAT(Ask<v1::ExplainResponse>("Explain", "name: 'job'"),
              Has("findings { cause: CAUSE_NOT_DUE } job { handler: 'work' } triggers { "
                  "schedule_text: 'At 09:00 on the 1st of January, in 2100 (Asia/Tokyo)' } "
                  "next_fire_time " +
                  Stamp(kFuture)));
  EXPECT_THAT(Why("job", "time_zone: 'UTC'"), ElementsAre(Says(v1::CAUSE_NOT_DUE, "00:00 UTC")));
  EXPECT_THAT(WhyAt("job", FromNow(-Hours(1))), ElementsAre(Says(v1::CAUSE_NOT_SCHEDULED)));
}

TEST_F(ExplainTest, EveryLayerOfPauseIsNamedWithItsReason) {
  Put(ScheduleMany("job", At(kFuture), 2));
  Do("PauseTrigger", "name: 'job-1' reason: 'one'");
  Do("PauseJob", "name: 'job' reason: 'two'");
  Do("PauseGroup", "of_jobs: true reason: 'three'");
  Do("PauseNamespace");
  const std::vector<v1::Finding> findings = Why("job");
  EXPECT_THAT(findings, testing::UnorderedElementsAre(
                            Says(v1::CAUSE_PAUSED, "\"one\"", "Resume the trigger."),
                            Says(v1::CAUSE_PAUSED, "\"two\"", "Resume the job."),
                            Says(v1::CAUSE_PAUSED, "\"three\"", "Resume the job group."),
                            Says(v1::CAUSE_PAUSED, "no reason", "Resume the namespace.")));
  EXPECT_THAT(findings, Contains(Has("pause { reason: 'two' } time " +
                                     Stamp(FromProto(GetJob("job").pause().pause_time())))));
  EXPECT_FALSE(Ask<v1::ExplainResponse>("Explain", "name: 'job'").has_next_fire_time());
}

TEST_F(ExplainTest, ADueJobWaitsForAWorkerAndThenForASlot) {
  Put(Schedule("hog", At(FromNow(-Seconds(2)))));
  const absl::Time due = FromNow(-Seconds(1));
  Put(Schedule("job", At(due)));
  EXPECT_THAT(Why("job"), ElementsAre(Says(v1::CAUSE_NO_WORKER, "has been waiting since")));
  RawWorker& worker = Worker(1);
  const v1::Fire hog = worker.NextFire();
  EXPECT_THAT(Why("job"),
              ElementsAre(Says(v1::CAUSE_NO_FREE_SLOT, "1 slot, and 1 is busy", "Add")));
  EXPECT_THAT(WhyAt("job", due), ElementsAre(Says(v1::CAUSE_NO_FREE_SLOT)));
  EXPECT_THAT(Why("hog").at(0), Says(v1::CAUSE_RUNNING, worker.AwaitWelcome().worker_id()));

  Succeed(worker, hog);
  Succeed(worker, worker.NextFire());
  Do("DeleteJob", "name: 'job'");
  EXPECT_THAT(Why("job"), ElementsAre(Says(v1::CAUSE_SUCCEEDED),
                                      Says(v1::CAUSE_NOT_SCHEDULED, "only its history")));
}

TEST_F(ExplainTest, ABlockedJobNamesTheRunInItsWayNowAndAfterwards) {
  const absl::Time first = FromNow(-Seconds(20));
  Put(With(Schedule("job", With(Every(Seconds(10), first, 2), "misfire: MISFIRE_FIRE_ALL")),
           "job { overlap: OVERLAP_QUEUE durable: true }"));
  RawWorker& worker = Worker();
  const v1::Fire running = worker.NextFire();
  const Has names_run("cause: CAUSE_BLOCKED fire { fire_id: '" + running.fire_id() + "' }");
  EXPECT_THAT(Why("job"), ElementsAre(names_run, Says(v1::CAUSE_RUNNING)));

  Succeed(worker, running);
  Succeed(worker, worker.NextFire());
  EXPECT_THAT(WhyAt("job", first + Seconds(10)), ElementsAre(names_run, Says(v1::CAUSE_SUCCEEDED)));
  EXPECT_THAT(WhyAt("job", first), ElementsAre(Says(v1::CAUSE_SUCCEEDED, "late")));
}

TEST_F(ExplainTest, ATimeSkippedForOverlapNamesTheRun) {
  AddJob("job", "overlap: OVERLAP_SKIP");
  RawWorker& worker = Worker();
  const std::string run = TriggerJob("job").fire_id();
  const v1::Fire fire = worker.NextFire();
  const absl::Time time = FromNow(Milliseconds(1));
  Do("AddTrigger", "trigger { job_name: 'job' at " + Stamp(time) + " }");
  api().AwaitHistory(1, v1::FIRE_STATE_SKIPPED);
  EXPECT_THAT(Why("job").at(0), Says(v1::CAUSE_BLOCKED, run));
  Fail(worker, fire, R"(error: 'exit code 1' output: 'one\ntwo\n')");
  EXPECT_THAT(Why("job").at(0), Says(v1::CAUSE_FAILED, R"("exit code 1" (its output ends "two"))"));
  EXPECT_THAT(WhyAt("job", time), ElementsAre(Says(v1::CAUSE_BLOCKED, run)));
}

TEST_F(ExplainTest, AFailureIsShownWithItsErrorWhileItIsRetriedAndAfterwards) {
  const absl::Time time = FromNow();
  Put(With(Schedule("job", At(time)),
           "job { durable: true retry { max_retries: 1 initial_backoff { seconds: 3600 } } }"));
  RawWorker& worker = Worker();
  const v1::Fire fire = worker.NextFire();
  Fail(worker, fire, "error: 'disk full'");
  EXPECT_THAT(Why("job").at(0), AllOf(Says(v1::CAUSE_RETRYING, "\"disk full\"", "retry it now"),
                                      Has("problem: true fire { attempt: 2 }")));
  EXPECT_THAT(Why("job"), Not(Contains(Says(v1::CAUSE_FAILED))));

  Do("RetryFire", "fire_id: '" + fire.fire_id() + "'");
  Fail(worker, worker.NextFire(), R"(error: 'Traceback:\n  File x\nKeyError: plan\n')");
  const auto failed = Says(v1::CAUSE_FAILED, "\"KeyError: plan\". Attempt 2", "retry");
  EXPECT_THAT(Why("job").at(0), failed);
  EXPECT_THAT(WhyAt("job", time), ElementsAre(failed));
}

TEST_F(ExplainTest, APastTimeWasMissedPausedOrIsForgotten) {
  const absl::Time start = FromNow(Hours(1)) - Hours(10) - Minutes(30);
  for (const char* job : {"late", "paused"}) {
    Put(Schedule(job, Every(Hours(1), start + Hours(10))));
  }
  Do("PauseJob", "name: 'paused' reason: 'audit'");
  Rewind(Hours(10));
  EXPECT_THAT(WhyAt("paused", start), ElementsAre(Says(v1::CAUSE_PAUSED, "audit", "Resume")));
  Do("ResumeJob", "name: 'paused'");
  RawWorker& worker = Worker();
  Succeed(worker, worker.NextFire());

  EXPECT_THAT(Why("late").at(0), Says(v1::CAUSE_MISSED, "The 9 times", "Backfill"));
  EXPECT_THAT(WhyAt("late", start + Hours(3)), ElementsAre(Says(v1::CAUSE_MISSED)));
  EXPECT_THAT(WhyAt("late", start + Minutes(200)),
              ElementsAre(Says(v1::CAUSE_MISSED), Says(v1::CAUSE_NOT_DUE, "not one of its times")));
  const absl::Time as_shown = absl::FromUnixSeconds(absl::ToUnixSeconds(start + Hours(9)));
  EXPECT_THAT(WhyAt("late", as_shown), ElementsAre(Says(v1::CAUSE_SUCCEEDED)));
  EXPECT_THAT(Why("paused"), ElementsAre(Says(v1::CAUSE_NOT_DUE)));
  EXPECT_THAT(WhyAt("paused", start + Hours(3)),
              ElementsAre(Says(v1::CAUSE_PAUSED, "audit", "Backfill")));
  sql().Run("DELETE FROM qrtz_fire_history");
  EXPECT_THAT(WhyAt("late", start + Hours(3)), ElementsAre(Says(v1::CAUSE_NO_RECORD)));
}

TEST_F(ExplainTest, AnExcludedTimeNamesItsCalendar) {
  Do("PutCalendar",
     "calendar { name: 'holidays' holiday { dates: ['2020-01-01', '2100-01-01'] } }");
  Put(Schedule("job", With(Cron("30 0 0 1,2 1 ? 2020,2100"),
                           "calendar_name: 'holidays' start_time { seconds: 1 }")));
  Worker();
  EXPECT_THAT(Why("job"), ElementsAre(Says(v1::CAUSE_EXCLUDED, "2100-01-01", "Change the calendar"),
                                      Says(v1::CAUSE_NOT_DUE, "2100-01-02")));
  // Asked without its seconds.
  EXPECT_THAT(WhyAt("job", absl::FromUnixSeconds(1'577'836'800)),
              ElementsAre(AllOf(Says(v1::CAUSE_EXCLUDED, "2020-01-01 00:00:30"),
                                Has("calendar_name: 'holidays'"))));
}

TEST_F(ExplainTest, ATriggerInErrorSaysWhy) {
  Put(Schedule("job", Every(Hours(1), FromNow())));
  RawWorker& worker = Worker();
  Succeed(worker, worker.NextFire(), "trigger_action: TRIGGER_ACTION_ERROR");
  EXPECT_THAT(Why("job").at(0), Says(v1::CAUSE_ERROR, "asked for the error state", "reset"));
}

TEST_F(ExplainTest, AMistypedNameGetsASuggestionButAnotherNumberDoesNot) {
  api().Must(Batch(Schedule("invoice", At(kFuture)), 300));
  Put(With(Schedule("billing", At(kFuture)), "job { group: 'finance' }"));
  for (const char* typo : {"biling", "Billing", "iblling", "billing"}) {
    EXPECT_THAT(Try("Explain", StrCat("name: '", typo, "'")),
                IsStatus(kNotFound, R"(did you mean "billing" in group "finance"?)"));
  }
  EXPECT_THAT(Try("PauseTrigger", "name: 'biling'"), IsStatus(kNotFound, "did you mean"));
  for (const char* other : {"invoice-300", "payroll"}) {
    EXPECT_THAT(Try("GetJob", StrCat("name: '", other, "'")),
                AllOf(IsStatus(kNotFound), Not(IsStatus(kNotFound, "did you mean"))));
  }
}

class UpcomingTest : public ApiTest {
 protected:
  std::vector<v1::UpcomingFire> Upcoming(const std::string& filters) {
    auto request = Proto<v1::ListUpcomingRequest>(filters);
    std::vector<v1::UpcomingFire> fires;
    do {
      const auto page = api().Must<v1::ListUpcomingResponse>(request);
      EXPECT_FALSE(page.truncated());
      fires.insert(fires.end(), page.fires().begin(), page.fires().end());
      request.set_page_token(page.next_page_token());
    } while (!request.page_token().empty());
    return fires;
  }
};

TEST_F(UpcomingTest, PagesOfAnySizeMergeEveryTimeOfEveryHandlerInOrder) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): failures must repeat.
  const auto up_to = [&](unsigned most) { return static_cast<int>(random() % most); };
  std::vector<std::pair<absl::Time, std::string>> expected;
  v1::BatchScheduleJobsRequest batch;
  for (int i = 0; i < 120; ++i) {
    const std::string name = StrCat("job-", up_to(1000), "-", i);
    const absl::Time start = kFuture + Minutes(up_to(12));
    const absl::Duration step = Minutes(1 + up_to(5));
    const int fires = 1 + up_to(4);
    *batch.add_requests() =
        Schedule(name, Every(step, start, fires), StrCat("handler-", std::min(up_to(40), 20)));
    for (const absl::Time time : Series(start, step, fires)) expected.emplace_back(time, name);
  }
  api().Must(batch);
  std::ranges::sort(expected);
  for (const int size : {7, 100, 1000}) {
    std::vector<std::pair<absl::Time, std::string>> listed;
    for (const v1::UpcomingFire& fire : Upcoming(StrCat("page_size: ", size))) {
      listed.emplace_back(TimeOf(fire), fire.job_name());
    }
    EXPECT_EQ(listed, expected) << size;
  }
  EXPECT_THAT(Upcoming("page_size: 50 max_times_per_trigger: 1"), SizeIs(120));
}

TEST_F(UpcomingTest, CalendarsPausesAndFiltersLeaveTimesOut) {
  Do("PutCalendar", "calendar { name: 'c' holiday { dates: '2100-01-02' } }");
  Put(Schedule("daily", With(Every(Hours(24), kFuture), "calendar_name: 'c'")));
  Put(With(Schedule("other", At(kFuture + Hours(1)), "elsewhere"), "job { group: 'g' }"));
  const std::string days = "end_time " + Stamp(kFuture + Hours(72));
  EXPECT_THAT(TimesOf(Upcoming(days)),
              ElementsAre(kFuture, kFuture + Hours(1), kFuture + Hours(48)));
  EXPECT_THAT(TimesOf(Upcoming(days + " start_time " + Stamp(kFuture + Hours(48)))),
              ElementsAre(kFuture + Hours(48)));
  EXPECT_THAT(JobsOf(Upcoming(days + " job_name: 'daily'")), ElementsAre("daily", "daily"));
  EXPECT_THAT(JobsOf(Upcoming(days + " job_group: 'g'")), ElementsAre("other"));
  EXPECT_THAT(JobsOf(Upcoming("handler: 'elsewhere'")), ElementsAre("other"));
  Do("PauseJob", "name: 'daily'");
  EXPECT_THAT(JobsOf(Upcoming("")), ElementsAre("other"));
  EXPECT_THAT(Upcoming("job_name: 'daily'"), IsEmpty());
  Do("PauseNamespace");
  EXPECT_THAT(Upcoming(""), IsEmpty());
}

TEST_F(UpcomingTest, AnOverdueTriggerIsListedOnceAndThenWithItsComingTimes) {
  const absl::Time start = FromNow(Minutes(30));
  Put(Schedule("job", With(Every(Hours(1), start), "jitter { seconds: 600 }")));
  Rewind(Hours(5));
  const auto fires = Upcoming("max_times_per_trigger: 3");
  ASSERT_THAT(TimesOf(fires), ElementsAre(start - Hours(5), start, start + Hours(1)));
  EXPECT_THAT(fires[0], Has("overdue: true no_worker: true"));
  EXPECT_FALSE(fires[1].overdue());
  const absl::Duration delay = FromProto(fires[0].due_time()) - TimeOf(fires[0]);
  EXPECT_GT(delay, absl::ZeroDuration());
  EXPECT_EQ(FromProto(fires[2].due_time()), TimeOf(fires[2]) + delay);
}

TEST_F(UpcomingTest, ACrowdBeyondTheLimitIsMarkedAsCut) {
  Put(ScheduleMany("job", At(kFuture), 20'001));
  const auto page = Ask<v1::ListUpcomingResponse>("ListUpcoming");
  EXPECT_THAT(page.fires(), SizeIs(100));
  EXPECT_TRUE(page.truncated());
}

TEST_F(UpcomingTest, ABacklogDoesNotHideThePeriodThatWasAskedFor) {
  Put(ScheduleMany("backlog", At(FromNow(-Hours(1))), 500));
  Put(Schedule("job", At(kFuture)));
  EXPECT_THAT(Ask<v1::ListUpcomingResponse>("ListUpcoming", "start_time " + Stamp(FromNow())),
              Has("fires { job_name: 'job' } truncated: true"));
}

using ClusterListTest = ApiTest;

TEST_F(ClusterListTest, WorkersAndNodesShowTheirSlots) {
  RawWorker& busy = Worker(3);
  Worker(5, 1, "other");
  AddJob("job");
  TriggerJob("job");
  busy.NextFire();
  const v1::Welcome welcome = busy.AwaitWelcome();
  const auto serving = Ask<v1::ListWorkersResponse>("ListWorkers", "handler: 'work'");
  ASSERT_THAT(serving.workers(),
              ElementsAre(Has("handlers: 'work' slots: 3 busy_slots: 1 lease { seconds: 60 } "
                              "worker_id: '" +
                              welcome.worker_id() + "'")));
  const auto& token = welcome.resume_token();
  EXPECT_THAT(serving.DebugString(), Not(HasSubstr(token.substr(0, token.find('.')))));

  const auto first = Ask<v1::ListWorkersResponse>("ListWorkers", "page_size: 1");
  const auto second = Ask<v1::ListWorkersResponse>(
      "ListWorkers", "page_size: 1 page_token: '" + first.next_page_token() + "'");
  EXPECT_EQ(first.workers(0).slots() + second.workers(0).slots(), 8);
  EXPECT_THAT(second.next_page_token(), IsEmpty());

  EXPECT_THAT(Ask<v1::ListNodesResponse>("ListNodes").nodes(),
              testing::UnorderedElementsAre(Has("workers: 1 slots: 3 busy_slots: 1 node_id: '" +
                                                serving.workers(0).node_id() + "'"),
                                            Has("workers: 1 slots: 5")));
  const auto elsewhere = Ask<v1::ListNodesResponse>("ListNodes", "namespace: 'unused'");
  EXPECT_THAT(elsewhere.nodes(), AllOf(SizeIs(2), Each(Property(&v1::NodeRecord::workers, 0))));
}

}  // namespace
}  // namespace detent::test
