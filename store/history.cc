#include "store/history.h"

#include <utility>

namespace detent::store {
namespace {

// The inner condition makes the planner read the namespace first, and once.
constexpr char kInsertHistory[] = R"sql(
  INSERT INTO qrtz_fire_history (sched_name, sched_time, fire_serial, attempt, job_name, job_group,
      trigger_name, trigger_group, handler, origin, worker_id, recovering, start_time, reason,
      state, end_time, error, output, last_sched_time, time_count, input, era)
  SELECT $1::text, r.*, qrtz_era(history_eras, r.time)
    FROM qrtz_namespaces, LATERAL (
         SELECT unnest($2::bigint[]) AS time, unnest($3::bigint[]), unnest($4::bigint[]),
                unnest($5::text[]), unnest($6::text[]), unnest($7::text[]), unnest($8::text[]),
                unnest($9::text[]), unnest($10::text[]), unnest($11::text[]), unnest($12::bool[]),
                unnest($13::bigint[]), unnest($14::text[]), unnest($15::text[]),
                unnest($16::bigint[]), unnest($17::bytea[]), unnest($18::bytea[]),
                unnest($19::bigint[]), unnest($20::bigint[]), unnest($21::bytea[])
          WHERE sched_name = $1) r
   WHERE sched_name = $1)sql";

// A fire between the two runs may not have reached the history yet.
constexpr char kExtendRuns[] = R"sql(
  UPDATE qrtz_fire_history h
     SET (last_sched_time, time_count, end_time) = (u.last, h.time_count + u.count, u.ended)
    FROM unnest($2::text[], $3::text[], $4::text[], $5::text[], $6::bigint[], $7::bigint[],
                $8::bigint[], $9::bigint[], $10::bigint[], $11::text[], $12::text[]) WITH ORDINALITY
           AS u (name, grp, state, reason, since, last, count, ended, first, job, job_grp, position),
         LATERAL (SELECT ctid, * FROM qrtz_fire_history
                   WHERE era = ANY ((SELECT qrtz_eras(history_eras, u.since, 9223372036854775807)
                                       FROM qrtz_namespaces WHERE sched_name = $1)::bigint[])
                     AND sched_name = $1 AND trigger_name = u.name AND trigger_name <> ''
                     AND trigger_group = u.grp
                   ORDER BY era DESC, sched_time DESC LIMIT 1) latest
   WHERE h.ctid = latest.ctid AND latest.state = u.state AND latest.reason = u.reason
     AND latest.job_name = u.job AND latest.job_group = u.job_grp
     AND latest.last_sched_time >= u.since AND latest.last_sched_time < u.first
     AND NOT EXISTS (SELECT FROM qrtz_fired_triggers
                      WHERE sched_name = $1 AND job_name = u.job AND job_group = u.job_grp
                        AND trigger_name = u.name AND trigger_group = u.grp
                        AND sched_time BETWEEN latest.last_sched_time AND u.first OFFSET 0)
  RETURNING u.position)sql";

constexpr char kLoadRecords[] = R"sql(
  SELECT sched_time, fire_serial, attempt, job_name, job_group, trigger_name, trigger_group,
         handler, origin, worker_id, recovering, start_time, reason, state, end_time, error,
         output, last_sched_time, time_count
    FROM unnest($2::tid[]) AS u (id),
         LATERAL (SELECT * FROM qrtz_fire_history WHERE ctid = u.id LIMIT 1) h
   WHERE sched_name = $1)sql";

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

Scan::Index IndexFor(const FireFilter& filter) {
  const bool rare_state =
      filter.state != v1::FIRE_STATE_UNSPECIFIED && filter.state != v1::FIRE_STATE_SUCCEEDED;
  if (!filter.trigger.name.empty())
    return {{"trigger_name", "trigger_group"}, "trigger_name <> ''", /*by_era=*/true};
  if (!filter.job.name.empty()) {
    if (rare_state) return {{"job_name", "job_group", "state"}, "state <> 'SUCCEEDED'"};
    return {.columns = {"job_name", "job_group"}, .by_era = true};
  }
  if (rare_state) return {{"state"}, "state <> 'SUCCEEDED'"};
  if (IsIndexedGroup(filter.job.group)) return {{"job_group"}, "job_group <> 'DEFAULT'"};
  if (IsIndexedGroup(filter.trigger.group)) {
    return {{"trigger_group"}, "trigger_group <> 'DEFAULT' AND trigger_group <> ''"};
  }
  return {};
}

Position PositionOf(const AttemptKey& key) {
  const auto [scheduled, serial, number] = key.Fields();
  return {std::to_string(scheduled), std::to_string(serial), std::to_string(number)};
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

Page<HistoryRow, AttemptKey> ScanHistory(Namespace& db, const FireFilter& filter, int limit,
                                         int64_t most_rows) {
  const ScanResult found = RunScan(db,
                                   {.table = "qrtz_fire_history",
                                    .filters = {{"job_name", filter.job.name},
                                                {"job_group", filter.job.group},
                                                {"trigger_name", filter.trigger.name},
                                                {"trigger_group", filter.trigger.group},
                                                {"state", std::string(EnumText(filter.state))}},
                                    .index = IndexFor(filter),
                                    .order = {"sched_time", "fire_serial", "attempt"},
                                    .order_type = "bigint",
                                    .falling = true,
                                    .after = PositionOf(filter.before),
                                    .until = PositionOf(filter.from)},
                                   limit, most_rows);
  Page<HistoryRow, AttemptKey> page;
  if (!found.rows.empty()) page.items = db.Read(kLoadRecords, Column(found.rows)).Map(ReadHistory);
  if (found.stopped_at) {
    const std::vector<std::string_view> fields(found.stopped_at->begin(), found.stopped_at->end());
    Row row(fields.data());
    page.stopped_at = ReadAttemptKey(row);
  }
  return page;
}

Param States(std::span<const HistoryRow> rows) {
  return Column(rows, [](auto& row) { return EnumText(row.state); });
}

}  // namespace

void InsertHistory(Namespace& db, std::span<const HistoryRow> rows) {
  if (rows.empty()) return;
  WithAttemptColumns(rows, [&](auto... attempt) {
    db.WriteExactly(rows.size(), kInsertHistory, std::move(attempt)..., States(rows),
                    Column(rows, &HistoryRow::end),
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
  return ScanHistory(db, filter, limit, kAllRows).items;
}

Page<HistoryRow, AttemptKey> PageHistory(Namespace& db, const FireFilter& filter, int limit) {
  return ScanHistory(db, filter, limit, kRowsPerPage);
}

std::vector<RowId> FindLiveAttempts(Namespace& db, const FireFilter& filter, int limit) {
  return db
      .ReadFiltered(kFindLive, filter.job.name, filter.job.group, filter.trigger.name,
                    filter.trigger.group, EnumText(filter.state), filter.from.fire.scheduled,
                    filter.from.fire.serial, filter.from.number, filter.before.fire.scheduled,
                    filter.before.fire.serial, filter.before.number, limit)
      .Map(&Row::Id);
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
