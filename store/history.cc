#include "store/history.h"

#include <utility>

namespace detent::store {
namespace {

constexpr char kInsert[] = R"sql(
  INSERT INTO qrtz_fire_history (sched_name, sched_time, fire_serial, attempt, job_name, job_group,
      trigger_name, trigger_group, handler, origin, worker_id, recovering, start_time, reason,
      state, end_time, error, output, last_sched_time, time_count, input)
  SELECT $1::text, *
    FROM unnest($2::bigint[], $3::bigint[], $4::bigint[], $5::text[], $6::text[], $7::text[],
                $8::text[], $9::text[], $10::text[], $11::text[], $12::bool[], $13::bigint[],
                $14::text[], $15::text[], $16::bigint[], $17::bytea[], $18::bytea[],
                $19::bigint[], $20::bigint[], $21::bytea[]))sql";

// Naming the trigger as a range leaves its index as the only one in the wanted order. A fire
// between the two runs may not have reached the history yet.
constexpr char kExtendRuns[] = R"sql(
  UPDATE qrtz_fire_history h
     SET (last_sched_time, time_count, end_time) = (u.last, h.time_count + u.count, u.ended)
    FROM unnest($2::text[], $3::text[], $4::text[], $5::text[], $6::bigint[], $7::bigint[],
                $8::bigint[], $9::bigint[], $10::bigint[], $11::text[], $12::text[]) WITH ORDINALITY
           AS u (name, grp, state, reason, since, last, count, ended, first, job, job_grp, position),
         LATERAL (SELECT ctid, * FROM qrtz_fire_history
                   WHERE sched_name = $1 AND trigger_name BETWEEN u.name AND u.name
                     AND trigger_name <> '' AND trigger_group = u.grp
                   ORDER BY trigger_name DESC, trigger_group DESC, sched_time DESC LIMIT 1) latest
   WHERE h.ctid = latest.ctid AND latest.state = u.state AND latest.reason = u.reason
     AND latest.job_name = u.job AND latest.job_group = u.job_grp
     AND latest.last_sched_time >= u.since AND latest.last_sched_time < u.first
     AND NOT EXISTS (SELECT FROM qrtz_fired_triggers
                      WHERE sched_name = $1 AND job_name = u.job AND job_group = u.job_grp
                        AND trigger_name = u.name AND trigger_group = u.grp
                        AND sched_time BETWEEN latest.last_sched_time AND u.first OFFSET 0)
  RETURNING u.position)sql";

constexpr char kList[] = R"sql(
  SELECT sched_time, fire_serial, attempt, job_name, job_group, trigger_name, trigger_group,
         handler, origin, worker_id, recovering, start_time, reason, state, end_time, error,
         output, last_sched_time, time_count
    FROM qrtz_fire_history
   WHERE sched_name = $1 AND ($2 = '' OR job_name = $2) AND ($3 = '' OR job_group = $3)
     AND ($4 = '' OR trigger_name = $4) AND ($5 = '' OR trigger_group = $5)
     AND ($6 = '' OR state = $6)
     AND (sched_time, fire_serial, attempt) >= ($7::bigint, $8::bigint, $9::bigint)
     AND (sched_time, fire_serial, attempt) < ($10::bigint, $11::bigint, $12::bigint)
   ORDER BY sched_time DESC, fire_serial DESC, attempt DESC LIMIT $13::bigint)sql";

constexpr char kFindLive[] = R"sql(
  SELECT ctid FROM qrtz_fired_triggers
   WHERE sched_name = $1 AND ($2 = '' OR job_name = $2) AND ($3 = '' OR job_group = $3)
     AND ($4 = '' OR trigger_name = $4) AND ($5 = '' OR trigger_group = $5)
     AND (state = 'EXECUTING' AND $6 IN ('', 'RUNNING')
          OR state IN ('WAITING', 'BLOCKED') AND $6 IN ('', 'PENDING'))
     AND (sched_time, fire_serial, attempt) >= ($7::bigint, $8::bigint, $9::bigint)
     AND (sched_time, fire_serial, attempt) < ($10::bigint, $11::bigint, $12::bigint)
   ORDER BY sched_time DESC, fire_serial DESC, attempt DESC LIMIT $13::bigint)sql";

constexpr char kLoadInput[] = R"sql(
  SELECT input FROM qrtz_fire_history
   WHERE sched_name = $1 AND sched_time = $2::bigint AND fire_serial = $3::bigint
     AND attempt = $4::bigint)sql";

constexpr char kFindReporters[] = R"sql(
  SELECT (SELECT worker_id FROM qrtz_fire_history
           WHERE sched_name = $1 AND sched_time = u.scheduled AND fire_serial = u.serial
             AND attempt = u.number AND state || '' IN ('SUCCEEDED', 'FAILED', 'DECLINED'))
    FROM unnest($2::bigint[], $3::bigint[], $4::bigint[]) AS u (scheduled, serial, number))sql";

Rows Search(Namespace& db, const char* sql, const FireFilter& filter, int limit) {
  return db.ReadFiltered(sql, filter.job.name, filter.job.group, filter.trigger.name,
                         filter.trigger.group, EnumText(filter.state), filter.from.fire.scheduled,
                         filter.from.fire.serial, filter.from.number, filter.before.fire.scheduled,
                         filter.before.fire.serial, filter.before.number, limit);
}

HistoryRow ReadHistory(Row& row) {
  HistoryRow record{ReadAttempt(row)};
  record.state = EnumFromText<v1::FireState>(row.View());
  record.end = row.Time();
  record.error = row.Binary();
  record.output = row.Binary();
  record.last_scheduled = row.OptionalTime();
  record.count = row.Int();
  return record;
}

Param States(std::span<const HistoryRow> rows) {
  return Column(rows, [](auto& row) { return EnumText(row.state); });
}

}  // namespace

void InsertHistory(Namespace& db, std::span<const HistoryRow> rows) {
  if (rows.empty()) return;
  WithAttemptColumns(rows, [&](auto... attempt) {
    db.Write(kInsert, std::move(attempt)..., States(rows), Column(rows, &HistoryRow::end),
             Column(rows, [](auto& row) { return BytesOrNull(row.error); }),
             Column(rows, [](auto& row) { return BytesOrNull(row.output); }),
             Column(rows, &HistoryRow::last_scheduled),
             Column(rows, [](auto& row) { return NullIfZero(row.count); }),
             Column(rows, [](auto& row) { return BytesOrNull(row.input); }));
  });
}

std::vector<bool> ExtendRuns(Namespace& db, std::span<const HistoryRow> runs,
                             std::span<const absl::Time> since) {
  std::vector<bool> added(runs.size());
  if (runs.empty()) return added;
  db.Write(kExtendRuns, Column(runs, [](auto& run) { return run.trigger.name; }),
           Column(runs, [](auto& run) { return run.trigger.group; }), States(runs),
           Column(runs, &HistoryRow::reason), Column(since),
           Column(runs, &HistoryRow::last_scheduled), Column(runs, &HistoryRow::count),
           Column(runs, &HistoryRow::end),
           Column(runs, [](auto& run) { return run.key.fire.scheduled; }),
           Column(runs, [](auto& run) { return run.job.name; }),
           Column(runs, [](auto& run) { return run.job.group; }))
      .ForEach([&](Row& row) { added.at(row.Int() - 1) = true; });
  return added;
}

std::vector<HistoryRow> ListHistory(Namespace& db, const FireFilter& filter, int limit) {
  return Search(db, kList, filter, limit).Map(ReadHistory);
}

std::vector<RowId> FindLiveAttempts(Namespace& db, const FireFilter& filter, int limit) {
  return Search(db, kFindLive, filter, limit).Map(&Row::Id);
}

std::optional<HistoryRow> LoadLatestAttempt(Namespace& db, const FireId& fire) {
  std::vector<HistoryRow> latest =
      ListHistory(db, {.from = {fire, 0}, .before = {fire, INT32_MAX}}, 1);
  if (latest.empty()) return std::nullopt;
  HistoryRow& record = latest.front();
  const Rows input = db.Read(kLoadInput, fire.scheduled, fire.serial, record.key.number);
  if (!input.empty()) record.input = input[0].Binary();
  return std::move(record);
}

std::vector<std::string> FindReporters(Namespace& db, std::span<const AttemptKey> keys) {
  if (keys.empty()) return {};
  return db
      .Read(kFindReporters, Column(keys, [](auto& key) { return key.fire.scheduled; }),
            Column(keys, [](auto& key) { return key.fire.serial; }),
            Column(keys, &AttemptKey::number))
      .Map(&Row::Text);
}

}  // namespace detent::store
