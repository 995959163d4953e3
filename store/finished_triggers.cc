#include "store/finished_triggers.h"

#include <utility>

#include "store/nodes.h"

namespace detent::store {
namespace {

// One live node for each namespace. One with workers there is preferred, since it knows when fires
// are waiting.
constexpr char kFindToSweep[] = R"sql(
  SELECT sched_name FROM qrtz_namespaces n
   WHERE custody <> 'JAVA' AND java_node IS NULL
     AND CASE WHEN (SELECT true FROM qrtz_triggers
                     WHERE sched_name = n.sched_name AND trigger_state = 'COMPLETE' LIMIT 1)
         THEN $1 = (SELECT instance_name FROM qrtz_scheduler_state s
                     WHERE sched_name = $2 AND qrtz_is_detent(instance_name)
                       AND last_checkin_time > qrtz_now() - 3000
                     ORDER BY (SELECT true FROM qrtz_workers
                                WHERE sched_name = n.sched_name AND NOT expired
                                  AND instance_name = s.instance_name LIMIT 1),
                              hashtext(instance_name || n.sched_name) LIMIT 1) END)sql";

// Naming the state as a range leaves its index as the only one in the wanted order.
constexpr char kFindFinished[] = R"sql(
  SELECT ctid, trigger_name, trigger_group, job_name, job_group FROM qrtz_triggers
   WHERE sched_name = $1 AND trigger_state <> 'WAITING' AND trigger_state <= 'COMPLETE'
     AND (trigger_state, trigger_name, trigger_group) > ('COMPLETE', $2, $3)
   ORDER BY trigger_state, trigger_name, trigger_group LIMIT $4::bigint)sql";

// Once for each job, since one may have thousands of both triggers and fires.
constexpr char kFindFiring[] = R"sql(
  SELECT u.name, u.grp, f.trigger_name
    FROM unnest($2::text[], $3::text[]) AS u (name, grp),
         LATERAL (SELECT trigger_name FROM qrtz_fired_triggers
                   WHERE sched_name = $1 AND job_name = u.name AND job_group = u.grp OFFSET 0) f)sql";

constexpr char kLockFinished[] = R"sql(
  SELECT ctid FROM qrtz_triggers
   WHERE ctid = ANY ($2::tid[]) AND sched_name || '' = $1 AND trigger_state || '' = 'COMPLETE'
     FOR UPDATE SKIP LOCKED)sql";

}  // namespace

std::vector<std::string> FindNamespacesToSweep(Transaction& transaction, const std::string& node) {
  return transaction.Run(kFindToSweep, node, kDefaultNamespace).Map(&Row::Text);
}

std::vector<FinishedTrigger> FindFinishedTriggers(Namespace& db, const Key& after, int limit) {
  return db.Read(kFindFinished, after.name, after.group, limit).Map([](Row& row) {
    return FinishedTrigger{.row = row.Id(), .key = ReadKey(row), .job = ReadKey(row)};
  });
}

size_t EraseThoseWithFires(Namespace& db, std::vector<FinishedTrigger>& triggers) {
  if (triggers.empty()) return 0;
  std::vector<Key> jobs;
  jobs.reserve(triggers.size());
  for (const FinishedTrigger& trigger : triggers) jobs.push_back(trigger.job);
  jobs = Distinct(jobs);
  absl::flat_hash_set<std::pair<Key, std::string>> firing;
  db.Read(kFindFiring, Column(jobs, &Key::name), Column(jobs, &Key::group)).ForEach([&](Row& row) {
    Key job = ReadKey(row);
    firing.emplace(std::move(job), row.Text());
  });
  if (firing.empty()) return 0;
  // A fire without a trigger keeps the job too, so that its listeners are there when it ends.
  return std::erase_if(triggers, [&](const FinishedTrigger& trigger) {
    return firing.contains({trigger.job, trigger.key.name}) || firing.contains({trigger.job, ""});
  });
}

std::vector<RowId> LockFinishedTriggers(Namespace& db, std::span<const FinishedTrigger> triggers) {
  if (triggers.empty()) return {};
  return db.Read(kLockFinished, Column(triggers, &FinishedTrigger::row)).Map(&Row::Id);
}

}  // namespace detent::store
