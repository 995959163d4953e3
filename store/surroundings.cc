#include "store/surroundings.h"

namespace detent::store {
namespace {

// Every write gives its row a new xmin.
constexpr char kDigestSurroundings[] = R"sql(
  SELECT format('%s %s', history_eras, (
           SELECT (count(*), sum(hashtextextended(xmin::text, kind)))
             FROM (SELECT 1 AS kind, xmin FROM qrtz_calendars WHERE sched_name = $1
                   UNION ALL SELECT 2, xmin FROM qrtz_paused_trigger_grps WHERE sched_name = $1
                   UNION ALL SELECT 3, xmin FROM qrtz_paused_job_grps WHERE sched_name = $1
                   UNION ALL SELECT 4, xmin FROM qrtz_past_pauses WHERE sched_name = $1
                   UNION ALL SELECT 5, xmin FROM qrtz_job_listeners WHERE sched_name = $1
                   UNION ALL SELECT 6, xmin FROM qrtz_manifest_items WHERE sched_name = $1) rows))
    FROM qrtz_namespaces
   WHERE sched_name = $1 AND custody = 'NATIVE' AND java_node IS NULL
     AND coalesce(draining_until, 0) < qrtz_now())sql";

}  // namespace

std::string DigestSurroundings(Namespace& db) {
  const Rows digest = db.Read(kDigestSurroundings);
  return digest.empty() ? "" : digest[0].Text();
}

}  // namespace detent::store
