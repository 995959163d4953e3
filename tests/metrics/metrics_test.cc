// /metrics, the log, and the alerts and dashboard that are built on them.

#include <httplib.h>

#include <fstream>
#include <nlohmann/json.hpp>
#include <regex>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "tests/failure/fixture.h"

namespace detent::test {
namespace {

using nlohmann::json;
using testing::AllOf;
using testing::ContainsRegex;
using testing::Ge;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Lt;
using testing::Not;
using testing::SizeIs;

const std::string kSource = SOURCE_PATH;
const std::string kOfWork = R"({handler="work",namespace="default"})";
constexpr double kHour = 3600;

std::string Fetch(const Node& node, const std::string& path) {
  httplib::Client client("127.0.0.1", node.http_port());
  client.set_read_timeout(absl::ToChronoSeconds(kPatience));
  const httplib::Result reply = client.Get(path);
  if (!reply || reply->status != 200) throw std::runtime_error("no answer from " + path);
  return reply->body;
}

// The values of the series whose names and labels begin with `prefix`.
std::vector<double> Values(const Node& node, const std::string& prefix) {
  std::vector<double> values;
  const std::vector<std::string> lines = absl::StrSplit(Fetch(node, "/metrics"), '\n');
  for (const std::string& line : lines) {
    if (line.starts_with(prefix)) values.push_back(std::stod(line.substr(line.rfind(' '))));
  }
  return values;
}

// Waits until the series is exported with such a value.
void AwaitMetric(const Node& node, const std::string& series,
                 const testing::Matcher<double>& wanted) {
  std::vector<double> values;
  const bool came = Eventually([&] {
    values = Values(node, series + " ");
    return values.size() == 1 && wanted.Matches(values[0]);
  });
  EXPECT_TRUE(came) << series << " is " << testing::PrintToString(values);
}

void AwaitNone(const Node& node, const std::string& prefix) {
  Await(prefix + " to clear", [&] { return Values(node, prefix).empty(); });
}

std::string Ended(const std::string& outcome) {
  return R"(detent_attempts_ended_total{handler="work",namespace="default",outcome=")" + outcome +
         "\"}";
}

std::string Overdue(const std::string& handler, bool has_worker) {
  return absl::StrCat(R"(detent_overdue_seconds{handler=")", handler, R"(",has_worker=")",
                      has_worker ? "true" : "false", R"(",namespace="default"})");
}

v1::ScheduleJobRequest AnHourAgo(const std::string& name, const std::string& handler = kHandler) {
  return Schedule(name, At(FromNow(-absl::Hours(1))), handler);
}

using MetricsTest = FailureTest;

TEST_F(MetricsTest, CountsAttemptsSlotsAndCalls) {
  RawWorker& worker = Register(node(), Hello(5));
  api().Must(Batch(AnHourAgo("job"), 3));
  const std::vector<v1::Fire> fires = worker.NextFires(3);
  worker.Finish(fires[0]);
  worker.Finish(fires[1], v1::OUTCOME_FAILED);
  EXPECT_THAT(api().Call(Proto<v1::GetJobRequest>("name: 'none'")),
              IsStatus(absl::StatusCode::kNotFound));

  const std::pair<std::string, testing::Matcher<double>> expected[] = {
      {"detent_attempts_started_total" + kOfWork, 3},
      {Ended("succeeded"), 1},
      {Ended("failed"), 1},
      {Ended("lost"), 0},
      {"detent_attempt_duration_seconds_count" + kOfWork, 2},
      {"detent_fire_lateness_seconds_sum" + kOfWork, AllOf(Ge(3 * kHour), Lt(4 * kHour))},
      {"detent_workers", 1},
      {"detent_slots" + kOfWork, 5},
      {"detent_busy_slots" + kOfWork, 1},
      {"detent_lock_wait_seconds_count", Ge(2)},
      {R"(detent_rpc_calls_total{code="NOT_FOUND",method="GetJob"})", 1},
      {R"(detent_rpc_duration_seconds_count{method="BatchScheduleJobs"})", 1},
  };
  for (const auto& [series, value] : expected) AwaitMetric(node(), series, value);
}

TEST_F(MetricsTest, JitterIsNotLateness) {
  auto request = Schedule("job", At(FromNow(-absl::Hours(24))));
  *request.mutable_triggers(0)->mutable_jitter() = ToProto(absl::Hours(24));
  api().Must(request);
  const auto delay = static_cast<double>(sql().Number("SELECT fire_delay FROM qrtz_triggers"));
  ASSERT_GT(delay / 1000, kHour);
  Register(node(), Hello(1)).NextFire();
  AwaitMetric(node(), "detent_fire_lateness_seconds_sum" + kOfWork,
              testing::DoubleNear((24 * kHour) - (delay / 1000), kHour / 2));
}

TEST_F(MetricsTest, CountsEachMissedTimeAndNothingOfABatchThatFailed) {
  api().Must(Schedule("job", Every(absl::Hours(1), FromNow())));
  sql().Run(
      "UPDATE qrtz_triggers SET start_time = start_time - $1::bigint, next_fire_time = start_time "
      "- $1::bigint",
      {std::to_string(absl::ToInt64Milliseconds(absl::Minutes(330)))});
  // Its first member skips the six times that are owed, until the second is refused.
  v1::BatchScheduleJobsRequest batch;
  *batch.add_requests() = Schedule("job", Cron("@daily"));
  batch.mutable_requests(0)->set_replace(true);
  *batch.add_requests() = Schedule("job", Cron("@hourly"));
  ASSERT_THAT(api().Call(batch), IsStatus(absl::StatusCode::kAlreadyExists));

  Register(node(), Hello(1)).NextFire();
  AwaitMetric(node(), "detent_missed_times_total" + kOfWork, 5);
  AwaitMetric(node(), "detent_skipped_times_total" + kOfWork, 0);
}

TEST_F(MetricsTest, ShowsWhatWaitsForAWorkerAndNotWhatIsPaused) {
  api().Must(AnHourAgo("due"));
  api().Must(AnHourAgo("paused", "idle"));
  api().Must(Proto<v1::PauseTriggerRequest>("name: 'paused'"));
  api().Must(Schedule("manual", At(FromNow(absl::Hours(1))), "by hand"));
  api().Must(Proto<v1::TriggerJobRequest>("name: 'manual'"));

  AwaitMetric(node(), Overdue(kHandler, false), Ge(kHour));
  AwaitMetric(node(), Overdue("by hand", false), Lt(kHour));
  AwaitMetric(node(), "detent_oldest_due_age_seconds", Ge(kHour));
  EXPECT_THAT(Values(node(), "detent_overdue_seconds"), SizeIs(2));

  // Any node gives the same picture.
  Register(StartNode(), Hello(5, {kHandler, "by hand"}));
  AwaitNone(node(), "detent_overdue_seconds");
  AwaitMetric(node(), "detent_oldest_due_age_seconds", 0);
}

TEST_F(MetricsTest, NamesABoundedNumberOfHandlersAndLosesNoCount) {
  constexpr int kHandlers = 300;
  v1::BatchScheduleJobsRequest batch;
  std::vector<std::string> handlers;
  for (int i = 0; i < kHandlers; ++i) {
    handlers.push_back(absl::StrCat("h", i));
    *batch.add_requests() = AnHourAgo(handlers.back(), handlers.back());
  }
  api().Must(batch);
  EXPECT_THAT(Values(node(), "detent_overdue_seconds"), SizeIs(250));

  Register(node(), Hello(kHandlers, handlers));
  AwaitMetric(node(), R"x(detent_attempts_started_total{handler="(other)",namespace="(other)"})x",
              50);
  EXPECT_THAT(Values(node(), "detent_attempts_started_total"), SizeIs(251));
  EXPECT_THAT(Values(node(), "detent_slots"), SizeIs(251));
}

using F25Metrics = DatabaseFailureTest;

TEST_F(F25Metrics, ShowAStuckLockWhileTheApiAnswersAndThenClear) {
  Register(node(), Hello(1), RawWorker::Results::kSucceedAtOnce);
  api().Must(Schedule("tick", Every(absl::Milliseconds(200), FromNow())));
  Sql holder(database().url());
  TakeLock(holder);
  AwaitMetric(node(), R"(detent_stalled_seconds{namespace="default"})", Ge(1));
  AwaitMetric(node(), Overdue(kHandler, true), Ge(1));
  AwaitMetric(node(), "detent_failed_turns_total", Ge(1));
  EXPECT_THAT(api().Call(v1::ListJobsRequest()), IsOk());
  EXPECT_EQ(Fetch(node(), "/healthz"), "ok\n");

  holder.Run("ROLLBACK");
  AwaitNone(node(), "detent_stalled_seconds");
  AwaitMetric(node(), "detent_oldest_due_age_seconds", Lt(1));
}

TEST_F(F25Metrics, ShowAWorkerGoneThatTheStuckLockKeepsRegistered) {
  RawWorker& worker = Register(node(), WithLease(Hello(1), kShortLease));
  api().Must(Schedule("tick", Every(absl::Milliseconds(200), FromNow())));
  TakeLock(sql());
  worker.Drop();
  AwaitMetric(node(), Overdue(kHandler, false), Ge(0));
}

TEST_F(F25Metrics, ShowADatabaseThatStopsAndThenClear) {
  AwaitMetric(node(), "detent_survey_success", 1);
  postgres.Stop();
  AwaitMetric(node(), "detent_ready", 0);
  AwaitMetric(node(), "detent_survey_success", 0);
  EXPECT_THAT(Values(node(), "detent_oldest_due_age_seconds"), IsEmpty());
  postgres.Start();
  AwaitMetric(node(), "detent_ready", 1);
  AwaitMetric(node(), "detent_survey_success", 1);
}

class MonitoringFiles : public FailureTest {
 protected:
  // Returns a scrape in which every metric has a series.
  std::string FullScrape() {
    RawWorker& worker = Register(node(), Hello(1));
    api().Must(AnHourAgo("unserved", R"(a "quoted\" name)"));
    api().Must(Schedule("broken", Every(absl::Hours(1), FromNow())));
    v1::Result result = ResultOf(worker.NextFire());
    result.set_trigger_action(v1::TRIGGER_ACTION_ERROR);
    worker.Send(result);
    AwaitMetric(node(), R"(detent_triggers_in_error{namespace="default"})", 1);
    TakeLock(sql());
    const RawWorker waiting_for_the_lock(node().address(), Hello(1));
    AwaitMetric(node(), R"(detent_stalled_seconds{namespace="default"})", Ge(0));
    return Fetch(node(), "/metrics");
  }

  const std::string dashboard = ReadFile(kSource + "/deploy/monitoring/dashboard.json");
};

std::set<std::string> Matches(const std::string& text, const std::string& pattern) {
  const std::regex regex(pattern);
  return {std::sregex_token_iterator(text.begin(), text.end(), regex, 1), {}};
}

TEST_F(MonitoringFiles, NameOnlyMetricsThatAreExportedAndTheManualNamesAll) {
  const std::string scrape = FullScrape();
  const std::string manual = ReadFile(kSource + "/docs/monitoring.md");
  const std::string alerts = ReadFile(kSource + "/deploy/monitoring/alerts.yaml");
  const std::set<std::string> families = Matches(scrape, R"(# TYPE (\w+))");
  for (const std::string& text : {alerts, dashboard}) {
    EXPECT_THAT(Matches(text, R"((detent_\w+))"),
                AllOf(Not(IsEmpty()), testing::IsSubsetOf(Matches(scrape, R"(\n(\w+))"))));
  }
  EXPECT_EQ(Matches(manual, R"(\| `(detent_\w+)` \|)"), families);
  EXPECT_EQ(Matches(manual, R"(\| `(Detent\w+)` \|)"), Matches(alerts, R"(alert: (\w+))"));
}

TEST_F(MonitoringFiles, PassPromtool) {
  if (!IsInstalled("promtool")) GTEST_SKIP() << "promtool is not installed";
  json rules;
  const json panels = json::parse(dashboard).at("panels");
  for (const json& panel : panels) {
    for (const json& target : panel.at("targets")) {
      const std::string query = target.at("expr");
      rules.push_back({{"record", absl::StrCat("query", rules.size())},
                       {"expr", absl::StrReplaceAll(query, {{"$__rate_interval", "1m"}})}});
    }
  }
  const TempDir folder;
  const std::string queries = folder.path() / "queries";
  const std::string scrape = folder.path() / "scrape";
  std::ofstream(queries) << json{{"groups", {{{"name", "dashboard"}, {"rules", rules}}}}};
  std::ofstream(scrape) << FullScrape();

  const std::vector<std::string> commands[] = {
      {"promtool", "test", "rules", kSource + "/tests/metrics/alerts_test.yaml"},
      {"promtool", "check", "rules", queries},
      {"sh", "-c", R"(promtool check metrics <"$0")", scrape},
  };
  for (const auto& command : commands) {
    const Finished run = RunCommand(command);
    EXPECT_EQ(run.exit_code, 0) << run.output;
  }
}

class LogTest : public FailureTest {
 protected:
  // Fails one fire and cancels another, and returns the log.
  std::string LogOfTwoFires(const std::vector<std::string>& flags) {
    StartNode({.flags = flags});
    RawWorker& worker = Register(node(), Hello(1));
    api().Must(Schedule(R"(say "hi")", At(FromNow()), kHandler, {{"password", "hunter2"}}));
    v1::Result result = ResultOf(worker.NextFire(), v1::OUTCOME_FAILED);
    result.set_error("bad password hunter2");
    worker.Send(result);
    failed = result.fire_id();

    api().Must(Schedule("second", At(FromNow())));
    v1::CancelFireRequest cancel;
    cancel.set_fire_id(worker.NextFire().fire_id());
    cancel.set_reason(kForgery);
    api().Must(cancel);
    node().process().AwaitLog("cancelled");
    EXPECT_EQ(node().process().Terminate(), 0);
    const std::string log = node().process().Output();
    EXPECT_THAT(log, Not(HasSubstr("hunter2")));
    return log;
  }

  static constexpr char kForgery[] = "no\n2030-01-01T00:00:00.000Z error forged \x1b[2J\u2028";
  std::string failed;
};

TEST_F(LogTest, TextCarriesTheFireIdAndEscapesUsersText) {
  const std::string log = LogOfTwoFires({});
  EXPECT_THAT(log, HasSubstr(absl::StrCat(R"(info fire ended outcome="failed" fire_id=")", failed,
                                          R"(" attempt=1 job="say \"hi\"")")));
  EXPECT_THAT(log, HasSubstr(R"(no\n2030-01-01T00:00:00.000Z error forged \x1b[2J\u2028")"));
  EXPECT_THAT(log, Not(ContainsRegex("\n2030|\x1b|fire started")));
}

TEST_F(LogTest, JsonIsOneObjectALine) {
  const std::vector<std::string> lines = absl::StrSplit(
      LogOfTwoFires({"--log-format", "JSON", "--log-level", "debug"}), '\n', absl::SkipEmpty());
  std::vector<std::string> story;
  for (const std::string& line : lines) {
    const json entry = json::parse(line);
    EXPECT_TRUE(entry.contains("time") && entry.contains("level")) << line;
    if (entry.value("fire_id", "") == failed) {
      EXPECT_EQ(entry.at("job"), R"(say "hi")");
      EXPECT_EQ(entry.at("namespace"), "default");
      story.push_back(entry.at("message"));
    } else if (entry.value("outcome", "") == "cancelled") {
      story.push_back(entry.at("reason"));
    }
  }
  EXPECT_THAT(story, testing::UnorderedElementsAre("fire started", "fire ended",
                                                   std::string("cancelled: ") + kForgery));
}

}  // namespace
}  // namespace detent::test
