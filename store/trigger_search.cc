#include "store/trigger_search.h"

#include "store/enum_text.h"

namespace detent::store {
namespace {

constexpr char kFind[] = R"sql(
  SELECT ctid FROM qrtz_triggers
   WHERE sched_name = $1 AND ($2 = '' OR trigger_group = $2) AND ($3 = '' OR job_group = $3)
     AND ($4 = '' OR calendar_name = $4) AND ($5 = '' OR trigger_state = $5)
     AND (trigger_name, trigger_group) > ($6, $7)
   ORDER BY trigger_name, trigger_group LIMIT $8::bigint)sql";

// Apart, or the wanted order would lead the planner through the whole namespace.
constexpr char kFindInJob[] = R"sql(
  SELECT ctid
    FROM (SELECT ctid, * FROM qrtz_triggers
           WHERE sched_name = $1 AND job_name = $9 AND job_group = $3 OFFSET 0) t
   WHERE ($2 = '' OR trigger_group = $2) AND ($4 = '' OR calendar_name = $4)
     AND ($5 = '' OR trigger_state = $5) AND (trigger_name, trigger_group) > ($6, $7)
   ORDER BY trigger_name, trigger_group LIMIT $8::bigint)sql";

constexpr char kFindByKey[] = R"sql(
  SELECT t.ctid
    FROM unnest($2::text[], $3::text[]) AS u (name, grp),
         LATERAL (SELECT ctid FROM qrtz_triggers
                   WHERE sched_name = $1 AND trigger_name = u.name AND trigger_group = u.grp
                   LIMIT 1) t)sql";

constexpr char kFindOfJobs[] = R"sql(
  SELECT t.ctid
    FROM unnest($2::text[], $3::text[]) AS u (name, grp),
         LATERAL (SELECT ctid FROM qrtz_triggers
                   WHERE sched_name = $1 AND job_name = u.name AND job_group = u.grp
                  OFFSET 0) t)sql";

// A fire without a trigger keeps the job too, so that its listeners are there when it ends.
constexpr char kFindFinished[] = R"sql(
  SELECT ctid FROM qrtz_triggers t
   WHERE sched_name = $1 AND trigger_state = 'COMPLETE'
     AND NOT EXISTS (SELECT FROM qrtz_fired_triggers
                      WHERE sched_name = $1 AND job_name = t.job_name AND job_group = t.job_group
                        AND trigger_name IN (t.trigger_name, '') OFFSET 0)
   LIMIT $2::bigint)sql";

// A job with a due trigger that is not blocked will start a run, whose end moves the others on.
constexpr char kFindStranded[] = R"sql(
  SELECT ctid FROM qrtz_triggers WHERE sched_name = $1 AND trigger_state = 'PAUSED_BLOCKED'
  UNION ALL
  SELECT ctid FROM qrtz_triggers
   WHERE sched_name = $1 AND trigger_state = 'ACQUIRED'
     AND (acquired_by IS NULL OR next_fire_time + fire_delay
                                 NOT BETWEEN $2::bigint - 2000 AND $2::bigint + 2000)
  UNION ALL
  SELECT t.ctid
    FROM (SELECT DISTINCT job_name AS name, job_group AS grp FROM qrtz_triggers
           WHERE sched_name = $1 AND trigger_state = 'BLOCKED' OFFSET 0) j,
         LATERAL (SELECT ctid FROM qrtz_triggers
                   WHERE sched_name = $1 AND job_name = j.name AND job_group = j.grp
                     AND trigger_state || '' = 'BLOCKED' OFFSET 0) t
   WHERE NOT EXISTS (SELECT FROM qrtz_fired_triggers
                      WHERE sched_name = $1 AND job_name = j.name AND job_group = j.grp
                        AND state IN ('EXECUTING', 'STOPPING') OFFSET 0)
     AND NOT EXISTS (SELECT FROM qrtz_triggers
                      WHERE sched_name = $1 AND job_name = j.name AND job_group = j.grp
                        AND next_fire_time BETWEEN 1 AND $2::bigint
                        AND trigger_state || '' IN ('WAITING', 'ACQUIRED') OFFSET 0)
   LIMIT $3::bigint)sql";

std::vector<RowId> FindForEach(Namespace& db, const char* sql, std::span<const Key> keys) {
  if (keys.empty()) return {};
  const std::vector<Key> distinct = Distinct(keys);
  return db.Read(sql, Column(distinct, &Key::name), Column(distinct, &Key::group)).Map(&Row::Id);
}

}  // namespace

std::vector<RowId> FindTriggers(Namespace& db, const TriggerFilter& filter, const Key& after,
                                int limit) {
  const auto find = [&](const char* sql, const auto&... job_name) {
    return db
        .ReadFiltered(sql, filter.group, filter.job.group, filter.calendar, EnumText(filter.state),
                      after.name, after.group, limit, job_name...)
        .Map(&Row::Id);
  };
  return filter.job.name.empty() ? find(kFind) : find(kFindInJob, filter.job.name);
}

std::vector<RowId> FindTriggersByKey(Namespace& db, std::span<const Key> keys) {
  return FindForEach(db, kFindByKey, keys);
}

std::vector<RowId> FindTriggersOfJobs(Namespace& db, std::span<const Key> jobs) {
  return FindForEach(db, kFindOfJobs, jobs);
}

std::vector<RowId> FindFinishedTriggers(Namespace& db, int limit) {
  return db.Read(kFindFinished, limit).Map(&Row::Id);
}

std::vector<RowId> FindStrandedTriggers(Namespace& db, absl::Time now, int limit) {
  return db.Read(kFindStranded, now, limit).Map(&Row::Id);
}

}  // namespace detent::store
