#include "store/quartz/tables.h"

#include <fmt/format.h>

#include <array>
#include <string_view>
#include <utility>

#include "absl/strings/str_join.h"
#include "store/migrations.h"

namespace detent::store {
namespace {

constexpr char kBulkSettings[] = R"sql(
  SET LOCAL application_name = 'detentd-adoption';
  SET LOCAL cursor_tuple_fraction = 1;
  SET LOCAL idle_in_transaction_session_timeout = '2min';
  SET LOCAL lock_timeout = '30s';
  SET LOCAL maintenance_work_mem = '256MB';
  SET LOCAL work_mem = '128MB')sql";

constexpr char kPlannerSettings[] = R"sql(
  SET LOCAL enable_bitmapscan = {0}; SET LOCAL enable_hashjoin = {0};
  SET LOCAL enable_mergejoin = {0}; SET LOCAL enable_seqscan = {0}; SET LOCAL enable_sort = {0})sql";

// Most transactions begin with QRTZ_LOCKS, and so wait there holding nothing.
constexpr char kLockQuartzTables[] = R"sql(
  SET LOCAL lock_timeout = '300ms';
  LOCK TABLE qrtz_locks, qrtz_scheduler_state, qrtz_triggers, qrtz_job_details, qrtz_fired_triggers,
             qrtz_simple_triggers, qrtz_cron_triggers, qrtz_simprop_triggers, qrtz_blob_triggers,
             qrtz_calendars, qrtz_paused_trigger_grps;
  SET LOCAL lock_timeout = '30s')sql";

// Each table's columns other than sched_name. A letter gives the kind of type: b(oolean),
// i(nteger), s(tring) or x for bytes. Quartz has had sched_time only since 2.2.
constexpr auto kColumns = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"qrtz_job_details",
     "s:job_name s:job_group s:description s:job_class_name b:is_durable b:is_nonconcurrent "
     "b:is_update_data b:requests_recovery x:job_data"},
    {"qrtz_triggers",
     "s:trigger_name s:trigger_group s:job_name s:job_group s:description i:next_fire_time "
     "i:prev_fire_time i:priority s:trigger_state s:trigger_type i:start_time i:end_time "
     "s:calendar_name i:misfire_instr x:job_data"},
    {"qrtz_simple_triggers", "i:repeat_count i:repeat_interval i:times_triggered"},
    {"qrtz_cron_triggers", "s:cron_expression s:time_zone_id"},
    {"qrtz_simprop_triggers",
     "s:str_prop_1 s:str_prop_2 s:str_prop_3 i:int_prop_1 i:int_prop_2 i:long_prop_1 "
     "i:long_prop_2 b:bool_prop_1 b:bool_prop_2"},
    {"qrtz_blob_triggers", "s:trigger_name s:trigger_group"},
    {"qrtz_calendars", "s:calendar_name x:calendar"},
    {"qrtz_paused_trigger_grps", "s:trigger_group"},
    {"qrtz_fired_triggers",
     "s:entry_id s:trigger_name s:trigger_group s:instance_name i:fired_time i:priority s:state "
     "s:job_name s:job_group b:is_nonconcurrent b:requests_recovery"},
    {"qrtz_scheduler_state", "s:instance_name i:last_checkin_time i:checkin_interval"},
    {"qrtz_locks", "s:lock_name"},
});

constexpr char kDescribeTables[] = R"sql(
  WITH columns AS (
    SELECT table_name || '.' || column_name AS name FROM information_schema.columns
     WHERE table_schema = current_schema() AND table_name LIKE 'qrtz\_%')
  SELECT current_schema(), 'qrtz_job_details.job_name' IN (TABLE columns),
         'qrtz_job_details.is_volatile' IN (TABLE columns),
         'qrtz_simprop_triggers.time_zone_id' IN (TABLE columns),
         'qrtz_migrations.version' IN (TABLE columns),
         'qrtz_namespaces.custody' IN (TABLE columns))sql";

constexpr char kFindLookalikes[] = R"sql(
  SELECT format('%I.%I', schemaname, tablename) FROM pg_tables
   WHERE tablename ILIKE '%job\_details'
     AND (schemaname, tablename) IS DISTINCT FROM (current_schema(), 'qrtz_job_details')
   ORDER BY 1)sql";

constexpr char kFindMisfits[] = R"sql(
  SELECT format('%s.%s is %s', tab, substr(col, 3), coalesce('of type ' || data_type, 'missing'))
    FROM unnest($1::text[], $2::text[]) AS u (tab, cols)
   CROSS JOIN unnest(string_to_array('s:sched_name ' || cols, ' ')) AS col
    LEFT JOIN information_schema.columns
           ON (table_schema::text, table_name::text, column_name::text)
            = (current_schema()::text, tab, substr(col, 3))
   WHERE left(col, 1) IS DISTINCT FROM CASE
           WHEN data_type = 'boolean' THEN 'b' WHEN data_type = 'bytea' THEN 'x'
           WHEN data_type IN ('smallint', 'integer', 'bigint') THEN 'i'
           WHEN data_type IN ('text', 'character varying') THEN 's' END
   LIMIT 5)sql";

constexpr char kListNames[] = R"sql(
  SELECT sched_name::text COLLATE "C" FROM qrtz_job_details UNION SELECT sched_name FROM qrtz_locks
  UNION SELECT sched_name FROM qrtz_calendars UNION SELECT sched_name FROM qrtz_paused_trigger_grps
  UNION SELECT sched_name FROM qrtz_scheduler_state {} ORDER BY 1)sql";
constexpr char kDetentsNames[] = R"sql(
  WHERE NOT qrtz_is_detent(instance_name) UNION SELECT sched_name FROM qrtz_namespaces)sql";

// Quartz.NET counts ticks of 100 ns from the year 1, and names a class with its assembly.
constexpr char kHasDotNetRows[] = R"sql(
  SELECT (SELECT start_time > 6e17 FROM qrtz_triggers WHERE sched_name = $1 LIMIT 1)
      OR (SELECT job_class_name ~ '^[^ ,]+, [^ ]+' AND to_jsonb(j) ->> 'definition_hash' IS NULL
            FROM qrtz_job_details j WHERE sched_name = $1 LIMIT 1))sql";

constexpr char kFindOutdatedNodes[] = R"sql(
  SELECT DISTINCT instance_name FROM qrtz_scheduler_state
   WHERE instance_name IN (TABLE qrtz_older_nodes) AND last_checkin_time > qrtz_now() - 7500)sql";

// Migration 002 expects bounded varchar columns, and changes every table whose name begins with
// qrtz_. So $1, Quartz's tables, are made to suit it, and the others step aside while it runs.
// The two that a Java check-in reads get their types back, so that its prepared statements stay
// valid. Each row has a statement for before, and one for after.
constexpr char kFindPreparations[] = R"sql(
  SELECT format('ALTER TABLE %I RENAME TO aside_%s', relname, oid),
         format('ALTER TABLE aside_%s RENAME TO %I', oid, relname)
    FROM pg_class
   WHERE relnamespace = current_schema()::regnamespace AND relkind IN ('r', 'p', 'v', 'f')
     AND relname LIKE 'qrtz\_%' AND relname <> ALL ($1::text[])
  UNION ALL
  SELECT format('ALTER TABLE %I ALTER %I TYPE text COLLATE "C"', table_name, column_name), ''
    FROM information_schema.columns
   WHERE table_schema = current_schema() AND table_name = ANY ($1::text[])
     AND data_type IN ('text', 'character varying') AND character_maximum_length IS NULL
  UNION ALL
  SELECT '', format('ALTER TABLE %s ALTER %I TYPE %s COLLATE %s', attrelid::regclass, attname,
                    format_type(atttypid, atttypmod), attcollation::regcollation)
    FROM pg_attribute
   WHERE attrelid IN ('qrtz_locks'::regclass, 'qrtz_scheduler_state'::regclass)
     AND attcollation <> 0 AND NOT attisdropped
  UNION ALL
  SELECT 'ALTER TABLE qrtz_fired_triggers ADD IF NOT EXISTS sched_time bigint NOT NULL DEFAULT 0',
         '')sql";

// Those that are partial have been rebuilt, and are recorded already.
constexpr char kFindJavaIndexes[] = R"sql(
  SELECT quote_ident(indexname), indexdef FROM pg_indexes
   WHERE schemaname = current_schema() AND indexname LIKE 'idx\_qrtz\_%'
     AND tablename IN ('qrtz_triggers', 'qrtz_job_details', 'qrtz_fired_triggers')
     AND indexdef LIKE 'CREATE INDEX %' AND indexdef NOT LIKE '% WHERE %')sql";

constexpr char kRecordJavaIndex[] = R"sql(
  INSERT INTO qrtz_java_indexes VALUES ($1, $2) ON CONFLICT DO NOTHING)sql";

constexpr char kListJavaIndexDrops[] = R"sql(
  SELECT 'DROP INDEX IF EXISTS ' || index_name FROM qrtz_java_indexes)sql";

// Quartz finds what is due through this one, so tables that Detent made need it too.
constexpr char kDueIndexName[] = "idx_qrtz_t_nft_st";
constexpr char kDueIndex[] = R"sql(
  CREATE INDEX idx_qrtz_t_nft_st ON qrtz_triggers (sched_name, trigger_state, next_fire_time))sql";

// $1 is every namespace.
constexpr char kListJavaIndexBuilds[] = R"sql(
  SELECT definition || coalesce(
           (SELECT ' WHERE sched_name NOT IN (' || string_agg(quote_literal(sched_name), ', ') || ')'
              FROM qrtz_namespaces WHERE custody <> 'JAVA'), '')
    FROM qrtz_java_indexes
   WHERE NOT $1::text[] <@ ARRAY(SELECT sched_name FROM qrtz_namespaces WHERE custody <> 'JAVA'))sql";

// Building an index anew is several times faster than changing all its entries.
constexpr char kFindIndexesToRebuild[] = R"sql(
  SELECT 'DROP INDEX ' || indexrelid::regclass, pg_get_indexdef(indexrelid) FROM pg_index
   WHERE indrelid = 'qrtz_triggers'::regclass AND indpred IS NOT NULL
     AND (SELECT count(*) FILTER (WHERE sched_name = $1) * 5 > count(*) FROM qrtz_triggers))sql";

// A column's statistics go with a change of its collation.
constexpr char kAnalyzeNames[] = R"sql(
  ANALYZE qrtz_triggers (sched_name, job_name, job_group, trigger_state),
          qrtz_job_details (sched_name, job_name, job_group))sql";

constexpr char kHasAdopted[] = R"sql(
  SELECT EXISTS (SELECT FROM qrtz_namespaces WHERE custody = 'ADOPTED'))sql";

struct DatabaseTrigger {
  // Also the name of its function, which is in migration 005.
  std::string_view name;
  std::string_view event;
  std::string_view table;
  std::string_view condition = "true";
};

constexpr auto kDatabaseTriggers = std::to_array<DatabaseTrigger>({
    {"qrtz_java_inserts_trigger", "BEFORE INSERT", "qrtz_triggers"},
    {"qrtz_java_updated_trigger", "AFTER UPDATE", "qrtz_triggers"},
    {"qrtz_java_pauses_group", "BEFORE INSERT", "qrtz_paused_trigger_grps"},
    {"qrtz_java_changed_job", "AFTER UPDATE OR DELETE", "qrtz_job_details"},
    {"qrtz_java_updates_calendar", "BEFORE UPDATE OF calendar", "qrtz_calendars"},
    {"qrtz_java_checked_in", "AFTER INSERT OR UPDATE", "qrtz_scheduler_state"},
    {"qrtz_java_acquired", "AFTER INSERT", "qrtz_fired_triggers", "NEW.fire_serial IS NULL"},
    {"qrtz_java_deleted_attempt", "AFTER DELETE", "qrtz_fired_triggers",
     "OLD.fire_serial IS NOT NULL"},
});

// Detent's own writes get no further than the first comparison.
constexpr char kCreateDatabaseTrigger[] = R"sql(
  CREATE OR REPLACE TRIGGER {0} {1} ON {2} FOR EACH ROW
    WHEN (current_setting('application_name') NOT LIKE 'detentd%' AND pg_trigger_depth() = 0 AND {3})
    EXECUTE FUNCTION {0}())sql";

Param QuartzTableNames() {
  return Column(kColumns, [](const auto& table) { return table.first; });
}

void RecordJavaIndexes(Transaction& transaction, const Rows& indexes) {
  indexes.ForEach([&](Row& row) {
    const std::string name = row.Text();
    transaction.RunFiltered(kRecordJavaIndex, name, row.Text());
  });
}

absl::Status NotJavaQuartz(const std::string& why) {
  return absl::FailedPreconditionError(why + "; nothing was changed");
}

}  // namespace

BulkTransaction::BulkTransaction(Connection& connection, Connection::Access access)
    : Transaction(connection, access), scripts_(connection) {
  scripts_.RunScript(kBulkSettings);
  PlanForBulk(true);
}

void BulkTransaction::PlanForBulk(bool bulk) {
  scripts_.RunScript(fmt::format(kPlannerSettings, bulk));
}

void BulkTransaction::LockQuartzTables() { scripts_.RunScript(kLockQuartzTables); }

absl::Status BulkTransaction::Migrate() {
  if (RunFiltered("SELECT to_regclass('qrtz_migrations') IS NOT NULL")[0].Bool()) {
    return MigrateWithin(scripts_, *this).status();
  }
  // Otherwise the change of collation would build them all again.
  const Rows indexes = RunFiltered(kFindJavaIndexes);
  indexes.ForEach([&](Row& row) { scripts_.RunScript("DROP INDEX " + row.Text()); });
  std::vector<std::string> afterwards;
  RunFiltered(kFindPreparations, QuartzTableNames()).ForEach([&](Row& row) {
    scripts_.RunScript(row.Text() + "; SELECT 1");
    afterwards.push_back(row.Text());
  });
  if (const auto versions = MigrateWithin(scripts_, *this, &postponed_); !versions.ok()) {
    return versions.status();
  }
  scripts_.RunScript(absl::StrJoin(afterwards, ";") + "; SELECT 1");
  RecordJavaIndexes(*this, indexes);
  return absl::OkStatus();
}

void BulkTransaction::SuspendIndexes(const std::string& ns) {
  DropJavaIndexes();
  RunFiltered(kFindIndexesToRebuild, ns).ForEach([&](Row& row) {
    scripts_.RunScript(row.Text());
    postponed_.push_back(row.Text());
  });
  scripts_.RunScript(kAnalyzeNames);
}

void BulkTransaction::RestoreIndexes() {
  for (const std::string& statement : std::exchange(postponed_, {})) scripts_.RunScript(statement);
}

void BulkTransaction::DropJavaIndexes() {
  RecordJavaIndexes(*this, RunFiltered(kFindJavaIndexes));
  RunFiltered(kListJavaIndexDrops).ForEach([&](Row& row) { scripts_.RunScript(row.Text()); });
}

void BulkTransaction::FitToCustody() {
  DropJavaIndexes();
  RunFiltered(kRecordJavaIndex, kDueIndexName, kDueIndex);
  RunFiltered(kListJavaIndexBuilds,
              Column(ListSchedulerNames(*this, {.migrated = true, .has_custody = true})))
      .ForEach([&](Row& row) { scripts_.RunScript(row.Text()); });
  const bool adopted = RunFiltered(kHasAdopted)[0].Bool();
  for (const auto& [name, event, table, condition] : kDatabaseTriggers) {
    scripts_.RunScript(adopted ? fmt::format(kCreateDatabaseTrigger, name, event, table, condition)
                               : fmt::format("DROP TRIGGER IF EXISTS {} ON {}", name, table));
  }
  scripts_.RunScript("ANALYZE qrtz_triggers, qrtz_job_details");
}

absl::StatusOr<Tables> InspectTables(Transaction& transaction) {
  const Rows described = transaction.RunFiltered(kDescribeTables);
  Row row = described[0];
  const std::string schema = row.Text();
  const bool present = row.Bool();
  const bool quartz_1 = row.Bool();
  const bool dot_net = row.Bool();
  Tables tables{.migrated = row.Bool(),
                .has_custody = row.Bool(),
                .lookalikes = transaction.RunFiltered(kFindLookalikes).Map(&Row::Text)};
  if (!present) {
    return NotJavaQuartz(fmt::format("schema \"{}\" has no Quartz tables that begin with qrtz_{}",
                                     schema, DescribeLookalikes(tables)));
  }
  if (quartz_1) return NotJavaQuartz("the tables are those of Quartz 1; upgrade them to Quartz 2");
  if (dot_net) {
    return NotJavaQuartz("the tables are those of Quartz.NET, and Detent reads only Java Quartz's");
  }
  const std::vector<std::string> misfits =
      transaction
          .RunFiltered(kFindMisfits, QuartzTableNames(),
                       Column(kColumns, [](const auto& table) { return table.second; }))
          .Map(&Row::Text);
  if (misfits.empty()) return tables;
  return NotJavaQuartz("the tables are not those of Java Quartz 2 for PostgreSQL: " +
                       absl::StrJoin(misfits, ", "));
}

std::string DescribeLookalikes(const Tables& tables) {
  if (tables.lookalikes.empty()) return "";
  return fmt::format(
      ", though the database has {}. Detent reads no other table prefix than qrtz_, and only the "
      "schema that is first in its role's search_path",
      absl::StrJoin(tables.lookalikes, ", "));
}

std::vector<std::string> ListSchedulerNames(Transaction& transaction, const Tables& tables) {
  const std::string sql = fmt::format(kListNames, tables.has_custody ? kDetentsNames : "");
  return transaction.RunFiltered(sql.c_str()).Map(&Row::Text);
}

bool HasDotNetRows(Namespace& db) { return db.ReadFiltered(kHasDotNetRows)[0].Bool(); }

std::vector<std::string> FindOutdatedNodes(Transaction& transaction) {
  return transaction.RunFiltered(kFindOutdatedNodes).Map(&Row::Text);
}

}  // namespace detent::store
