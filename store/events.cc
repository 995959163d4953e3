#include "store/events.h"

namespace detent::store {
namespace {

constexpr char kInsertEvents[] = R"sql(
  INSERT INTO qrtz_events (sched_name, turn, turn_time, events, instance_name)
  VALUES ($1, $2::bigint, $3::bigint, $4::bytea, $5))sql";

// After a crash of the database, another node may have been given the same number.
constexpr char kCommitted[] = R"sql(
  SELECT 1 FROM qrtz_events WHERE sched_name = $1 AND turn = $2::bigint AND instance_name = $3)sql";

constexpr char kLoadEvents[] = R"sql(
  SELECT turn, turn_time, events
    FROM (SELECT *, sum(length(events)) OVER (ORDER BY turn ROWS UNBOUNDED PRECEDING) AS through
            FROM qrtz_events WHERE sched_name = $1 AND turn >= $2::bigint
           ORDER BY turn LIMIT 2000) e
   WHERE through - length(events) < 1000000)sql";

constexpr char kLoadKept[] = R"sql(
  SELECT expired, greatest(expired, (SELECT max(turn) FROM qrtz_events WHERE sched_name = $1))
    FROM (SELECT max(expired_through_turn) FROM qrtz_namespaces WHERE sched_name = $1) n (expired))sql";

}  // namespace

void InsertTurn(Namespace& db, const TurnRecord& record, const std::string& node) {
  db.Post(kInsertEvents, record.turn, record.time, Bytes{record.events}, node);
}

bool TurnCommitted(Namespace& db, int64_t turn, const std::string& node) {
  return !db.Read(kCommitted, turn, node).empty();
}

std::vector<TurnRecord> LoadTurns(Namespace& db, int64_t first) {
  return db.Read(kLoadEvents, first).Map([](Row& row) {
    return TurnRecord{.turn = row.Int(), .time = row.Time(), .events = row.Binary()};
  });
}

KeptTurns LoadKeptTurns(Namespace& db) {
  const Rows rows = db.Read(kLoadKept);
  Row row = rows[0];
  return {.expired_through = row.Int(), .latest = row.Int()};
}

}  // namespace detent::store
