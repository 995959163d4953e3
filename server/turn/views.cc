#include "server/turn/views.h"

#include <fmt/format.h>

#include <optional>
#include <utility>

#include "server/status_macros.h"
#include "store/schedule/compile.h"
#include "store/schedule/proto_time.h"
#include "store/similar_names.h"

namespace detent::server {
namespace {

v1::FireRecord ViewOfAttempt(const store::Attempt& attempt, v1::FireState state) {
  v1::FireRecord view;
  view.set_fire_id(attempt.key.fire.ToString());
  view.set_attempt(attempt.key.number);
  view.set_job_name(attempt.job.name);
  view.set_job_group(attempt.job.group);
  view.set_trigger_name(attempt.trigger.name);
  view.set_trigger_group(attempt.trigger.group);
  view.set_handler(attempt.handler);
  *view.mutable_scheduled_time() = ToProto(attempt.key.fire.scheduled);
  view.set_state(state);
  view.set_origin(attempt.origin);
  if (attempt.start) *view.mutable_start_time() = ToProto(*attempt.start);
  view.set_worker_id(attempt.worker_id);
  view.set_recovering(attempt.recovering);
  view.set_reason(attempt.reason);
  return view;
}

}  // namespace

v1::FireRecord ViewOf(const store::FireRow& fire) {
  v1::FireRecord view =
      ViewOfAttempt(fire, fire.pending() ? v1::FIRE_STATE_PENDING : v1::FIRE_STATE_RUNNING);
  if (fire.stage == store::Stage::kBlocked) view.set_reason("queued behind a run of its job");
  return view;
}

v1::FireRecord ViewOf(const store::HistoryRow& record) {
  v1::FireRecord view = ViewOfAttempt(record, record.state);
  *view.mutable_end_time() = ToProto(record.end);
  view.set_error(record.error);
  view.set_output(record.output);
  if (record.last_scheduled) *view.mutable_last_scheduled_time() = ToProto(*record.last_scheduled);
  view.set_count(record.count);
  return view;
}

v1::Trigger ViewOf(const store::TriggerRow& trigger, const v1::Job& job, PauseBook& pauses) {
  v1::Trigger view = trigger.definition;
  view.set_handler(job.handler());
  view.set_state(trigger.state);
  if (trigger.previous) *view.mutable_previous_fire_time() = ToProto(*trigger.previous);
  if (trigger.state == v1::TRIGGER_STATE_COMPLETE) return view;
  if (trigger.progress.next) *view.mutable_next_fire_time() = ToProto(*trigger.progress.next);
  if (trigger.own_pause) *view.add_pauses() = *trigger.own_pause;
  for (const v1::Pause& layer : pauses.Over(trigger, job)) *view.add_pauses() = layer;

  if (trigger.state == v1::TRIGGER_STATE_ERROR) {
    view.set_state_reason(trigger.error_reason);
  } else if (!view.pauses().empty()) {
    view.set_state(v1::TRIGGER_STATE_PAUSED);
    view.set_state_reason(DescribeLayer(view.pauses(0), trigger.job()));
  } else if (trigger.state == v1::TRIGGER_STATE_PAUSED) {
    view.set_state(v1::TRIGGER_STATE_WAITING);
  } else if (trigger.state == v1::TRIGGER_STATE_BLOCKED) {
    view.set_state_reason("queued behind a run of its job that has not ended or not yet stopped");
  }
  return view;
}

absl::StatusOr<schedule::Timeline> ReadTimeline(CalendarBook& calendars,
                                                const store::TriggerRow& trigger) {
  if (!trigger.unreadable.empty()) return absl::DataLossError(trigger.unreadable);
  ASSIGN_OR_RETURN(auto calendar, calendars.Get(trigger.definition.calendar_name()));
  return schedule::CompileTimeline(trigger.definition, std::move(calendar), absl::UnixEpoch());
}

std::string DescribeLayer(const v1::Pause& layer, const store::Key& job) {
  const bool of_job = layer.scope() == v1::PAUSE_SCOPE_JOB;
  return DescribePause(layer.scope(), of_job ? job : store::Key{.group = layer.group()}, "is",
                       layer.reason());
}

absl::Status NotFound(std::string_view kind, const store::Key& key, store::Namespace& db) {
  const std::optional<store::Key> similar = kind == "job"       ? store::FindSimilarJob(db, key)
                                            : kind == "trigger" ? store::FindSimilarTrigger(db, key)
                                                                : std::nullopt;
  return absl::NotFoundError(
      fmt::format("there is no {} {} in namespace \"{}\"{}", kind, key.Quoted(), db.name(),
                  similar ? "; did you mean " + similar->Quoted() + "?" : ""));
}

absl::Status Prefixed(std::string_view prefix, const absl::Status& status) {
  if (status.ok()) return status;
  return {status.code(), std::string(prefix) + std::string(status.message())};
}

std::string Rfc3339(absl::Time time) {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%E*SZ", time, absl::UTCTimeZone());
}

}  // namespace detent::server
