#include "store/quartz/handover.h"

#include <fmt/format.h>

#include <utility>

#include "detent/v1/job.pb.h"
#include "store/calendars.h"
#include "store/pauses.h"
#include "store/quartz/ownership.h"
#include "store/quartz/scan.h"

namespace detent::store {
namespace {

// Java begins a properties file with a comment, and Detent does not.
constexpr char kFindJavaEncoding[] = R"sql(
  SELECT substr(job_data, 1, 1) = '\xac' FROM qrtz_job_details
   WHERE ($2::bool OR sched_name = $1) AND substr(job_data, 1, 1) IN ('\xac', '#') LIMIT 1)sql";

// Nothing says when Java paused a trigger, so a pause is taken to cover all that is overdue.
constexpr char kTakeOverGroups[] = R"sql(
  WITH earliest AS MATERIALIZED (
    SELECT trigger_group AS grp, min(next_fire_time) - 1 AS time FROM qrtz_triggers
     WHERE sched_name = $1 AND trigger_state LIKE 'PAUSED%' AND next_fire_time > 1 GROUP BY 1)
  UPDATE qrtz_paused_trigger_grps
     SET pause_reason = $2,
         paused_time = least(qrtz_now(),
                             (SELECT min(time) FROM earliest WHERE trigger_group IN (grp, $3)))
   WHERE sched_name = $1)sql";

constexpr char kTakeOverTriggers[] = R"sql(
  UPDATE qrtz_triggers t
     SET handler = job_class_name,
         time_zone_id = CASE WHEN trigger_state = 'ERROR' THEN coalesce(time_zone_id, $2)
                             WHEN trigger_type <> 'SIMPLE' THEN $2 END,
         trigger_state = CASE WHEN next_fire_time > 0 OR trigger_state = 'ERROR'
                                   OR trigger_type = 'BLOB' THEN trigger_state ELSE 'COMPLETE' END,
         error_reason = CASE WHEN trigger_state = 'ERROR' THEN coalesce(error_reason, $3) END,
         pause_inherited = false, paused_time = NULL, pause_reason = NULL, fire_delay = 0,
         acquired_by = NULL, schedule_hash = NULL, definition_hash = NULL
    FROM qrtz_job_details j
   WHERE t.sched_name = $1 AND j.sched_name = $1
     AND (t.job_name, t.job_group) = (j.job_name, j.job_group))sql";

constexpr char kTakeOverPauses[] = R"sql(
  UPDATE qrtz_triggers t
     SET (pause_inherited, paused_time, pause_reason) = (
           SELECT count(*) > 0,
                  CASE WHEN count(*) = 0 THEN greatest(least(qrtz_now(), next_fire_time - 1), 1) END,
                  CASE WHEN count(*) = 0 THEN $2::text END
             FROM qrtz_paused_trigger_grps
            WHERE sched_name = $1 AND trigger_group IN (t.trigger_group, $3))
   WHERE sched_name = $1 AND trigger_state IN ('PAUSED', 'PAUSED_BLOCKED'))sql";

constexpr char kTakeOverTheRest[] = R"sql(
  WITH jobs AS (UPDATE qrtz_job_details SET definition_hash = NULL
                 WHERE sched_name = $1 AND definition_hash IS NOT NULL)
  UPDATE qrtz_calendars SET definition = NULL WHERE sched_name = $1 AND calendar <> '')sql";

constexpr char kChangeJvmZone[] = R"sql(
  UPDATE qrtz_triggers SET time_zone_id = $3
   WHERE sched_name = $1 AND time_zone_id = $2 AND schedule_hash IS NULL)sql";

// {0} is the table, and {1} whether the data is to be Java-serialized.
constexpr char kFindOtherEncoding[] = R"sql(
  SELECT ctid, job_data FROM {0}
   WHERE sched_name = $1 AND job_data <> '' AND (substr(job_data, 1, 1) = '\xac') <> {1})sql";

constexpr char kSaveEncoded[] = R"sql(
  UPDATE {0} t SET job_data = u.data FROM unnest($2::tid[], $3::bytea[]) AS u (id, data)
   WHERE t.ctid = u.id AND t.ctid = ANY ($2::tid[]) AND t.sched_name IS NOT DISTINCT FROM $1)sql";

constexpr char kAmendTriggers[] = R"sql(
  UPDATE qrtz_triggers
     SET trigger_state = CASE WHEN u.error <> '' THEN 'ERROR' WHEN NOT u.lift THEN trigger_state
                              WHEN paused_time IS NULL THEN 'WAITING' ELSE 'PAUSED' END,
         error_reason = CASE WHEN NOT u.lift THEN coalesce(nullif(u.error, ''), error_reason) END,
         next_fire_time = coalesce(u.next, next_fire_time)
    FROM unnest($2::text[], $3::text[], $4::text[], $5::bool[], $6::bigint[])
           AS u (name, grp, error, lift, next)
   WHERE sched_name = $1 AND trigger_name = u.name AND trigger_group = u.grp
     AND (u.error <> '' OR u.lift OR u.next IS NOT NULL))sql";

constexpr char kAmendExpressions[] = R"sql(
  UPDATE qrtz_cron_triggers SET cron_expression = u.expression
    FROM unnest($2::text[], $3::text[], $4::text[]) AS u (name, grp, expression)
   WHERE sched_name = $1 AND trigger_name = u.name AND trigger_group = u.grp
     AND u.expression <> '')sql";

constexpr char kFindOwnAttempts[] = R"sql(
  SELECT ctid FROM qrtz_fired_triggers
   WHERE sched_name = $1 AND fire_serial IS NOT NULL
     AND (state IN ('WAITING', 'BLOCKED')) = $2::bool)sql";

constexpr char kCountBackfills[] = R"sql(
  SELECT count(*) FROM qrtz_backfills WHERE sched_name = $1 AND finish_time IS NULL)sql";

// A Java node may be at work already, and keeps what it has reserved or blocked.
constexpr char kHandBack[] = R"sql(
  WITH jobs AS (UPDATE qrtz_job_details SET paused_time = NULL, pause_reason = NULL
                 WHERE sched_name = $1 AND paused_time IS NOT NULL),
       job_groups AS (DELETE FROM qrtz_paused_job_grps WHERE sched_name = $1),
       past AS (DELETE FROM qrtz_past_pauses WHERE sched_name = $1),
       nodes AS (DELETE FROM qrtz_scheduler_state
                  WHERE sched_name = $1 AND qrtz_is_detent(instance_name) AND sched_name <> 'default')
  UPDATE qrtz_triggers t SET trigger_state = 'WAITING', acquired_by = NULL
   WHERE sched_name = $1 AND trigger_state IN ('ACQUIRED', 'BLOCKED')
     AND (acquired_by IS NOT NULL OR trigger_state = 'BLOCKED' AND NOT EXISTS (
           SELECT FROM qrtz_fired_triggers
            WHERE sched_name = $1 AND job_name = t.job_name AND job_group = t.job_group)))sql";

void Reencode(Namespace& db, const char* table, DataEncoding encoding) {
  constexpr size_t kRowsAtOnce = 1000;
  const std::string save = fmt::format(kSaveEncoded, table);
  std::vector<RowId> rows;
  std::vector<Bytes> encoded;
  const auto flush = [&] {
    db.ReadFiltered(save.c_str(), Column(std::exchange(rows, {})),
                    Column(std::exchange(encoded, {})));
  };
  ScanRows(db, fmt::format(kFindOtherEncoding, table, encoding == DataEncoding::kSerialized),
           [&](Row& row) {
             const RowId id = row.Id();
             v1::Job job;
             std::string java_data;
             if (!ReadJobData(row.Binary(), job, java_data, "it").empty()) return;
             rows.push_back(id);
             encoded.push_back({EncodeJobData(job.data(), job.raw_data(), encoding, java_data)});
             if (rows.size() == kRowsAtOnce) flush();
           });
  if (!rows.empty()) flush();
}

}  // namespace

std::optional<DataEncoding> FindJavaEncoding(Namespace& db, bool anywhere) {
  const Rows rows = db.ReadFiltered(kFindJavaEncoding, anywhere);
  if (rows.empty()) return std::nullopt;
  return rows[0].Bool() ? DataEncoding::kSerialized : DataEncoding::kProperties;
}

void TakeOverRows(Namespace& db, const std::string& jvm_zone) {
  db.ReadFiltered(kTakeOverGroups, kPausedByJava, kAllGroups);
  db.ReadFiltered(kTakeOverTriggers, jvm_zone, kErrorInJava);
  db.ReadFiltered(kTakeOverPauses, kPausedByJava, kAllGroups);
  db.ReadFiltered(kTakeOverTheRest);
}

void ChangeJvmZone(Namespace& db, const std::string& from, const std::string& to) {
  if (from != to) db.ReadFiltered(kChangeJvmZone, from, to);
}

void MakeReadableByJava(Namespace& db, DataEncoding encoding) {
  Reencode(db, "qrtz_job_details", encoding);
  Reencode(db, "qrtz_triggers", encoding);
  for (ScannedCalendar& scanned : ScanCalendars(db, {.detent_columns = true})) {
    if (scanned.has_java_form || !scanned.decoded.ok()) continue;
    scanned.decoded->calendar.set_name(scanned.name);
    SaveCalendar(db, scanned.decoded->calendar);
  }
}

void Amend(Namespace& db, std::span<const Amendment> amendments) {
  if (amendments.empty()) return;
  const Param names = Column(amendments, [](const auto& one) { return one.trigger.name; });
  const Param groups = Column(amendments, [](const auto& one) { return one.trigger.group; });
  db.ReadFiltered(kAmendTriggers, names, groups, Column(amendments, &Amendment::error),
                  Column(amendments, &Amendment::lift_error), Column(amendments, &Amendment::next));
  db.ReadFiltered(kAmendExpressions, names, groups,
                  Column(amendments, &Amendment::cron_expression));
}

std::vector<RowId> FindRunningAttempts(Namespace& db) {
  return db.ReadFiltered(kFindOwnAttempts, false).Map(&Row::Id);
}

std::vector<RowId> FindWaitingAttempts(Namespace& db) {
  return db.ReadFiltered(kFindOwnAttempts, true).Map(&Row::Id);
}

int64_t CountUnfinishedBackfills(Namespace& db) {
  return db.ReadFiltered(kCountBackfills)[0].Int();
}

void HandBackRows(Namespace& db) { db.ReadFiltered(kHandBack); }

}  // namespace detent::store
