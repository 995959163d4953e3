#include "store/listeners.h"

#include <utility>

#include "store/enum_text.h"

namespace detent::store {
namespace {

constexpr char kListFrom[] = R"sql(
  SELECT listener_name, listener_group, job_name, job_group, condition, target_job_name,
         target_job_group
    FROM qrtz_job_listeners
   WHERE sched_name = $1 AND (listener_name, listener_group) >= ($2, $3)
   ORDER BY listener_name, listener_group LIMIT $4::bigint)sql";

constexpr char kLoadOfJobs[] = R"sql(
  SELECT listener_name, listener_group, job_name, job_group, condition, target_job_name,
         target_job_group
    FROM unnest($2::text[], $3::text[]) AS u (name, grp),
         LATERAL (SELECT * FROM qrtz_job_listeners
                   WHERE sched_name = $1 AND job_name = u.name AND job_group = u.grp
                  OFFSET 0) l)sql";

constexpr char kInsertListeners[] = R"sql(
  INSERT INTO qrtz_job_listeners (sched_name, listener_name, listener_group, job_name, job_group,
      condition, target_job_name, target_job_group)
  VALUES ($1, $2, $3, $4, $5, $6, $7, $8))sql";

constexpr char kDeleteListeners[] = R"sql(
  DELETE FROM qrtz_job_listeners
   WHERE sched_name = $1 AND listener_name = $2 AND listener_group = $3)sql";

v1::JobListener ReadListener(Row& row) {
  v1::JobListener listener;
  listener.set_name(row.Text());
  listener.set_group(row.Text());
  listener.set_job_name(row.Text());
  listener.set_job_group(row.Text());
  listener.set_condition(EnumFromText<v1::ListenerCondition>(row.View()));
  listener.set_target_job_name(row.Text());
  listener.set_target_job_group(row.Text());
  return listener;
}

}  // namespace

std::optional<v1::JobListener> LoadListener(Namespace& db, const Key& key) {
  std::vector<v1::JobListener> first = db.Read(kListFrom, key.name, key.group, 1).Map(ReadListener);
  if (first.empty() || KeyOf(first.front()) != key) return std::nullopt;
  return std::move(first.front());
}

std::vector<v1::JobListener> ListListeners(Namespace& db, const Key& after, int limit) {
  // No name holds a control character, so this is the least key after `after`.
  return db.Read(kListFrom, after.name, after.group + '\x01', limit).Map(ReadListener);
}

std::vector<v1::JobListener> LoadListenersOfJobs(Namespace& db, std::span<const Key> jobs) {
  if (jobs.empty()) return {};
  const std::vector<Key> distinct = Distinct(jobs);
  return db.Read(kLoadOfJobs, Column(distinct, &Key::name), Column(distinct, &Key::group))
      .Map(ReadListener);
}

void InsertListener(Namespace& db, const v1::JobListener& listener) {
  db.Write(kInsertListeners, listener.name(), listener.group(), listener.job_name(),
           listener.job_group(), EnumText(listener.condition()), listener.target_job_name(),
           listener.target_job_group());
}

void DeleteListener(Namespace& db, const Key& key) {
  db.Write(kDeleteListeners, key.name, key.group);
}

}  // namespace detent::store
