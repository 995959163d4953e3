#include "store/pauses.h"

#include <algorithm>
#include <array>

#include "store/enum_text.h"
#include "store/schedule/proto_time.h"

namespace detent::store {
namespace {

constexpr std::array<std::string_view, 3> kPausedTimes = {"SKIP", "ONCE", "ALL"};

// A row that another program made has no time, and covers everything that is overdue.
constexpr char kLoadGroupPauses[] = R"sql(
  SELECT false, trigger_group, coalesce(paused_time, 1), pause_reason
    FROM qrtz_paused_trigger_grps WHERE sched_name = $1
  UNION ALL
  SELECT true, job_group, paused_time, pause_reason
    FROM qrtz_paused_job_grps WHERE sched_name = $1)sql";

constexpr char kPauseTriggerGroup[] = R"sql(
  INSERT INTO qrtz_paused_trigger_grps (sched_name, trigger_group, paused_time, pause_reason)
  VALUES ($1::text, $2::text, $3::bigint, $4))sql";

constexpr char kPauseJobGroup[] = R"sql(
  INSERT INTO qrtz_paused_job_grps (sched_name, job_group, paused_time, pause_reason)
  VALUES ($1, $2, $3::bigint, $4))sql";

constexpr char kResumeTriggerGroup[] = R"sql(
  DELETE FROM qrtz_paused_trigger_grps WHERE sched_name = $1 AND trigger_group = $2)sql";

constexpr char kResumeJobGroup[] = R"sql(
  DELETE FROM qrtz_paused_job_grps WHERE sched_name = $1 AND job_group = $2)sql";

constexpr char kLoadPast[] = R"sql(
  SELECT p.*
    FROM unnest($2::text[]) AS u (name),
         LATERAL (SELECT scope, scope_name, scope_group, paused_time, resumed_time, paused_times,
                         pause_reason, spread
                    FROM qrtz_past_pauses WHERE sched_name = $1 AND scope_name = u.name
                  OFFSET 0) p)sql";

// A second pause that ends in the same millisecond covers no time.
constexpr char kInsertPast[] = R"sql(
  INSERT INTO qrtz_past_pauses (sched_name, scope, scope_name, scope_group, paused_time,
      resumed_time, paused_times, pause_reason, spread, affects_through)
  VALUES ($1, $2, $3, $4, $5::bigint, $6::bigint, $7, $8, $9::bigint, $10::bigint)
  ON CONFLICT DO NOTHING)sql";

std::string StoredGroup(const v1::Pause& pause) {
  return pause.scope() == v1::PAUSE_SCOPE_NAMESPACE ? kAllGroups : std::string(pause.group());
}

}  // namespace

v1::Pause MakePause(v1::PauseScope scope, absl::Time since, const std::string& reason) {
  v1::Pause pause;
  pause.set_scope(scope);
  *pause.mutable_pause_time() = ToProto(since);
  pause.set_reason(reason);
  return pause;
}

std::optional<v1::Pause> ReadPause(Row& row, v1::PauseScope scope) {
  const std::optional<absl::Time> since = row.OptionalTime();
  const std::string reason = row.Text();
  if (!since) return std::nullopt;
  return MakePause(scope, *since, reason);
}

std::vector<v1::Pause> LoadGroupPauses(Namespace& db) {
  return db.Read(kLoadGroupPauses).Map([](Row& row) {
    const bool of_jobs = row.Bool();
    const std::string group = row.Text();
    const v1::PauseScope scope = of_jobs               ? v1::PAUSE_SCOPE_JOB_GROUP
                                 : group == kAllGroups ? v1::PAUSE_SCOPE_NAMESPACE
                                                       : v1::PAUSE_SCOPE_TRIGGER_GROUP;
    const absl::Time since = row.Time();
    v1::Pause pause = MakePause(scope, since, row.Text());
    if (scope != v1::PAUSE_SCOPE_NAMESPACE) pause.set_group(group);
    return pause;
  });
}

void InsertGroupPause(Namespace& db, const v1::Pause& pause) {
  db.Write(pause.scope() == v1::PAUSE_SCOPE_JOB_GROUP ? kPauseJobGroup : kPauseTriggerGroup,
           StoredGroup(pause), FromProto(pause.pause_time()), pause.reason());
}

void DeleteGroupPause(Namespace& db, const v1::Pause& pause) {
  db.Write(pause.scope() == v1::PAUSE_SCOPE_JOB_GROUP ? kResumeJobGroup : kResumeTriggerGroup,
           StoredGroup(pause));
}

std::vector<PastPauseRow> LoadPastPauses(Namespace& db, std::span<const std::string> names) {
  return db.Read(kLoadPast, Column(names)).Map([](Row& row) {
    const auto read_times = [&] {
      const auto index = std::ranges::find(kPausedTimes, row.View()) - kPausedTimes.begin();
      return static_cast<schedule::PausedTimes>(index % std::ssize(kPausedTimes));
    };
    return PastPauseRow{.scope = EnumFromText<v1::PauseScope>(row.View()),
                        .subject = ReadKey(row),
                        .window = {.from = row.Time(), .until = row.Time(), .times = read_times()},
                        .reason = row.Text(),
                        .spread = row.Span()};
  });
}

void InsertPastPause(Namespace& db, const PastPauseRow& pause) {
  db.Write(kInsertPast, EnumText(pause.scope), pause.subject.name, pause.subject.group,
           pause.window.from, pause.window.until,
           kPausedTimes.at(static_cast<size_t>(pause.window.times)), pause.reason, pause.spread,
           pause.LastTimeAffected());
}

}  // namespace detent::store
