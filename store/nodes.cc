#include "store/nodes.h"

#include <fmt/format.h>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"

namespace detent::store {
namespace {

constexpr char kChannel[] = "detent";

constexpr char kReadClock[] = R"sql(
  SELECT qrtz_now(), max(last_checkin_time) FROM qrtz_scheduler_state
   WHERE sched_name = $1 AND qrtz_is_detent(instance_name))sql";

constexpr char kCheckIn[] = R"sql(
  INSERT INTO qrtz_scheduler_state (sched_name, instance_name, last_checkin_time, checkin_interval)
  SELECT ns, $1::text, qrtz_now(), $3::bigint FROM unnest($2::text[]) AS ns
   WHERE ns = $4
      OR (SELECT custody FROM qrtz_namespaces WHERE sched_name = ns) IS DISTINCT FROM 'JAVA'
  ON CONFLICT (sched_name, instance_name) DO UPDATE
     SET last_checkin_time = excluded.last_checkin_time)sql";

constexpr char kCheckOut[] = R"sql(DELETE FROM qrtz_scheduler_state WHERE instance_name = $1)sql";

constexpr char kRemoveDead[] = R"sql(
  WITH gone AS (
    DELETE FROM qrtz_scheduler_state WHERE ctid = ANY (ARRAY(
      SELECT ctid FROM qrtz_scheduler_state
       WHERE last_checkin_time + checkin_interval < (SELECT qrtz_now() - $2::bigint)
         AND (qrtz_is_detent(instance_name)
              OR sched_name IN (SELECT sched_name FROM qrtz_namespaces
                                 WHERE custody = 'NATIVE' AND java_node IS NULL))
         FOR UPDATE SKIP LOCKED))
    RETURNING *)
  SELECT instance_name FROM gone WHERE sched_name = $1)sql";

}  // namespace

ClusterClock ReadClusterClock(Transaction& transaction) {
  const Rows rows = transaction.Run(kReadClock, kDefaultNamespace);
  Row row = rows[0];
  const absl::Time now = row.Time();
  return {.now = now, .silence = now - row.Time()};
}

void CheckIn(Transaction& transaction, const std::string& node,
             std::span<const std::string> namespaces, absl::Duration interval) {
  if (!namespaces.empty())
    transaction.Run(kCheckIn, node, Column(namespaces), interval, kDefaultNamespace);
}

void CheckOut(Transaction& transaction, const std::string& node) {
  transaction.Run(kCheckOut, node);
}

std::vector<std::string> RemoveDeadNodes(Transaction& transaction, absl::Duration grace) {
  return transaction.Run(kRemoveDead, kDefaultNamespace, grace).Map(&Row::Text);
}

void SendNotice(Transaction& transaction, const Notice& notice) {
  const std::string due = notice.due ? std::to_string(absl::ToUnixMillis(*notice.due)) : "stop";
  transaction.Run("SELECT pg_notify($1, $2)", kChannel,
                  fmt::format("{} {} {}", notice.sender, due, notice.ns));
}

std::vector<Notice> AwaitNotices(Connection& connection, std::chrono::milliseconds timeout) {
  std::vector<Notice> notices;
  for (const std::string& payload : connection.AwaitNotifications(kChannel, timeout)) {
    const std::vector<std::string> parts = absl::StrSplit(payload, absl::MaxSplits(' ', 2));
    if (parts.size() != 3) continue;
    int64_t millis = 0;
    const bool has_time = absl::SimpleAtoi(parts[1], &millis);
    notices.push_back(
        {.sender = parts[0], .ns = parts[2], .due = If(has_time, absl::FromUnixMillis(millis))});
  }
  return notices;
}

}  // namespace detent::store
