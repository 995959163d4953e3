#include "store/quartz/scan.h"

#include <fmt/format.h>

#include <utility>

#include "store/calendars.h"
#include "store/job_data.h"
#include "store/schedule/proto_time.h"
#include "store/trigger_encoding.h"

namespace detent::store {
namespace {

constexpr char kCountAll[] = R"sql(
  SELECT (SELECT count(*) FROM qrtz_job_details WHERE sched_name = $1)
       + (SELECT count(*) FROM qrtz_triggers WHERE sched_name = $1))sql";

constexpr char kScanJobs[] = R"sql(
  SELECT job_name, job_group, job_class_name, job_data, {}, is_nonconcurrent
    FROM qrtz_job_details j WHERE sched_name = $1)sql";

constexpr char kDetentsJobColumns[] = R"sql(
  concat_ws(', ', CASE WHEN payload IS NOT NULL THEN 'its payload' END,
                  CASE WHEN is_nonconcurrent THEN 'OVERLAP_' || overlap END,
                  CASE WHEN max_concurrent_runs IS NOT NULL THEN 'max_concurrent_runs' END,
                  CASE WHEN run_timeout IS NOT NULL THEN 'its timeout' END,
                  CASE WHEN max_retries > 0 THEN 'its retries' END,
                  CASE WHEN pause_after_failures IS NOT NULL THEN 'pause_after_failures' END,
                  CASE WHEN (job_name, job_group) IN (SELECT job_name, job_group
                                                        FROM qrtz_job_listeners
                                                       WHERE sched_name = $1)
                       THEN 'its listeners' END),
  definition_hash IS NOT NULL)sql";

// From misfire_latest on, the columns are those that ReadSchedule takes.
constexpr char kScanTriggers[] = R"sql(
  SELECT t.ctid, trigger_name, trigger_group, job_name, job_group, calendar_name, start_time,
         end_time, job_data, next_fire_time, trigger_state, trigger_type, cron_expression,
         bool_prop_1, {}, misfire_instr, trigger_type, coalesce({}, $2),
         CASE WHEN trigger_type = 'SIMPLE' THEN times_triggered
              WHEN trigger_type = 'CRON' AND cron_expression IS NOT NULL THEN 0
              WHEN trigger_type IN ('CAL_INT', 'DAILY_I') AND p.trigger_name IS NOT NULL
              THEN coalesce(int_prop_2, 0) END,
         CASE trigger_type WHEN 'SIMPLE' THEN repeat_count ELSE long_prop_1 END,
         CASE trigger_type WHEN 'SIMPLE' THEN repeat_interval ELSE int_prop_1 END,
         CASE trigger_type WHEN 'CRON' THEN cron_expression ELSE str_prop_1 END,
         CASE trigger_type WHEN 'CRON' THEN c.time_zone_id ELSE str_prop_2 END,
         str_prop_3, bool_prop_1, bool_prop_2
    FROM qrtz_triggers t
    LEFT JOIN qrtz_simple_triggers s USING (sched_name, trigger_name, trigger_group)
    LEFT JOIN qrtz_cron_triggers c USING (sched_name, trigger_name, trigger_group)
    LEFT JOIN qrtz_simprop_triggers p USING (sched_name, trigger_name, trigger_group)
   WHERE sched_name = $1)sql";

constexpr char kDetentsTriggerColumns[] = R"sql(
  concat_ws(', ', CASE WHEN jitter IS NOT NULL THEN 'its jitter' END,
                  CASE WHEN misfire_threshold IS NOT NULL THEN 'its misfire_threshold' END),
  schedule_hash, error_reason, misfire_latest)sql";

constexpr char kScanCalendars[] = R"sql(
  SELECT calendar_name, length(calendar) > 0, {}, calendar, $2::text FROM qrtz_calendars
   WHERE sched_name = $1 ORDER BY calendar_name)sql";

constexpr char kScanPausedGroups[] = R"sql(
  SELECT trigger_group FROM qrtz_paused_trigger_grps WHERE sched_name = $1 ORDER BY 1)sql";

template <typename... Args>
void ReadThroughCursor(Namespace& db, const std::string& select,
                       const std::function<void(Row&)>& visit, const Args&... args) {
  const std::string declare = "DECLARE scan NO SCROLL CURSOR FOR " + select;
  db.ReadFiltered(declare.c_str(), args...);
  while (true) {
    const Rows rows = db.transaction().RunFiltered("FETCH 1000 FROM scan");
    if (rows.empty()) break;
    rows.ForEach(visit);
  }
  db.transaction().RunFiltered("CLOSE scan");
}

ScannedTrigger ReadScannedTrigger(Row& row) {
  ScannedTrigger scanned{.stored = {.row = row.Id()}};
  TriggerRow& stored = scanned.stored;
  v1::Trigger& trigger = stored.definition;
  trigger.set_name(row.Text());
  trigger.set_group(row.Text());
  trigger.set_job_name(row.Text());
  trigger.set_job_group(row.Text());
  trigger.set_calendar_name(row.Text());
  *trigger.mutable_start_time() = ToProto(row.Time());
  if (const auto end = row.OptionalTime()) *trigger.mutable_end_time() = ToProto(*end);
  stored.unreadable = ReadJobData(row.Binary(), trigger, stored.java_data, "its data");
  stored.progress.next = row.OptionalTime();
  scanned.state = row.Text();
  scanned.type = row.Text();
  scanned.cron_expression = row.Text();
  scanned.keeps_hour = row.Bool();
  scanned.extras = row.Text();
  stored.schedule_hash = row.OptionalInt();
  stored.error_reason = row.Text();
  ReadSchedule(row, stored);
  return scanned;
}

}  // namespace

void ScanRows(Namespace& db, const std::string& select, const std::function<void(Row&)>& visit) {
  ReadThroughCursor(db, select, visit);
}

int64_t CountJobsAndTriggers(Namespace& db) { return db.ReadFiltered(kCountAll)[0].Int(); }

void ScanJobs(Namespace& db, const ScanOptions& options,
              const std::function<void(const ScannedJob&)>& visit) {
  const char* const extras = options.detent_columns ? kDetentsJobColumns : "'', false";
  ReadThroughCursor(db, fmt::format(kScanJobs, extras), [&](Row& row) {
    ScannedJob scanned;
    JobRow& stored = scanned.stored;
    stored.job.set_name(row.Text());
    stored.job.set_group(row.Text());
    stored.job.set_handler(row.Text());
    stored.unreadable = ReadJobData(row.Binary(), stored.job, stored.java_data, "its data");
    scanned.extras = row.Text();
    scanned.made_by_detent = row.Bool();
    scanned.no_overlap = row.Bool();
    visit(scanned);
  });
}

void ScanTriggers(Namespace& db, const ScanOptions& options,
                  const std::function<void(const ScannedTrigger&)>& visit) {
  const std::string select =
      options.detent_columns ? fmt::format(kScanTriggers, kDetentsTriggerColumns, "t.time_zone_id")
                             : fmt::format(kScanTriggers, "'', NULL, NULL, false", "NULL");
  ReadThroughCursor(
      db, select, [&](Row& row) { visit(ReadScannedTrigger(row)); }, options.jvm_zone);
}

std::vector<ScannedCalendar> ScanCalendars(Namespace& db, const ScanOptions& options) {
  const std::string select =
      fmt::format(kScanCalendars, options.detent_columns ? "definition" : "NULL");
  return db.ReadFiltered(select.c_str(), options.jvm_zone).Map([](Row& row) {
    return ScannedCalendar{
        .name = row.Text(), .has_java_form = row.Bool(), .decoded = ReadCalendarForms(row)};
  });
}

std::vector<std::string> ScanPausedGroups(Namespace& db) {
  return db.ReadFiltered(kScanPausedGroups).Map(&Row::Text);
}

}  // namespace detent::store
