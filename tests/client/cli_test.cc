// The commands for single jobs, triggers, calendars, listeners, pauses and fires.

#include "tests/client/cli_fixture.h"

namespace detent::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

TEST_F(CliTest, AddStoresEveryFlagAndPrintsTheNextTimesInTheSchedulesZone) {
  Detent({"calendar", "put", "holidays", "--dates", "2040-01-03"});
  const Words add = {"add",
                     "billing",
                     "--group",
                     "shop",
                     "--cron",
                     "30 2 * * MON-FRI",
                     "--tz",
                     "europe/berlin",
                     "--start",
                     "2040-01-01",
                     "--end",
                     "2041-01-01",
                     "--except",
                     "holidays",
                     "--misfire",
                     "Skip",
                     "--misfire-threshold",
                     "5m",
                     "--jitter",
                     "10s",
                     "--priority",
                     "-1",
                     "--handler",
                     "bill",
                     "--overlap",
                     "skip",
                     "--retries",
                     "3",
                     "--backoff",
                     "2s",
                     "--max-backoff",
                     "1m",
                     "--backoff-multiplier",
                     "3",
                     "--backoff-jitter",
                     "50%",
                     "--timeout",
                     "1h",
                     "--pause-after",
                     "4",
                     "--at-most-once",
                     "--durable",
                     "--data",
                     "plan=[a,b]",
                     "--data",
                     "to=x=y",
                     "--description",
                     "Monthly bills",
                     "--payload-file",
                     WriteFile("payload", std::string("\0\xFF", 2))};
  EXPECT_THAT(
      Detent(add),
      AllOf(HasSubstr("created"),
            HasSubstr("Mon  2040-01-02 02:30:00 +01:00\n  Wed  2040-01-04 02:30:00 +01:00")));
  EXPECT_THAT(Detent(add), HasSubstr("unchanged"));

  const auto shown = Json<v1::ScheduleJobRequest>({"show", "billing", "--group", "shop"});
  EXPECT_THAT(shown, Has<v1::ScheduleJobRequest>(R"(
      job { handler: 'bill' overlap: OVERLAP_SKIP at_most_once: true durable: true payload: '\0\xFF'
            data { key: 'plan' value: '[a,b]' } data { key: 'to' value: 'x=y' }
            description: 'Monthly bills' timeout { seconds: 3600 } pause_after_failures: 4
            retry { max_retries: 3 initial_backoff { seconds: 2 } max_backoff { seconds: 60 }
                    multiplier: 3 jitter: 0.5 } }
      triggers { cron { time_zone: 'Europe/Berlin' } calendar_name: 'holidays' priority: -1
                 misfire: MISFIRE_SKIP misfire_threshold { seconds: 300 } jitter { seconds: 10 }
                 end_time { seconds: 2240607600 } })"))
      << shown.DebugString();
  EXPECT_THAT(Detent({"show", "billing", "--group", "shop"}),
              AllOf(ContainsRegex("Handler: +bill"), ContainsRegex("Next: +2040-01-02 02:30:00")));
}

TEST_F(CliTest, AddReachesEveryKindOfSchedule) {
  const struct {
    Words flags;
    std::string trigger;
  } cases[] = {
      {{"--at", "2040-03-01 09:00", "--tz", "Asia/Tokyo"}, "at { seconds: 2214172800 }"},
      {{"--in", "20m"}, "at {}"},
      {{"--every", "5m", "--repeat", "3"}, "simple { interval { seconds: 300 } repeat_count: 3 }"},
      {{"--every", "2 months", "--tz", "Europe/Berlin", "--skip-missing-hour"},
       "calendar_interval { interval: 2 unit: UNIT_MONTH skip_day_if_hour_does_not_exist: true }"},
      {{"--every", "90m", "--between", "9am-5:30pm", "--days", "Fri to sat"},
       "daily_time_interval { interval: 90 unit: UNIT_MINUTE end_time_of_day: '17:30:00' "
       "days_of_week: ['FRI', 'SAT'] }"},
  };
  for (const auto& [flags, trigger] : cases) {
    SCOPED_TRACE(trigger);
    Words add = {"add", "job", "--replace", "--max-concurrent", "2"};
    add.insert(add.end(), flags.begin(), flags.end());
    EXPECT_THAT(Detent(add), HasSubstr("Next:"));
    EXPECT_THAT(Json<v1::ScheduleJobRequest>({"show", "job"}),
                Has<v1::ScheduleJobRequest>(
                    "job { handler: 'job' max_concurrent_runs: 2 } triggers { " + trigger + " }"));
  }
}

TEST_F(CliTest, MistakesGetAMessageAndTheirOwnExitCode) {
  Detent({"add", "taken", "--every", "1h"});
  const struct {
    Words words;
    int exit_code;
    std::string message;
  } cases[] = {
      {{"add", "job"}, 2, "no schedule"},
      {{"add", "job", "--in", "5"}, 2, "--in: \"5\" has no unit"},
      {{"add", "job", "--in", "5m", "--every", "5m"}, 2, "do not go together"},
      {{"add", "job", "--in", "5m", "--in", "6m"}, 2, "--in"},
      {{"add", "job", "--in", "5m", "--days", "MON"}, 2, "--days needs --every"},
      {{"add", "job", "--in", "5m", "--backoff", "1s"}, 2, "needs --retries"},
      {{"add", "job", "--in", "5m", "--payload-file", "/dev/zero"}, 2, "1 MiB"},
      {{"add", "job", "--in", "5m", "--payload-file", "/"}, 2, "cannot read"},
      {{"add", "job", "--at", "2030-03-31 02:30", "--tz", "Europe/Berlin"}, 2, "clock change"},
      {{"add", "job", "--cron", "60 * * * *"}, 2, "minute"},
      {{"add", "\xFF", "--in", "5m"}, 2, "not UTF-8"},
      {{"pause", "--group", ""}, 2, "--group is empty"},
      {{"pause"}, 2, "name a job"},
      {{"lisst"}, 2, R"(no command "lisst"; did you mean "list"?)"},
      {{"calendar", "improt"}, 2, "did you mean \"import\"?"},
      {{"add", "job", "--in", "5m", "--retires", "3"}, 2, "did you mean \"--retries\"?"},
      {{"add", "job", "--in", "5m", "--tz", "Europe/Berln"}, 2, "did you mean \"Europe/Berlin\"?"},
      {{"backfill", "list", "--from", "1d"}, 2, "--from does not go with backfill list"},
      {{"delete", "--group", "DEFAULT"}, 2, "name a job"},
      {{"show", "takne"}, 3, "did you mean \"taken\"?"},
      {{"trigger"}, 2, "reschedule"},
      {{"show", "missing"}, 3, "missing"},
      {{"add", "taken", "--every", "2h"}, 4, "taken"},
      {{"list", "--server", Port().address()}, 5, "cannot reach"},
  };
  for (const auto& [words, exit_code, message] : cases) {
    SCOPED_TRACE(testing::PrintToString(words));
    ExpectFailure(words, exit_code, message);
  }
}

TEST_F(CliTest, GlobalFlagsComeBeforeOrAfterTheCommandOrFromTheEnvironment) {
  Detent({"add", "list", "--durable", "--namespace", "other"});
  EXPECT_THAT(Detent({"--namespace", "other", "-o", "json", "show", "list"}),
              HasSubstr(R"("name": "list")"));
  EXPECT_THAT(OutputOf({CliProgram(), "list"}, {.environment = {{"DETENT_SERVER", node().address()},
                                                                {"DETENT_NAMESPACE", "other"},
                                                                {"DETENT_OUTPUT", "json"}}}),
              HasSubstr(R"("name": "list")"));
  ExpectFailure({"show", "list"}, 3, "list");
  EXPECT_THAT(Detent({"trigger", "add", "--help"}), HasSubstr("Examples:\n  detent trigger add"));
}

TEST_F(CliTest, PreviewPrintsTimesAcrossAClockChange) {
  EXPECT_THAT(
      Detent({"preview", "0 9 * * 1-5", "--tz", "Europe/Berlin", "--after", "2030-03-29", "--count",
              "2"}),
      testing::EndsWith("  Fri  2030-03-29 09:00:00 +01:00\n  Mon  2030-04-01 09:00:00 +02:00\n"));
  EXPECT_THAT(Detent({"preview", "--every", "1d", "--repeat", "1", "--start", "2040-01-01"}),
              testing::EndsWith("2040-01-02 00:00:00 UTC\nThere are no more.\n"));
}

TEST_F(CliTest, BatchListAndDelete) {
  std::string json;
  ASSERT_TRUE(google::protobuf::util::MessageToJsonString(
                  Batch(Schedule("job", Cron("0 0 1 1 *")), 1100), &json)
                  .ok());
  EXPECT_THAT(Detent({"batch", WriteFile("jobs.json", "\uFEFF" + json)}),
              HasSubstr("1100 created"));
  EXPECT_THAT(Detent({"list", "--limit", "1"}),
              AllOf(ContainsRegex(R"(job-0 +work +cron '0 0 1 1 \*' +waiting)"),
                    HasSubstr("there are more")));
  Detent({"delete", "job-7"});
  ExpectFailure({"delete", "job-7"}, 3, "job-7");
  EXPECT_EQ(Json<v1::ListJobsResponse>({"list", "--limit", "0"}).jobs_size(), 1099);
  EXPECT_EQ(Json<v1::ListJobsResponse>({"list", "job-109"}).jobs_size(), 11);
}

TEST_F(CliTest, StoredTextCannotDriveTheTerminal) {
  Detent({"add", "job", "--durable", "--data", "note=\x1b[2J\nJob: forged"});
  EXPECT_THAT(Detent({"show", "job"}), HasSubstr(R"(note=\x1b[2J\nJob: forged)"));
}

TEST_F(CliTest, ResumeLiftsOneLayerAndNamesTheOthers) {
  Detent({"add", "job", "--group", "shop", "--every", "1h", "--start", "2040-01-01"});
  Detent({"pause", "job", "--group", "shop"});
  Detent({"pause", "--trigger", "job", "--group", "shop"});
  Detent({"pause", "--group", "shop"});
  Detent({"pause", "--job-group", "shop"});
  Detent({"pause", "--all", "--reason", "moving house"});
  EXPECT_THAT(Detent({"pauses"}),
              AllOf(ContainsRegex("namespace .* moving house"), ContainsRegex("job-group +shop")));

  const Words resume_job = {"resume", "job", "--group", "shop"};
  EXPECT_THAT(Detent(resume_job), AllOf(HasSubstr("Resumed job job (shop)"),
                                        HasSubstr("detent resume --trigger job --group shop"),
                                        HasSubstr("moving house")));
  EXPECT_THAT(Detent(resume_job),
              AllOf(HasSubstr("Resumed trigger job (shop)"), Not(HasSubstr("--trigger"))));
  EXPECT_THAT(Detent(resume_job), HasSubstr("There was no pause"));
  EXPECT_THAT(Detent({"resume", "--all", "--missed", "once", "--spread", "5m"}),
              HasSubstr("detent resume --job-group shop"));
  EXPECT_THAT(Detent({"resume", "--job-group", "shop"}), HasSubstr("detent resume --group shop"));
  EXPECT_THAT(Detent({"resume", "--group", "shop"}), Not(HasSubstr("still held")));
  EXPECT_THAT(Detent({"resume", "--trigger", "job", "--group", "shop"}),
              HasSubstr("next due at 2040-01-01 00:00:00 UTC"));
  EXPECT_THAT(Detent({"pause", "--group", "shpo"}), HasSubstr("has no triggers"));
}

TEST_F(CliTest, TriggersAreAddedChangedAndRemoved) {
  Detent({"add", "job", "--in", "1h"});
  Detent({"trigger", "add", "extra", "--job", "job", "--cron", "0 9 * * *", "--tz", "Asia/Tokyo",
          "--priority", "7", "--data", "kind=extra"});
  EXPECT_THAT(Detent({"trigger", "reschedule", "extra", "--cron", "0 10 * * *"}),
              HasSubstr("10:00:00 +09:00"));
  EXPECT_THAT(Json<v1::Trigger>({"trigger", "show", "extra"}),
              Has<v1::Trigger>("priority: 7 data { key: 'kind' value: 'extra' }"));
  EXPECT_THAT(Detent({"trigger", "reschedule", "extra", "--fresh", "--cron", "0 10 * * *"}),
              HasSubstr("10:00:00 UTC"));
  EXPECT_THAT(Detent({"trigger", "list", "job", "--state", "waiting"}),
              ContainsRegex("extra +job +cron"));
  EXPECT_EQ(Detent({"trigger", "remove", "job"}), "Removed trigger job.\n");
  EXPECT_THAT(Detent({"trigger", "remove", "extra"}), HasSubstr("and its job"));
}

TEST_F(CliTest, ResetLiftsTheErrorState) {
  Detent({"add", "job", "--every", "1h", "--start", "2040-01-01"});
  sql().Run("UPDATE qrtz_triggers SET trigger_state = 'ERROR'");
  EXPECT_THAT(Detent({"trigger", "show", "job"}), ContainsRegex("State: +error"));
  EXPECT_EQ(Json<v1::Trigger>({"trigger", "reset", "job"}).state(), v1::TRIGGER_STATE_WAITING);
}

TEST_F(CliTest, ACalendarChainsItsRules) {
  Detent({"calendar", "put", "days", "--tz", "Europe/Berlin", "--annual", "Dec 25", "--monthly",
          "1,15", "--dates-file",
          WriteFile("dates", "\uFEFF# Easter\r\n19 April 2030\r\n\r\n2030-04-22 # Monday\r\n")});
  Detent({"calendar", "put", "closed", "--weekly", "weekend", "--between", "12:00-13:00",
          "--outside", "9am-5pm", "--cron", "* 30 * ? * *", "--base", "days"});
  EXPECT_THAT(Detent({"calendar", "show", "closed"}),
              AllOf(HasSubstr("each SAT, SUN in UTC"), HasSubstr("each day 12:00:00"),
                    HasSubstr("outside 09:00:00"), HasSubstr("cron '* 30 * ? * *'"),
                    HasSubstr("2030-04-19, 2030-04-22 in Europe/Berlin"),
                    HasSubstr("each year 12-25"), HasSubstr("on day 1, 15")));
  ExpectFailure({"calendar", "put", "days", "--weekly", "sun"}, 4, "days");
  ExpectFailure(
      {"calendar", "put", "bad", "--dates-file", WriteFile("bad", "2030-01-01\n2030-02-30")}, 2,
      "line 2");
  Detent({"calendar", "put", "days", "--weekly", "sun", "--replace"});
  Detent({"calendar", "delete", "closed"});
  EXPECT_THAT(Detent({"calendar", "list"}),
              AllOf(ContainsRegex("days +each SUN"), Not(HasSubstr("closed"))));
}

TEST_F(CliTest, ListenersAreAddedListedAndDeleted) {
  Detent({"add", "billing", "--durable"});
  Detent({"add", "page", "--durable", "--group", "ops"});
  Detent({"listener", "add", "alarm", "--job", "billing", "--on", "failed", "--run", "page",
          "--run-group", "ops"});
  EXPECT_THAT(Detent({"listener", "list"}),
              ContainsRegex(R"(alarm +billing +failed +page \(ops\))"));
  Detent({"listener", "delete", "alarm"});
  EXPECT_TRUE(Json<v1::ListJobListenersResponse>({"listener", "list"}).listeners().empty());
}

TEST_F(CliTest, AFireIsRunCancelledRetriedAndFiltered) {
  Detent({"add", "job", "--durable"});
  const std::string id(Json<v1::FireRecord>({"run", "job"}).fire_id());
  EXPECT_THAT(Detent({"cancel", id, "--reason", "wrong input"}), HasSubstr("cancelled"));
  EXPECT_THAT(Detent({"fired", "--fire", id}), ContainsRegex("Reason: .*wrong input"));
  EXPECT_THAT(Detent({"retry", id}), HasSubstr("pending"));
  EXPECT_THAT(Detent({"fired", "job", "--state", "cancelled,pending", "--since", "1h"}),
              ContainsRegex("pending .*\n.* cancelled"));
  EXPECT_THAT(Detent({"fired", "--state", "cancelled,pending", "--limit", "1"}),
              AllOf(Not(HasSubstr("cancelled")), HasSubstr("there are more")));
  for (const Words& none : {Words{"fired", "--failed"},
                            {"fired", "--until", "1h"},
                            {"fired", "other"},
                            {"fired", "--trigger", "job"}}) {
    EXPECT_THAT(Detent(none), Not(HasSubstr(id)));
  }
}

TEST_F(CliTest, AJobsNameStandsForItsOneFire) {
  Detent({"add", "job", "--durable"});
  ExpectFailure({"cancel", "job"}, 3, "no pending or running fires");
  const std::string id(Json<v1::FireRecord>({"run", "job"}).fire_id());
  EXPECT_EQ(Json<v1::FireRecord>({"cancel", "job"}).fire_id(), id);
  EXPECT_EQ(Json<v1::FireRecord>({"retry", "job"}).fire_id(), id);
  Detent({"run", "job"});
  ExpectFailure({"cancel", "job"}, 4, id);
}

TEST_F(CliTest, FollowShowsTheHistoryAndThenEvents) {
  Detent({"add", "job", "--durable"});
  const Process json(CommandLine({"fired", "--follow", "-o", "json"}));
  json.AwaitLog("waiting for events");
  const std::string id(Json<v1::FireRecord>({"run", "job"}).fire_id());
  const Process text(CommandLine({"fired", "job", "--follow"}));
  text.AwaitLog("pending");
  Detent({"cancel", id});
  text.AwaitLog("cancelled");
  json.AwaitLog("FIRE_STATE_CANCELLED");

  const std::string rest = json.AwaitLog(R"({"cursor":")");
  const Process resumed(
      CommandLine({"fired", "--follow", "--cursor", rest.substr(0, rest.find('"'))}));
  resumed.AwaitLog("cancelled");
  EXPECT_THAT(resumed.Output(), Not(HasSubstr("pending")));
}

}  // namespace
}  // namespace detent::test
