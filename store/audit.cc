#include "store/audit.h"

namespace detent::store {
namespace {

constexpr char kInsertAudit[] = R"sql(
  INSERT INTO qrtz_audit (sched_name, change_time, turn, records)
  VALUES ($1, $2::bigint, $3::bigint, $4::bytea))sql";

constexpr char kLoadAudit[] = R"sql(
  SELECT change_time, turn, records
    FROM (SELECT *, sum(length(records))
                      OVER (ORDER BY change_time DESC, turn DESC ROWS UNBOUNDED PRECEDING) AS through
            FROM qrtz_audit
           WHERE sched_name = $1 AND change_time BETWEEN $4::bigint AND $2::bigint
             AND (change_time < $2::bigint OR turn <= $3::bigint)
           ORDER BY change_time DESC, turn DESC LIMIT $5::bigint) a
   WHERE through - length(records) < 1000000)sql";

constexpr char kLoadAuditOf[] = R"sql(
  SELECT (SELECT records FROM qrtz_audit
           WHERE sched_name = $1 AND change_time = u.time AND turn = u.number)
    FROM unnest($2::bigint[], $3::bigint[]) AS u (time, number))sql";

constexpr char kDeleteAudit[] = R"sql(
  DELETE FROM qrtz_audit WHERE ctid = ANY (ARRAY(
    SELECT a.ctid FROM qrtz_namespaces n, LATERAL (
      SELECT ctid FROM qrtz_audit WHERE sched_name = n.sched_name AND change_time < $1::bigint
       ORDER BY change_time LIMIT $2::bigint) a
     LIMIT $2::bigint)))sql";

}  // namespace

void InsertAudit(Namespace& db, const AuditRow& row) {
  db.Post(kInsertAudit, row.time, row.turn, Bytes{row.records});
}

std::vector<AuditRow> LoadAudit(Namespace& db, absl::Time time, int64_t turn, absl::Time earliest,
                                int limit) {
  return db.Read(kLoadAudit, time, turn, earliest, limit).Map([](Row& row) {
    return AuditRow{.time = row.Time(), .turn = row.Int(), .records = row.Binary()};
  });
}

std::vector<std::string> LoadAuditOf(Namespace& db, std::span<const TurnRecord> turns) {
  return db.Read(kLoadAuditOf, Column(turns, &TurnRecord::time), Column(turns, &TurnRecord::turn))
      .Map(&Row::Binary);
}

size_t DeleteAuditBefore(Transaction& transaction, absl::Time time, size_t limit) {
  return transaction.Run(kDeleteAudit, time, limit).affected();
}

}  // namespace detent::store
