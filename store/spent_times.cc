#include "store/spent_times.h"

namespace detent::store {
namespace {

constexpr char kLoadSpentTimes[] = R"sql(
  SELECT u.name, u.grp, s.*
    FROM unnest($2::text[], $3::text[], $4::bigint[]) AS u (name, grp, time),
         LATERAL (SELECT last_time, schedule_hash, definition_hash FROM qrtz_spent_times
                   WHERE sched_name = $1 AND trigger_name = u.name AND trigger_group = u.grp
                   ORDER BY last_time DESC LIMIT 1) latest,
         LATERAL (SELECT latest.*
                  UNION ALL
                  SELECT last_time, schedule_hash, definition_hash FROM qrtz_spent_times
                   WHERE u.time < latest.last_time AND sched_name = $1 AND trigger_name = u.name
                     AND trigger_group = u.grp AND last_time = u.time OFFSET 0) s)sql";

constexpr char kHasFired[] = R"sql(
  SELECT (SELECT era FROM qrtz_fire_history
           WHERE era = ANY ((SELECT qrtz_eras(history_eras, $4::bigint, $4::bigint)
                               FROM qrtz_namespaces WHERE sched_name = $1)::bigint[])
             AND sched_name = $1 AND trigger_name = $2 AND trigger_name <> ''
             AND trigger_group = $3 AND sched_time = $4::bigint AND attempt > 0
           ORDER BY era LIMIT 1) IS NOT NULL
      OR EXISTS (SELECT FROM qrtz_fired_triggers
                  WHERE sched_name = $1 AND trigger_name = $2 AND trigger_group = $3
                    AND sched_time = $4::bigint))sql";

constexpr char kSaveSpentTimes[] = R"sql(
  INSERT INTO qrtz_spent_times (sched_name, recorded_time, trigger_name, trigger_group, last_time,
      schedule_hash, definition_hash)
  SELECT $1::text, $2::bigint, unnest($3::text[]), unnest($4::text[]), unnest($5::bigint[]),
         unnest($6::bigint[]), unnest($7::bigint[])
  ON CONFLICT (sched_name, trigger_name, trigger_group, last_time) DO UPDATE
     SET (recorded_time, schedule_hash, definition_hash)
       = (excluded.recorded_time, excluded.schedule_hash, excluded.definition_hash))sql";

template <typename Range>
Param TriggerNames(const Range& rows) {
  return Column(rows, [](auto& row) { return std::string_view(row.trigger.name); });
}

template <typename Range>
Param TriggerGroups(const Range& rows) {
  return Column(rows, [](auto& row) { return std::string_view(row.trigger.group); });
}

}  // namespace

Later<std::vector<SpentTime>> RequestSpentTimes(Namespace& db,
                                                std::span<const SpentQuery> queries) {
  if (queries.empty()) return Nothing<std::vector<SpentTime>>;
  return Mapped(db.Request(kLoadSpentTimes, TriggerNames(queries), TriggerGroups(queries),
                           Column(queries, &SpentQuery::time)),
                [](Row& row) {
                  return SpentTime{.trigger = ReadKey(row),
                                   .time = row.Time(),
                                   .schedule_hash = row.OptionalInt(),
                                   .definition_hash = row.OptionalInt()};
                });
}

bool HasFired(Namespace& db, const Key& trigger, absl::Time time) {
  return db.Read(kHasFired, trigger.name, trigger.group, time)[0].Bool();
}

void SaveSpentTimes(Namespace& db, std::span<const SpentTime> times, absl::Time now) {
  if (times.empty()) return;
  db.Post(kSaveSpentTimes, now, TriggerNames(times), TriggerGroups(times),
          Column(times, &SpentTime::time), Column(times, &SpentTime::schedule_hash),
          Column(times, &SpentTime::definition_hash));
}

}  // namespace detent::store
