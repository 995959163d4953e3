// Detent beside real Quartz.
#include <algorithm>
#include <iterator>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "tests/quartz/quartz_fixture.h"

namespace detent::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

std::string MillisText(absl::Time time) { return std::to_string(absl::ToUnixMillis(time)); }

class JavaTest : public QuartzTest {
 protected:
  void AwaitDetentRun(const std::string& job, int64_t count = 1) {
    Await("a run of " + job, [&] { return CountOf(DetentRuns(), job) >= count; });
  }

  std::string PreviewOf(const v1::Trigger& trigger, int count) {
    v1::PreviewScheduleRequest request;
    *request.mutable_trigger() = trigger;
    request.set_count(count);
    std::vector<std::string> times;
    const auto response = api().Must<v1::PreviewScheduleResponse>(request);
    for (const auto& time : response.fire_times()) times.push_back(MillisText(FromProto(time)));
    return absl::StrJoin(times, " ");
  }
};

TEST_F(JavaTest, FromJavaToDetentAndBackNoTimeIsFiredTwiceOrLost) {
  constexpr absl::Duration kStep = absl::Milliseconds(500);
  std::vector<std::string> jobs;
  for (int i = 0; i < 24; ++i) jobs.push_back(absl::StrCat(i % 4 == 0 ? "alone-" : "job-", i));
  const auto await_all = [&](const auto& runs) {
    Await("every job to run", [&] {
      const std::vector<JobRun> done = runs();
      return std::ranges::all_of(jobs,
                                 [&](const std::string& job) { return CountOf(done, job) >= 3; });
    });
  };

  JavaApp& before = StartJava({.use_properties = true});
  for (const std::string& job : jobs) before.Do({"every", job, "500"});
  before.Do({"start"});
  await_all([&] { return before.Runs(); });
  EXPECT_THAT(Adopt("default"), Fails("Nothing was changed"));
  before.Do({"stop"});

  ASSERT_THAT(Adopt("default"), Succeeds("useProperties=true"));
  StartNodes(2);
  StartJavaWorker();
  v1::ScheduleJobRequest added =
      Schedule("added", Every(kStep, FromNow()), kJavaHandler, {{"by", "Detent"}});
  added.mutable_triggers(0)->set_misfire(v1::MISFIRE_FIRE_ALL);
  api().Must(added);
  jobs.emplace_back("added");
  JavaApp& after = StartJava({.use_properties = true});
  await_all([&] { return DetentRuns(); });

  // Detent's nodes and worker stay up.
  ASSERT_THAT(Release("default"), Succeeds());
  const std::vector<JobRun> by_detent = DetentRuns();
  after.Do({"start"});
  await_all([&] { return after.Runs(); });
  after.Do({"stop"});
  EXPECT_THAT(after.process().Output(), HasSubstr("by=Detent:String"));
  EXPECT_EQ(DetentRuns(), by_detent);

  std::vector<JobRun> all = by_detent;
  for (const JavaApp* java : {&before, &after})
    std::ranges::copy(java->Runs(), std::back_inserter(all));
  ExpectUnbroken(all, kStep);
}

TEST_F(JavaTest, AJavaApplicationGoesOnWriting) {
  JavaApp& java = StartJava({.role = "writer", .zone = "Asia/Tokyo"});
  java.Do({"daily", "first"});
  ASSERT_THAT(Adopt("default", {"--java-time-zone", "Asia/Tokyo"}), Succeeds());
  StartJavaWorker();

  for (const std::string end : {"rollback", "commit"}) {
    java.Do({"begin"});
    java.Do({"at", end, MillisText(FromNow())});
    java.Do({end});
  }
  AwaitDetentRun("commit");
  EXPECT_EQ(CountOf(DetentRuns(), "rollback"), 0);

  java.Do({"daily", "morning"});
  EXPECT_EQ(PreviewOf(GetTrigger("morning"), 3), java.Do({"times", "morning", "3"}));
  java.Do({"make-alone", "morning"});
  EXPECT_EQ(GetTrigger("morning").handler(), kJavaAloneHandler);
  EXPECT_EQ(sql().Text("SELECT handler FROM qrtz_triggers WHERE job_name = 'morning'"),
            kJavaAloneHandler);

  // Each side lifts the other's pauses.
  java.Do({"cron", "mail.tick", "*/0 * * * * ?"});
  AwaitDetentRun("mail.tick");
  java.Do({"pause", "mail.tick"});
  EXPECT_THAT(GetTrigger("mail.tick", "mail").state_reason(), HasSubstr("by Java"));
  api().Must(Proto<v1::ResumeTriggerRequest>("name: 'mail.tick' group: 'mail'"));
  EXPECT_EQ(java.Do({"state", "mail.tick"}), "NORMAL");
  java.Do({"pause-group", "mail"});
  java.Do({"at", "mail.late", MillisText(FromNow())});
  EXPECT_EQ(GetTrigger("mail.late", "mail").state(), v1::TRIGGER_STATE_PAUSED);
  api().Must(Proto<v1::ResumeGroupRequest>("group: 'mail'"));
  AwaitDetentRun("mail.late");
  EXPECT_EQ(java.Do({"state", "mail.tick"}), "NORMAL");
  api().Must(Proto<v1::PauseGroupRequest>("group: 'mail'"));
  EXPECT_EQ(java.Do({"state", "mail.tick"}), "PAUSED");
  java.Do({"resume-group", "mail"});
  AwaitDetentRun("mail.tick", CountOf(DetentRuns(), "mail.tick") + 2);
  java.Do({"delete", "mail.tick"});
  EXPECT_THAT(api().Call(Proto<v1::GetJobRequest>("name: 'mail.tick'")),
              IsStatus(absl::StatusCode::kNotFound));

  // What Detent made is then no longer the same request.
  const v1::ScheduleJobRequest request =
      Schedule("shared", Cron("0 0 1 * * ?"), kJavaHandler, {{"a", "b"}});
  api().Must(request);
  EXPECT_EQ(java.Do({"data", "shared"}), "a=b:String");
  java.Do({"cron", "shared", "0 0 2 * * ?"});
  EXPECT_THAT(api().Call(request), IsStatus(absl::StatusCode::kAlreadyExists, "data differs"));
  api().Must(
      Proto<v1::PutCalendarRequest>("calendar { name: 'off' weekly { days_of_week: 'SUN' } }"));
  java.Do({"exclude", "off", "* * 0-7 ? * *"});
  const auto calendar = api().Must<v1::Calendar>(Proto<v1::GetCalendarRequest>("name: 'off'"));
  EXPECT_EQ(calendar.cron().expression(), "* * 0-7 ? * *");
  EXPECT_EQ(calendar.time_zone(), "Asia/Tokyo");
}

TEST_F(JavaTest, QuartzReadsWhatDetentMadeAndUpdated) {
  JavaApp& java = StartJava({.role = "writer"});
  java.Do({"cron", "rich", "0 0 1 1 1 ? 2090"});
  const std::string original = java.Do({"data", "rich"});
  ASSERT_THAT(Adopt("default"), Succeeds("QuartzApp$Customer"));

  RawWorker& worker = Register(node(), Hello(1, {kJavaHandler}));
  api().Must(Proto<v1::TriggerJobRequest>("name: 'rich'"));
  const v1::Fire fire = worker.NextFire();
  using Entries = std::map<std::string, std::string>;
  EXPECT_EQ(Entries(fire.data().begin(), fire.data().end()),
            (Entries{{"runs", "3"},
                     {"price", "-12.50"},
                     {"tiny", "1.5E-9"},
                     {"large", "1.0E10"},
                     {"small", "1.0E-4"},
                     {"huge", "123456789012345678901234567890"}}));
  EXPECT_EQ(fire.raw_data().size(), 6);
  v1::Result result = ResultOf(fire);
  (*result.mutable_set_job_data())["runs"] = "4";
  (*result.mutable_set_job_data())["added"] = "new";
  result.add_remove_job_data("day");
  worker.Send(result);
  worker.NextReceipt();
  const std::string updated =
      absl::StrReplaceAll(original, {{"runs=3", "runs=4"}, {" day=MONDAY:DayOfWeek", ""}});
  EXPECT_EQ(java.Do({"data", "rich"}), "added=new:String " + updated);
  api().Must(Proto<v1::AddJobRequest>(
      "replace: true job { name: 'rich' handler: 'QuartzApp$Work' durable: true }"));

  const std::pair<std::string, std::string> cases[] = {
      {"cron { expression: '30 */5 * * *' time_zone: 'Asia/Kolkata' }",
       "time_zone: 'America/New_York' holiday { dates: ['2040-03-11', '2040-03-13', '2040-07-04'] "
       "}"},
      {"cron { expression: '0 30 23 * * *' time_zone: 'Europe/Berlin' }",
       "time_zone: 'Europe/Berlin' annual { days: ['02-29', '03-26', '04-01'] }"},
      {"cron { expression: '@daily' }",
       "monthly { days_of_month: [1, 31] } base { weekly { days_of_week: 'MON' } }"},
      {"simple { interval { seconds: 25260 } }",
       "time_zone: 'Australia/Sydney' daily { start_time_of_day: '09:00' end_time_of_day: '17:00' "
       "inverted: true }"},
      {"calendar_interval { interval: 7 unit: UNIT_HOUR }",
       "time_zone: 'GMT+03:00' cron { expression: '* 0-11 1 * 5' }"},
      {"daily_time_interval { interval: 3 unit: UNIT_HOUR start_time_of_day: '09:00' days_of_week: "
       "'SAT' }",
       "holiday { dates: '2040-03-03' }"},
  };
  constexpr int kTimes = 200;
  std::map<std::string, std::string> expected;
  for (const auto& [schedule, calendar] : cases) {
    const std::string name = absl::StrCat("case-", expected.size());
    api().Must(Proto<v1::PutCalendarRequest>(
        absl::StrCat("calendar { name: '", name, "' ", calendar, " }")));
    const auto trigger = Proto<v1::Trigger>(
        absl::StrCat(schedule, " start_time { seconds: 2213913630 } calendar_name: '", name, "'"));
    api().Must(Schedule(name, trigger, kJavaHandler));
    expected[name] = PreviewOf(trigger, kTimes);
  }
  ASSERT_THAT(Release("default"), Succeeds("useProperties=false"));
  for (const auto& [name, times] : expected)
    EXPECT_EQ(java.Do({"times", name, std::to_string(kTimes)}), times) << name;
  EXPECT_THAT(java.Do({"data", "rich"}),
              AllOf(HasSubstr("account=A-1"), HasSubstr("unruly7:Unruly")));
}

}  // namespace
}  // namespace detent::test
