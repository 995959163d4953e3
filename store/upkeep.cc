#include "store/upkeep.h"

#include <algorithm>

#include "store/audit.h"
#include "store/backfills.h"
#include "store/lock.h"
#include "store/schedule/preview.h"

namespace detent::store {
namespace {

constexpr size_t kBatch = 5000;
constexpr absl::Duration kEventRetention = absl::Hours(24);
constexpr absl::Duration kRequestRetention = absl::Hours(24);

constexpr char kFindUntidy[] = R"sql(
  SELECT sched_name, EXISTS (SELECT FROM qrtz_revisions WHERE sched_name = n.sched_name OFFSET 0)
    FROM qrtz_namespaces n
   WHERE custody <> 'JAVA' AND java_node IS NULL AND (
         (SELECT true FROM qrtz_triggers
           WHERE sched_name = n.sched_name
             AND trigger_state IN ('ACQUIRED', 'BLOCKED', 'PAUSED_BLOCKED') LIMIT 1)
      OR (SELECT true FROM qrtz_fired_triggers WHERE sched_name = n.sched_name LIMIT 1)
      OR (SELECT true FROM qrtz_backfills
           WHERE sched_name = n.sched_name AND finish_time IS NULL LIMIT 1)
      OR (SELECT true FROM qrtz_revisions WHERE sched_name = n.sched_name LIMIT 1)))sql";

// The key is "expire" in ASCII.
constexpr char kTakeTurnToExpire[] = "SELECT pg_try_advisory_xact_lock(111567772217957)";

// A record is kept for the whole period after it ended, however old its scheduled time.
constexpr char kDeleteHistory[] = R"sql(
  DELETE FROM qrtz_fire_history WHERE ctid = ANY (ARRAY(
    SELECT h.ctid FROM qrtz_namespaces n, LATERAL (
      SELECT ctid FROM qrtz_fire_history
       WHERE sched_name = n.sched_name AND sched_time < $1::bigint AND end_time < $1::bigint
       ORDER BY sched_time LIMIT $2::bigint) h
     LIMIT $2::bigint)))sql";

// The oldest turn is looked at first, so that a namespace with nothing to delete costs one probe.
constexpr char kDeleteEvents[] = R"sql(
  WITH gone AS (
    DELETE FROM qrtz_events WHERE ctid = ANY (ARRAY(
      SELECT e.ctid FROM qrtz_namespaces n, LATERAL (
        SELECT ctid, turn_time FROM qrtz_events
         WHERE sched_name = n.sched_name
           AND (SELECT turn_time FROM qrtz_events WHERE sched_name = n.sched_name
                 ORDER BY turn LIMIT 1) < $1::bigint
         ORDER BY turn LIMIT $2::bigint) e
       WHERE e.turn_time < $1::bigint LIMIT $2::bigint))
    RETURNING sched_name, turn),
  noted AS (
    UPDATE qrtz_namespaces n SET expired_through_turn = greatest(expired_through_turn, g.turn)
      FROM (SELECT sched_name, max(turn) AS turn FROM gone GROUP BY sched_name) g
     WHERE n.sched_name = g.sched_name)
  SELECT 1 FROM gone)sql";

constexpr char kDeleteRequests[] = R"sql(
  DELETE FROM qrtz_requests WHERE ctid = ANY (ARRAY(
    SELECT ctid FROM qrtz_requests WHERE recorded_time > 0 AND recorded_time < $1::bigint
     LIMIT $2::bigint)))sql";

constexpr char kDeleteSpentTimes[] = R"sql(
  DELETE FROM qrtz_spent_times WHERE ctid = ANY (ARRAY(
    SELECT ctid FROM qrtz_spent_times WHERE recorded_time > 0 AND recorded_time < $1::bigint
     LIMIT $2::bigint FOR UPDATE SKIP LOCKED)))sql";

constexpr char kDeleteOutlivedPauses[] = R"sql(
  DELETE FROM qrtz_past_pauses p
   WHERE NOT CASE scope
     WHEN 'TRIGGER' THEN EXISTS (
       SELECT FROM qrtz_triggers
        WHERE sched_name = p.sched_name AND trigger_name = scope_name
          AND trigger_group = scope_group AND next_fire_time BETWEEN 1 AND affects_through)
     WHEN 'JOB' THEN EXISTS (
       SELECT FROM qrtz_triggers
        WHERE sched_name = p.sched_name AND job_name = scope_name AND job_group = scope_group
          AND next_fire_time BETWEEN 1 AND affects_through)
     ELSE EXISTS (
       SELECT FROM qrtz_triggers
        WHERE sched_name = p.sched_name AND next_fire_time BETWEEN 1 AND affects_through
          AND (scope <> 'TRIGGER_GROUP' OR trigger_group = scope_group)
          AND (scope <> 'JOB_GROUP' OR job_group = scope_group))
     END)sql";

}  // namespace

std::vector<UntidyNamespace> FindUntidyNamespaces(Transaction& transaction) {
  return transaction.Run(kFindUntidy).Map([](Row& row) {
    return UntidyNamespace{.name = row.Text(), .has_revisions = row.Bool()};
  });
}

bool DeleteExpiredRows(Transaction& transaction, absl::Duration history_retention) {
  if (!transaction.Run(kTakeTurnToExpire)[0].Bool()) return false;
  const absl::Time now = ReadClock(transaction);
  const auto remove = [&](const char* sql, absl::Duration retention) {
    return transaction.Run(sql, now - retention, kBatch).affected();
  };
  const bool more_backfills = DeleteExpiredBackfills(transaction, now - history_retention);
  return std::max({remove(kDeleteHistory, history_retention),
                   DeleteAuditBefore(transaction, now - history_retention, kBatch),
                   remove(kDeleteEvents, kEventRetention),
                   remove(kDeleteRequests, kRequestRetention),
                   remove(kDeleteSpentTimes, schedule::kMaxOneOffAge)}) == kBatch ||
         more_backfills;
}

void DeleteOutlivedPauses(Transaction& transaction) { transaction.Run(kDeleteOutlivedPauses); }

void DropRetiredIndexes(Transaction& transaction) {
  transaction.Run("SELECT qrtz_drop_retired_indexes()");
}

}  // namespace detent::store
