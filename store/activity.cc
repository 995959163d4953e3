#include "store/activity.h"

namespace detent::store {
namespace {

constexpr char kSamplePeriods[] = R"sql(
  SELECT head.*,
         CASE WHEN head.records = $4::bigint THEN
           (SELECT sched_time FROM qrtz_fire_history
             WHERE sched_name = $1 AND sched_time >= start AND sched_time < start + $3::bigint
             ORDER BY sched_time DESC OFFSET $5::bigint - 1 LIMIT 1) END
    FROM unnest($2::bigint[]) AS start, LATERAL (
      SELECT count(*) AS records,
             count(*) FILTER (WHERE state = 'SUCCEEDED'),
             count(*) FILTER (WHERE state IN ('FAILED', 'TIMED_OUT', 'LOST')),
             sum(times) FILTER (WHERE state = 'MISSED'),
             sum(times) FILTER (WHERE state IN ('SKIPPED', 'CANCELLED', 'DECLINED')),
             percentile_disc(0.5) WITHIN GROUP (ORDER BY lateness), max(lateness), max(sched_time)
        FROM (SELECT sched_time, state, coalesce(time_count, 1) AS times,
                     CASE WHEN attempt = 1 AND origin = 'SCHEDULE' AND worker_id IS NOT NULL
                          THEN start_time - sched_time END AS lateness
                FROM qrtz_fire_history
               WHERE sched_name = $1 AND sched_time >= start AND sched_time < start + $3::bigint
               ORDER BY sched_time LIMIT $4::bigint) sample) head)sql";

// Three rows for each period: failed, missed and skipped.
constexpr char kCountSetbacks[] = R"sql(
  SELECT tally.*
    FROM unnest($2::bigint[]) WITH ORDINALITY AS period (start, position),
         (VALUES (1, ARRAY['FAILED', 'TIMED_OUT', 'LOST']), (2, ARRAY['MISSED']),
                 (3, ARRAY['SKIPPED', 'CANCELLED', 'DECLINED'])) AS kind (position, states),
         LATERAL (
           SELECT sum(times), count(*) < $4::bigint
             FROM unnest(states) AS wanted,
                  LATERAL (SELECT coalesce(time_count, 1) AS times FROM qrtz_fire_history
                            WHERE sched_name = $1 AND state = wanted AND state <> 'SUCCEEDED'
                              AND sched_time >= start AND sched_time < start + $3::bigint
                            LIMIT $4::bigint) found) tally
   ORDER BY period.position, kind.position)sql";

}  // namespace

std::vector<PeriodSample> SamplePeriods(Namespace& db, std::span<const absl::Time> starts,
                                        absl::Duration length, int limit, int tail) {
  return db.Read(kSamplePeriods, Column(starts), length, limit, tail).Map([](Row& row) {
    return PeriodSample{.records = row.Int(),
                        .succeeded = row.Int(),
                        .failed = row.Int(),
                        .missed = row.Int(),
                        .skipped = row.Int(),
                        .median_lateness_ms = row.OptionalInt(),
                        .max_lateness_ms = row.Int(),
                        .reach = row.Time(),
                        .tail_start = row.Time()};
  });
}

std::vector<Setbacks> CountSetbacks(Namespace& db, std::span<const absl::Time> starts,
                                    absl::Duration length, int limit) {
  const std::vector<Tally> tallies =
      db.Read(kCountSetbacks, Column(starts), length, limit).Map([](Row& row) {
        return Tally{.count = row.Int(), .complete = row.Bool()};
      });
  std::vector<Setbacks> setbacks;
  for (size_t i = 0; i < tallies.size(); i += 3) {
    setbacks.push_back({tallies[i], tallies[i + 1], tallies[i + 2]});
  }
  return setbacks;
}

}  // namespace detent::store
