#include "store/trigger_search.h"

#include <utility>

#include "store/enum_text.h"

namespace detent::store {
namespace {

constexpr char kCountInJob[] = R"sql(
  SELECT count(*)
    FROM (SELECT FROM qrtz_triggers
           WHERE sched_name = $1 AND job_name = $2 AND job_group = $3 LIMIT $4::bigint) t)sql";

// No index has a job's triggers in the order of their names, so they are sorted.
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
                  OFFSET 0) t
   LIMIT $4::bigint)sql";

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

template <typename... Args>
std::vector<RowId> FindForEach(Namespace& db, const char* sql, std::span<const Key> keys,
                               Args... args) {
  if (keys.empty()) return {};
  const std::vector<Key> distinct = Distinct(keys);
  return db.Read(sql, Column(distinct, &Key::name), Column(distinct, &Key::group), args...)
      .Map(&Row::Id);
}

Scan::Index IndexFor(const TriggerFilter& filter) {
  if (!filter.calendar.empty()) return {{"calendar_name"}, "calendar_name IS NOT NULL"};
  if (filter.state > v1::TRIGGER_STATE_WAITING)
    return {{"trigger_state"}, "trigger_state <> 'WAITING'"};
  if (IsIndexedGroup(filter.group)) return {{"trigger_group"}, "trigger_group <> 'DEFAULT'"};
  if (IsIndexedGroup(filter.job.group)) return {{"job_group"}, "job_group <> 'DEFAULT'"};
  return {};
}

Page<RowId> ScanTriggers(Namespace& db, const TriggerFilter& filter, const Key& after, int limit,
                         int64_t most_rows) {
  // A job with more triggers than a page may look at has them close enough together in the index.
  if (!filter.job.name.empty() &&
      (most_rows == kAllRows ||
       db.Read(kCountInJob, filter.job.name, filter.job.group, most_rows)[0].Int() < most_rows)) {
    return {db.ReadFiltered(kFindInJob, filter.group, filter.job.group, filter.calendar,
                            EnumText(filter.state), after.name, after.group, limit, filter.job.name)
                .Map(&Row::Id)};
  }
  ScanResult found = RunScan(db,
                             {.table = "qrtz_triggers",
                              .filters = {{"trigger_group", filter.group},
                                          {"job_name", filter.job.name},
                                          {"job_group", filter.job.group},
                                          {"calendar_name", filter.calendar},
                                          {"trigger_state", std::string(EnumText(filter.state))}},
                              .index = IndexFor(filter),
                              .order = {"trigger_name", "trigger_group"},
                              .after = {after.name, after.group}},
                             limit, most_rows);
  return {.items = std::move(found.rows), .stopped_at = KeyAt(found.stopped_at)};
}

}  // namespace

std::vector<RowId> FindTriggers(Namespace& db, const TriggerFilter& filter, const Key& after,
                                int limit) {
  return ScanTriggers(db, filter, after, limit, kAllRows).items;
}

Page<RowId> PageTriggers(Namespace& db, const TriggerFilter& filter, const Key& after, int limit) {
  return ScanTriggers(db, filter, after, limit, kRowsPerPage);
}

std::vector<RowId> FindTriggersByKey(Namespace& db, std::span<const Key> keys) {
  return FindForEach(db, kFindByKey, keys);
}

std::vector<RowId> FindTriggersOfJobs(Namespace& db, std::span<const Key> jobs, int64_t limit) {
  return FindForEach(db, kFindOfJobs, jobs, limit);
}

std::vector<RowId> FindStrandedTriggers(Namespace& db, absl::Time now, int limit) {
  return db.Read(kFindStranded, now, limit).Map(&Row::Id);
}

}  // namespace detent::store
