#include "store/cluster.h"

#include <climits>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_split.h"
#include "store/nodes.h"
#include "store/schedule/proto_time.h"

namespace detent::store {
namespace {

// Six check-ins in a row are missing.
constexpr absl::Duration kNodeSilence = absl::Seconds(3);

// No handler's name holds a control character.
constexpr char kListWorkers[] = R"sql(
  SELECT worker_id, array_to_string(handlers, E'\n'), slots, instance_name, lease, lease_end
    FROM qrtz_workers
   WHERE sched_name = $1 AND worker_id > $3 AND NOT expired AND ($2 = '' OR $2 = ANY (handlers))
   ORDER BY worker_id LIMIT $4::bigint)sql";

constexpr char kCountHeldFires[] = R"sql(
  SELECT worker_id, count(*) FROM qrtz_fired_triggers
   WHERE sched_name = $1 AND state IN ('EXECUTING', 'STOPPING') GROUP BY worker_id)sql";

constexpr char kListCheckIns[] = R"sql(
  SELECT instance_name, last_checkin_time, qrtz_now() - last_checkin_time < $2::bigint
    FROM qrtz_scheduler_state WHERE sched_name = $1 AND qrtz_is_detent(instance_name)
   ORDER BY instance_name)sql";

void AddWorker(const v1::WorkerRecord& worker, Capacity& capacity) {
  ++capacity.workers;
  capacity.slots += worker.slots();
  capacity.busy_slots += worker.busy_slots();
}

}  // namespace

std::vector<v1::WorkerRecord> ListWorkers(Namespace& db, const std::string& handler,
                                          const std::string& after, int limit) {
  const Rows workers = db.Read(kListWorkers, handler, after, limit);
  if (workers.empty()) return {};
  absl::flat_hash_map<std::string, int> held;
  db.Read(kCountHeldFires).ForEach([&](Row& row) {
    std::string worker_id = row.Text();
    held[std::move(worker_id)] = row.Int32();
  });
  return workers.Map([&](Row& row) {
    v1::WorkerRecord worker;
    worker.set_worker_id(row.Text());
    const std::string handlers = row.Text();
    for (const auto name : absl::StrSplit(handlers, '\n')) worker.add_handlers(std::string(name));
    worker.set_slots(row.Int32());
    worker.set_busy_slots(held[worker.worker_id()]);
    worker.set_node_id(row.Text());
    *worker.mutable_lease() = ToProto(row.Span());
    *worker.mutable_lease_end_time() = ToProto(row.Time());
    return worker;
  });
}

std::vector<v1::NodeRecord> ListNodes(Namespace& db) {
  absl::flat_hash_map<std::string, Capacity> by_node;
  for (const v1::WorkerRecord& worker : ListWorkers(db, "", "", INT_MAX)) {
    AddWorker(worker, by_node[worker.node_id()]);
  }
  return db.transaction().Run(kListCheckIns, kDefaultNamespace, kNodeSilence).Map([&](Row& row) {
    v1::NodeRecord node;
    node.set_node_id(row.Text());
    *node.mutable_checkin_time() = ToProto(row.Time());
    node.set_alive(row.Bool());
    const Capacity& capacity = by_node[node.node_id()];
    node.set_workers(capacity.workers);
    node.set_slots(capacity.slots);
    node.set_busy_slots(capacity.busy_slots);
    return node;
  });
}

Capacity CapacityFor(Namespace& db, const std::string& handler) {
  Capacity capacity;
  for (const v1::WorkerRecord& worker : ListWorkers(db, handler, "", INT_MAX)) {
    AddWorker(worker, capacity);
  }
  return capacity;
}

}  // namespace detent::store
