// Filters and paging of the List methods, and how long history is kept.

#include <algorithm>
#include <set>

#include "tests/api/api_fixture.h"

namespace detent::test {
namespace {

using HistoryTest = ApiTest;

class ListTest : public ApiTest {
 protected:
  // The names on every page of a List method, each as GROUP/NAME where there are groups.
  template <typename Response, typename Items>
  Texts Names(const std::string& method, const Items& (Response::*items)() const,
              const std::string& filter) {
    Texts names;
    std::string token;
    do {
      const auto page = Ask<Response>(method, StrCat(filter, " page_token: '", token, "'"));
      for (const auto& item : (page.*items)()) {
        std::string& name = names.emplace_back(item.name());
        if constexpr (requires { item.group(); }) {
          if (item.group() != "DEFAULT") name = StrCat(item.group(), "/", name);
        }
      }
      token = page.next_page_token();
    } while (!token.empty());
    return names;
  }
  Texts Jobs(const std::string& filter) {
    return Names("ListJobs", &v1::ListJobsResponse::jobs, filter);
  }
  Texts Triggers(const std::string& filter) {
    return Names("ListTriggers", &v1::ListTriggersResponse::triggers, filter);
  }
};

TEST_F(ListTest, JobsAndTriggersComeByNameThenGroupUnderEveryFilter) {
  Put(With(Schedule("b", At(kFuture)), "job { group: 'x' }"));
  Put(With(Schedule("a%", At(kFuture), "other"), "job { group: 'y' }"));
  Put(Schedule("b", With(At(kFuture), "name: 'c' group: 'y'")));
  Put(Schedule("a_", At(kFuture)));
  Put(Schedule("ab", At(kFuture), "other"));
  Put(With(Schedule("hidden", At(kFuture)), "namespace: 'other'"));
  Do("PauseTrigger", "name: 'ab'");
  Do("PauseGroup", "group: 'x'");

  for (const std::string size : {"page_size: 1 ", "page_size: 2 ", ""}) {
    SCOPED_TRACE(size);
    EXPECT_THAT(Jobs(size), ElementsAre("y/a%", "a_", "ab", "b", "x/b"));
    EXPECT_THAT(Jobs(size + "group: 'DEFAULT'"), ElementsAre("a_", "ab", "b"));
    EXPECT_THAT(Jobs(size + "handler: 'other'"), ElementsAre("y/a%", "ab"));
    EXPECT_THAT(Jobs(size + "name_prefix: 'a'"), ElementsAre("y/a%", "a_", "ab"));
    EXPECT_THAT(Jobs(size + "name_prefix: 'a_'"), ElementsAre("a_"));
    EXPECT_THAT(Jobs(size + "name_prefix: 'a%'"), ElementsAre("y/a%"));
    EXPECT_THAT(Jobs(size + "name_prefix: 'a' handler: 'other' group: 'y'"), ElementsAre("y/a%"));
    EXPECT_THAT(Jobs(size + "namespace: 'unused'"), IsEmpty());

    EXPECT_THAT(Triggers(size), ElementsAre("y/a%", "a_", "ab", "x/b", "y/c"));
    EXPECT_THAT(Triggers(size + "group: 'y'"), ElementsAre("y/a%", "y/c"));
    EXPECT_THAT(Triggers(size + "group: 'DEFAULT'"), ElementsAre("a_", "ab"));
    EXPECT_THAT(Triggers(size + "job_name: 'b'"), ElementsAre("y/c"));
    EXPECT_THAT(Triggers(size + "job_name: 'b' job_group: 'x'"), ElementsAre("x/b"));
    EXPECT_THAT(Triggers(size + "job_group: 'DEFAULT'"), ElementsAre("a_", "ab", "y/c"));
    EXPECT_THAT(Triggers(size + "state: TRIGGER_STATE_PAUSED"), ElementsAre("ab", "x/b"));
    EXPECT_THAT(Triggers(size + "state: TRIGGER_STATE_WAITING group: 'DEFAULT'"),
                ElementsAre("a_"));
  }
}

TEST_F(ListTest, CalendarsAndListenersArePaged) {
  AddJob("job");
  AddJob("target");
  for (const std::string name : {"c", "a", "b"}) {
    Do("PutCalendar", "calendar { name: '" + name + "' annual { days: '12-25' } }");
    Do("PutJobListener", "listener { name: '" + name + R"(' job_name: 'job'
           target_job_name: 'target' condition: LISTENER_CONDITION_FAILED })");
  }
  EXPECT_THAT(Names("ListCalendars", &v1::ListCalendarsResponse::calendars, "page_size: 2"),
              ElementsAre("a", "b", "c"));
  EXPECT_THAT(Names("ListJobListeners", &v1::ListJobListenersResponse::listeners, "page_size: 2"),
              ElementsAre("a", "b", "c"));
}

TEST_F(ListTest, APageHolds100UnlessAskedAndNeverOver1000) {
  api().Must(Batch(Schedule("job", At(FromNow())), 1001));
  for (const auto& [request, size] : {std::pair("", 100), std::pair("page_size: 5000", 1000)}) {
    EXPECT_EQ(Ask<v1::ListJobsResponse>("ListJobs", request).jobs_size(), size);
    EXPECT_EQ(Ask<v1::ListTriggersResponse>("ListTriggers", request).triggers_size(), size);
  }
  Worker(1001).NextFires(1001);
  EXPECT_EQ(Ask<v1::ListFiredResponse>("ListFired").fires_size(), 100);
  EXPECT_EQ(Ask<v1::ListFiredResponse>("ListFired", "page_size: 5000").fires_size(), 1000);
}

TEST_F(ListTest, PagesOfLargeItemsStillFitADefaultClient) {
  constexpr int kTriggers = 300;
  const auto large = With(Schedule("large", At(kFuture)),
                          "job { payload: '" + std::string(1'000'000, 'p') + "' }");
  api().Must(Batch(large, 6));
  EXPECT_THAT(Jobs(""), SizeIs(6));

  const std::string text(16'000, 't');
  Put(ScheduleMany("job", With(At(FromNow()), "data { key: 'k' value: '" + text + "' }"),
                   kTriggers));
  EXPECT_THAT(Triggers("job_name: 'job' page_size: 1000"), SizeIs(kTriggers));

  RawWorker& worker = Worker();
  for (const v1::Fire& fire : worker.NextFires(kTriggers)) {
    v1::Result result = ResultOf(fire);
    result.set_output(text);
    worker.Send(result);
  }
  EXPECT_THAT(api().AwaitHistory(kTriggers, v1::FIRE_STATE_SUCCEEDED), SizeIs(kTriggers));
}

TEST_F(HistoryTest, EveryFilterCoversRunningAndPastAttempts) {
  RawWorker& worker = Worker();
  const Times at = Series(FromNow(-Seconds(10)), Seconds(1), 4);
  Put(Schedule("a", At(at[0])));
  Put(With(Schedule("a", With(At(at[1]), "name: 't' group: 'y'")), "job { group: 'x' }"));
  Put(Schedule("b", With(At(at[2]), "name: 't'")));
  Put(With(Schedule("c", At(at[3])), "job { group: 'x' }"));
  const Fires fires = worker.NextFires(4);
  const auto expect = [&](const std::string& filter, const Times& times) {
    for (const char* size : {" page_size: 1", ""}) {
      EXPECT_EQ(TimesOf(api().History(Proto<v1::ListFiredRequest>(filter + size))), times)
          << filter;
    }
  };

  for (const v1::Fire& fire : fires) {
    expect("", {at[3], at[2], at[1], at[0]});
    expect("job_name: 'a'", {at[0]});
    expect("job_name: 'a' job_group: 'x'", {at[1]});
    expect("job_group: 'x'", {at[3], at[1]});
    expect("trigger_name: 't'", {at[2]});
    expect("trigger_name: 't' trigger_group: 'y'", {at[1]});
    expect("trigger_group: 'DEFAULT'", {at[2], at[0]});
    expect("job_name: 'b' trigger_name: 'a'", {});
    expect(StrCat("start_time ", Stamp(at[1]), " end_time ", Stamp(at[3])), {at[2], at[1]});
    expect("start_time " + Stamp(at[2] + absl::Microseconds(1)), {at[3]});
    expect("end_time " + Stamp(at[1] + absl::Microseconds(1)), {at[1], at[0]});
    expect(StrCat("fire_id: '", fires[1].fire_id(), "'"), {at[1]});
    if (fire.job_name() == "c") break;
    (fire.job_name() == "a" ? Succeed : Fail)(worker, fire, "");
  }
  expect("state: FIRE_STATE_SUCCEEDED", {at[1], at[0]});
  expect("state: FIRE_STATE_SUCCEEDED job_group: 'x'", {at[1]});
  expect("state: FIRE_STATE_FAILED", {at[2]});
  expect("state: FIRE_STATE_RUNNING", {at[3]});
  expect("state: FIRE_STATE_PENDING", {});
}

TEST_F(HistoryTest, PagingNeitherSkipsNorRepeatsWhileFiresStartAndEnd) {
  constexpr size_t kFires = 300;
  RawWorker& worker = Worker();
  EagerWorker(1, "tick");
  Put(ScheduleMany("job", At(FromNow()), kFires));
  Fires running = worker.NextFires(kFires);
  Put(Schedule("tick", Every(Milliseconds(10), FromNow()), "tick"));

  Records listed;
  auto request = Proto<v1::ListFiredRequest>("page_size: 7");
  do {
    const auto page = nodes()[running.size() % 2].api().Must<v1::ListFiredResponse>(request);
    listed.insert(listed.end(), page.fires().begin(), page.fires().end());
    request.set_page_token(page.next_page_token());
    // Some end ahead of the reader and some behind it.
    for (int i = 0; i < 5 && !running.empty(); ++i) {
      std::swap(running[running.size() * i / 5], running.back());
      worker.Finish(running.back());
      running.pop_back();
    }
  } while (!request.page_token().empty());

  std::set<std::string> ids;
  for (const v1::FireRecord& record : listed) EXPECT_TRUE(ids.emplace(record.fire_id()).second);
  EXPECT_EQ(std::ranges::count(JobsOf(listed), "job"), kFires);
  EXPECT_TRUE(std::ranges::is_sorted(TimesOf(listed), std::greater()));
}

TEST_F(HistoryTest, IsKeptFor30DaysAfterTheEnd) {
  RawWorker& worker = Worker();
  for (const char* days : {"29", "31"}) {
    Put(Schedule(days, At(FromNow())));
    Succeed(worker, worker.NextFire());
  }
  sql().Run(R"sql(UPDATE qrtz_fire_history
                     SET sched_time = sched_time - 40 * 86400000::bigint,
                         end_time = end_time - job_name::bigint * 86400000)sql");
  Await("the older record to go", [&] { return History("31").empty(); });
  EXPECT_THAT(History("29"), SizeIs(1));
}

TEST_F(HistoryTest, AShortRetentionRemovesEndedRunsOnlyAndForgetsNoOneOff) {
  constexpr size_t kFires = 6000;
  StartNode({.flags = {"--history-retention", "2s"}});
  RawWorker& slow = Worker(1, 0, "slow");
  RawWorker& worker = EagerWorker();
  Put(Schedule("slow", At(FromNow()), "slow"));
  const auto request = ScheduleMany("job", At(FromNow()), kFires);
  Put(request);
  worker.NextFires(kFires);
  AwaitSweep("job");
  Await("the history to go", [&] {
    return Ask<v1::ListFiredResponse>("ListFired", "job_name: 'job' page_size: 1").fires().empty();
  });

  EXPECT_THAT(JobsOf(api().History()), ElementsAre("slow"));
  EXPECT_FALSE(Succeed(slow, slow.NextFire()).refused());
  EXPECT_EQ(Put(request).change(), v1::CHANGE_UNCHANGED);
}

}  // namespace
}  // namespace detent::test
