#include "store/fires.h"

#include <algorithm>
#include <array>
#include <functional>
#include <iterator>
#include <utility>

#include "store/enum_text.h"

namespace detent::store {
namespace {

constexpr std::array<std::string_view, 4> kStages = {"WAITING", "BLOCKED", "EXECUTING", "STOPPING"};

// A row without a serial is not Detent's.
constexpr char kLoadFires[] = R"sql(
  SELECT sched_time, fire_serial, attempt, job_name, job_group, trigger_name, trigger_group,
         handler, origin, worker_id, recovering, fired_time, reason, u.id, state, priority,
         deadline, failures, losses, is_nonconcurrent, NOT requests_recovery, isolated, preempts,
         counts_failures, job_deleted, length(input)
    FROM unnest($2::tid[]) AS u (id),
         LATERAL (SELECT * FROM qrtz_fired_triggers WHERE ctid = u.id LIMIT 1) f
   WHERE sched_name = $1 AND fire_serial IS NOT NULL)sql";

constexpr char kLoadInputs[] = R"sql(
  SELECT (SELECT input FROM qrtz_fired_triggers
           WHERE ctid = u.id AND sched_name IS NOT DISTINCT FROM $1)
    FROM unnest($2::tid[]) AS u (id))sql";

constexpr char kFindAttempts[] = R"sql(
  SELECT f.ctid
    FROM unnest($2::text[]) AS u (id),
         LATERAL (SELECT ctid FROM qrtz_fired_triggers
                   WHERE sched_name = $1 AND entry_id = u.id LIMIT 1) f)sql";

// Nothing else about an executing attempt ever changes, but its address may pass to another row.
constexpr char kFindChanged[] = R"sql(
  SELECT position
    FROM unnest($2::tid[], $3::bigint[], $4::bigint[], $5::text[], $6::bool[]) WITH ORDINALITY
           AS u (id, serial, number, worker, exclusive, position)
   WHERE NOT EXISTS (SELECT FROM qrtz_fired_triggers
                      WHERE ctid = u.id AND sched_name || '' = $1 AND fire_serial = u.serial
                        AND attempt = u.number AND worker_id = u.worker
                        AND is_nonconcurrent = u.exclusive AND state || '' = 'EXECUTING'
                        AND NOT job_deleted OFFSET 0))sql";

// "0" is the character after "/".
constexpr char kFindAttemptsOf[] = R"sql(
  SELECT ctid FROM qrtz_fired_triggers
   WHERE sched_name = $1 AND entry_id > $2 || '/' AND entry_id < $2 || '0')sql";

constexpr char kFindOfWorkers[] = R"sql(
  SELECT ctid FROM qrtz_fired_triggers
   WHERE sched_name = $1 AND worker_id || '' = ANY ($2::text[]))sql";

constexpr char kFindPendingOfJob[] = R"sql(
  SELECT ctid FROM qrtz_fired_triggers
   WHERE sched_name = $1 AND job_name = $2 AND job_group = $3
     AND state IN ('WAITING', 'BLOCKED'))sql";

constexpr char kFindExecutingOfJobs[] = R"sql(
  SELECT f.ctid
    FROM unnest($2::text[], $3::text[]) AS u (name, grp),
         LATERAL (SELECT ctid FROM qrtz_fired_triggers
                   WHERE sched_name = $1 AND job_name = u.name AND job_group = u.grp
                     AND state = 'EXECUTING' OFFSET 0) f)sql";

constexpr char kFindOrphaned[] = R"sql(
  SELECT ctid FROM qrtz_fired_triggers
   WHERE sched_name = $1 AND state IN ('EXECUTING', 'STOPPING')
     AND coalesce(worker_id, '') NOT IN (SELECT worker_id FROM qrtz_workers WHERE sched_name = $1)
   LIMIT 1000)sql";

constexpr char kFindJobsWithBlocked[] = R"sql(
  SELECT DISTINCT job_name, job_group FROM qrtz_fired_triggers
   WHERE sched_name = $1 AND state = 'BLOCKED' AND job_name IS NOT NULL)sql";

constexpr char kCountRuns[] = R"sql(
  SELECT (SELECT count(*) FROM qrtz_fired_triggers
           WHERE sched_name = $1 AND job_name = u.name AND job_group = u.grp
             AND state IN ('EXECUTING', 'STOPPING'))
    FROM unnest($2::text[], $3::text[]) AS u (name, grp))sql";

constexpr char kInsertFires[] = R"sql(
  INSERT INTO qrtz_fired_triggers (sched_name, instance_name, entry_id, sched_time, fire_serial,
      attempt, job_name, job_group, trigger_name, trigger_group, handler, origin, worker_id,
      recovering, fired_time, reason, state, priority, deadline, failures, losses,
      is_nonconcurrent, requests_recovery, isolated, preempts, counts_failures, input)
  SELECT $1::text, $2::text, unnest($3::text[]), unnest($4::bigint[]), unnest($5::bigint[]),
         unnest($6::bigint[]), unnest($7::text[]), unnest($8::text[]), unnest($9::text[]),
         unnest($10::text[]), unnest($11::text[]), unnest($12::text[]), unnest($13::text[]),
         unnest($14::bool[]), unnest($15::bigint[]), unnest($16::text[]), unnest($17::text[]),
         unnest($18::bigint[]), unnest($19::bigint[]), unnest($20::bigint[]),
         unnest($21::bigint[]), unnest($22::bool[]), unnest($23::bool[]), unnest($24::bool[]),
         unnest($25::bool[]), unnest($26::bool[]), unnest($27::bytea[])
  RETURNING ctid)sql";

constexpr char kDeleteFires[] = R"sql(
  DELETE FROM qrtz_fired_triggers
   WHERE ctid = ANY ($2::tid[]) AND sched_name IS NOT DISTINCT FROM $1)sql";

constexpr char kMarkStopping[] = R"sql(
  UPDATE qrtz_fired_triggers f SET state = 'STOPPING', reason = u.reason, deadline = NULL
    FROM unnest($2::tid[], $3::text[]) AS u (id, reason)
   WHERE f.ctid = u.id AND f.sched_name IS NOT DISTINCT FROM $1)sql";

constexpr char kMarkExclusive[] = R"sql(
  UPDATE qrtz_fired_triggers SET is_nonconcurrent = true WHERE ctid = ANY (ARRAY(
    SELECT f.ctid
      FROM unnest($2::text[], $3::text[]) AS u (name, grp),
           LATERAL (SELECT ctid FROM qrtz_fired_triggers
                     WHERE sched_name = $1 AND job_name = u.name AND job_group = u.grp
                       AND NOT is_nonconcurrent OFFSET 0) f)))sql";

constexpr char kMarkJobDeleted[] = R"sql(
  UPDATE qrtz_fired_triggers SET job_deleted = true
   WHERE sched_name = $1 AND job_name = $2 AND job_group = $3)sql";

constexpr char kFindStopOrders[] = R"sql(
  SELECT worker_id, sched_time, fire_serial, attempt, reason FROM qrtz_fired_triggers
   WHERE state = 'STOPPING' AND worker_id || '' = ANY ($1::text[]))sql";

FireRow ReadFire(Row& row) {
  FireRow fire{ReadAttempt(row)};
  fire.row = row.Id();
  fire.stage = static_cast<Stage>(std::ranges::find(kStages, row.View()) - kStages.begin());
  fire.priority = row.Int32();
  fire.deadline = row.OptionalTime();
  fire.failures = row.Int32();
  fire.losses = row.Int32();
  fire.exclusive = row.Bool();
  fire.at_most_once = row.Bool();
  fire.isolated = row.Bool();
  fire.preempts = row.Bool();
  fire.counts_failures = row.Bool();
  fire.job_deleted = row.Bool();
  fire.input_size = row.Int();
  return fire;
}

}  // namespace

AttemptKey ReadAttemptKey(Row& row) {
  return {.fire = {.scheduled = row.Time(), .serial = row.Int()}, .number = row.Int32()};
}

Attempt ReadAttempt(Row& row) {
  return {.key = ReadAttemptKey(row),
          .job = ReadKey(row),
          .trigger = ReadKey(row),
          .handler = row.Text(),
          .origin = EnumFromText<v1::FireOrigin>(row.View()),
          .worker_id = row.Text(),
          .recovering = row.Bool(),
          .start = row.OptionalTime(),
          .reason = row.Text()};
}

std::vector<FireRow> LoadFires(Namespace& db, std::span<const RowId> rows) {
  if (rows.empty()) return {};
  return db.Read(kLoadFires, Column(rows)).Map(ReadFire);
}

void LoadInputs(Namespace& db, std::span<FireRow* const> fires) {
  if (fires.empty()) return;
  const Rows inputs = db.Read(kLoadInputs, Column(fires, &FireRow::row));
  for (size_t i = 0; i < fires.size(); ++i) fires[i]->input = inputs[i].Binary();
}

std::vector<FireRow> LoadAttempts(Namespace& db, std::span<const AttemptKey> keys,
                                  std::span<const FireRow* const> remembered) {
  std::vector<const FireRow*> known;
  std::vector<AttemptKey> unknown;
  for (size_t i = 0; i < keys.size(); ++i) {
    remembered[i] != nullptr ? known.push_back(remembered[i]) : unknown.push_back(keys[i]);
  }
  std::vector<FireRow> fires;
  if (!known.empty()) {
    const Later<Rows> changed =
        db.Request(kFindChanged, Column(known, &FireRow::row),
                   Column(known, [](auto* fire) { return fire->key.fire.serial; }),
                   Column(known, [](auto* fire) { return fire->key.number; }),
                   Column(known, &FireRow::worker_id), Column(known, &FireRow::exclusive));
    fires.reserve(keys.size());
    for (const FireRow* fire : known) fires.push_back(*fire);
    changed().ForEach([&](Row& row) {
      FireRow& stale = fires.at(row.Int() - 1);
      unknown.push_back(stale.key);
      stale.stage = Stage::kWaiting;
    });
    std::erase_if(fires, std::mem_fn(&FireRow::pending));
  }
  if (unknown.empty()) return fires;
  const Rows rows = db.Read(kFindAttempts, Column(unknown, &AttemptKey::EntryId));
  std::ranges::move(LoadFires(db, rows.Map(&Row::Id)), std::back_inserter(fires));
  return fires;
}

std::vector<RowId> FindAttemptsOf(Namespace& db, const FireId& fire) {
  return db.Read(kFindAttemptsOf, fire.ToString()).Map(&Row::Id);
}

std::vector<RowId> FindFiresOfWorkers(Namespace& db, std::span<const std::string> worker_ids) {
  if (worker_ids.empty()) return {};
  return db.ReadFiltered(kFindOfWorkers, Column(worker_ids)).Map(&Row::Id);
}

std::vector<RowId> FindPendingFiresOfJob(Namespace& db, const Key& job) {
  return db.Read(kFindPendingOfJob, job.name, job.group).Map(&Row::Id);
}

std::vector<RowId> FindExecutingFiresOfJobs(Namespace& db, std::span<const Key> jobs) {
  if (jobs.empty()) return {};
  return db.Read(kFindExecutingOfJobs, Column(jobs, &Key::name), Column(jobs, &Key::group))
      .Map(&Row::Id);
}

std::vector<RowId> FindOrphanedFires(Namespace& db) { return db.Read(kFindOrphaned).Map(&Row::Id); }

std::vector<Key> FindJobsWithBlockedFires(Namespace& db) {
  return db.Read(kFindJobsWithBlocked).Map(ReadKey);
}

absl::flat_hash_map<Key, int> CountRuns(Namespace& db, std::span<const Key> jobs) {
  absl::flat_hash_map<Key, int> runs;
  if (jobs.empty()) return runs;
  const Rows counts = db.Read(kCountRuns, Column(jobs, &Key::name), Column(jobs, &Key::group));
  for (size_t i = 0; i < jobs.size(); ++i) runs[jobs[i]] = counts[i].Int32();
  return runs;
}

Later<std::vector<RowId>> InsertFires(Namespace& db, std::span<const FireRow> fires,
                                      const std::string& node) {
  if (fires.empty()) return Nothing<std::vector<RowId>>;
  Later<Rows> inserted;
  WithAttemptColumns(fires, [&](auto... attempt) {
    inserted = db.Post(
        kInsertFires, node, Column(fires, [](auto& fire) { return fire.key.EntryId(); }),
        std::move(attempt)...,
        Column(fires, [](auto& fire) { return kStages.at(static_cast<size_t>(fire.stage)); }),
        Column(fires, &FireRow::priority), Column(fires, &FireRow::deadline),
        Column(fires, &FireRow::failures), Column(fires, &FireRow::losses),
        Column(fires, &FireRow::exclusive),
        Column(fires, [](auto& fire) { return !fire.at_most_once; }),
        Column(fires, &FireRow::isolated), Column(fires, &FireRow::preempts),
        Column(fires, &FireRow::counts_failures),
        Column(fires, [](auto& fire) { return Bytes{fire.input}; }));
  });
  return Mapped(std::move(inserted), &Row::Id);
}

void DeleteFires(Namespace& db, std::span<const RowId> rows) {
  db.WriteExactly(rows.size(), kDeleteFires, Column(rows));
}

void MarkStopping(Namespace& db, std::span<const FireRow* const> fires) {
  db.WriteExactly(fires.size(), kMarkStopping, Column(fires, &FireRow::row),
                  Column(fires, &FireRow::reason));
}

void MarkExclusive(Namespace& db, std::span<const Key> jobs) {
  if (jobs.empty()) return;
  db.Write(kMarkExclusive, Column(jobs, &Key::name), Column(jobs, &Key::group));
}

void MarkJobDeleted(Namespace& db, const Key& job) {
  db.Write(kMarkJobDeleted, job.name, job.group);
}

std::vector<StopOrder> FindStopOrders(Transaction& transaction,
                                      std::span<const std::string> worker_ids) {
  if (worker_ids.empty()) return {};
  return transaction.Run(kFindStopOrders, Column(worker_ids)).Map([](Row& row) {
    return StopOrder{.worker_id = row.Text(), .key = ReadAttemptKey(row), .reason = row.Text()};
  });
}

}  // namespace detent::store
