#include "store/job_traces.h"

#include "store/enum_text.h"

namespace detent::store {
namespace {

constexpr char kLatestMarks[] = R"sql(
  SELECT position, h.*
    FROM unnest($2::text[], $3::text[]) WITH ORDINALITY AS u (name, grp, position),
         LATERAL (SELECT sched_time, fire_serial, state, start_time,
                         coalesce(last_sched_time, end_time), time_count,
                         CASE WHEN state IN ('FAILED', 'TIMED_OUT', 'LOST') THEN
                           substring(coalesce(error, convert_to(reason, 'UTF8')) FOR 300) END, false
                    FROM qrtz_fire_history
                   WHERE era = ANY ((SELECT history_eras FROM qrtz_namespaces
                                      WHERE sched_name = $1)::bigint[])
                     AND sched_name = $1 AND job_name = u.name AND job_group = u.grp
                   ORDER BY era DESC, sched_time DESC, fire_serial DESC, attempt DESC LIMIT 12) h)sql";

constexpr char kLiveMarks[] = R"sql(
  SELECT position, sched_time, fire_serial, shown, fired_time, NULL, NULL, NULL, stage = 'BLOCKED'
    FROM unnest($2::text[], $3::text[]) WITH ORDINALITY AS u (name, grp, position),
         (VALUES ('EXECUTING', 'RUNNING'), ('WAITING', 'PENDING'), ('BLOCKED', 'PENDING'))
           AS kind (stage, shown),
         LATERAL (SELECT sched_time, fire_serial, fired_time FROM qrtz_fired_triggers
                   WHERE sched_name = $1 AND job_name = u.name AND job_group = u.grp
                     AND state = stage
                   ORDER BY fired_time LIMIT 3) f)sql";

// $4 from, $5 to, $6 step. Each walk reads one record and jumps to the start of the next step. A
// probe for a setback compares whole rows, which leaves it one index, and may therefore land on
// another job.
constexpr char kSpacedMarks[] = R"sql(
  WITH RECURSIVE jobs AS (
    SELECT position, name COLLATE "C", grp COLLATE "C"
      FROM unnest($2::text[], $3::text[]) WITH ORDINALITY AS u (name, grp, position)
  ), any_state (position, name, grp, id, next) AS (
    SELECT *, NULL::tid, $4::bigint FROM jobs
    UNION ALL
    SELECT position, name, grp, h.ctid, sched_time - (sched_time - $4::bigint) % $6::bigint + $6
      FROM any_state,
           LATERAL (SELECT ctid, sched_time FROM qrtz_fire_history
                     WHERE era = ANY ((SELECT qrtz_eras(history_eras, next, $5::bigint)
                                         FROM qrtz_namespaces WHERE sched_name = $1)::bigint[])
                       AND sched_name = $1 AND job_name = name AND job_group = grp
                       AND sched_time >= next AND sched_time < $5::bigint
                     ORDER BY era, sched_time LIMIT 1) h
  ), setbacks (position, name, grp, wanted, id, next) AS (
    SELECT jobs.*, wanted COLLATE "C", NULL::tid, $4::bigint
      FROM jobs, unnest(ARRAY['FAILED', 'TIMED_OUT', 'LOST', 'CANCELLED', 'DECLINED', 'MISSED',
                              'SKIPPED']) AS wanted
    UNION ALL
    SELECT position, name, grp, wanted, h.ctid,
           sched_time - (sched_time - $4::bigint) % $6::bigint + $6
      FROM setbacks,
           LATERAL (SELECT ctid, job_name, job_group, state, sched_time FROM qrtz_fire_history
                     WHERE sched_name = $1 AND job_name IS NOT NULL AND state <> 'SUCCEEDED'
                       AND (job_name, job_group, state, sched_time) >= (name, grp, wanted, next)
                     ORDER BY job_name, job_group, state, sched_time LIMIT 1) h
     WHERE job_name = name AND job_group = grp AND state = wanted AND sched_time < $5::bigint
  ), reaching_in AS (
    SELECT position, h.ctid AS id
      FROM jobs, unnest(ARRAY['MISSED', 'SKIPPED']) AS wanted,
           LATERAL (SELECT ctid, job_name, job_group, state, last_sched_time FROM qrtz_fire_history
                     WHERE sched_name = $1 AND job_name IS NOT NULL AND state <> 'SUCCEEDED'
                       AND (job_name, job_group, state, sched_time) < (name, grp, wanted, $4::bigint)
                     ORDER BY job_name DESC, job_group DESC, state DESC, sched_time DESC LIMIT 1) h
     WHERE job_name = name AND job_group = grp AND state = wanted AND last_sched_time >= $4::bigint)
  SELECT position, h.*
    FROM (SELECT position, id FROM any_state UNION SELECT position, id FROM setbacks
          UNION SELECT position, id FROM reaching_in) found,
         LATERAL (SELECT sched_time, fire_serial, state, start_time,
                         coalesce(last_sched_time, end_time), time_count, NULL, false
                    FROM qrtz_fire_history WHERE ctid = id LIMIT 1) h)sql";

constexpr char kLeadingTriggers[] = R"sql(
  SELECT id
    FROM unnest($2::text[], $3::text[]) AS u (name, grp), LATERAL (
      SELECT id FROM (SELECT ctid AS id, trigger_state, next_fire_time FROM qrtz_triggers
                       WHERE sched_name = $1 AND job_name = u.name AND job_group = u.grp
                       ORDER BY next_fire_time LIMIT 200) earliest
       ORDER BY trigger_state <> 'ERROR', trigger_state = 'COMPLETE', trigger_state = 'PAUSED',
                next_fire_time LIMIT $4::bigint) leading_ones)sql";

template <typename... Args>
MarksByJob LoadMarks(Namespace& db, const char* sql, std::span<const Key> jobs, Args... args) {
  MarksByJob marks(jobs.size());
  if (jobs.empty()) return marks;
  db.Read(sql, Column(jobs, &Key::name), Column(jobs, &Key::group), args...).ForEach([&](Row& row) {
    std::vector<MarkRow>& of_job = marks.at(row.Int() - 1);
    of_job.push_back({.fire = {.scheduled = row.Time(), .serial = row.Int()},
                      .state = EnumFromText<v1::FireState>(row.View()),
                      .start = row.OptionalTime(),
                      .end = row.OptionalTime(),
                      .count = row.Int(),
                      .problem = row.Binary(),
                      .blocked = row.Bool()});
  });
  return marks;
}

}  // namespace

MarksByJob LoadLatestMarks(Namespace& db, std::span<const Key> jobs) {
  return LoadMarks(db, kLatestMarks, jobs);
}

MarksByJob LoadLiveMarks(Namespace& db, std::span<const Key> jobs) {
  return LoadMarks(db, kLiveMarks, jobs);
}

MarksByJob LoadSpacedMarks(Namespace& db, std::span<const Key> jobs, absl::Time from, absl::Time to,
                           absl::Duration step) {
  return LoadMarks(db, kSpacedMarks, jobs, from, to, step);
}

std::vector<RowId> FindLeadingTriggers(Namespace& db, std::span<const Key> jobs, int limit) {
  if (jobs.empty()) return {};
  return db.Read(kLeadingTriggers, Column(jobs, &Key::name), Column(jobs, &Key::group), limit)
      .Map(&Row::Id);
}

}  // namespace detent::store
