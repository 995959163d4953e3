#include "store/coming.h"

namespace detent::store {
namespace {

// Thousands may be due at one instant, so those that cannot matter are dropped here.
constexpr char kComingOfHandlers[] = R"sql(
  SELECT l.position, t.id, t.due, t.due, t.trigger_name, t.trigger_group, t.job_group, t.place
    FROM unnest($2::text[], $5::bigint[]) WITH ORDINALITY AS l (handler, floor, position), LATERAL (
         SELECT *, row_number() OVER walk AS place, lead(due) OVER walk IS NULL AS last
           FROM (SELECT ctid AS id, next_fire_time + fire_delay AS due, trigger_name,
                        trigger_group, job_group
                   FROM qrtz_triggers
                  WHERE sched_name = $1 AND handler = l.handler
                    AND trigger_state IN ('WAITING', 'ACQUIRED')
                    AND next_fire_time + fire_delay >= l.floor
                    AND next_fire_time + fire_delay < $3::bigint
                  ORDER BY next_fire_time + fire_delay LIMIT $4::bigint) walked
         WINDOW walk AS (ROWS UNBOUNDED PRECEDING)) t
   WHERE last OR $6 IN ('', job_group)
     AND (due < $3::bigint - 1 OR $7 = '' OR (trigger_name, trigger_group) <= ($7, $8)))sql";

// `|| ''` keeps the planner from the indexes on the state.
constexpr char kComingOfJob[] = R"sql(
  SELECT ctid, next_fire_time + fire_delay, next_fire_time, trigger_name, trigger_group, job_group,
         row_number() OVER (ORDER BY next_fire_time ROWS UNBOUNDED PRECEDING)
    FROM qrtz_triggers
   WHERE sched_name = $1 AND job_name = $2 AND job_group = $3 AND next_fire_time > 0
     AND trigger_state || '' IN ('WAITING', 'ACQUIRED', 'BLOCKED')
   ORDER BY next_fire_time LIMIT $4::bigint)sql";

constexpr char kAllBlocked[] = R"sql(
  SELECT ctid, next_fire_time + fire_delay, 0, trigger_name, trigger_group, job_group, 0
    FROM qrtz_triggers WHERE sched_name = $1 AND trigger_state = 'BLOCKED' LIMIT $2::bigint)sql";

constexpr char kFirstTriggersOfJob[] = R"sql(
  (SELECT ctid FROM qrtz_triggers
    WHERE sched_name = $1 AND job_name = $2 AND job_group = $3 AND next_fire_time > 0
    ORDER BY next_fire_time LIMIT $4::bigint)
  UNION ALL
  (SELECT ctid FROM qrtz_triggers
    WHERE sched_name = $1 AND job_name = $2 AND job_group = $3
      AND coalesce(next_fire_time, 0) <= 0
    ORDER BY next_fire_time LIMIT $4::bigint)
  LIMIT $4::bigint)sql";

constexpr char kFirstFiresOfJob[] = R"sql(
  SELECT f.ctid
    FROM unnest(ARRAY['EXECUTING', 'STOPPING', 'BLOCKED', 'WAITING']) AS u (stage),
         LATERAL (SELECT ctid FROM qrtz_fired_triggers
                   WHERE sched_name = $1 AND job_name = $2 AND job_group = $3 AND state = u.stage
                   ORDER BY fired_time LIMIT $4::bigint) f)sql";

constexpr char kJobsWithFires[] = R"sql(
  SELECT * FROM unnest($2::text[], $3::text[]) AS u (name, grp)
   WHERE EXISTS (SELECT FROM qrtz_fired_triggers
                  WHERE sched_name = $1 AND job_name = name AND job_group = grp OFFSET 0))sql";

ComingTrigger ReadComing(Row& row) {
  return {.row = row.Id(),
          .due = row.Time(),
          .floor = row.Time(),
          .key = ReadKey(row),
          .job_group = row.Text(),
          .place = row.Int32()};
}

}  // namespace

std::vector<std::vector<ComingTrigger>> FindComingOfHandlers(Namespace& db,
                                                             std::span<const std::string> handlers,
                                                             std::span<const absl::Time> from,
                                                             const ComingFilter& filter,
                                                             int limit) {
  std::vector<std::vector<ComingTrigger>> lists(handlers.size());
  db.Read(kComingOfHandlers, Column(handlers), filter.until, limit, Column(from), filter.job_group,
          filter.last.name, filter.last.group)
      .ForEach([&](Row& row) {
        std::vector<ComingTrigger>& list = lists.at(row.Int() - 1);
        list.push_back(ReadComing(row));
      });
  return lists;
}

std::vector<ComingTrigger> FindComingOfJob(Namespace& db, const Key& job, int limit) {
  return db.Read(kComingOfJob, job.name, job.group, limit).Map(ReadComing);
}

std::vector<ComingTrigger> FindBlockedTriggers(Namespace& db, int limit) {
  return db.Read(kAllBlocked, limit).Map(ReadComing);
}

std::vector<RowId> FindFirstTriggersOfJob(Namespace& db, const Key& job, int limit) {
  return db.Read(kFirstTriggersOfJob, job.name, job.group, limit).Map(&Row::Id);
}

std::vector<RowId> FindFirstFiresOfJob(Namespace& db, const Key& job, int limit) {
  return db.Read(kFirstFiresOfJob, job.name, job.group, limit).Map(&Row::Id);
}

std::vector<Key> FindJobsWithFires(Namespace& db, std::span<const Key> jobs) {
  if (jobs.empty()) return {};
  return db.Read(kJobsWithFires, Column(jobs, &Key::name), Column(jobs, &Key::group)).Map(ReadKey);
}

}  // namespace detent::store
