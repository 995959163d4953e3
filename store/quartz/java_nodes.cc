#include "store/quartz/java_nodes.h"

namespace detent::store {
namespace {

// Going by way of JSON allows for columns that may not exist.
constexpr char kLoadJavaRuns[] = R"sql(
  SELECT entry_id, left(instance_name, 150), state <> 'ACQUIRED' AND job_name IS NOT NULL,
         trigger_name, trigger_group, job_name, job_group, fired_time,
         coalesce(nullif((to_jsonb(f) ->> 'sched_time')::bigint, 0), fired_time), priority,
         requests_recovery
    FROM qrtz_fired_triggers f
   WHERE sched_name = $1 AND to_jsonb(f) ->> 'fire_serial' IS NULL ORDER BY entry_id)sql";

// The pattern is that of qrtz_is_detent, which may not exist yet.
constexpr char kLoadJavaCheckIns[] = R"sql(
  SELECT sched_name, instance_name, last_checkin_time, checkin_interval FROM qrtz_scheduler_state
   WHERE sched_name = $1 AND instance_name !~ '-[0-9]+-[0-9a-f]{8}$' ORDER BY instance_name)sql";

constexpr char kFindLatestFire[] = R"sql(
  SELECT max(prev_fire_time) FROM qrtz_triggers WHERE sched_name = $1)sql";

constexpr char kHasLockRows[] = R"sql(
  SELECT EXISTS (SELECT FROM qrtz_locks WHERE sched_name = $1))sql";

constexpr char kFindJdbcSessions[] = R"sql(
  SELECT DISTINCT usename || coalesce(' at ' || host(client_addr), '') FROM pg_stat_activity
   WHERE datname = current_database() AND application_name ILIKE '%JDBC%' ORDER BY 1)sql";

// Detent blocks again what it must.
constexpr char kForgetJavaNodes[] = R"sql(
  WITH runs AS (DELETE FROM qrtz_fired_triggers WHERE sched_name = $1 AND fire_serial IS NULL),
       nodes AS (DELETE FROM qrtz_scheduler_state
                  WHERE sched_name = $1 AND NOT qrtz_is_detent(instance_name))
  UPDATE qrtz_triggers
     SET trigger_state = CASE trigger_state WHEN 'PAUSED_BLOCKED' THEN 'PAUSED' ELSE 'WAITING' END,
         acquired_by = NULL
   WHERE sched_name = $1 AND trigger_state IN ('ACQUIRED', 'BLOCKED', 'PAUSED_BLOCKED'))sql";

}  // namespace

std::vector<JavaRun> LoadJavaRuns(Namespace& db) {
  return db.ReadFiltered(kLoadJavaRuns).Map([](Row& row) {
    return JavaRun{.entry_id = row.Text(),
                   .node = row.Text(),
                   .executing = row.Bool(),
                   .trigger = ReadKey(row),
                   .job = ReadKey(row),
                   .fired = row.Time(),
                   .scheduled = row.Time(),
                   .priority = row.Int32(),
                   .requests_recovery = row.Bool()};
  });
}

std::vector<JavaCheckIn> LoadJavaCheckIns(Namespace& db) {
  return db.ReadFiltered(kLoadJavaCheckIns).Map(ReadJavaCheckIn);
}

absl::Time FindLatestFire(Namespace& db) { return db.ReadFiltered(kFindLatestFire)[0].Time(); }

bool HasLockRows(Namespace& db) { return db.ReadFiltered(kHasLockRows)[0].Bool(); }

std::vector<std::string> FindJdbcSessions(Transaction& transaction) {
  return transaction.RunFiltered(kFindJdbcSessions).Map(&Row::Text);
}

void ForgetJavaNodes(Namespace& db) { db.Write(kForgetJavaNodes); }

}  // namespace detent::store
