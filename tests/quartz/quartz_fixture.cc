#include "tests/quartz/quartz_fixture.h"

#include <algorithm>
#include <fstream>
#include <stdexcept>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "tests/support/programs.h"

namespace detent::test {
namespace {

constexpr char kSourcePath[] = SOURCE_PATH;

}  // namespace

JavaApp::JavaApp(const Database& database, const JavaOptions& options) {
  const std::string commands = folder_.path() / "commands";
  std::ofstream(commands).flush();
  Sql sql(database.url());
  const std::string url = sql.Text(
      "SELECT format('jdbc:postgresql://127.0.0.1:%s/%s?user=%s', inet_server_port(), "
      "current_database(), user)");
  process_.emplace(std::vector<std::string>{
      JAVA_PATH, "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC",
      "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-Duser.timezone=" + options.zone, "-cp",
      JAVA_CLASS_PATH, "QuartzApp", url, options.ns, options.role,
      options.use_properties ? "true" : "false", commands});
}

std::string JavaApp::Do(const std::vector<std::string>& words) {
  std::ofstream(folder_.path() / "commands", std::ios::app) << absl::StrJoin(words, "\t") << '\n';
  std::string result = process_->AwaitLog(absl::StrCat("done ", commands_++, ": "));
  if (result.starts_with("failed")) throw std::runtime_error(words.front() + " " + result);
  return result;
}

std::vector<JobRun> JavaApp::Runs() const {
  std::vector<JobRun> runs;
  const std::string output = process_->Output();
  for (const auto line : absl::StrSplit(output, '\n')) {
    const std::vector<std::string> words = absl::StrSplit(line, ' ');
    if (words.size() > 3 && words[0] == "ran") runs.push_back({words[1], std::stoll(words[2])});
  }
  return runs;
}

void QuartzTest::CreateQuartzTables() {
  sql().Run(ReadFile(absl::StrCat(kSourcePath, "/migrations/001_quartz_tables.sql")));
  sql().Run("CREATE INDEX idx_qrtz_t_g ON qrtz_triggers (sched_name, trigger_group)");
}

void QuartzTest::LoadExample(const std::string& name) {
  CreateQuartzTables();
  sql().Run(ReadFile(absl::StrCat(kSourcePath, "/tests/quartz/databases/", name, "/data.sql")));
  sql().Run("UPDATE qrtz_scheduler_state SET checkin_interval = 100");
}

Finished QuartzTest::RunDetentd(const std::string& command, const std::string& ns,
                                std::vector<std::string> flags) {
  flags.insert(flags.begin(),
               {DetentdProgram(), command, "--database-url", database_url(), "--namespace", ns});
  return RunCommand(flags);
}

Finished QuartzTest::Adopt(const std::string& ns, std::vector<std::string> flags) {
  return RunDetentd("adopt", ns, std::move(flags));
}

Finished QuartzTest::Release(const std::string& ns, std::vector<std::string> flags) {
  return RunDetentd("release", ns, std::move(flags));
}

std::vector<std::string> QuartzTest::Dump() {
  return sql().Column(R"sql(
    SELECT query_to_xml(format('SELECT t::text FROM %I t ORDER BY 1', relname), true, true, '')::text
      FROM pg_class WHERE relnamespace = 'public'::regnamespace AND relkind = 'r'
    UNION ALL SELECT indexdef FROM pg_indexes WHERE schemaname = 'public'
    UNION ALL SELECT concat_ws(' ', table_name, column_name, data_type, collation_name)
                FROM information_schema.columns WHERE table_schema = 'public'
    UNION ALL SELECT proname FROM pg_proc WHERE pronamespace = 'public'::regnamespace
    ORDER BY 1)sql");
}

std::vector<std::string> QuartzTest::Dump(const std::string& ns) {
  return sql().Column(R"sql(
    SELECT (trigger_name, trigger_group, trigger_state, next_fire_time, prev_fire_time, job_data)::text
      FROM qrtz_triggers WHERE sched_name = $1
    UNION ALL SELECT (job_name, job_data)::text FROM qrtz_job_details WHERE sched_name = $1
    UNION ALL SELECT (entry_id, state)::text FROM qrtz_fired_triggers WHERE sched_name = $1
    UNION ALL SELECT instance_name FROM qrtz_scheduler_state WHERE sched_name = $1
    UNION ALL SELECT trigger_group FROM qrtz_paused_trigger_grps WHERE sched_name = $1
    UNION ALL SELECT (lock_name, xmax)::text FROM qrtz_locks WHERE sched_name = $1
    ORDER BY 1)sql",
                      {ns});
}

v1::Trigger QuartzTest::GetTrigger(const std::string& name, const std::string& group,
                                   const std::string& ns) {
  v1::GetTriggerRequest request;
  request.set_name(name);
  request.set_group(group);
  request.set_namespace_(ns);
  return api().Must<v1::Trigger>(request);
}

WorkerProcess& QuartzTest::StartJavaWorker() {
  WorkerProcess& worker = StartWorker({.handlers = {kJavaHandler, kJavaAloneHandler}});
  worker.AwaitRegistered();
  return worker;
}

std::vector<JobRun> QuartzTest::DetentRuns() const {
  std::vector<JobRun> runs;
  for (const Attempt& attempt : Attempts()) {
    runs.push_back({std::string(attempt.fire.job_name()),
                    absl::ToUnixMillis(FromProto(attempt.fire.scheduled_time()))});
  }
  return runs;
}

void QuartzTest::ExpectUnbroken(std::vector<JobRun> runs, absl::Duration step) {
  std::ranges::sort(runs);
  for (size_t i = 1; i < runs.size(); ++i) {
    if (runs[i].job != runs[i - 1].job) continue;
    EXPECT_EQ(absl::Milliseconds(runs[i].time - runs[i - 1].time), step)
        << runs[i].job << " at " << runs[i].time;
  }
}

testing::Matcher<Finished> Succeeds(const std::string& text) {
  return testing::FieldsAre(0, testing::HasSubstr(text));
}

testing::Matcher<Finished> Fails(const std::string& text) {
  return testing::FieldsAre(testing::Ne(0), testing::HasSubstr(text));
}

void PrintTo(const Finished& finished, std::ostream* out) {
  *out << "exit code " << finished.exit_code << " after:\n" << finished.output;
}

int64_t CountOf(const std::vector<JobRun>& runs, const std::string& job) {
  return std::ranges::count(runs, job, &JobRun::job);
}

}  // namespace detent::test
