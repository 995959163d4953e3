#include "store/lock.h"

#include "store/quartz/ownership.h"

namespace detent::store {
namespace {

// A statement of its own: one that also read would see rows from before the wait.
constexpr char kLock[] = R"sql(
  SELECT 1 FROM qrtz_locks WHERE sched_name = $1 AND lock_name = $2
     AND (SELECT custody <> 'JAVA' FROM qrtz_namespaces WHERE sched_name = $1) FOR UPDATE)sql";

constexpr char kCreateLock[] = R"sql(
  INSERT INTO qrtz_locks (sched_name, lock_name) VALUES ($1::text, $2::text)
  ON CONFLICT DO NOTHING)sql";

constexpr char kStartTurn[] = R"sql(
  SELECT (date_part('epoch', clock_timestamp()) * 1000000)::bigint, nextval('qrtz_turns'),
         EXISTS (SELECT FROM qrtz_paused_trigger_grps WHERE sched_name = $1)
           OR EXISTS (SELECT FROM qrtz_paused_job_grps WHERE sched_name = $1),
         EXISTS (SELECT FROM qrtz_past_pauses WHERE sched_name = $1),
         EXISTS (SELECT FROM qrtz_job_listeners WHERE sched_name = $1),
         EXISTS (SELECT FROM qrtz_revisions WHERE sched_name = $1),
         custody = 'JAVA' OR java_node IS NOT NULL OR draining_until > qrtz_now(), java_serialized
    FROM qrtz_namespaces WHERE sched_name = $1)sql";

// A draft gives way to whatever it meets.
constexpr char kBeginDraft[] = R"sql(
  SELECT set_config('lock_timeout', '100ms', true), set_config('detent.namespace', $1, true))sql";

// The lock's holder may itself be waiting for one of the draft's rows, so this looks up now and
// then. Each look costs it its place in the queue, so they grow rarer.
constexpr char kAwaitLockPolitely[] = R"sql(
  DO $$
  BEGIN
    FOR tries IN 0..12 LOOP
      BEGIN
        PERFORM set_config('lock_timeout', least(10 << tries, 320)::text, true);
        PERFORM FROM qrtz_locks
         WHERE sched_name = current_setting('detent.namespace') AND lock_name = 'TRIGGER_ACCESS'
           FOR UPDATE;
        PERFORM set_config('lock_timeout', '100ms', true);
        RETURN;
      EXCEPTION WHEN lock_not_available THEN
        EXIT WHEN EXISTS (SELECT FROM pg_locks
                           WHERE NOT granted AND pg_backend_pid() = ANY (pg_blocking_pids(pid)));
      END;
    END LOOP;
    RAISE lock_not_available USING MESSAGE = 'a draft gives way, and is done again later';
  END $$)sql";

// The key is "draf" in ASCII.
constexpr char kTakeTurnToDraft[] = "SELECT pg_try_advisory_xact_lock(1685217638, hashtext($1))";

constexpr char kReadClockUnderLock[] = R"sql(
  SELECT (date_part('epoch', clock_timestamp()) * 1000000)::bigint)sql";

// A backend that has written or locked something and has since been waiting for its client. No
// timeout covers all such cases: a client may stop halfway through sending a statement.
constexpr char kEvict[] = R"sql(
  SELECT coalesce(host(client_addr), 'a local socket'), pg_terminate_backend(pid)
    FROM pg_stat_activity
   WHERE datname = current_database() AND usename = session_user AND application_name = $1
     AND backend_xid IS NOT NULL AND wait_event IN ('ClientRead', 'ClientWrite')
     AND state_change < clock_timestamp() - interval '1.5 s')sql";

void Lock(Namespace& db, const char* name) {
  // A missing row locks nothing and raises no error.
  while (db.Read(kLock, name).empty() && !LockIfJavas(db)) db.Read(kCreateLock, name);
}

TurnStart ReadTurnStart(Namespace& db, Row row) {
  const TurnStart turn{.now = absl::FromUnixMicros(row.Int()),
                       .turn = row.Int(),
                       .has_group_pauses = row.Bool(),
                       .has_past_pauses = row.Bool(),
                       .has_listeners = row.Bool(),
                       .has_revisions = row.Bool(),
                       .has_hold = row.Bool()};
  db.set_serializes_data(row.Bool());
  return turn;
}

}  // namespace

TurnStart LockNamespace(Namespace& db, bool recovering) {
  if (recovering) Lock(db, "STATE_ACCESS");
  const Later<Rows> locked = db.Request(kLock, "TRIGGER_ACCESS");
  Later<Rows> start = db.Request(kStartTurn);
  if (locked().empty()) {
    Lock(db, "TRIGGER_ACCESS");
    start = db.Request(kStartTurn);
  }
  return ReadTurnStart(db, start()[0]);
}

std::optional<TurnStart> BeginDraft(Namespace& db) {
  db.Request(kBeginDraft);
  const Rows start = db.Read(kStartTurn);
  if (start.empty()) return std::nullopt;
  const TurnStart turn = ReadTurnStart(db, start[0]);
  return If(!turn.has_hold, turn);
}

TurnStart LockForDraft(Namespace& db) {
  db.transaction().Request(kAwaitLockPolitely);
  return LockNamespace(db, /*recovering=*/false);
}

bool TakeTurnToDraft(Namespace& db) { return db.Read(kTakeTurnToDraft)[0].Bool(); }

std::vector<std::string> EvictStuckNodes(Transaction& transaction) {
  return transaction.Run(kEvict, kApplicationName).Map(&Row::Text);
}

absl::Time ReadClock(Transaction& transaction) {
  return absl::FromUnixMicros(transaction.Run(kReadClockUnderLock)[0].Int());
}

}  // namespace detent::store
