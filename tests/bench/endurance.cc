// The workloads that watch a node over time.
#include <algorithm>
#include <future>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "tests/bench/workloads.h"
#include "tests/support/requests.h"

namespace detent::bench {
namespace {

constexpr int kChurnRate = 4000;

// Creates one-offs on a timetable, each a second before it is due. If the node falls behind, they
// are created late, and that shows as lateness.
void Churn(const Rig& rig, int count, absl::Time start) {
  constexpr int kCallers = 4;
  constexpr int kJobsPerCall = 200;
  const auto time_of = [&](int job) {
    return start + absl::Milliseconds(int64_t{job} * 1000 / kChurnRate);
  };
  const auto call_from = [&](int first) {
    for (; first < count; first += kCallers * kJobsPerCall) {
      v1::BatchScheduleJobsRequest batch;
      for (int job = first; job < std::min(first + kJobsPerCall, count); ++job) {
        *batch.add_requests() = rig.Request(job, test::At(time_of(job) + absl::Seconds(1)));
      }
      absl::SleepFor(time_of(first) - absl::Now());
      Check(rig.client().BatchScheduleJobs(std::move(batch)).status());
    }
  };
  std::vector<std::future<void>> callers(kCallers);
  for (int i = 0; i < kCallers; ++i)
    callers[i] = std::async(std::launch::async, call_from, i * kJobsPerCall);
  for (std::future<void>& caller : callers) caller.get();
}

std::string TableSizes(test::Sql& sql) {
  return sql.Text(
      "SELECT string_agg(format('%s %s', substr(relname, 6), size / 1000000), ', ' ORDER BY size "
      "DESC) "
      "FROM (SELECT relname, pg_total_relation_size(relid) AS size FROM pg_stat_user_tables) t "
      "WHERE size > 1000000");
}

// Does `change`, waits until it has reached every trigger, and says how long each took and how late
// the canary was meanwhile.
std::string TimeChange(Rig& rig, const std::string& what,
                       const std::function<absl::Status()>& change) {
  const absl::Time start = absl::Now();
  Check(change());
  const absl::Duration answered = absl::Now() - start;
  while (!rig.sql().Run("SELECT FROM qrtz_revisions").empty())
    absl::SleepFor(absl::Milliseconds(20));
  const absl::Time end = absl::Now();
  const std::string last = absl::StrCat(absl::ToUnixMillis(end));
  while (rig.sql()
             .Run("SELECT FROM qrtz_fire_history WHERE sched_name = 'default' AND sched_time > $1",
                  {last})
             .empty()) {
    absl::SleepFor(absl::Milliseconds(20));
  }
  return absl::StrCat(
      what, ": answered in ", Millis(answered), ", done in ", Millis(end - start),
      ", other fires up to ",
      rig.sql().Text(
          "SELECT max(start_time - sched_time) FROM qrtz_fire_history WHERE sched_time >= $1",
          {absl::StrCat(absl::ToUnixMillis(start))}),
      " ms late");
}

}  // namespace

Figures MeasureChurn(int count, const Setup& setup, bool hold_snapshot) {
  Rig rig(setup);
  const Scoreboard& scoreboard = rig.Hire(count);
  test::Sql holder(rig.database_url());
  if (hold_snapshot) holder.Run("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT FROM qrtz_locks");
  const absl::Time start = test::FromNow();
  Churn(rig, count, start);
  rig.AwaitResults(count);
  const absl::Duration took = absl::Now() - start - absl::Seconds(1);
  const std::string unswept =
      rig.sql().Text("SELECT count(*) FROM qrtz_triggers WHERE trigger_state = 'COMPLETE'");
  rig.CheckHistory(count, start);

  const std::vector<absl::Duration> delays = scoreboard.Verify();
  constexpr int kParts = 10;
  std::string course = "p99 lateness by tenths of the run, ms:";
  for (int64_t part = 0; part < kParts; ++part) {
    const Lateness lateness = LatenessOf(
        {delays.begin() + (part * count / kParts), delays.begin() + ((part + 1) * count / kParts)});
    absl::StrAppend(&course, " ", absl::ToInt64Milliseconds(lateness.p99));
  }
  return {.lateness = LatenessOf(delays),
          .notes = {absl::StrFormat("%.0f/s, with %s triggers yet to sweep at the end",
                                    count / absl::ToDoubleSeconds(took), unswept),
                    course, "tables with their indexes, MB: " + TableSizes(rig.sql())}};
}

Figures MeasureIdling(int namespaces, const Setup& setup, bool with_workers) {
  Rig rig(setup);
  rig.Schedule(namespaces, 1, [&](int job) {
    v1::ScheduleJobRequest request = rig.Request(job, test::At(test::FromNow(absl::Hours(24))));
    request.set_namespace_(absl::StrCat("ns", job));
    return request;
  });
  if (with_workers) rig.Hire(0, {.workers = namespaces, .apart = true});
  const absl::Duration watch = absl::Milliseconds(15) * namespaces;
  const absl::Duration before = rig.NodeCpuTime();
  absl::SleepFor(watch);
  return {.notes = {absl::StrFormat("the node takes %.2f%% of a core and %d MB",
                                    100 * absl::FDivDuration(rig.NodeCpuTime() - before, watch),
                                    rig.NodeMegabytes("VmRSS"))}};
}

Figures MeasureSweepingChanges(int count, const Setup& setup) {
  constexpr int kTriggersPerCall = 1000;
  Rig rig(setup);
  const Client& client = rig.client();
  auto calendar = test::Proto<v1::PutCalendarRequest>(
      "calendar { name: 'closed' weekly { days_of_week: 'SUN' } } replace: true");
  Check(client.PutCalendar(calendar).status());
  v1::Trigger daily = test::Cron("0 0 12 * * ?");
  *daily.mutable_start_time() = test::ToProto(test::FromNow(absl::Hours(24)));
  daily.set_calendar_name("closed");
  rig.Schedule(count, kTriggersPerCall, [&](int job) {
    v1::ScheduleJobRequest request = rig.Request(job, daily);
    request.mutable_job()->set_group("many");
    return request;
  });
  v1::ScheduleJobRequest large = test::Schedule("large", test::At(test::FromNow(absl::Hours(24))));
  for (int job = 1; job < count / 5; ++job)
    (*large.add_triggers() = large.triggers(0)).set_name(rig.Name(job));
  auto manifest = test::Proto<v1::ApplyRequest>("manifest_set: 'bench' prune: true");
  for (int job = 0; job < count / 5; ++job) {
    v1::ManifestJob& entry = *manifest.add_jobs();
    *entry.mutable_job() = rig.Request(job, daily).job();
    entry.mutable_job()->set_group("applied");
    *entry.add_triggers() = daily;
  }
  const auto apply = [&] { return client.Apply(manifest).status(); };
  rig.Hire(0);
  Check(client
            .ScheduleJob(
                test::Schedule("canary", test::Every(absl::Milliseconds(20), test::FromNow())))
            .status());

  calendar.mutable_calendar()->mutable_weekly()->add_days_of_week("MON");
  const std::string job = absl::StrCat("a job with ", large.triggers_size(), " triggers");
  return {
      .notes = {
          TimeChange(rig, "pausing the group",
                     [&] {
                       return client.PauseGroup(test::Proto<v1::PauseGroupRequest>("group: 'many'"))
                           .status();
                     }),
          TimeChange(rig, "resuming it",
                     [&] {
                       return client
                           .ResumeGroup(test::Proto<v1::ResumeGroupRequest>("group: 'many'"))
                           .status();
                     }),
          TimeChange(rig, "changing its calendar",
                     [&] { return client.PutCalendar(calendar).status(); }),
          TimeChange(rig, absl::StrCat("applying ", manifest.jobs_size(), " new jobs"), apply),
          TimeChange(rig, "changing them all",
                     [&] {
                       for (v1::ManifestJob& entry : *manifest.mutable_jobs())
                         entry.mutable_triggers(0)->mutable_cron()->set_expression("0 0 13 * * ?");
                       return apply();
                     }),
          TimeChange(rig, "pruning all but one",
                     [&] {
                       manifest.mutable_jobs()->DeleteSubrange(1, manifest.jobs_size() - 1);
                       return apply();
                     }),
          TimeChange(rig, "creating " + job, [&] { return client.ScheduleJob(large).status(); }),
          TimeChange(
              rig, "pausing it",
              [&] {
                return client.PauseJob(test::Proto<v1::PauseJobRequest>("name: 'large'")).status();
              }),
          TimeChange(rig, "deleting it", [&] {
            return client.DeleteJob(test::Proto<v1::DeleteJobRequest>("name: 'large'"));
          })}};
}

}  // namespace detent::bench
