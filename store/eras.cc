#include "store/eras.h"

#include "store/lock.h"

namespace detent::store {
namespace {

constexpr char kFirstTimeOfLatestEra[] = R"sql(
  (SELECT sched_time FROM qrtz_fire_history
    WHERE sched_name = n.sched_name AND sched_time >= history_eras[cardinality(history_eras)]
    ORDER BY sched_time LIMIT 1))sql";

const std::string kFindLongEras =
    std::string("SELECT sched_name FROM qrtz_namespaces n WHERE qrtz_now() - $1::bigint > ") +
    kFirstTimeOfLatestEra;

// A calendar can have future times recorded as skipped. Those must move to the new era, so it waits
// while they are too many.
const std::string kBeginEra = std::string(R"sql(
  UPDATE qrtz_namespaces n
     SET history_eras = ARRAY(
           SELECT start FROM unnest(history_eras) AS start
            WHERE start = 0 OR start = (SELECT era FROM qrtz_fire_history
                                         WHERE sched_name = $1 AND sched_time >= start
                                         ORDER BY sched_time LIMIT 1)) || $2::bigint
   WHERE sched_name = $1
     AND (SELECT sched_time FROM qrtz_fire_history WHERE sched_name = $1 AND sched_time >= $2::bigint
           ORDER BY sched_time OFFSET 5000 LIMIT 1) IS NULL
     AND $2::bigint - $3::bigint > )sql") +
                              kFirstTimeOfLatestEra;

constexpr char kMoveToEra[] = R"sql(
  UPDATE qrtz_fire_history SET era = $2::bigint WHERE ctid = ANY (ARRAY(
    SELECT ctid FROM qrtz_fire_history WHERE sched_name = $1 AND sched_time >= $2::bigint
     ORDER BY sched_time)))sql";

}  // namespace

std::vector<std::string> FindLongEras(Transaction& transaction, absl::Duration length) {
  return transaction.Run(kFindLongEras.c_str(), length).Map(&Row::Text);
}

void BeginEra(Namespace& db, absl::Duration length) {
  const absl::Time now = LockNamespace(db, /*recovering=*/false).now;
  if (db.Write(kBeginEra.c_str(), now, length).affected() > 0) db.Write(kMoveToEra, now);
}

}  // namespace detent::store
