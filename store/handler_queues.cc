#include "store/handler_queues.h"

namespace detent::store {
namespace {

// Leases are compared with the clock, because it takes the lock to mark a worker expired.
constexpr char kListQueues[] = R"sql(
  SELECT ns, queues.* FROM unnest($1::text[]) AS ns, LATERAL (
    WITH RECURSIVE triggers (handler, due) AS (
      SELECT ''::text COLLATE "C", NULL::bigint
      UNION ALL
      SELECT head.* FROM triggers previous,
             LATERAL (SELECT handler, next_fire_time + fire_delay FROM qrtz_triggers
                       WHERE sched_name = ns AND handler > previous.handler
                         AND trigger_state IN ('WAITING', 'ACQUIRED')
                       ORDER BY handler, next_fire_time + fire_delay LIMIT 1) head
    ), fires (handler, isolated, due) AS (
      SELECT ''::text COLLATE "C", true, NULL::bigint
      UNION ALL
      SELECT head.* FROM fires previous,
             LATERAL (SELECT handler, isolated, fired_time FROM qrtz_fired_triggers
                       WHERE sched_name = ns AND state = 'WAITING'
                         AND (handler, isolated) > (previous.handler, previous.isolated)
                       ORDER BY handler, isolated, fired_time LIMIT 1) head)
    SELECT handler, min(due),
           handler IN (SELECT unnest(handlers) FROM qrtz_workers
                        WHERE sched_name = ns AND NOT expired AND lease_end > qrtz_now())
      FROM ((SELECT handler, due FROM triggers WHERE due IS NOT NULL LIMIT $2::bigint)
            UNION ALL
            (SELECT handler, due FROM fires WHERE due IS NOT NULL LIMIT 2 * $2::bigint)) heads
     GROUP BY handler ORDER BY handler LIMIT $2::bigint) queues)sql";

}  // namespace

std::vector<HandlerQueue> ListHandlerQueues(Transaction& transaction,
                                            std::span<const std::string> namespaces, int limit) {
  return transaction.Run(kListQueues, Column(namespaces), limit).Map([](Row& row) {
    return HandlerQueue{
        .ns = row.Text(), .handler = row.Text(), .due = row.Time(), .has_worker = row.Bool()};
  });
}

std::vector<HandlerQueue> ListHandlerQueues(Namespace& db, int limit) {
  return ListHandlerQueues(db.transaction(), {&db.name(), 1}, limit);
}

}  // namespace detent::store
