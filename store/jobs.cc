#include "store/jobs.h"

#include <algorithm>
#include <utility>

#include "store/enum_text.h"
#include "store/job_data.h"
#include "store/pauses.h"
#include "store/schedule/proto_time.h"

namespace detent::store {
namespace {

// Input of $4 bytes or more is left out. Sizes are known without fetching the values.
constexpr char kLoadJobs[] = R"sql(
  SELECT j.*
    FROM unnest($2::text[], $3::text[]) AS u (name, grp),
         LATERAL (SELECT job_name, job_group, job_class_name, description, is_durable,
                         requests_recovery, is_nonconcurrent, overlap, max_concurrent_runs,
                         run_timeout, max_retries, initial_backoff, max_backoff, backoff_multiplier,
                         backoff_jitter, pause_after_failures, consecutive_failures, paused_time,
                         pause_reason, definition_hash, size,
                         CASE WHEN size < $4::bigint THEN job_data END AS job_data,
                         CASE WHEN size < $4::bigint THEN payload END AS payload
                    FROM qrtz_job_details,
                         LATERAL (SELECT coalesce(length(job_data), 0) + coalesce(length(payload), 0))
                           AS input (size)
                   WHERE sched_name = $1 AND job_name = u.name AND job_group = u.grp LIMIT 1) j)sql";

constexpr char kInsertJobs[] = R"sql(
  INSERT INTO qrtz_job_details (sched_name, is_update_data, job_name, job_group, job_class_name,
      description, is_durable, requests_recovery, is_nonconcurrent, overlap, max_concurrent_runs,
      run_timeout, max_retries, initial_backoff, max_backoff, backoff_multiplier, backoff_jitter,
      pause_after_failures, definition_hash, job_data, payload)
  SELECT $1::text, false, unnest($2::text[]), unnest($3::text[]), unnest($4::text[]),
         unnest($5::text[]), unnest($6::bool[]), unnest($7::bool[]), unnest($8::bool[]),
         unnest($9::text[]), unnest($10::bigint[]), unnest($11::bigint[]), unnest($12::bigint[]),
         unnest($13::bigint[]), unnest($14::bigint[]), unnest($15::float8[]),
         unnest($16::float8[]), unnest($17::bigint[]), unnest($18::bigint[]),
         unnest($19::bytea[]), unnest($20::bytea[]))sql";

// The same, for jobs that exist.
const std::string kOverwrite = std::string(kInsertJobs) + R"sql(
  ON CONFLICT (sched_name, job_name, job_group) DO UPDATE
     SET (job_class_name, description, is_durable, requests_recovery, is_nonconcurrent, overlap,
          max_concurrent_runs, run_timeout, max_retries, initial_backoff, max_backoff,
          backoff_multiplier, backoff_jitter, pause_after_failures, definition_hash, job_data,
          payload)
       = (excluded.job_class_name, excluded.description, excluded.is_durable,
          excluded.requests_recovery, excluded.is_nonconcurrent, excluded.overlap,
          excluded.max_concurrent_runs, excluded.run_timeout, excluded.max_retries,
          excluded.initial_backoff, excluded.max_backoff, excluded.backoff_multiplier,
          excluded.backoff_jitter, excluded.pause_after_failures, excluded.definition_hash,
          excluded.job_data, excluded.payload))sql";

// Runs while the jobs still have their old handlers.
constexpr char kCarryHandlers[] = R"sql(
  UPDATE qrtz_triggers t SET handler = u.handler
    FROM unnest($2::text[], $3::text[], $4::text[]) AS u (name, grp, handler),
         LATERAL (SELECT FROM qrtz_job_details
                   WHERE sched_name = $1 AND job_name = u.name AND job_group = u.grp
                     AND job_class_name <> u.handler LIMIT 1) changed,
         LATERAL (SELECT ctid FROM qrtz_triggers
                   WHERE sched_name = $1 AND job_name = u.name AND job_group = u.grp OFFSET 0) found
   WHERE t.ctid = found.ctid)sql";

constexpr char kSaveStatus[] = R"sql(
  UPDATE qrtz_job_details j
     SET (consecutive_failures, paused_time, pause_reason) = (u.failures, u.paused, u.reason)
    FROM unnest($2::text[], $3::text[], $4::bigint[], $5::bigint[], $6::text[])
           AS u (name, grp, failures, paused, reason),
         LATERAL (SELECT ctid FROM qrtz_job_details
                   WHERE sched_name = $1 AND job_name = u.name AND job_group = u.grp LIMIT 1) found
   WHERE j.ctid = found.ctid)sql";

// Both deletions return a row for each job, with the targets of the listeners that go with it.
constexpr char kDeleteJobs[] = R"sql(
  WITH gone AS (
    DELETE FROM qrtz_job_details WHERE sched_name = $1 AND job_name = $2 AND job_group = $3
    RETURNING job_name AS name, job_group AS grp)
  SELECT target_job_name, target_job_group FROM gone LEFT JOIN qrtz_job_listeners
      ON sched_name = $1 AND job_name = name AND job_group = grp)sql";

constexpr char kLockUnused[] = R"sql(
  SELECT (SELECT ctid FROM qrtz_job_details
           WHERE sched_name = $1 AND job_name = name AND job_group = grp AND NOT is_durable
             AND NOT EXISTS (SELECT FROM qrtz_triggers
                              WHERE sched_name = $1 AND job_name = name AND job_group = grp OFFSET 0)
             FOR UPDATE)
    FROM unnest($2::text[], $3::text[]) AS u (name, grp))sql";

// Listeners are sought only once the jobs are locked. A draft could otherwise miss a new one, which
// would silently go with its target.
constexpr char kDeleteUnused[] = R"sql(
  WITH gone AS (
    DELETE FROM qrtz_job_details j
     WHERE ctid = ANY ($2::tid[])
       AND NOT EXISTS (SELECT FROM qrtz_job_listeners
                        WHERE sched_name = $1 AND target_job_name = j.job_name
                          AND target_job_group = j.job_group OFFSET 0)
    RETURNING job_name AS name, job_group AS grp)
  SELECT l.* FROM gone LEFT JOIN LATERAL (
    SELECT target_job_name, target_job_group FROM qrtz_job_listeners
     WHERE sched_name = $1 AND job_name = name AND job_group = grp OFFSET 0) l ON true)sql";

// Sorts after every name that it is appended to.
constexpr char kLastCharacter[] = "\U0010FFFF";

void ReadRetry(Row& row, v1::Job& job) {
  const int32_t max_retries = row.Int32();
  const absl::Duration initial_backoff = row.Span();
  const absl::Duration max_backoff = row.Span();
  const double multiplier = row.Double();
  const double jitter = row.Double();
  if (max_retries == 0) return;
  v1::RetryPolicy& retry = *job.mutable_retry();
  retry.set_max_retries(max_retries);
  *retry.mutable_initial_backoff() = ToProto(initial_backoff);
  *retry.mutable_max_backoff() = ToProto(max_backoff);
  retry.set_multiplier(multiplier);
  retry.set_jitter(jitter);
}

JobRow ReadJob(Row& row) {
  JobRow stored;
  v1::Job& job = stored.job;
  job.set_name(row.Text());
  job.set_group(row.Text());
  job.set_handler(row.Text());
  job.set_description(row.Text());
  job.set_durable(row.Bool());
  job.set_at_most_once(!row.Bool());
  const bool nonconcurrent = row.Bool();
  const auto overlap = EnumFromText<v1::Overlap>(row.View());
  job.set_overlap(!nonconcurrent                       ? v1::OVERLAP_ALLOW
                  : overlap == v1::OVERLAP_UNSPECIFIED ? v1::OVERLAP_QUEUE
                                                       : overlap);
  job.set_max_concurrent_runs(row.Int32());
  if (const absl::Duration timeout = row.Span(); timeout > absl::ZeroDuration()) {
    *job.mutable_timeout() = ToProto(timeout);
  }
  ReadRetry(row, job);
  job.set_pause_after_failures(row.Int32());
  job.set_consecutive_failures(row.Int32());
  if (auto pause = ReadPause(row, v1::PAUSE_SCOPE_JOB)) *job.mutable_pause() = std::move(*pause);
  stored.definition_hash = row.OptionalInt();
  stored.input_size = row.Int();
  stored.unreadable = ReadJobData(row.Binary(), job, stored.java_data, "its job's data");
  job.set_payload(row.Binary());
  return stored;
}

std::vector<Key> Targets(const Rows& deleted) {
  std::vector<Key> targets = deleted.Map(ReadKey);
  std::erase_if(targets, [](const Key& target) { return target.name.empty(); });
  return targets;
}

// A column made of one field of the jobs.
template <typename Get>
Param Field(std::span<const JobRow* const> jobs, Get get) {
  return Column(jobs,
                [&](const JobRow* row) -> decltype(auto) { return std::invoke(get, row->job); });
}

template <typename Get>
Param RetryField(std::span<const JobRow* const> jobs, Get get) {
  return Field(jobs, [&](const v1::Job& job) { return If(job.has_retry(), get(job.retry())); });
}

void WriteJobs(Namespace& db, const char* sql, std::span<const JobRow* const> jobs) {
  using v1::Job;
  db.Post(sql, Field(jobs, &Job::name), Field(jobs, &Job::group), Field(jobs, &Job::handler),
          Field(jobs, [](const Job& job) { return NullIfEmpty(job.description()); }),
          Field(jobs, &Job::durable),
          Field(jobs, [](const Job& job) { return !job.at_most_once(); }),
          Field(jobs, [](const Job& job) { return job.overlap() > v1::OVERLAP_ALLOW; }),
          Field(jobs,
                [](const Job& job) {
                  return If(job.overlap() > v1::OVERLAP_QUEUE, EnumText(job.overlap()));
                }),
          Field(jobs, [](const Job& job) { return NullIfZero(job.max_concurrent_runs()); }),
          Field(jobs, [](const Job& job) { return NullIfZero(FromProto(job.timeout())); }),
          RetryField(jobs, [](const auto& retry) { return retry.max_retries(); }),
          RetryField(jobs, [](const auto& retry) { return FromProto(retry.initial_backoff()); }),
          RetryField(jobs, [](const auto& retry) { return FromProto(retry.max_backoff()); }),
          RetryField(jobs, [](const auto& retry) { return retry.multiplier(); }),
          RetryField(jobs, [](const auto& retry) { return retry.jitter(); }),
          Field(jobs, [](const Job& job) { return NullIfZero(job.pause_after_failures()); }),
          Column(jobs, &JobRow::definition_hash),
          Column(jobs, [&](auto* row) { return WriteJobData(db, row->job, row->java_data); }),
          Field(jobs, [](const Job& job) { return BytesOrNull(job.payload()); }));
}

}  // namespace

int RunLimit(const v1::Job& job) {
  return job.overlap() > v1::OVERLAP_ALLOW ? 1 : job.max_concurrent_runs();
}

Later<Jobs> RequestJobs(Namespace& db, std::span<const Key> keys, size_t input_bytes) {
  if (keys.empty()) return Nothing<Jobs>;
  const std::vector<Key> distinct = Distinct(keys);
  const size_t share = input_bytes / distinct.size();
  return [&db, input_bytes, share,
          found = db.Request(kLoadJobs, Column(distinct, &Key::name), Column(distinct, &Key::group),
                             share)] {
    const Rows rows = found();
    Jobs jobs;
    jobs.reserve(rows.size());
    std::vector<Key> large;
    size_t large_bytes = 0;
    rows.ForEach([&](Row& row) {
      JobRow stored = ReadJob(row);
      Key key = KeyOf(stored.job);
      stored.has_input = stored.input_size < share;
      if (!stored.has_input && large_bytes < input_bytes) {
        large.push_back(key);
        large_bytes += stored.input_size;
      }
      jobs.emplace(std::move(key), std::move(stored));
    });
    for (auto& [key, job] : LoadJobs(db, large, kAllInput)) jobs[key] = std::move(job);
    return jobs;
  };
}

Jobs LoadJobs(Namespace& db, std::span<const Key> keys, size_t input_bytes) {
  return RequestJobs(db, keys, input_bytes)();
}

Page<Key> PageJobs(Namespace& db, const JobFilter& filter, const Key& after, int limit) {
  // No group is empty, so this lies before every job of the name.
  const Key start = std::max(after, {.name = filter.name_prefix});
  Scan scan{.table = "qrtz_job_details",
            .filters = {{"job_group", filter.group}, {"job_class_name", filter.handler}},
            .order = {"job_name", "job_group"},
            .after = {start.name, start.group}};
  if (!filter.name_prefix.empty()) scan.until = {filter.name_prefix + kLastCharacter};
  if (IsIndexedGroup(filter.group)) {
    scan.index = {{"job_group"}, "job_group <> 'DEFAULT'"};
  } else if (!filter.handler.empty()) {
    scan.index = {{"job_class_name"}, "job_class_name <> ''"};
  }
  const ScanResult found = RunScan(db, scan, limit, kRowsPerPage);
  Page<Key> page{.stopped_at = KeyAt(found.stopped_at)};
  for (const Position& position : found.positions) page.items.push_back({position[0], position[1]});
  return page;
}

void InsertJobs(Namespace& db, std::span<const JobRow* const> jobs) {
  if (!jobs.empty()) WriteJobs(db, kInsertJobs, jobs);
}

void UpdateJobs(Namespace& db, std::span<const JobRow* const> jobs) {
  if (jobs.empty()) return;
  db.Post(kCarryHandlers, Field(jobs, &v1::Job::name), Field(jobs, &v1::Job::group),
          Field(jobs, &v1::Job::handler));
  WriteJobs(db, kOverwrite.c_str(), jobs);
}

void SaveJobStatus(Namespace& db, std::span<const JobRow* const> jobs) {
  using v1::Job;
  db.WriteExactly(
      jobs.size(), kSaveStatus, Field(jobs, &Job::name), Field(jobs, &Job::group),
      Field(jobs, [](const Job& job) { return NullIfZero(job.consecutive_failures()); }),
      Field(
          jobs,
          [](const Job& job) { return If(job.has_pause(), FromProto(job.pause().pause_time())); }),
      Field(jobs, [](const Job& job) { return NullIfEmpty(job.pause().reason()); }));
}

void DeleteJob(Namespace& db, const Key& key) {
  DeleteUnusedJobs(db, Targets(db.Write(kDeleteJobs, key.name, key.group)));
}

UnusedJobs DeleteUnusedJobs(Namespace& db, std::span<const Key> keys) {
  UnusedJobs jobs;
  for (std::vector<Key> level(keys.begin(), keys.end()); !level.empty();) {
    const Rows found = db.Read(kLockUnused, Column(level, &Key::name), Column(level, &Key::group));
    std::vector<RowId> rows;
    for (size_t i = 0; i < level.size(); ++i) {
      found[i].NextIsNull() ? jobs.spared.push_back(level[i]) : rows.push_back(found[i].Id());
    }
    if (rows.empty()) break;
    const Rows gone = db.Write(kDeleteUnused, Column(rows));
    jobs.any_deleted = jobs.any_deleted || !gone.empty();
    level = Targets(gone);
  }
  return jobs;
}

}  // namespace detent::store
