#include "store/job_survey.h"

#include <algorithm>
#include <utility>

#include "store/enum_text.h"

namespace detent::store {
namespace {

constexpr char kJobsWithRecordsIn[] = R"sql(
  SELECT job_name, job_group
    FROM unnest($2::text[]) AS wanted,
         LATERAL (SELECT job_name, job_group, sched_time FROM qrtz_fire_history
                   WHERE sched_name = $1 AND state = wanted AND state <> 'SUCCEEDED'
                     AND sched_time >= $3::bigint AND sched_time < $4::bigint
                   ORDER BY sched_time DESC LIMIT $5::bigint) latest
   ORDER BY sched_time DESC)sql";

constexpr char kJobsWithRecords[] = R"sql(
  SELECT job_name, job_group FROM qrtz_fire_history
   WHERE sched_name = $1 AND sched_time >= $2::bigint AND sched_time < $3::bigint
   ORDER BY sched_time DESC LIMIT $4::bigint)sql";

// An outcome is looked for as far back as a summary shows.
constexpr char kKeepFailingJobs[] = R"sql(
  SELECT u.name, u.grp
    FROM unnest($2::text[], $3::text[]) AS u (name, grp),
         LATERAL (SELECT * FROM (
                    SELECT state, end_time FROM qrtz_fire_history
                     WHERE era = ANY ((SELECT history_eras FROM qrtz_namespaces
                                        WHERE sched_name = $1)::bigint[])
                       AND sched_name = $1 AND job_name = u.name AND job_group = u.grp
                     ORDER BY era DESC, sched_time DESC, fire_serial DESC, attempt DESC
                     LIMIT 12) recent
                   WHERE state IN ('SUCCEEDED', 'FAILED', 'TIMED_OUT', 'LOST') LIMIT 1) latest
   WHERE state <> 'SUCCEEDED'
     AND (end_time > $4::bigint
          OR EXISTS (SELECT FROM qrtz_job_details
                      WHERE sched_name = $1 AND job_name = u.name AND job_group = u.grp OFFSET 0))
   ORDER BY end_time DESC)sql";

// The last column is the place of the handler.
constexpr char kFindDueWork[] = R"sql(
  SELECT work.*, position
    FROM unnest($2::text[]) WITH ORDINALITY AS u (wanted, position), LATERAL (
      (SELECT job_name, job_group FROM qrtz_fired_triggers
        WHERE sched_name = $1 AND handler = wanted AND state = 'WAITING'
          AND isolated IN (false, true) AND fired_time >= $3::bigint AND fired_time < $4::bigint)
      UNION ALL
      (SELECT job_name, job_group FROM qrtz_triggers
        WHERE sched_name = $1 AND handler = wanted AND trigger_state IN ('WAITING', 'ACQUIRED')
          AND next_fire_time + fire_delay >= $3::bigint AND next_fire_time + fire_delay < $4::bigint
        ORDER BY next_fire_time + fire_delay LIMIT $5::bigint)
      LIMIT $5::bigint) work)sql";

constexpr char kJobsWithTriggersIn[] = R"sql(
  SELECT job_name, job_group, coalesce(next_fire_time + fire_delay, 0) < $3::bigint
    FROM qrtz_triggers
   WHERE sched_name = $1 AND trigger_state = $2 AND trigger_state <> 'WAITING'
   LIMIT $4::bigint)sql";

constexpr char kJobsWithAttempts[] = R"sql(
  SELECT job_name, job_group, state = 'EXECUTING' FROM qrtz_fired_triggers
   WHERE sched_name = $1 LIMIT $2::bigint)sql";

constexpr char kJobsWithPauses[] = R"sql(
  SELECT job_name, job_group, paused_time IS NOT NULL FROM qrtz_job_details
   WHERE sched_name = $1 LIMIT $2::bigint)sql";

// The last job within reach is returned even if it does not match. Names are compared in the
// database's own collation, because theirs knows no letters beyond ASCII.
constexpr char kSearchJobs[] = R"sql(
  SELECT job_name, job_group, matches, place = $8::bigint
    FROM (SELECT job_name, job_group, row_number() OVER (ORDER BY job_name, job_group) AS place,
                 ($3 = '' OR job_group = $3) AND ($4 = '' OR job_class_name = $4)
                 AND strpos(lower(job_name COLLATE "default"), lower($2)) > 0 AS matches
            FROM qrtz_job_details WHERE sched_name = $1 AND (job_name, job_group) > ($5, $6)
           ORDER BY job_name, job_group LIMIT $8::bigint) scanned
   WHERE matches OR place = $8::bigint LIMIT $7::bigint)sql";

constexpr char kKeepMatchingJobs[] = R"sql(
  SELECT name, grp FROM unnest($5::text[], $6::text[]) AS u (name, grp)
   WHERE strpos(lower(name), lower($2)) > 0 AND ($3 = '' OR grp = $3)
     AND EXISTS (SELECT FROM qrtz_job_details
                  WHERE sched_name = $1 AND job_name = name AND job_group = grp
                    AND ($4 = '' OR job_class_name = $4) OFFSET 0)
   LIMIT $7::bigint)sql";

constexpr char kListNamespaces[] = "SELECT sched_name FROM qrtz_namespaces ORDER BY sched_name";

// The jobs of the rows whose third column is true.
std::vector<Key> FlaggedJobs(const Rows& rows) {
  std::vector<Key> jobs;
  rows.ForEach([&](Row& row) {
    Key job = ReadKey(row);
    if (row.Bool()) jobs.push_back(std::move(job));
  });
  return jobs;
}

JobSample SampleOf(const Rows& rows, const std::vector<Key>& jobs, size_t limit) {
  return {.jobs = Distinct(jobs), .cut_off = rows.size() >= limit};
}

struct DueWork {
  std::vector<Key> jobs;
  std::vector<int> counts;
};

DueWork FindDueWork(Namespace& db, std::span<const std::string> handlers, absl::Time from,
                    absl::Time to, int limit) {
  DueWork work{.counts = std::vector<int>(handlers.size())};
  if (handlers.empty()) return work;
  db.Read(kFindDueWork, Column(handlers), from, to, limit).ForEach([&](Row& row) {
    work.jobs.push_back(ReadKey(row));
    ++work.counts.at(row.Int() - 1);
  });
  return work;
}

}  // namespace

JobSample FindJobsWithRecords(Namespace& db, std::span<const v1::FireState> states, absl::Time from,
                              absl::Time to, int limit) {
  const Rows rows =
      db.Read(kJobsWithRecordsIn, Column(states, EnumText<v1::FireState>), from, to, limit);
  return SampleOf(rows, rows.Map(ReadKey), limit);
}

JobSample FindJobsWithRecords(Namespace& db, absl::Time from, absl::Time to, int limit) {
  const Rows rows = db.Read(kJobsWithRecords, from, to, limit);
  return SampleOf(rows, rows.Map(ReadKey), limit);
}

std::vector<Key> KeepFailingJobs(Namespace& db, std::span<const Key> jobs, absl::Time gone_since) {
  if (jobs.empty()) return {};
  return db.Read(kKeepFailingJobs, Column(jobs, &Key::name), Column(jobs, &Key::group), gone_since)
      .Map(ReadKey);
}

JobSample FindDueJobs(Namespace& db, std::span<const std::string> handlers, absl::Time from,
                      absl::Time to, int limit) {
  const int share = limit / std::max<int>(handlers.size(), 1) + 1;
  const DueWork work = FindDueWork(db, handlers, from, to, share);
  return {.jobs = Distinct(work.jobs), .cut_off = std::ranges::count(work.counts, share) > 0};
}

std::vector<int> CountDue(Namespace& db, std::span<const std::string> handlers, absl::Time to,
                          int limit) {
  return FindDueWork(db, handlers, absl::UnixEpoch(), to, limit).counts;
}

JobSample FindJobsWithTriggersIn(Namespace& db, v1::TriggerState state, absl::Time due_before,
                                 int limit) {
  const Rows rows = db.Read(kJobsWithTriggersIn, EnumText(state), due_before, limit);
  return SampleOf(rows, FlaggedJobs(rows), limit);
}

JobSample FindRunningJobs(Namespace& db, int limit) {
  const Rows rows = db.Read(kJobsWithAttempts, limit);
  return SampleOf(rows, FlaggedJobs(rows), limit);
}

std::vector<Key> FindPausedJobs(Namespace& db, int reach) {
  return FlaggedJobs(db.Read(kJobsWithPauses, reach));
}

JobMatches SearchJobs(Namespace& db, const JobSearch& search, const Key& after, int limit,
                      int reach) {
  const Rows rows = db.Read(kSearchJobs, search.text, search.group, search.handler, after.name,
                            after.group, limit, reach);
  JobMatches matches{.jobs = FlaggedJobs(rows)};
  if (rows.empty()) return matches;
  Row last = rows[rows.size() - 1];
  Key key = ReadKey(last);
  last.Bool();
  if (std::cmp_equal(rows.size(), limit) || last.Bool()) matches.last = std::move(key);
  return matches;
}

std::vector<Key> KeepMatchingJobs(Namespace& db, std::span<const Key> jobs, const JobSearch& search,
                                  int limit) {
  if (jobs.empty()) return {};
  return db
      .Read(kKeepMatchingJobs, search.text, search.group, search.handler, Column(jobs, &Key::name),
            Column(jobs, &Key::group), limit)
      .Map(ReadKey);
}

std::vector<std::string> ListNamespaces(Transaction& transaction) {
  return transaction.Run(kListNamespaces).Map(&Row::Text);
}

}  // namespace detent::store
