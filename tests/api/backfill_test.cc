// Backfills: order, skipping, what holds them up, and what ends them.

#include "tests/api/api_fixture.h"

namespace detent::test {
namespace {

class BackfillTest : public ApiTest {
 protected:
  // An hourly job whose next time is half an hour away.
  void PutHourly(const std::string& more = "") {
    Put(With(Schedule("job", Every(Hours(1), next_)), more));
  }

  // Its latest past times.
  [[nodiscard]] Times Past(int count) const {
    return Series(next_ - Hours(count), Hours(1), count);
  }

  [[nodiscard]] std::string RequestOver(int hours, const std::string& more = "") const {
    return StrCat("name: 'job' start_time ", Stamp(next_ - Hours(hours)), " ", more);
  }

  std::string Begin(int hours, const std::string& more = "") {
    return Ask<v1::BackfillResponse>("Backfill", RequestOver(hours, more)).backfill().backfill_id();
  }

  v1::GetBackfillResponse Get(const std::string& id, const std::string& more = "") {
    return Ask<v1::GetBackfillResponse>("GetBackfill", StrCat("backfill_id: '", id, "' ", more));
  }

  v1::BackfillRecord AwaitEnd(const std::string& id) {
    Await("the backfill's end", [&] { return Get(id).backfill().has_finish_time(); });
    return Get(id).backfill();
  }

  const absl::Time next_ = FromNow(Minutes(30));
};

TEST_F(BackfillTest, RunsEveryTimeInOrderOneAtATimeEvenFromBeforeTheTrigger) {
  auto request = Schedule("job", With(Every(Hours(1), next_), "data { key: 'b' value: '2' }"),
                          kHandler, {{"a", "1"}});
  Put(request);
  const Texts before = Snapshot();
  EXPECT_THAT(Ask<v1::BackfillResponse>("Backfill", RequestOver(4, "dry_run: true")).backfill(),
              Has("total: 4 waiting: 4"));
  EXPECT_EQ(Snapshot(), before);

  const std::string id = Begin(4);
  EXPECT_THAT(Get(id).backfill().state_reason(), HasSubstr("no worker"));
  RawWorker& worker = Worker();
  for (const absl::Time time : Past(4)) {
    const Fires fires = DueFires(worker);
    ASSERT_THAT(fires,
                ElementsAre(Has(StrCat("origin: FIRE_ORIGIN_BACKFILL scheduled_time ", Stamp(time),
                                       " previous_fire_time ", Stamp(time - Hours(1))))));
    EXPECT_EQ(DataOf(fires[0]), (Data{{"a", "1"}, {"b", "2"}}));
    Succeed(worker, fires[0]);
  }
  EXPECT_THAT(Get(id).backfill(), Has("state: BACKFILL_STATE_SUCCEEDED total: 4 succeeded: 4"));
  EXPECT_EQ(NextTime("job"), next_);

  const auto page = Get(id, "start_index: 1 page_size: 2");
  EXPECT_THAT(page, Has("times { index: 1 state: BACKFILL_TIME_STATE_SUCCEEDED } times {}"));
  EXPECT_THAT(Get(id, "start_index: 1 page_token: '" + page.next_page_token() + "'").times(),
              ElementsAre(Has("index: 3")));
}

TEST_F(BackfillTest, SkipsWhatHasSucceededUnlessToldOtherwise) {
  PutHourly();
  Rewind(Hours(3));
  RawWorker& worker = Worker();
  const v1::Fire scheduled = worker.NextFire();
  Succeed(worker, scheduled);
  // A success stands for its time under any later name of the trigger.
  Put(With(Schedule("job", With(Every(Hours(1), next_), "name: 'renamed'")), "replace: true"));

  const std::string first = Begin(3);
  Fail(worker, worker.NextFire(), "error: 'no data'");
  Succeed(worker, worker.NextFire());
  EXPECT_THAT(
      Get(first),
      Has(StrCat(R"pb(
                   backfill { state: BACKFILL_STATE_FAILED failed: 1 succeeded: 1 skipped: 1 }
                   times { state: BACKFILL_TIME_STATE_FAILED reason: "no data" }
                   times { state: BACKFILL_TIME_STATE_SUCCEEDED })pb",
                 "times { state: BACKFILL_TIME_STATE_SKIPPED fire_id: '", scheduled.fire_id(),
                 "' }")));

  const std::string second = Begin(3);
  const v1::Fire again = worker.NextFire();
  EXPECT_EQ(TimeOf(again), Past(3)[0]);
  Succeed(worker, again);
  EXPECT_THAT(Get(second).backfill(), Has("state: BACKFILL_STATE_SUCCEEDED skipped: 2"));

  const std::string third = Begin(3, "rerun_succeeded: true parallelism: 3");
  EXPECT_EQ(TimesOf(DueFires(worker)), Past(3));
  const auto newest = Ask<v1::ListBackfillsResponse>("ListBackfills", "page_size: 2");
  EXPECT_THAT(newest, Has(StrCat("backfills { backfill_id: '", third, "' } backfills {}")));
  EXPECT_THAT(Ask<v1::ListBackfillsResponse>("ListBackfills",
                                             "page_token: '" + newest.next_page_token() + "'"),
              Has("backfills { backfill_id: '" + first + "' }"));
}

TEST_F(BackfillTest, TwoTriggersWithTheSameTimeEachGetTheirRun) {
  Put(ScheduleMany("job", Every(Hours(1), next_), 2));
  EagerWorker();
  EXPECT_THAT(AwaitEnd(Begin(2, "trigger_name: 'job-0'")), Has("succeeded: 2"));
  EXPECT_THAT(AwaitEnd(Begin(2)), Has("total: 4 succeeded: 2 skipped: 2"));
}

TEST_F(BackfillTest, ARetryIsWaitedForAndALaterOneMendsTheOutcome) {
  PutHourly("job { retry { max_retries: 1 initial_backoff {} } }");
  RawWorker& worker = Worker();
  const std::string id = Begin(3, "stop_on_failure: true");
  Fail(worker, worker.NextFire());
  const v1::Fire retry = worker.NextFire();
  EXPECT_THAT(retry, Has("attempt: 2 scheduled_time " + Stamp(Past(3)[0])));
  Fail(worker, retry);
  EXPECT_THAT(Get(id), Has("backfill { state: BACKFILL_STATE_FAILED failed: 1 cancelled: 2 } "
                           "times {} times { state: BACKFILL_TIME_STATE_CANCELLED } times {}"));

  Do("RetryFire", "fire_id: '" + retry.fire_id() + "'");
  Succeed(worker, worker.NextFire());
  EXPECT_THAT(Get(id).backfill(), Has("succeeded: 1 cancelled: 2"));
  EXPECT_EQ(Get(id).backfill().failed(), 0);
  EXPECT_THAT(DueFires(worker), IsEmpty());
}

TEST_F(BackfillTest, GoesOnThroughAnotherNodeWhenItsNodeIsKilled) {
  PutHourly();
  Node& doomed = NodeAt(1);
  const std::string id = doomed.api()
                             .Must<v1::BackfillResponse>(*RequestFor("Backfill", RequestOver(20)))
                             .backfill()
                             .backfill_id();
  doomed.process().Kill();
  RawWorker& worker = EagerWorker();
  EXPECT_THAT(AwaitEnd(id), Has("succeeded: 20"));
  EXPECT_EQ(TimesOf(worker.received().fires()), Past(20));
}

// They share one test because each waits for the review that comes every few seconds.
TEST_F(BackfillTest, WaitsForAPauseAndForWhateverMayYetRunTheSameTime) {
  PutHourly();
  Rewind(Hours(2));
  Put(Schedule("paused", Every(Hours(1), next_), "other"));
  Do("PauseJob", "name: 'paused' reason: 'audit'");
  const auto paused =
      Ask<v1::BackfillResponse>("Backfill", "name: 'paused' start_time " + Stamp(Past(1)[0]));
  EXPECT_THAT(paused.backfill(), Has("waiting: 1 state_reason: 'job \"paused\" is paused: audit'"));
  const std::string behind = Begin(2);
  EXPECT_THAT(Get(behind).backfill().state_reason(), HasSubstr("may yet fire"));

  RawWorker& worker = Worker();
  const v1::Fire scheduled = worker.NextFire();
  const std::string twin = Begin(1);
  EXPECT_THAT(Get(twin).backfill().state_reason(), HasSubstr(scheduled.fire_id()));
  Succeed(worker, scheduled);
  Do("ResumeJob", "name: 'paused'");
  EagerWorker(0, "other");

  const v1::Fire missed = worker.NextFire();
  EXPECT_EQ(TimeOf(missed), Past(2)[0]);
  Succeed(worker, missed);
  EXPECT_THAT(AwaitEnd(behind), Has("succeeded: 1 skipped: 1"));
  EXPECT_THAT(AwaitEnd(twin), Has("skipped: 1"));
  EXPECT_THAT(AwaitEnd(paused.backfill().backfill_id()), Has("succeeded: 1"));
}

TEST_F(BackfillTest, KeepsToTheJobsLimitAndLetsItsScheduleGoFirst) {
  PutHourly("job { overlap: OVERLAP_QUEUE }");
  RawWorker& worker = Worker();
  Begin(3, "parallelism: 3");
  const Fires first = DueFires(worker);
  ASSERT_THAT(first, SizeIs(1));
  Do("AddTrigger", "trigger { name: 'now' job_name: 'job' at " + Stamp(FromNow(-Seconds(1))) + "}");
  Succeed(worker, first[0]);
  EXPECT_THAT(DueFires(worker), ElementsAre(Has("trigger_name: 'now'")));
}

TEST_F(BackfillTest, CancellingOrDeletingTheJobStartsNothingMore) {
  PutHourly();
  RawWorker& worker = Worker(1);
  const std::string id = Begin(5, "parallelism: 2");
  const v1::Fire running = worker.NextFire();
  EXPECT_THAT(Ask<v1::CancelBackfillResponse>("CancelBackfill",
                                              "backfill_id: '" + id + "' reason: 'wrong month'"),
              Has("backfill { state: BACKFILL_STATE_CANCELLED running: 1 cancelled: 4 "
                  "state_reason: 'cancelled: wrong month' }"));
  Succeed(worker, running);
  EXPECT_THAT(AwaitEnd(id), Has("state: BACKFILL_STATE_CANCELLED succeeded: 1"));

  const std::string orphan = Begin(4);
  const v1::Fire last = worker.NextFire();
  Do("DeleteJob", "name: 'job'");
  PutHourly();
  Succeed(worker, last);
  EXPECT_THAT(AwaitEnd(orphan), Has("state: BACKFILL_STATE_CANCELLED cancelled: 3"));
  EXPECT_THAT(DueFires(worker), IsEmpty());
}

TEST_F(BackfillTest, RefusesTimesOfWhichTheHistoryNoLongerKnows) {
  constexpr int kFortyDays = 40 * 24;
  PutHourly();
  // A new job cannot have run then.
  Do("Backfill", RequestOver(kFortyDays, "dry_run: true"));
  Rewind(Hours(kFortyDays));
  RawWorker& worker = Worker();
  Succeed(worker, worker.NextFire());
  EXPECT_THAT(Try("Backfill", RequestOver(kFortyDays)),
              IsStatus(kFailedPrecondition, "rerun_succeeded"));
  Do("Backfill", RequestOver(kFortyDays, "rerun_succeeded: true dry_run: true"));
  EXPECT_THAT(Try("Backfill", RequestOver(50'001)), IsStatus(kInvalidArgument, "shorter parts"));
}

TEST_F(BackfillTest, IsDeletedWithTheHistory) {
  PutHourly();
  EagerWorker();
  const std::string id = Begin(2);
  AwaitEnd(id);
  sql().Run("UPDATE qrtz_backfills SET finish_time = 1");
  StartNode();
  Await("its times to go",
        [&] { return sql().Number("SELECT count(*) FROM qrtz_backfill_times") == 0; });
  EXPECT_THAT(Try("GetBackfill", "backfill_id: '" + id + "'"), IsStatus(kNotFound));
}

}  // namespace
}  // namespace detent::test
