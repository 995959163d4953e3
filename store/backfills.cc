#include "store/backfills.h"

#include <utf8.h>

#include <algorithm>
#include <cstddef>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "store/enum_text.h"
#include "store/schedule/proto_time.h"

namespace detent::store {
namespace {

constexpr size_t kBackfillsDeletedAtOnce = 4;
constexpr int kErrorBytesKept = 300;

constexpr char kListBackfills[] = R"sql(
  SELECT backfill_serial, next_index, progress FROM qrtz_backfills
   WHERE sched_name = $1 AND backfill_serial < $4::bigint
     AND ($2 = '' OR job_name = $2) AND ($3 = '' OR job_group = $3)
   ORDER BY backfill_serial DESC LIMIT $5::bigint)sql";

constexpr char kUnfinishedBackfills[] = R"sql(
  SELECT backfill_serial, next_index, progress FROM qrtz_backfills
   WHERE sched_name = $1 AND finish_time IS NULL ORDER BY job_name, job_group)sql";

constexpr char kFindIdleBackfill[] = R"sql(
  SELECT 1 FROM qrtz_backfills b
   WHERE sched_name = $1 AND finish_time IS NULL AND NOT EXISTS (
     SELECT FROM qrtz_fired_triggers f
      WHERE sched_name = $1 AND job_name = b.job_name AND job_group = b.job_group
        AND state <> 'STOPPING'
        AND b.backfill_serial = (SELECT backfill_serial FROM qrtz_backfill_times
                                  WHERE fire_serial = f.fire_serial LIMIT 1) OFFSET 0)
   LIMIT 1)sql";

constexpr char kSaveBackfill[] = R"sql(
  INSERT INTO qrtz_backfills (sched_name, backfill_serial, next_index, job_name, job_group,
      finish_time, progress)
  VALUES ($1, $2::bigint, $3::bigint, $4, $5, nullif($6::bigint, 0), $7::bytea)
  ON CONFLICT (sched_name, backfill_serial) DO UPDATE
     SET (next_index, finish_time, progress)
       = (excluded.next_index, excluded.finish_time, excluded.progress))sql";

constexpr char kInsertBackfillTimes[] = R"sql(
  INSERT INTO qrtz_backfill_times (sched_name, backfill_serial, time_index, sched_time,
      trigger_name, trigger_group, state, fire_serial, covering_serial, reason)
  SELECT $1::text, *
    FROM unnest($2::bigint[], $3::bigint[], $4::bigint[], $5::text[], $6::text[], $7::text[],
                $8::bigint[], $9::bigint[], $10::text[]))sql";

const std::string kOverwriteBackfillTimes = std::string(kInsertBackfillTimes) + R"sql(
  ON CONFLICT (sched_name, backfill_serial, time_index) DO UPDATE
     SET (state, fire_serial, covering_serial, reason)
       = (excluded.state, excluded.fire_serial, excluded.covering_serial, excluded.reason))sql";

constexpr char kBackfillTimes[] = R"sql(
  SELECT backfill_serial, time_index, sched_time, trigger_name, trigger_group, state, fire_serial,
         covering_serial, reason
    FROM qrtz_backfill_times
   WHERE sched_name = $1 AND backfill_serial = $2::bigint AND time_index >= $4::bigint
     AND $3 IN ('', state)
   ORDER BY time_index LIMIT $5::bigint)sql";

constexpr char kRunningBackfillTimes[] = R"sql(
  SELECT backfill_serial, time_index, sched_time, trigger_name, trigger_group, state, fire_serial,
         covering_serial, reason
    FROM qrtz_backfill_times WHERE sched_name IS NOT DISTINCT FROM $1 AND state = 'RUNNING')sql";

constexpr char kBackfillTimesOfFires[] = R"sql(
  SELECT backfill_serial, time_index, sched_time, trigger_name, trigger_group, state, fire_serial,
         covering_serial, reason
    FROM (SELECT DISTINCT unnest($2::bigint[])) AS u (serial),
         LATERAL (SELECT * FROM qrtz_backfill_times
                   WHERE fire_serial = u.serial AND sched_name IS NOT DISTINCT FROM $1
                   LIMIT 1) t)sql";

// A fire's rows come in the order of its attempts. An older node writes no origin for a backfill's
// fire.
constexpr char kFiresAtTimes[] = R"sql(
  SELECT f.sched_time, f.fire_serial, coalesce(b.trigger_name, f.trigger_name),
         coalesce(b.trigger_group, f.trigger_group), f.state, f.error, f.reason
    FROM (SELECT h.*
            FROM (SELECT DISTINCT unnest($4::bigint[])) AS u (time),
                 LATERAL (SELECT sched_time, fire_serial, trigger_name, trigger_group, origin, state,
                                 substring(error FOR $7::bigint::int) AS error, reason
                            FROM qrtz_fire_history
                           WHERE era = ANY ((SELECT qrtz_eras(history_eras, u.time, u.time)
                                               FROM qrtz_namespaces WHERE sched_name = $1)::bigint[])
                             AND sched_name = $1 AND job_name = $2 AND job_group = $3
                             AND sched_time = u.time AND attempt > 0
                           ORDER BY era, fire_serial, attempt OFFSET 0) h
          UNION ALL
          SELECT sched_time, fire_serial, trigger_name, trigger_group, origin, 'RUNNING', NULL, NULL
            FROM qrtz_fired_triggers
           WHERE sched_name = $1 AND job_name = $2 AND job_group = $3 AND state <> 'STOPPING'
             AND sched_time BETWEEN $5::bigint AND $6::bigint) f
    LEFT JOIN LATERAL (SELECT trigger_name, trigger_group FROM qrtz_backfill_times
                        WHERE f.trigger_name = '' AND fire_serial = f.fire_serial LIMIT 1) b ON true
   WHERE f.origin NOT IN ('MANUAL', 'LISTENER'))sql";

constexpr char kDeleteExpiredBackfills[] = R"sql(
  WITH gone AS (
    DELETE FROM qrtz_backfills WHERE ctid = ANY (ARRAY(
      SELECT ctid FROM qrtz_backfills WHERE finish_time > 0 AND finish_time < $1::bigint
       LIMIT $2::bigint FOR UPDATE SKIP LOCKED))
    RETURNING sched_name AS ns, backfill_serial AS serial),
  times AS (
    DELETE FROM qrtz_backfill_times WHERE ctid = ANY (ARRAY(
      SELECT t.ctid FROM gone, LATERAL (
        SELECT ctid FROM qrtz_backfill_times WHERE sched_name = ns AND backfill_serial = serial
        OFFSET 0) t)))
  SELECT 1 FROM gone)sql";

BackfillRow ReadBackfill(Row& row) {
  BackfillRow backfill{.serial = row.Int(), .next_index = row.Int32()};
  if (!backfill.progress.ParseFromString(row.Binary())) backfill.progress.Clear();
  backfill.progress.set_backfill_id(std::to_string(backfill.serial));
  return backfill;
}

BackfillTimeRow ReadBackfillTime(Row& row) {
  return {.backfill = row.Int(),
          .index = row.Int32(),
          .time = row.Time(),
          .trigger = ReadKey(row),
          .state = EnumFromText<v1::BackfillTimeState>(row.View()),
          .fire_serial = row.OptionalInt(),
          .covering_serial = row.OptionalInt(),
          .reason = row.Text()};
}

FireStanding ReadStanding(Row& row) {
  FireStanding standing{.fire = {.scheduled = row.Time(), .serial = row.Int()},
                        .trigger = ReadKey(row),
                        .state = EnumFromText<v1::FireState>(row.View()),
                        .reason = row.Binary()};
  // It was cut by bytes, and a text column holds no NUL.
  std::string& error = standing.reason;
  error.erase(utf8::find_invalid(error.begin(), error.end()), error.end());
  std::ranges::replace(error, '\0', ' ');
  if (error.empty()) error = row.Text();
  return standing;
}

void WriteBackfillTimes(Namespace& db, const char* sql, std::span<const BackfillTimeRow> times) {
  using Time = BackfillTimeRow;
  if (times.empty()) return;
  db.Write(sql, Column(times, &Time::backfill), Column(times, &Time::index),
           Column(times, &Time::time),
           Column(times, [](const Time& time) { return std::string_view(time.trigger.name); }),
           Column(times, [](const Time& time) { return std::string_view(time.trigger.group); }),
           Column(times, [](const Time& time) { return EnumText(time.state); }),
           Column(times, &Time::fire_serial), Column(times, &Time::covering_serial),
           Column(times, [](const Time& time) { return NullIfEmpty(time.reason); }));
}

}  // namespace

int64_t NewBackfillSerial(Transaction& transaction) {
  return transaction.Run("SELECT nextval('qrtz_backfill_serials')")[0].Int();
}

std::optional<BackfillRow> LoadBackfill(Namespace& db, int64_t serial) {
  std::vector<BackfillRow> latest = ListBackfills(db, {}, serial + 1, 1);
  if (latest.empty() || latest.front().serial != serial) return std::nullopt;
  return std::move(latest.front());
}

std::vector<BackfillRow> ListBackfills(Namespace& db, const Key& job, int64_t before, int limit) {
  return db.Read(kListBackfills, job.name, job.group, before, limit).Map(ReadBackfill);
}

std::vector<BackfillRow> LoadUnfinishedBackfills(Namespace& db) {
  return db.Read(kUnfinishedBackfills).Map(ReadBackfill);
}

bool HasIdleBackfill(Namespace& db) { return !db.Read(kFindIdleBackfill).empty(); }

void SaveBackfill(Namespace& db, const BackfillRow& backfill) {
  const v1::BackfillRecord& progress = backfill.progress;
  db.Write(kSaveBackfill, backfill.serial, backfill.next_index, progress.job_name(),
           progress.job_group(), FromProto(progress.finish_time()),
           Bytes{progress.SerializeAsString()});
}

void SaveBackfillTimes(Namespace& db, std::span<const BackfillTimeRow> times) {
  WriteBackfillTimes(db, kOverwriteBackfillTimes.c_str(), times);
}

void InsertBackfillTimes(Namespace& db, std::span<const BackfillTimeRow> times) {
  WriteBackfillTimes(db, kInsertBackfillTimes, times);
}

std::vector<BackfillTimeRow> LoadBackfillTimes(Namespace& db, int64_t backfill,
                                               v1::BackfillTimeState state, int32_t first_index,
                                               int limit) {
  return db.Read(kBackfillTimes, backfill, EnumText(state), first_index, limit)
      .Map(ReadBackfillTime);
}

std::vector<BackfillTimeRow> LoadRunningBackfillTimes(Namespace& db) {
  return db.Read(kRunningBackfillTimes).Map(ReadBackfillTime);
}

std::vector<BackfillTimeRow> LoadBackfillTimesOfFires(Namespace& db,
                                                      std::span<const int64_t> fire_serials) {
  if (fire_serials.empty()) return {};
  return db.Read(kBackfillTimesOfFires, Column(fire_serials)).Map(ReadBackfillTime);
}

std::vector<FireStanding> FindFiresAt(Namespace& db, const Key& job,
                                      std::span<const absl::Time> times) {
  std::vector<FireStanding> fires;
  if (times.empty()) return fires;
  absl::flat_hash_map<int64_t, size_t> places;
  db.Read(kFiresAtTimes, job.name, job.group, Column(times), times.front(), times.back(),
          kErrorBytesKept)
      .ForEach([&](Row& row) {
        FireStanding attempt = ReadStanding(row);
        const auto [place, is_new] = places.try_emplace(attempt.fire.serial, fires.size());
        (is_new ? fires.emplace_back() : fires[place->second]) = std::move(attempt);
      });
  return fires;
}

bool DeleteExpiredBackfills(Transaction& transaction, absl::Time before) {
  return transaction.Run(kDeleteExpiredBackfills, before, kBackfillsDeletedAtOnce).affected() ==
         kBackfillsDeletedAtOnce;
}

}  // namespace detent::store
