#include "store/quartz/ownership.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <string_view>

namespace detent::store {
namespace {

constexpr std::array<std::string_view, 3> kCustodies = {"NATIVE", "ADOPTED", "JAVA"};

constexpr char kLoadOwnership[] = R"sql(
  SELECT coalesce(custody, qrtz_first_custody($1)), java_time_zone, java_serialized, java_node,
         java_node_until, CASE WHEN draining_until > qrtz_now() THEN draining_until END
    FROM (SELECT) one LEFT JOIN qrtz_namespaces ON sched_name = $1)sql";

constexpr char kSaveOwnership[] = R"sql(
  INSERT INTO qrtz_namespaces (sched_name, custody, java_time_zone, java_serialized)
  VALUES ($1, $2, nullif($3, ''), $4::bool)
  ON CONFLICT (sched_name) DO UPDATE
     SET (custody, java_time_zone, java_serialized, java_node, java_node_until, draining_until)
       = ($2, excluded.java_time_zone, $4::bool, NULL, NULL, NULL))sql";

constexpr char kRecordNamespace[] = R"sql(
  INSERT INTO qrtz_namespaces (sched_name, custody)
  SELECT $1::text, qrtz_first_custody($1)
   WHERE NOT EXISTS (SELECT FROM qrtz_namespaces WHERE sched_name = $1)
  ON CONFLICT DO NOTHING)sql";

constexpr char kLockJavasRecord[] = R"sql(
  SELECT 1 FROM qrtz_namespaces WHERE sched_name = $1 AND custody = 'JAVA' FOR UPDATE)sql";

constexpr char kSetDrain[] = R"sql(
  UPDATE qrtz_namespaces SET draining_until = nullif($2::bigint, 0) WHERE sched_name = $1)sql";

constexpr char kEndYield[] = R"sql(
  UPDATE qrtz_namespaces SET java_node = NULL, java_node_until = NULL
   WHERE sched_name = $1 AND java_node_until < qrtz_now() RETURNING 1)sql";

constexpr char kFindYielded[] = R"sql(
  SELECT sched_name FROM qrtz_namespaces WHERE java_node IS NOT NULL)sql";

constexpr char kRestartJavaDeadlines[] = R"sql(
  UPDATE qrtz_namespaces n
     SET java_node_until = qrtz_java_deadline(
           (SELECT coalesce(max(checkin_interval), 0) FROM qrtz_scheduler_state
             WHERE sched_name = n.sched_name AND NOT qrtz_is_detent(instance_name)))
   WHERE ctid = ANY (ARRAY(SELECT ctid FROM qrtz_namespaces
                            WHERE java_node IS NOT NULL AND java_node_until IS NOT NULL
                              FOR UPDATE SKIP LOCKED)))sql";

constexpr char kFindUnnoticed[] = R"sql(
  SELECT sched_name, instance_name, last_checkin_time, checkin_interval
    FROM qrtz_scheduler_state s
   WHERE NOT qrtz_is_detent(instance_name)
     AND (SELECT custody = 'NATIVE' AND java_node IS NULL FROM qrtz_namespaces
           WHERE sched_name = s.sched_name))sql";

constexpr char kYieldTo[] = R"sql(
  UPDATE qrtz_namespaces SET java_node = $2 WHERE sched_name = $1 AND custody = 'NATIVE')sql";

}  // namespace

Ownership LoadOwnership(Namespace& db) {
  const Rows rows = db.Read(kLoadOwnership);
  Row row = rows[0];
  const auto custody = std::ranges::find(kCustodies, row.View()) - kCustodies.begin();
  return {.custody = std::min(static_cast<Custody>(custody), Custody::kJava),
          .java_time_zone = row.Text(),
          .encoding = row.Bool() ? DataEncoding::kSerialized : DataEncoding::kProperties,
          .java_node = row.Text(),
          .java_node_until = row.OptionalTime(),
          .draining_until = row.OptionalTime()};
}

void SaveOwnership(Namespace& db, const Ownership& ownership) {
  db.Write(kSaveOwnership, kCustodies.at(static_cast<size_t>(ownership.custody)),
           ownership.java_time_zone, ownership.encoding == DataEncoding::kSerialized);
}

bool LockIfJavas(Namespace& db) {
  db.Read(kRecordNamespace);
  return !db.Read(kLockJavasRecord).empty();
}

void SetDrain(Namespace& db, std::optional<absl::Time> until) {
  db.Write(kSetDrain, until.value_or(absl::UnixEpoch()));
}

bool EndYield(Namespace& db) { return !db.Write(kEndYield).empty(); }

std::string WhyNotFiring(const std::string& ns, const Ownership& ownership) {
  if (ownership.custody == Custody::kJava) {
    return fmt::format(
        "namespace \"{}\" belongs to Java Quartz, and Detent leaves it alone until `detentd adopt`",
        ns);
  }
  if (!ownership.java_node.empty()) {
    return fmt::format(
        "Detent has stopped firing in namespace \"{}\", because Java Quartz node \"{}\" has "
        "appeared there; stop that node{}, or give it the namespace with `detentd release`",
        ns, ownership.java_node,
        ownership.java_node_until ? " and Detent goes on by itself" : " and run `detentd adopt`");
  }
  if (!ownership.draining_until) return "";
  return fmt::format("`detentd release` is draining namespace \"{}\" for Java Quartz", ns);
}

std::string WhyNotFiring(Namespace& db) { return WhyNotFiring(db.name(), LoadOwnership(db)); }

std::vector<std::string> FindYieldedNamespaces(Transaction& transaction) {
  return transaction.Run(kFindYielded).Map(&Row::Text);
}

void RestartJavaDeadlines(Transaction& transaction) { transaction.Run(kRestartJavaDeadlines); }

std::vector<JavaCheckIn> FindUnnoticedJavaNodes(Transaction& transaction) {
  return transaction.Run(kFindUnnoticed).Map(ReadJavaCheckIn);
}

void YieldTo(Transaction& transaction, const JavaCheckIn& check_in) {
  transaction.Run(kYieldTo, check_in.ns, check_in.node);
}

JavaCheckIn ReadJavaCheckIn(Row& row) {
  return {.ns = row.Text(), .node = row.Text(), .time = row.Int(), .interval = row.Span()};
}

}  // namespace detent::store
