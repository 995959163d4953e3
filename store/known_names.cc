#include "store/known_names.h"

#include <utility>

namespace detent::store {
namespace {

constexpr char kFindKnown[] = R"sql(
  SELECT true, position FROM unnest($2::text[], $3::text[]) WITH ORDINALITY AS u (name, grp, position)
   WHERE EXISTS (SELECT FROM qrtz_job_details
                  WHERE sched_name = $1 AND job_name = name AND job_group = grp OFFSET 0)
  UNION ALL
  SELECT false, position FROM unnest($4::text[], $5::text[]) WITH ORDINALITY AS u (name, grp, position)
   WHERE EXISTS (SELECT FROM qrtz_triggers
                  WHERE sched_name = $1 AND trigger_name = name AND trigger_group = grp OFFSET 0)
      OR EXISTS (SELECT FROM qrtz_spent_times
                  WHERE sched_name = $1 AND trigger_name = name AND trigger_group = grp OFFSET 0))sql";

}  // namespace

void KeepKnownNames(Namespace& db, std::vector<Key>& jobs, std::vector<SpentQuery>& triggers) {
  if (jobs.empty() && triggers.empty()) return;
  const Rows known =
      db.Read(kFindKnown, Column(jobs, &Key::name), Column(jobs, &Key::group),
              Column(triggers, [](auto& query) { return std::string_view(query.trigger.name); }),
              Column(triggers, [](auto& query) { return std::string_view(query.trigger.group); }));
  std::vector<Key> all_jobs = std::exchange(jobs, {});
  std::vector<SpentQuery> all_triggers = std::exchange(triggers, {});
  known.ForEach([&](Row& row) {
    row.Bool() ? jobs.push_back(std::move(all_jobs.at(row.Int() - 1)))
               : triggers.push_back(std::move(all_triggers.at(row.Int() - 1)));
  });
}

}  // namespace detent::store
