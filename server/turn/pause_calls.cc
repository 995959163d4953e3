// The calls that pause, resume and reset.
//
// A pause of many triggers is one row, which firing respects at once. Their own rows follow in
// batches. A resume leaves a past pause, by which each trigger skips its times when it gets there.
#include <utility>

#include "server/status_macros.h"
#include "server/turn/calls.h"
#include "server/turn/lookup.h"
#include "server/turn/trigger_rules.h"
#include "store/quartz/ownership.h"
#include "store/schedule/proto_time.h"

namespace detent::server {
namespace {

using store::Key;
using store::TriggerRow;

template <typename Request>
void EndPause(Turn& turn, const v1::Pause& pause, const Key& subject, const Request& request) {
  const schedule::PausedTimes times =
      request.missed() == v1::PAUSED_TIMES_ALL    ? schedule::PausedTimes::kAll
      : request.missed() == v1::PAUSED_TIMES_ONCE ? schedule::PausedTimes::kOnce
                                                  : schedule::PausedTimes::kSkip;
  turn.pauses.AddPast(
      {.scope = pause.scope(),
       .subject = subject,
       .window = {.from = FromProto(pause.pause_time()), .until = turn.now, .times = times},
       .reason = pause.reason(),
       .spread = FromProto(request.spread())});
}

// Saves the trigger if `change` returns true.
template <typename Change>
absl::StatusOr<v1::Trigger> ChangeTrigger(Turn& turn, const Key& key, Change change) {
  ASSIGN_OR_RETURN(TriggerRow trigger, LookUpTrigger(turn.db, key));
  ASSIGN_OR_RETURN(const store::JobRow job, LookUpJob(turn.db, trigger.job(), store::kNoInput));
  ASSIGN_OR_RETURN(const bool changed, absl::StatusOr<bool>(change(trigger)));
  if (changed) RefreshAndSave(turn, {&trigger, 1});
  return ViewOf(trigger, job.job, turn.pauses);
}

v1::Job SaveAndRevise(Turn& turn, const store::JobRow& job) {
  const store::JobRow* row = &job;
  store::SaveJobStatus(turn.db, {&row, 1});
  Revise(turn, {.job = store::KeyOf(job.job)});
  return job.job;
}

store::TriggerFilter Members(v1::PauseScope scope, const std::string& group) {
  if (scope == v1::PAUSE_SCOPE_JOB_GROUP) return {.job = {.group = group}};
  return {.group = group};
}

v1::Pause PauseMany(Turn& turn, v1::PauseScope scope, const std::string& group,
                    const std::string& reason) {
  absl::Time since = turn.now;
  if (const v1::Pause* standing = turn.pauses.Find(scope, group)) {
    // Java's need not cover every trigger, so it gives way to one that does.
    if (standing->reason() != store::kPausedByJava) return *standing;
    since = FromProto(standing->pause_time());
    turn.pauses.Remove(*standing);
  }
  v1::Pause pause = store::MakePause(scope, since, reason);
  pause.set_group(group);
  turn.pauses.Add(pause);
  Revise(turn, Members(scope, group));
  return pause;
}

template <typename Response, typename Request>
Response ResumeMany(Turn& turn, v1::PauseScope scope, const std::string& group,
                    const Request& request) {
  Response response;
  const v1::Pause* standing = turn.pauses.Find(scope, group);
  if (standing == nullptr) return response;
  EndPause(turn, *standing, {.group = group}, request);
  turn.pauses.Remove(*standing);
  Revise(turn, Members(scope, group));
  response.set_was_paused(true);
  return response;
}

v1::PauseScope GroupScope(bool of_jobs) {
  return of_jobs ? v1::PAUSE_SCOPE_JOB_GROUP : v1::PAUSE_SCOPE_TRIGGER_GROUP;
}

}  // namespace

absl::StatusOr<v1::Trigger> Apply(Turn& turn, const v1::PauseTriggerRequest& request) {
  return ChangeTrigger(turn, store::KeyOf(request), [&](TriggerRow& trigger) {
    if (trigger.own_pause || trigger.state == v1::TRIGGER_STATE_COMPLETE) return false;
    trigger.own_pause = store::MakePause(v1::PAUSE_SCOPE_TRIGGER, turn.now, request.reason());
    return true;
  });
}

absl::StatusOr<v1::Trigger> Apply(Turn& turn, const v1::ResumeTriggerRequest& request) {
  return ChangeTrigger(turn, store::KeyOf(request), [&](TriggerRow& trigger) {
    if (!trigger.own_pause) return false;
    if (trigger.progress.next <= turn.now)
      EndPause(turn, *trigger.own_pause, trigger.key(), request);
    trigger.own_pause.reset();
    return true;
  });
}

absl::StatusOr<v1::Trigger> Apply(Turn& turn, const v1::ResetTriggerRequest& request) {
  return ChangeTrigger(
      turn, store::KeyOf(request), [&](TriggerRow& trigger) -> absl::StatusOr<bool> {
        if (trigger.state != v1::TRIGGER_STATE_ERROR) return false;
        ASSIGN_OR_RETURN(const store::JobRow job, LookUpJob(turn.db, trigger.job()));
        const std::string fault = job.unreadable.empty()
                                      ? std::string(TimelineOf(turn, trigger).status().message())
                                      : job.unreadable;
        if (!fault.empty()) {
          return absl::FailedPreconditionError("the trigger still cannot be read: " + fault +
                                               "; define it again with replace");
        }
        // From this state, Refresh announces that it has resumed unless a pause holds it.
        trigger.state = v1::TRIGGER_STATE_PAUSED;
        trigger.error_reason.clear();
        return true;
      });
}

absl::StatusOr<v1::Job> Apply(Turn& turn, const v1::PauseJobRequest& request) {
  ASSIGN_OR_RETURN(store::JobRow stored, LookUpJob(turn.db, store::KeyOf(request)));
  if (stored.job.has_pause()) return stored.job;
  *stored.job.mutable_pause() = store::MakePause(v1::PAUSE_SCOPE_JOB, turn.now, request.reason());
  return SaveAndRevise(turn, stored);
}

absl::StatusOr<v1::Job> Apply(Turn& turn, const v1::ResumeJobRequest& request) {
  const Key key = store::KeyOf(request);
  ASSIGN_OR_RETURN(store::JobRow stored, LookUpJob(turn.db, key));
  if (!stored.job.has_pause()) return stored.job;
  EndPause(turn, stored.job.pause(), key, request);
  stored.job.clear_pause();
  stored.job.clear_consecutive_failures();
  return SaveAndRevise(turn, stored);
}

absl::StatusOr<v1::Pause> Apply(Turn& turn, const v1::PauseGroupRequest& request) {
  return PauseMany(turn, GroupScope(request.of_jobs()), request.group(), request.reason());
}

absl::StatusOr<v1::ResumeGroupResponse> Apply(Turn& turn, const v1::ResumeGroupRequest& request) {
  return ResumeMany<v1::ResumeGroupResponse>(turn, GroupScope(request.of_jobs()), request.group(),
                                             request);
}

absl::StatusOr<v1::Pause> Apply(Turn& turn, const v1::PauseNamespaceRequest& request) {
  return PauseMany(turn, v1::PAUSE_SCOPE_NAMESPACE, "", request.reason());
}

absl::StatusOr<v1::ResumeNamespaceResponse> Apply(Turn& turn,
                                                  const v1::ResumeNamespaceRequest& request) {
  return ResumeMany<v1::ResumeNamespaceResponse>(turn, v1::PAUSE_SCOPE_NAMESPACE, "", request);
}

}  // namespace detent::server
