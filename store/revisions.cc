#include "store/revisions.h"

namespace detent::store {
namespace {

constexpr char kInsertRevision[] = R"sql(
  INSERT INTO qrtz_revisions (sched_name, trigger_group, job_name, job_group, calendar_name,
      after_name, after_group)
  VALUES ($1, $2, $3, $4, $5, $6, $7))sql";

constexpr char kTake[] = R"sql(
  DELETE FROM qrtz_revisions
   WHERE ctid = (SELECT ctid FROM qrtz_revisions WHERE sched_name = $1 ORDER BY revision_id LIMIT 1)
  RETURNING trigger_group, job_name, job_group, calendar_name, after_name, after_group)sql";

}  // namespace

void InsertRevision(Namespace& db, const TriggerFilter& filter, const Key& after) {
  db.Write(kInsertRevision, filter.group, filter.job.name, filter.job.group, filter.calendar,
           after.name, after.group);
}

std::optional<Revision> TakeRevision(Namespace& db) {
  const Rows rows = db.Write(kTake);
  if (rows.empty()) return std::nullopt;
  Row row = rows[0];
  return Revision{.filter = {.group = row.Text(), .job = ReadKey(row), .calendar = row.Text()},
                  .after = ReadKey(row)};
}

}  // namespace detent::store
