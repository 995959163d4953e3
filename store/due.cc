#include "store/due.h"

#include <algorithm>
#include <map>
#include <utility>

namespace detent::store {
namespace {

constexpr char kFindDueTriggers[] = R"sql(
  SELECT l.position, t.*
    FROM unnest($2::text[], $3::bigint[], $4::bigint[]) WITH ORDINALITY
           AS l (handler, floor, depth, position),
         LATERAL (SELECT ctid, next_fire_time + fire_delay, priority, job_name, job_group
                    FROM qrtz_triggers
                   WHERE sched_name = $1 AND handler = l.handler
                     AND trigger_state IN ('WAITING', 'ACQUIRED')
                     AND next_fire_time + fire_delay BETWEEN l.floor AND $5::bigint
                     AND (trigger_state = 'WAITING' OR acquired_by = $6
                          OR next_fire_time + fire_delay <= $7::bigint)
                   ORDER BY next_fire_time + fire_delay, priority DESC LIMIT l.depth) t)sql";

constexpr char kFindDueFires[] = R"sql(
  SELECT f.id
    FROM unnest($2::text[], $3::bigint[], $4::bigint[]) AS l (handler, free, isolation),
         LATERAL (VALUES (false, l.free), (true, l.isolation)) AS kind (isolated, room),
         LATERAL (SELECT ctid AS id, fired_time, priority FROM qrtz_fired_triggers
                   WHERE sched_name = $1 AND handler = l.handler AND isolated = kind.isolated
                     AND state = 'WAITING' AND fired_time <= $5::bigint
                   ORDER BY fired_time, priority DESC LIMIT least(kind.room, $6::bigint)) f
   ORDER BY fired_time, priority DESC LIMIT $6::bigint)sql";

// Here and below, `|| ''` keeps the planner from the indexes on the state.
constexpr char kFindNextTriggers[] = R"sql(
  SELECT t.*
    FROM unnest($2::text[], $3::text[]) AS u (name, grp),
         LATERAL (SELECT ctid, next_fire_time + fire_delay, priority, job_name, job_group
                    FROM qrtz_triggers
                   WHERE sched_name = $1 AND job_name = u.name AND job_group = u.grp
                     AND next_fire_time > 0 AND trigger_state || '' IN ('WAITING', 'ACQUIRED')
                   ORDER BY next_fire_time LIMIT 1) t)sql";

// `coming` is the head of the lane, including what is already reserved, so that every node works
// out its share from the same number.
constexpr char kReserve[] = R"sql(
  UPDATE qrtz_triggers SET trigger_state = 'ACQUIRED', acquired_by = $5
   WHERE ctid = ANY (ARRAY(
    SELECT t.id
      FROM unnest($2::text[], $3::bigint[], $4::bigint[]) AS l (handler, floor, free),
           LATERAL (
             WITH coming AS MATERIALIZED (
               SELECT ctid AS id, trigger_state = 'WAITING' AS waiting,
                      trigger_state = 'ACQUIRED' AND acquired_by = $5 AS mine
                 FROM qrtz_triggers
                WHERE sched_name = $1 AND handler = l.handler
                  AND trigger_state IN ('WAITING', 'ACQUIRED')
                  AND next_fire_time + fire_delay BETWEEN l.floor AND $6::bigint
                ORDER BY next_fire_time + fire_delay, priority DESC LIMIT $7::bigint)
             SELECT id FROM coming WHERE waiting
              LIMIT greatest(0, least(l.free, ceil(
                      (SELECT count(*) FROM coming)
                      * (SELECT sum(slots) FILTER (WHERE instance_name = $5) / sum(slots)::float8
                           FROM qrtz_workers
                          WHERE sched_name = $1 AND l.handler = ANY (handlers) AND NOT expired)))
                    - (SELECT count(*) FROM coming WHERE mine))) t
     LIMIT $7::bigint)))sql";

constexpr char kLookAhead[] = R"sql(
  SELECT head.due,
         CASE WHEN head.mine THEN head.due WHEN head.due IS NOT NULL THEN
           (SELECT next_fire_time + fire_delay FROM qrtz_triggers
             WHERE sched_name = l.ns AND handler = l.handler
               AND trigger_state IN ('WAITING', 'ACQUIRED')
               AND next_fire_time + fire_delay >= head.due
               AND (trigger_state = 'WAITING' OR acquired_by = $5)
             ORDER BY next_fire_time + fire_delay LIMIT 1) END,
         CASE WHEN head.waiting THEN head.due WHEN head.due IS NOT NULL THEN
           (SELECT next_fire_time + fire_delay FROM qrtz_triggers
             WHERE sched_name = l.ns AND handler = l.handler AND trigger_state = 'WAITING'
               AND next_fire_time + fire_delay >= head.due
             ORDER BY next_fire_time + fire_delay LIMIT 1) END,
         (SELECT min(f.fired_time)
            FROM (VALUES (false), (l.isolation > 0)) AS kind (isolated),
                 LATERAL (SELECT fired_time FROM qrtz_fired_triggers
                           WHERE sched_name = l.ns AND handler = l.handler
                             AND isolated = kind.isolated AND state = 'WAITING'
                           ORDER BY fired_time LIMIT 1) f)
    FROM unnest($1::text[], $2::text[], $3::bigint[], $4::bigint[])
           AS l (ns, handler, floor, isolation)
    LEFT JOIN LATERAL (
         SELECT next_fire_time + fire_delay AS due, trigger_state = 'WAITING' AS waiting,
                trigger_state = 'WAITING' OR acquired_by = $5 AS mine
           FROM qrtz_triggers
          WHERE sched_name = l.ns AND handler = l.handler
            AND trigger_state IN ('WAITING', 'ACQUIRED') AND next_fire_time + fire_delay >= l.floor
          ORDER BY next_fire_time + fire_delay LIMIT 1) head ON true)sql";

constexpr char kRelease[] = R"sql(
  UPDATE qrtz_triggers SET trigger_state = 'WAITING', acquired_by = NULL
   WHERE ctid = ANY (ARRAY(SELECT ctid FROM qrtz_triggers
                            WHERE sched_name = $1 AND trigger_state = 'ACQUIRED'
                              AND acquired_by = $2 ORDER BY trigger_name)))sql";

constexpr char kBlockTriggers[] = R"sql(
  UPDATE qrtz_triggers SET trigger_state = 'BLOCKED', acquired_by = NULL
   WHERE ctid = ANY (ARRAY(
     SELECT t.ctid
       FROM unnest($2::text[], $3::text[]) AS u (name, grp),
            LATERAL (SELECT ctid FROM qrtz_triggers
                      WHERE sched_name = $1 AND job_name = u.name AND job_group = u.grp
                        AND next_fire_time BETWEEN $5::bigint AND $4::bigint
                        AND next_fire_time + fire_delay <= $4::bigint
                        AND trigger_state || '' IN ('WAITING', 'ACQUIRED')
                      ORDER BY next_fire_time, priority DESC LIMIT 10000) t)))sql";

constexpr char kBlockFires[] = R"sql(
  UPDATE qrtz_fired_triggers SET state = 'BLOCKED'
   WHERE ctid = ANY (ARRAY(
     SELECT f.ctid
       FROM unnest($2::text[], $3::text[]) AS u (name, grp),
            LATERAL (SELECT ctid FROM qrtz_fired_triggers
                      WHERE sched_name = $1 AND job_name = u.name AND job_group = u.grp
                        AND state || '' = 'WAITING' AND fired_time <= $4::bigint
                      LIMIT 10000) f)))sql";

// A job that is gone runs one fire at a time; one that has lost its limit, any number.
constexpr char kUnblock[] = R"sql(
  WITH jobs AS MATERIALIZED (
    SELECT name, grp, greatest(0,
             coalesce((SELECT CASE WHEN is_nonconcurrent THEN 1
                                   ELSE coalesce(max_concurrent_runs, 2147483647) END
                         FROM qrtz_job_details
                        WHERE sched_name = $1 AND job_name = name AND job_group = grp), 1)
             - (SELECT count(*) FROM qrtz_fired_triggers
                 WHERE sched_name = $1 AND job_name = name AND job_group = grp
                   AND state IN ('EXECUTING', 'STOPPING'))) AS room
      FROM unnest($2::text[], $3::text[]) AS u (name, grp)),
  triggers AS (
    UPDATE qrtz_triggers SET trigger_state = 'WAITING'
     WHERE ctid = ANY (ARRAY(
       SELECT t.ctid FROM jobs, LATERAL (
         SELECT ctid FROM qrtz_triggers
          WHERE sched_name = $1 AND job_name = name AND job_group = grp
            AND trigger_state = 'BLOCKED'
          ORDER BY next_fire_time + fire_delay, priority DESC LIMIT room) t))
    RETURNING next_fire_time + fire_delay AS due),
  fires AS (
    UPDATE qrtz_fired_triggers SET state = 'WAITING'
     WHERE ctid = ANY (ARRAY(
       SELECT f.ctid FROM jobs, LATERAL (
         SELECT ctid FROM qrtz_fired_triggers
          WHERE sched_name = $1 AND job_name = name AND job_group = grp AND state = 'BLOCKED'
          ORDER BY fired_time LIMIT room) f))
    RETURNING fired_time AS due)
  SELECT min(due) FROM (SELECT due FROM triggers UNION ALL SELECT due FROM fires) moved
  HAVING count(*) > 0)sql";

absl::Time ReadDue(Row& row) {
  const std::optional<int64_t> millis = row.OptionalInt();
  return millis ? absl::FromUnixMillis(*millis) : absl::InfiniteFuture();
}

DueTrigger ReadDueTrigger(Row& row) {
  return {.row = row.Id(), .due = row.Time(), .priority = row.Int32(), .job = ReadKey(row)};
}

std::pair<absl::Time, int64_t> RankOf(const DueTrigger& trigger) {
  return {trigger.due, -int64_t{trigger.priority}};
}

// The head of a lane, as deep as it has been read.
struct LaneHead {
  const Lane* lane = nullptr;
  int depth = 0;
  std::vector<DueTrigger> triggers;
};

struct DuePool {
  std::vector<LaneHead> heads;
  int quota = 0;
  // The earliest `quota` of its heads' triggers.
  std::vector<DueTrigger*> chosen;
};

// Chooses anew, and adds to `deeper` the heads that may hide something earlier than what it chose.
void Choose(DuePool& pool, std::vector<LaneHead*>& deeper) {
  constexpr int kGrowth = 4;
  pool.chosen.clear();
  for (LaneHead& head : pool.heads) {
    for (DueTrigger& trigger : head.triggers) pool.chosen.push_back(&trigger);
  }
  std::ranges::sort(pool.chosen, {}, [](auto* due) { return std::pair(RankOf(*due), due->row); });
  const bool full = std::ssize(pool.chosen) >= pool.quota;
  if (full) pool.chosen.resize(pool.quota);
  for (LaneHead& head : pool.heads) {
    const int deepest = std::min(head.lane->free_slots, pool.quota);
    if (std::ssize(head.triggers) < head.depth || head.depth >= deepest) continue;
    if (full && RankOf(head.triggers.back()) >= RankOf(*pool.chosen.back())) continue;
    head.depth = std::min(head.depth * kGrowth, deepest);
    deeper.push_back(&head);
  }
}

}  // namespace

// Reading every lane to the limit would cost the limit times the number of handlers. So each is
// read to its share, and further only if that is not enough.
std::vector<DueTrigger> FindDueTriggers(Namespace& db, std::span<const Lane> lanes,
                                        const std::string& node, absl::Time now, int limit) {
  constexpr int kLeastDepth = 16;
  std::map<int, DuePool> pools;
  for (const Lane& lane : lanes) {
    pools[lane.pool].heads.push_back({.lane = &lane});
    pools[lane.pool].quota = std::min(lane.pool_slots, limit);
  }
  std::vector<LaneHead*> unread;
  for (auto& [id, pool] : pools) {
    const int share = std::max(pool.quota / static_cast<int>(pool.heads.size()), kLeastDepth);
    for (LaneHead& head : pool.heads) {
      head.depth = std::min({share, head.lane->free_slots, pool.quota});
      unread.push_back(&head);
    }
  }
  while (!unread.empty()) {
    for (LaneHead* head : unread) head->triggers.clear();
    db.Read(kFindDueTriggers, Column(unread, [](auto* head) { return head->lane->handler; }),
            Column(unread, [](auto* head) { return head->lane->floor; }),
            Column(unread, &LaneHead::depth), now, node, now - kTakeOverAfter)
        .ForEach([&](Row& row) {
          LaneHead& head = *unread.at(row.Int() - 1);
          head.triggers.push_back(ReadDueTrigger(row));
        });
    unread.clear();
    for (auto& [id, pool] : pools) Choose(pool, unread);
  }

  std::vector<DueTrigger> due;
  for (size_t place = 0; due.size() >= place && std::ssize(due) < limit; ++place) {
    for (const auto& [id, pool] : pools) {
      if (place < pool.chosen.size() && std::ssize(due) < limit)
        due.push_back(std::move(*pool.chosen[place]));
    }
  }
  return due;
}

Later<std::vector<RowId>> RequestDueFires(Namespace& db, std::span<const Lane> lanes,
                                          absl::Time now, int limit) {
  if (lanes.empty()) return Nothing<std::vector<RowId>>;
  return Mapped(
      db.Request(kFindDueFires, Column(lanes, &Lane::handler), Column(lanes, &Lane::free_slots),
                 Column(lanes, &Lane::isolation_slots), now, limit),
      &Row::Id);
}

std::vector<DueTrigger> FindNextTriggers(Namespace& db, std::span<const Key> jobs) {
  if (jobs.empty()) return {};
  return db.Read(kFindNextTriggers, Column(jobs, &Key::name), Column(jobs, &Key::group))
      .Map(ReadDueTrigger);
}

void Reserve(Namespace& db, std::span<const Lane> lanes, const std::string& node,
             absl::Time horizon, int limit) {
  db.Write(kReserve, Column(lanes, &Lane::handler), Column(lanes, &Lane::floor),
           Column(lanes, &Lane::free_slots), node, horizon, limit);
}

std::vector<Outlook> LookAhead(Transaction& transaction, std::span<const Lane> lanes,
                               const std::string& node) {
  if (lanes.empty()) return {};
  return transaction
      .Run(kLookAhead, Column(lanes, &Lane::ns), Column(lanes, &Lane::handler),
           Column(lanes, &Lane::floor), Column(lanes, &Lane::isolation_slots), node)
      .Map([](Row& row) {
        return Outlook{.first = ReadDue(row),
                       .mine = ReadDue(row),
                       .waiting = ReadDue(row),
                       .fire = ReadDue(row)};
      });
}

bool ReleaseReservations(Namespace& db, const std::string& node) {
  return db.Write(kRelease, node).affected() > 0;
}

void BlockDueTriggers(Namespace& db, std::span<const Key> jobs, absl::Time from, absl::Time now) {
  if (jobs.empty()) return;
  db.Write(kBlockTriggers, Column(jobs, &Key::name), Column(jobs, &Key::group), now, from);
}

void BlockDueFires(Namespace& db, std::span<const Key> jobs, absl::Time now) {
  if (jobs.empty()) return;
  db.Write(kBlockFires, Column(jobs, &Key::name), Column(jobs, &Key::group), now);
}

std::optional<absl::Time> Unblock(Namespace& db, std::span<const Key> jobs) {
  if (jobs.empty()) return std::nullopt;
  const Rows moved = db.Write(kUnblock, Column(jobs, &Key::name), Column(jobs, &Key::group));
  return moved.empty() ? std::nullopt : std::optional(moved[0].Time());
}

}  // namespace detent::store
