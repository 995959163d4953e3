// Calls are safe to repeat (G1), no time fires twice (G2), and every time is accounted for (G3).

#include <google/protobuf/descriptor.pb.h>

#include <algorithm>
#include <future>
#include <random>
#include <set>

#include "tests/api/api_fixture.h"

namespace detent::test {
namespace {

using google::protobuf::Empty;
using RequestIdTest = ApiTest;
using AccountingTest = ApiTest;

struct Mutation {
  std::string method;
  std::string request;
  std::string (*call)(const Api&, const Message&);

  [[nodiscard]] std::unique_ptr<Message> WithId(const std::string& id) const {
    return RequestFor(method, StrCat(request, " request_id: '", id, "'"));
  }
};

template <typename Response>
std::string Answer(const Api& api, const Message& request) {
  return api.Must<Response>(request).ShortDebugString();
}

// They leave nothing behind, so any that ran again would fail, store something or answer otherwise.
std::vector<Mutation> EveryMutation(const std::string& fire_id) {
  const std::string at = "at " + Stamp(kFuture);
  const std::string schedule = "job { name: 'a' handler: 'work' } triggers { " + at + " }";
  return {
      {"ScheduleJob", schedule, Answer<v1::ScheduleJobResponse>},
      {"BatchScheduleJobs", "requests {" + schedule + "}", Answer<v1::BatchScheduleJobsResponse>},
      {"AddJob", "job { name: 'b' handler: 'work' durable: true }", Answer<v1::Job>},
      {"AddTrigger", "trigger { name: 't' job_name: 'b' " + at + " }", Answer<v1::Trigger>},
      {"RescheduleTrigger", "name: 't' trigger { priority: 1 " + at + " }", Answer<v1::Trigger>},
      {"ResetTrigger", "name: 't'", Answer<v1::Trigger>},
      {"PauseTrigger", "name: 't'", Answer<v1::Trigger>},
      {"ResumeTrigger", "name: 't'", Answer<v1::Trigger>},
      {"PauseJob", "name: 'b'", Answer<v1::Job>},
      {"ResumeJob", "name: 'b'", Answer<v1::Job>},
      {"PauseGroup", "group: 'g'", Answer<v1::Pause>},
      {"ResumeGroup", "group: 'g'", Answer<v1::ResumeGroupResponse>},
      {"PauseNamespace", "", Answer<v1::Pause>},
      {"ResumeNamespace", "", Answer<v1::ResumeNamespaceResponse>},
      {"TriggerJob", "name: 'b'", Answer<v1::FireRecord>},
      {"CancelFire", "fire_id: '" + fire_id + "'", Answer<v1::FireRecord>},
      {"RetryFire", "fire_id: '" + fire_id + "'", Answer<v1::FireRecord>},
      {"PutCalendar", "calendar { name: 'c' annual { days: '12-25' } }", Answer<v1::Calendar>},
      {"DeleteCalendar", "name: 'c'", Answer<Empty>},
      {"PutJobListener",
       "listener { name: 'l' job_name: 'a' target_job_name: 'b' "
       "condition: LISTENER_CONDITION_FAILED }",
       Answer<v1::JobListener>},
      {"DeleteJobListener", "name: 'l'", Answer<Empty>},
      {"Apply",
       "jobs { job { name: 'b' handler: 'work' } triggers { cron { expression: '@hourly' } } }",
       Answer<v1::ApplyResponse>},
      {"Backfill", "name: 'b' start_time " + Stamp(FromNow(-Hours(3))),
       Answer<v1::BackfillResponse>},
      {"CancelBackfill", "backfill_id: '1'", Answer<v1::CancelBackfillResponse>},
      {"UnscheduleTrigger", "name: 'a'", Answer<v1::UnscheduleTriggerResponse>},
      {"DeleteJob", "name: 'b'", Answer<Empty>},
  };
}

TEST_F(RequestIdTest, EveryMutationRepeatsItsFirstAnswerAndDoesNothing) {
  AddJob("b");
  const std::vector<Mutation> mutations = EveryMutation(TriggerJob("b").fire_id());
  std::map<std::string, std::string> answers;
  for (const Mutation& each : mutations) {
    answers[each.method] = each.call(api(), *each.WithId(each.method));
  }
  for (int i = 0; i < SchedulerService().method_count(); ++i) {
    const auto& method = *SchedulerService().method(i);
    EXPECT_NE(
        answers.contains(std::string(method.name())),
        method.options().idempotency_level() == google::protobuf::MethodOptions::NO_SIDE_EFFECTS)
        << method.name();
  }

  node().Restart();
  const Texts before = Snapshot();
  std::string foreign_id = mutations.back().method;
  for (const Mutation& each : mutations) {
    SCOPED_TRACE(each.method);
    EXPECT_EQ(each.call(api(), *each.WithId(each.method)), answers[each.method]);
    EXPECT_THAT(api().Call(*each.WithId(std::exchange(foreign_id, each.method))),
                IsStatus(kInvalidArgument, "request_id"));
    ASSERT_EQ(Snapshot(), before);
  }
}

TEST_F(RequestIdTest, RacingRepeatsOnThreeNodesMakeOneFire) {
  StartNodes(3);
  AddJob("job");
  const auto request = Proto<v1::TriggerJobRequest>("name: 'job' request_id: 'once'");
  std::vector<std::future<v1::FireRecord>> calls;
  for (size_t i = 0; i < 24; ++i) {
    calls.push_back(std::async(std::launch::async, [&api = nodes()[i % 3].api(), &request] {
      return api.Must<v1::FireRecord>(request);
    }));
  }
  std::set<std::string> ids;
  for (auto& call : calls) ids.emplace(call.get().fire_id());
  EXPECT_THAT(ids, SizeIs(1));
  EXPECT_THAT(History("job"), SizeIs(1));
}

TEST_F(RequestIdTest, AnIdIsNotUsedUpByAFailureOrInAnotherNamespace) {
  EXPECT_THAT(Try("TriggerJob", "name: 'job' request_id: 'id'"), IsStatus(kNotFound));
  AddJob("job");
  Do("PauseNamespace", "namespace: 'other' request_id: 'id'");
  Do("TriggerJob", "name: 'job' request_id: 'id'");
  EXPECT_THAT(History("job"), SizeIs(1));
}

TEST_F(RequestIdTest, TheRequestsOfABatchHaveIdsOfTheirOwn) {
  const auto alone = With(Schedule("alone", At(kFuture)), "request_id: 'first'");
  const auto batched = With(Schedule("batched", At(kFuture)), "request_id: 'second'");
  Put(alone);
  Do("DeleteJob", "name: 'alone'");

  v1::BatchScheduleJobsRequest batch;
  *batch.add_requests() = alone;
  *batch.add_requests() = batched;
  *batch.add_requests() = Schedule("bad", Cron("0 0 0 1 1 ? 2001"));
  EXPECT_THAT(api().Call(batch), IsStatus(kInvalidArgument));
  batch.mutable_requests()->RemoveLast();
  api().Must(batch);
  EXPECT_THAT(Ask<v1::ListJobsResponse>("ListJobs"), Has("jobs { name: 'batched' }"));

  Do("DeleteJob", "name: 'batched'");
  api().Must(batch);
  EXPECT_EQ(Put(batched).change(), v1::CHANGE_CREATED);
  batch.mutable_requests(1)->mutable_job()->set_handler("other");
  EXPECT_THAT(api().Call(batch), IsStatus(kInvalidArgument, "requests[1].request_id"));
  EXPECT_THAT(Snapshot(), IsEmpty());
}

// Checks that the history covers each time of a schedule once, from its start to its latest record.
void ExpectUnbroken(Records records, absl::Time start, absl::Duration interval) {
  ASSERT_THAT(records, testing::Not(IsEmpty()));
  std::ranges::reverse(records);
  absl::Time next = start;
  std::string before;
  for (const v1::FireRecord& record : records) {
    const std::string text = record.ShortDebugString();
    ASSERT_EQ(TimeOf(record), next) << text << "\nfollows " << before;
    next += interval * std::max<int64_t>(record.count(), 1);
    if (record.attempt() == 0) {
      ASSERT_EQ(FromProto(record.last_scheduled_time()), next - interval) << text;
    }
    before = text;
  }
}

TEST_F(AccountingTest, EachTimeCountsOnceHoweverOftenItsTriggerIsReplacedOrRecreated) {
  constexpr absl::Duration kInterval = Milliseconds(5);
  constexpr unsigned kSeed = 20300101;
  SCOPED_TRACE(StrCat("seed ", kSeed));
  std::seed_seq seed{kSeed};
  std::mt19937 random(seed);
  RawWorker& first = EagerWorker(0);
  RawWorker& second = EagerWorker(1);
  const absl::Time start = FromNow();
  const v1::Trigger tick = With(Every(kInterval, start), "misfire_threshold { seconds: 3600 }");
  Put(Schedule("tick", tick));

  for (int round = 0; round < 80; ++round) {
    const Api& through = nodes()[random() % 2].api();
    v1::Trigger changed = With(tick, StrCat("priority: ", round));
    const auto change = random() % 4;
    if (change == 0) through.Must(*RequestFor("DeleteJob", "name: 'tick'"));
    if (change == 1) through.Must(*RequestFor("UnscheduleTrigger", "name: 'tick'"));
    if (change == 2) *changed.mutable_end_time() = ToProto(kFuture + Hours(round));
    through.Must(With(Schedule("tick", changed), "replace: true"));
  }
  Await("some fires", [&] { return first.fire_count() + second.fire_count() > 1; });
  Do("DeleteJob", "name: 'tick'");
  Await("the runs to end", [&] { return History("tick", v1::FIRE_STATE_RUNNING).empty(); });

  ExpectUnbroken(History("tick"), start, kInterval);
  EXPECT_THAT(History("tick", v1::FIRE_STATE_SUCCEEDED),
              SizeIs(first.fire_count() + second.fire_count()));
}

TEST_F(AccountingTest, ATimeThatFiredIsSpentForEveryLaterTriggerOfTheName) {
  RawWorker& worker = Worker();
  const absl::Time start = FromNow(-Seconds(1));
  Put(Schedule("job", Every(Hours(1), start)));
  Succeed(worker, worker.NextFire());

  for (const v1::Trigger& again : {Every(Hours(1), start), Every(Hours(2), start)}) {
    Do("DeleteJob", "name: 'job'");
    Put(Schedule("job", again));
    EXPECT_THAT(DueFires(worker), IsEmpty());
    EXPECT_GT(NextTime("job"), start);
  }
  Do("DeleteJob", "name: 'job'");
  EXPECT_THAT(api().Call(Schedule("job", At(start))), IsStatus(kAlreadyExists));
  EXPECT_THAT(History("job"), SizeIs(1));
}

TEST_F(AccountingTest, TimesRecordedAsSkippedAreNeitherCountedAgainNorFiredByASuccessor) {
  const absl::Time start = FromNow(-Minutes(150));
  const v1::Trigger hourly = With(Every(Hours(1), start), "misfire_threshold { seconds: 36000 }");
  Put(Schedule("job", hourly));
  Do("DeleteJob", "name: 'job'");
  Put(Schedule("job", hourly));
  Put(With(Schedule("job", With(hourly, "end_time " + Stamp(kFuture))), "replace: true"));
  DueFires(Worker());
  ExpectUnbroken(History("job"), start, Hours(1));
}

TEST_F(AccountingTest, SkippedRunsAreNotMergedAcrossARunningFireOfARecreatedTrigger) {
  const auto request =
      With(Schedule("job", Every(Milliseconds(100), FromNow())), "job { overlap: OVERLAP_SKIP }");
  const auto await_skip_after = [&](const v1::Fire& fire) {
    Await("a later time to be skipped", [&] {
      const Records skipped = History("job", v1::FIRE_STATE_SKIPPED);
      return std::ranges::any_of(skipped, [&](const v1::FireRecord& record) {
        return FromProto(record.last_scheduled_time()) > TimeOf(fire) + Milliseconds(300);
      });
    });
  };
  RawWorker& worker = Worker();
  Put(request);
  const v1::Fire first = worker.NextFire();
  await_skip_after(first);
  Succeed(worker, first);
  const v1::Fire running = worker.NextFire();
  Do("UnscheduleTrigger", "name: 'job'");
  Put(request);
  await_skip_after(running);

  for (const v1::FireRecord& record : History("job", v1::FIRE_STATE_SKIPPED)) {
    EXPECT_FALSE(TimeOf(record) <= TimeOf(running) &&
                 TimeOf(running) <= FromProto(record.last_scheduled_time()));
  }
}

TEST_F(AccountingTest, AOneOffThatWasDeletedBeforeItsTimeCanBeScheduledAgain) {
  const auto request = Schedule("job", At(kFuture));
  Put(request);
  Do("DeleteJob", "name: 'job'");
  EXPECT_EQ(Put(request).change(), v1::CHANGE_CREATED);
  EXPECT_EQ(NextTime("job"), kFuture);
  EXPECT_THAT(History("job"), IsEmpty());
}

TEST_F(AccountingTest, TheOwedTimesOfATriggerThatGoesAreOneSkippedRecord) {
  const absl::Time start = FromNow(Minutes(30));
  for (const char* name : {"deleted", "unscheduled", "rescheduled", "omitted"}) {
    Put(Schedule(name, Every(Hours(1), start)));
  }
  Rewind(Hours(5));
  Do("DeleteJob", "name: 'deleted'");
  Do("UnscheduleTrigger", "name: 'unscheduled'");
  Do("RescheduleTrigger", "name: 'rescheduled' trigger { at " + Stamp(kFuture) + "}");
  Put(With(Schedule("omitted", With(At(kFuture), "name: 'another'")), "replace: true"));

  const Records records = api().History();
  EXPECT_THAT(JobsOf(records),
              testing::UnorderedElementsAre("deleted", "unscheduled", "rescheduled", "omitted"));
  for (const v1::FireRecord& record : records) {
    EXPECT_THAT(record, IsRun(v1::FIRE_STATE_SKIPPED, start - Hours(5), start - Hours(1), 5));
    EXPECT_EQ(record.trigger_name(), record.job_name());
    EXPECT_EQ(record.attempt(), 0);
    EXPECT_NE(record.reason(), "");
  }
}

TEST_F(AccountingTest, TimesSkippedOneByOneMergeIntoOneRecordUntilAFireIntervenes) {
  constexpr absl::Duration kInterval = Milliseconds(50);
  RawWorker& worker = Worker();
  const absl::Time start = FromNow();
  Put(With(Schedule("job", Every(kInterval, start)), "job { overlap: OVERLAP_SKIP }"));
  const auto await_skips_after = [&](const v1::Fire& fire) {
    Await("skipped times", [&] { return NextTime("job") > TimeOf(fire) + 10 * kInterval; });
  };
  const v1::Fire first = worker.NextFire();
  await_skips_after(first);
  Succeed(worker, first);
  const v1::Fire second = worker.NextFire();
  await_skips_after(second);

  const Records records = History("job");
  EXPECT_THAT(
      records,
      ElementsAre(
          Has("state: FIRE_STATE_SKIPPED scheduled_time " + Stamp(TimeOf(second) + kInterval)),
          IsAttempt(1, v1::FIRE_STATE_RUNNING),
          IsRun(v1::FIRE_STATE_SKIPPED, start + kInterval, TimeOf(second) - kInterval,
                (TimeOf(second) - start) / kInterval - 1),
          IsAttempt(1, v1::FIRE_STATE_SUCCEEDED)));
  ExpectUnbroken(records, start, kInterval);
}

}  // namespace
}  // namespace detent::test
