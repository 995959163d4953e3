#include "store/workers.h"

namespace detent::store {
namespace {

constexpr char kInsertWorkers[] = R"sql(
  INSERT INTO qrtz_workers (sched_name, worker_id, secret, instance_name, handlers, slots, lease,
      exclusive_lease, lease_end, exclusive_lease_end, epoch, expired, caller)
  VALUES ($1, $2, $3, $4, $5::text[], $6::bigint, $7::bigint, $8::bigint,
          qrtz_now() + $7::bigint, qrtz_now() + $8::bigint, 1, false, nullif($9, '')))sql";

// A worker that asks for a shorter lease may still be counting on the longer one.
constexpr char kResume[] = R"sql(
  UPDATE qrtz_workers
     SET (instance_name, handlers, slots, lease, exclusive_lease, lease_end, exclusive_lease_end,
          epoch, expired, caller)
       = ($4, $5::text[], $6::bigint, $7::bigint, $8::bigint, qrtz_now() + $7::bigint,
          greatest(exclusive_lease_end, qrtz_now() + $8::bigint), epoch + 1, false, nullif($9, ''))
   WHERE sched_name = $1 AND worker_id = $2 AND secret = $3 AND (caller IS NULL OR caller = $9)
  RETURNING epoch)sql";

constexpr char kFindEnded[] = R"sql(
  SELECT * FROM unnest($1::text[], $2::text[], $3::bigint[]) AS u (ns, id, epoch)
   WHERE u.epoch IS DISTINCT FROM
         (SELECT epoch FROM qrtz_workers WHERE sched_name = u.ns AND worker_id = u.id))sql";

// Statements that lock many of these rows skip locked ones, so that they cannot deadlock.
constexpr char kRenew[] = R"sql(
  UPDATE qrtz_workers w
     SET lease_end = greatest(lease_end, qrtz_now() - u.age + lease),
         exclusive_lease_end = greatest(exclusive_lease_end, qrtz_now() - u.age + exclusive_lease)
    FROM unnest($1::text[], $2::text[], $3::bigint[], $4::bigint[]) AS u (ns, id, epoch, age),
         LATERAL (SELECT ctid FROM qrtz_workers
                   WHERE sched_name = u.ns AND worker_id = u.id AND epoch = u.epoch
                     FOR UPDATE SKIP LOCKED) found
   WHERE w.ctid = found.ctid
  RETURNING u.ns, u.id, u.epoch)sql";

constexpr char kRestartAll[] = R"sql(
  UPDATE qrtz_workers
     SET lease_end = qrtz_now() + CASE WHEN expired THEN exclusive_lease ELSE lease END,
         exclusive_lease_end = qrtz_now() + exclusive_lease
   WHERE ctid = ANY (ARRAY(SELECT ctid FROM qrtz_workers FOR UPDATE SKIP LOCKED)))sql";

constexpr char kFindLapsed[] = R"sql(
  SELECT DISTINCT sched_name FROM qrtz_workers WHERE lease_end < $1::bigint)sql";

// The row then lapses a second time, when the longer lease ends.
constexpr char kExpire[] = R"sql(
  UPDATE qrtz_workers SET (epoch, expired, lease_end) = (epoch + 1, true, exclusive_lease_end)
   WHERE ctid = ANY (ARRAY(SELECT ctid FROM qrtz_workers
                            WHERE sched_name = $1 AND lease_end < $2::bigint
                              FOR UPDATE SKIP LOCKED))
  RETURNING worker_id, exclusive_lease_end < $2::bigint)sql";

constexpr char kGiveUp[] = R"sql(
  UPDATE qrtz_workers SET (epoch, expired, lease_end) = (epoch + 1, true, exclusive_lease_end)
   WHERE sched_name = $1 AND worker_id = ANY ($2::text[])
     AND epoch = ($3::bigint[])[array_position($2::text[], worker_id)]
  RETURNING worker_id, false)sql";

constexpr char kDeleteWorkers[] = R"sql(
  DELETE FROM qrtz_workers WHERE sched_name = $1 AND worker_id = ANY ($2::text[]))sql";

constexpr char kFindServed[] = R"sql(
  SELECT handler FROM unnest($2::text[]) AS u (handler)
   WHERE EXISTS (SELECT FROM qrtz_workers
                  WHERE sched_name = $1 AND NOT expired AND handler = ANY (handlers) OFFSET 0))sql";

Rows Register(Namespace& db, const char* sql, const Registration& worker, const std::string& node) {
  return db.Write(sql, worker.worker_id, worker.secret, node, Column(worker.handlers), worker.slots,
                  worker.lease, worker.exclusive_lease, worker.caller);
}

Claim ReadClaim(Row& row) {
  return {.ns = row.Text(), .worker_id = row.Text(), .epoch = row.Int()};
}

LapsedWorker ReadLapsed(Row& row) { return {.worker_id = row.Text(), .exclusive = row.Bool()}; }

}  // namespace

void InsertWorker(Namespace& db, const Registration& worker, const std::string& node) {
  Register(db, kInsertWorkers, worker, node);
}

std::optional<int64_t> ResumeWorker(Namespace& db, const Registration& worker,
                                    const std::string& node) {
  const Rows rows = Register(db, kResume, worker, node);
  return rows.empty() ? std::nullopt : std::optional(rows[0].Int());
}

Later<std::vector<Claim>> RequestEndedClaims(Transaction& transaction,
                                             std::span<const Claim> claims) {
  if (claims.empty()) return Nothing<std::vector<Claim>>;
  return Mapped(
      transaction.Request(kFindEnded, Column(claims, &Claim::ns), Column(claims, &Claim::worker_id),
                          Column(claims, &Claim::epoch)),
      ReadClaim);
}

std::vector<Claim> FindEndedClaims(Transaction& transaction, std::span<const Claim> claims) {
  return RequestEndedClaims(transaction, claims)();
}

std::vector<Claim> RenewLeases(Transaction& transaction, std::span<const Claim> claims,
                               std::span<const absl::Duration> ages) {
  if (claims.empty()) return {};
  return transaction
      .Run(kRenew, Column(claims, &Claim::ns), Column(claims, &Claim::worker_id),
           Column(claims, &Claim::epoch), Column(ages))
      .Map(ReadClaim);
}

void RestartAllLeases(Transaction& transaction) { transaction.Run(kRestartAll); }

std::vector<std::string> FindNamespacesWithLapsedLeases(Transaction& transaction,
                                                        absl::Time as_of) {
  return transaction.Run(kFindLapsed, as_of).Map(&Row::Text);
}

std::vector<LapsedWorker> ExpireLeases(Namespace& db, absl::Time as_of) {
  return db.Write(kExpire, as_of).Map(ReadLapsed);
}

std::vector<LapsedWorker> GiveUpClaims(Namespace& db, std::span<const Claim> claims) {
  if (claims.empty()) return {};
  return db.Write(kGiveUp, Column(claims, &Claim::worker_id), Column(claims, &Claim::epoch))
      .Map(ReadLapsed);
}

void DeleteWorkers(Namespace& db, std::span<const std::string> worker_ids) {
  if (!worker_ids.empty()) db.Write(kDeleteWorkers, Column(worker_ids));
}

std::vector<std::string> FindServedHandlers(Namespace& db, std::span<const std::string> handlers) {
  if (handlers.empty()) return {};
  return db.Read(kFindServed, Column(handlers)).Map(&Row::Text);
}

}  // namespace detent::store
