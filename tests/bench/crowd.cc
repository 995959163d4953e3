// A database full of other people's jobs, and the time that it takes to look at it.
#include <algorithm>
#include <fstream>
#include <iostream>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "tests/bench/workloads.h"
#include "tests/support/programs.h"
#include "tests/support/requests.h"

namespace detent::bench {
namespace {

// As a node would have left them. The latest is half full.
constexpr char kSetEras[] = R"sql(
  UPDATE qrtz_namespaces SET history_eras = 0::bigint || ARRAY(
    SELECT $2::bigint - day * 86400000 + 43200000 FROM generate_series($1::bigint, 1, -1) day))sql";

// A day's run of each job, $1 days ago, in no order of names. One in a thousand failed.
constexpr char kAddDayOfHistory[] = R"sql(
  INSERT INTO qrtz_fire_history (sched_time, fire_serial, start_time, end_time, attempt, recovering,
      sched_name, job_name, job_group, trigger_name, trigger_group, handler, state, origin,
      worker_id, era)
  SELECT at, n, at + 3, at + 250, 1, false, sched_name, job_name, job_group, trigger_name,
         trigger_group, handler, CASE WHEN n % 1000 = 7 THEN 'FAILED' ELSE 'SUCCEEDED' END,
         'SCHEDULE', 'worker-0123456789abcdef', qrtz_era(history_eras, at)
    FROM (SELECT history_eras FROM qrtz_namespaces) e,
         (SELECT *, row_number() OVER (ORDER BY hashtext(trigger_name)) AS n FROM qrtz_triggers
           WHERE handler <> 'nobody') t,
         LATERAL (SELECT $2::bigint - $1::bigint * 86400000 + n * 86400000 / $3::bigint) AS day (at))sql";

v1::ScheduleJobRequest CrowdJob(int job, int count, absl::Time now) {
  constexpr int kMinutesInMonth = 30 * 24 * 60;
  const bool overdue = job >= count;
  const absl::Time first = now + absl::Hours(24) + absl::Minutes(job % kMinutesInMonth);
  v1::Trigger trigger = job % 2 == 0
                            ? test::Cron(absl::StrCat("0 ", job % 60, " ", job % 24, " * * ?"))
                            : test::Every(absl::Hours(24), first);
  *trigger.mutable_start_time() = test::ToProto(first);
  if (overdue) trigger = test::At(now - absl::Hours(1));
  v1::ScheduleJobRequest request = test::Schedule(absl::StrCat("job-", job, "-crowd"), trigger,
                                                  overdue           ? "nobody"
                                                  : job % 5000 == 1 ? "seldom"
                                                                    : test::kHandler,
                                                  {{"payload", std::string(100, 'x')}});
  if (job % 1000 == 2) request.mutable_job()->set_group("finance");
  return request;
}

struct Slowest {
  absl::Duration took;
  std::string what;
};

template <typename Request, typename Response>
void TimePages(const Rig& rig, int pages, const std::vector<std::string>& filters,
               std::vector<std::string>& notes) {
  Slowest slowest;
  std::vector<absl::Duration> times;
  for (const std::string& filter : filters) {
    auto request = test::Proto<Request>(filter);
    for (int page = 0; page < pages; ++page) {
      const absl::Time start = absl::Now();
      const auto response = rig.node().api().Must<Response>(request);
      times.push_back(absl::Now() - start);
      if (times.back() > slowest.took) slowest = {times.back(), filter};
      if constexpr (requires { response.next_page_token(); })
        request.set_page_token(response.next_page_token());
    }
  }
  const std::string name(Request::descriptor()->name());
  notes.push_back(absl::StrCat(name.substr(0, name.rfind("Request")), ": median ",
                               Millis(LatenessOf(times).p50), ", slowest ", Millis(slowest.took),
                               " { ", slowest.what, " }"));
}

// Every way to take one or none of the choices of each field.
std::vector<std::string> Combinations(const std::vector<std::vector<std::string>>& fields) {
  std::vector<std::string> filters = {""};
  for (const std::vector<std::string>& choices : fields) {
    for (const std::string& others : std::vector(filters)) {
      for (const std::string& choice : choices)
        filters.push_back(others.empty() ? choice : absl::StrCat(others, " ", choice));
    }
  }
  return filters;
}

}  // namespace

void FillCrowd(int count, const Setup& setup) {
  constexpr int kDays = 10;
  Rig rig(setup);
  if (!rig.sql().Run("SELECT FROM qrtz_job_details LIMIT 1").empty()) return;
  const absl::Time now = test::FromNow();
  rig.Schedule(count + (count / 10), 1000, [&](int job) { return CrowdJob(job, count, now); });
  rig.sql().Run(kSetEras, {absl::StrCat(kDays), absl::StrCat(absl::ToUnixMillis(now))});
  for (int day = kDays; day > 0; --day) {
    std::cerr << "  history: " << day << " days to go\n";
    rig.sql().Run(kAddDayOfHistory,
                  {absl::StrCat(day), absl::StrCat(absl::ToUnixMillis(now)), absl::StrCat(count)});
  }
  rig.sql().Run("VACUUM ANALYZE");
}

Figures MeasureReads(int pages, const Setup& setup) {
  const Rig rig(setup);
  const std::vector<std::string> one = {"name: 'job-3-crowd'",
                                        "name: 'job-2-crowd' group: 'finance'"};
  const std::vector<std::string> groups = {"group: 'DEFAULT'", "group: 'finance'", "group: 'none'"};
  const std::vector<std::string> jobs = {"job_name: 'job-3-crowd'", "job_name: 'none'",
                                         "job_group: 'DEFAULT'", "job_group: 'finance'"};
  const std::string week_ago =
      absl::StrCat("{ seconds: ", absl::ToUnixSeconds(absl::Now() - absl::Hours(7 * 24)), " }");
  // The first query opens a connection.
  Check(rig.client().ListPauses({}).status());
  std::vector<std::string> notes;
  TimePages<v1::GetJobRequest, v1::Job>(rig, pages, one, notes);
  TimePages<v1::GetTriggerRequest, v1::Trigger>(rig, pages, one, notes);
  TimePages<v1::ListJobsRequest, v1::ListJobsResponse>(
      rig, pages,
      Combinations({groups,
                    {"handler: 'work'", "handler: 'seldom'", "handler: 'none'"},
                    {"name_prefix: 'job-9'", "name_prefix: 'none'"}}),
      notes);
  TimePages<v1::ListTriggersRequest, v1::ListTriggersResponse>(
      rig, pages,
      Combinations({groups, jobs, {"state: TRIGGER_STATE_WAITING", "state: TRIGGER_STATE_ERROR"}}),
      notes);
  TimePages<v1::ListFiredRequest, v1::ListFiredResponse>(
      rig, pages,
      Combinations(
          {jobs,
           {"trigger_name: 'job-3-crowd'", "trigger_group: 'DEFAULT'", "trigger_group: 'finance'"},
           {"state: FIRE_STATE_SUCCEEDED", "state: FIRE_STATE_FAILED", "state: FIRE_STATE_RUNNING"},
           {"start_time " + week_ago, "end_time " + week_ago}}),
      notes);
  TimePages<v1::ListUpcomingRequest, v1::ListUpcomingResponse>(
      rig, pages, {"", "job_name: 'job-3-crowd'", "job_group: 'finance'", "handler: 'seldom'"},
      notes);
  TimePages<v1::ExplainRequest, v1::ExplainResponse>(rig, pages,
                                                     {one[0], one[0] + " time " + week_ago}, notes);
  TimePages<v1::GetOverviewRequest, v1::GetOverviewResponse>(rig, pages, {""}, notes);
  TimePages<v1::GetTimelineRequest, v1::GetTimelineResponse>(
      rig, pages, {"", "job_name: 'job-3-crowd'"}, notes);
  TimePages<v1::ListJobSummariesRequest, v1::ListJobSummariesResponse>(
      rig, pages, {"", "query: 'none'"}, notes);
  return {.notes = std::move(notes)};
}

Figures MeasureCommands(int jobs, const Setup& setup) {
  const Rig rig(setup);
  const test::TempDir folder;
  const std::string manifest = folder.path() / "jobs.yaml";
  {
    std::ofstream file(manifest);
    file << "jobs:\n";
    for (int job = 0; job < jobs; ++job) {
      file << "  - {name: " << rig.Name(job) << ", group: applied, handler: applied, cron: '"
           << job % 60 << " 3 * * *'}\n";
    }
  }
  const std::string job = rig.Name(jobs);
  std::vector<std::string> notes;
  for (const std::string& command : std::vector<std::string>{
           "add JOB --cron @daily --handler applied", "preview @daily", "show JOB", "list",
           "why JOB", "why job-3-crowd --at 2d", "next --within 1h", "status", "fired job-3-crowd",
           "fired --failed", "pause JOB", "resume JOB", "run JOB",
           "backfill JOB --from 14d --to yesterday --dry-run", "delete JOB", "apply -f FILE",
           "apply -f FILE", "export --group applied"}) {
    std::vector<std::string> words = absl::StrSplit(command, ' ');
    std::ranges::replace(words, std::string("JOB"), job);
    std::ranges::replace(words, std::string("FILE"), manifest);
    words.insert(words.begin(), {test::CliProgram(), "--server", rig.node().address()});
    const absl::Time start = absl::Now();
    const test::Process process(words);
    // Wait() looks too seldom to time a command.
    while (process.running()) absl::SleepFor(absl::Milliseconds(1));
    notes.push_back(absl::StrCat("detent ", command, ": ", Millis(absl::Now() - start)));
    CheckCount("as the exit code of " + command, process.Wait(), 0);
  }
  return {.notes = std::move(notes)};
}

}  // namespace detent::bench
