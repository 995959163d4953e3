#include "server/api/findings.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "server/turn/views.h"
#include "store/schedule/proto_time.h"
#include "store/schedule/words.h"

namespace detent::server {
namespace {

using schedule::Capitalized;
using schedule::CountOf;

constexpr int kMostOfOneCause = 5;

// To the two largest units.
std::string Roughly(absl::Duration span) {
  const absl::Duration unit = span >= absl::Hours(24)    ? absl::Hours(1)
                              : span >= absl::Hours(1)   ? absl::Minutes(1)
                              : span >= absl::Seconds(1) ? absl::Seconds(1)
                                                         : absl::Milliseconds(1);
  return schedule::SpanText(absl::Trunc(span, unit));
}

std::string LastLineOf(const std::string& text) {
  const std::string trimmed(absl::StripTrailingAsciiWhitespace(text));
  return trimmed.substr(trimmed.rfind('\n') + 1);
}

// The record has the whole text.
std::string Gist(const std::string& text) {
  constexpr size_t kLongest = 300;
  std::string line = text;
  std::ranges::replace_if(line, absl::ascii_iscntrl, ' ');
  absl::RemoveExtraAsciiWhitespace(&line);
  return schedule::Abridged(line, kLongest);
}

// Such as ` with the error "disk full"`.
std::string WithError(const store::HistoryRow& record) {
  // The last line of a traceback is the one that names the error.
  const std::string error =
      Gist(absl::StartsWith(record.error, "Traceback") ? LastLineOf(record.error) : record.error);
  const std::string output = Gist(LastLineOf(record.output));
  return (error.empty() ? "" : fmt::format(" with the error \"{}\"", error)) +
         (output.empty() ? "" : fmt::format(" (its output ends \"{}\")", output));
}

// Such as `failed with the error "disk full"`.
std::string HowItEnded(const store::HistoryRow& record) {
  switch (record.state) {
    case v1::FIRE_STATE_SUCCEEDED:
      return "succeeded";
    case v1::FIRE_STATE_TIMED_OUT:
      return "timed out";
    case v1::FIRE_STATE_LOST:
      return "was lost";
    case v1::FIRE_STATE_CANCELLED:
      return "was cancelled";
    case v1::FIRE_STATE_DECLINED:
      return "was declined by its handler" + WithError(record);
    default:
      return "failed" + WithError(record);
  }
}

std::pair<v1::Cause, const char*> VerdictOn(v1::FireState state) {
  switch (state) {
    case v1::FIRE_STATE_SUCCEEDED:
      return {v1::CAUSE_SUCCEEDED, ""};
    case v1::FIRE_STATE_TIMED_OUT:
      return {v1::CAUSE_FAILED,
              "Find what slows the handler, or raise the timeout; then retry it."};
    case v1::FIRE_STATE_LOST:
      return {v1::CAUSE_FAILED, "Check how much of the work was done before you retry it."};
    case v1::FIRE_STATE_CANCELLED:
    case v1::FIRE_STATE_DECLINED:
      return {v1::CAUSE_CANCELLED, "Retry it if it should run after all."};
    default:
      return {v1::CAUSE_FAILED, "Fix the cause, then retry it."};
  }
}

const char* NameOfLayer(v1::PauseScope scope) {
  switch (scope) {
    case v1::PAUSE_SCOPE_TRIGGER:
      return "trigger";
    case v1::PAUSE_SCOPE_JOB:
      return "job";
    case v1::PAUSE_SCOPE_TRIGGER_GROUP:
      return "trigger group";
    case v1::PAUSE_SCOPE_JOB_GROUP:
      return "job group";
    default:
      return "namespace";
  }
}

void Concerning(v1::Finding& finding, const store::Key& trigger) {
  finding.set_trigger_name(trigger.name);
  finding.set_trigger_group(trigger.group);
}

void Concerning(v1::Finding& finding, const v1::FireRecord& record) {
  *finding.mutable_fire() = record;
  finding.mutable_fire()->clear_output();
}

template <typename Row>
void AboutAttempt(v1::Finding& finding, const Row& row) {
  Concerning(finding, row.trigger);
  Concerning(finding, ViewOf(row));
}

}  // namespace

v1::Cause CauseOfSkip(const store::HistoryRow& record) {
  if (record.state == v1::FIRE_STATE_MISSED) return v1::CAUSE_MISSED;
  // A pause comes first, because its reason is a user's text.
  if (absl::StrContains(record.reason, "s paused")) return v1::CAUSE_PAUSED;
  if (absl::StrContains(record.reason, "OVERLAP_SKIP")) return v1::CAUSE_BLOCKED;
  return absl::StartsWith(record.reason, "calendar ") ? v1::CAUSE_EXCLUDED : v1::CAUSE_SKIPPED;
}

v1::Finding& Findings::Add(v1::Cause cause, absl::Time time, const std::string& text,
                           const std::string& next_step) {
  v1::Finding& finding = findings_.emplace_back();
  finding.set_cause(cause);
  *finding.mutable_time() = ToProto(time);
  finding.set_text(Capitalized(text));
  finding.set_next_step(next_step);
  finding.set_problem(cause <= v1::CAUSE_MISSED && cause != v1::CAUSE_PAUSED);
  return finding;
}

std::string Findings::When(absl::Time time) const {
  return schedule::InstantText(absl::FromUnixSeconds(absl::ToUnixSeconds(time)), zone_);
}

std::string Findings::WhenAndHowFar(absl::Time time) const {
  return time <= now_ ? fmt::format("{} ({} ago)", When(time), Roughly(now_ - time))
                      : fmt::format("{} (in {})", When(time), Roughly(time - now_));
}

std::string Findings::RunFor(const store::Attempt& attempt) const {
  const char* kind = attempt.origin == v1::FIRE_ORIGIN_MANUAL     ? "manual run of"
                     : attempt.origin == v1::FIRE_ORIGIN_LISTENER ? "listener's run of"
                     : attempt.origin == v1::FIRE_ORIGIN_BACKFILL ? "backfill's run for"
                                                                  : "run for";
  return fmt::format("the {} {}", kind, When(attempt.key.fire.scheduled));
}

void Findings::NotFiring(const std::string& why) {
  Add(v1::CAUSE_ERROR, now_, why + ".",
      "Decide whether Detent or Java Quartz is to run this namespace, and adopt or release it.");
}

void Findings::InError(const store::TriggerRow& trigger) {
  Concerning(Add(v1::CAUSE_ERROR, trigger.progress.next.value_or(now_),
                 fmt::format("trigger {} is in the error state: {}.", trigger.key().Quoted(),
                             trigger.error_reason),
                 "Fix the cause, then reset the trigger or replace it."),
             trigger.key());
}

void Findings::Paused(const v1::Pause& layer, const store::TriggerRow* trigger,
                      const store::Key& job) {
  const bool own = layer.scope() == v1::PAUSE_SCOPE_TRIGGER && trigger != nullptr;
  const std::string kind = NameOfLayer(layer.scope());
  const std::string name = own ? trigger->key().Quoted()
                           : layer.scope() == v1::PAUSE_SCOPE_JOB
                               ? job.Quoted()
                               : fmt::format("\"{}\"", layer.group());
  const absl::Time since = FromProto(layer.pause_time());
  v1::Finding& finding = Add(
      v1::CAUSE_PAUSED, since,
      fmt::format("{} has been paused since {}{}.",
                  layer.scope() == v1::PAUSE_SCOPE_NAMESPACE ? "the namespace" : kind + " " + name,
                  WhenAndHowFar(since),
                  layer.reason().empty() ? "; no reason was given"
                                         : fmt::format(", for the reason \"{}\"", layer.reason())),
      fmt::format("Resume the {}. The times inside the pause are skipped unless you ask for them.",
                  kind));
  *finding.mutable_pause() = layer;
  if (own) Concerning(finding, trigger->key());
}

void Findings::NoWorker(const std::string& handler, std::optional<absl::Time> owed_since) {
  Add(v1::CAUSE_NO_WORKER, owed_since.value_or(now_),
      fmt::format("no worker serves handler \"{}\"{}.", handler,
                  owed_since ? ", so a run has been waiting since " + WhenAndHowFar(*owed_since)
                             : ", so the next run will wait for one"),
      fmt::format("Start a worker for \"{}\" in this namespace, or correct the job's handler.",
                  handler));
}

void Findings::NoFreeSlot(const std::string& handler, const store::Capacity& capacity,
                          absl::Time due) {
  const bool full = capacity.busy_slots >= capacity.slots;
  Add(v1::CAUSE_NO_FREE_SLOT, due,
      fmt::format(
          "a run has been waiting since {} for a slot. Handler \"{}\" has {} with {}, and {} "
          "busy.",
          WhenAndHowFar(due), handler, CountOf(capacity.workers, "worker"),
          CountOf(capacity.slots, "slot"),
          fmt::format("{} {}", capacity.busy_slots, capacity.busy_slots == 1 ? "is" : "are")),
      full ? "Add workers or slots, or cancel the runs that hold them."
           : "Earlier runs come first. If none is starting, check that the workers reach a node.");
}

void Findings::Blocked(absl::Time due, const store::FireRow& run) {
  const bool stopping = run.stage == store::Stage::kStopping;
  Concerning(
      Add(v1::CAUSE_BLOCKED, due,
          fmt::format("a run has been queued since {} behind {} (fire {}), which worker \"{}\" {}.",
                      WhenAndHowFar(due), RunFor(run), run.key.fire.ToString(), run.worker_id,
                      stopping ? "has been told to stop and has not yet stopped"
                               : "has had for " + Roughly(now_ - run.start.value_or(now_))),
          stopping ? "Wait for its handler to return, or end that worker."
                   : "Wait for that run to end, or cancel it."),
      ViewOf(run));
}

void Findings::Retrying(const store::FireRow& fire, const store::HistoryRow* failure) {
  const absl::Time due = fire.start.value_or(now_);
  v1::Finding& finding =
      Add(v1::CAUSE_RETRYING, due,
          fmt::format("attempt {} of {} {}. The next ({}) is due at {}.", fire.key.number - 1,
                      RunFor(fire), failure != nullptr ? HowItEnded(*failure) : "did not succeed",
                      fire.reason, WhenAndHowFar(due)),
          due > now_ ? "Wait for it, retry it now, or cancel it." : "");
  AboutAttempt(finding, fire);
  if (failure != nullptr) finding.mutable_fire()->set_error(failure->error);
}

void Findings::Running(const store::FireRow& fire) {
  const absl::Time start = fire.start.value_or(now_);
  AboutAttempt(
      Add(v1::CAUSE_RUNNING, start,
          fmt::format("{} has been with worker \"{}\" for {}{}{}.", RunFor(fire), fire.worker_id,
                      Roughly(now_ - start),
                      fire.key.number > 1 ? fmt::format(", as attempt {}", fire.key.number) : "",
                      fire.deadline ? ", and times out at " + When(*fire.deadline) : "")),
      fire);
}

void Findings::AboutToRun(absl::Time due) {
  Add(v1::CAUSE_NOT_DUE, due, "a run has just come due, and is about to start.");
}

void Findings::TimesNotFired(const store::HistoryRow& record, const v1::FireRecord* run,
                             Tense tense) {
  const absl::Time first = record.key.fire.scheduled;
  const std::string times =
      record.count > 1 ? fmt::format("the {} times from {} to {} were", record.count, When(first),
                                     When(record.last_scheduled.value_or(first)))
                       : fmt::format("the time {} was", When(first));
  v1::Cause cause = CauseOfSkip(record);
  const bool still_running = run != nullptr && run->state() == v1::FIRE_STATE_RUNNING;
  if (tense == Tense::kPresent && cause == v1::CAUSE_BLOCKED && !still_running) {
    cause = v1::CAUSE_SKIPPED;
  }
  v1::Finding& finding = Add(
      cause, first,
      fmt::format(
          "{} {}: {}.{}", times, cause == v1::CAUSE_MISSED ? "missed" : "skipped", record.reason,
          run != nullptr ? fmt::format(" The run in the way was fire {}, for {}.", run->fire_id(),
                                       When(FromProto(run->scheduled_time())))
                         : ""),
      record.origin == v1::FIRE_ORIGIN_LISTENER ? "Retry it if it should run after all."
      : cause == v1::CAUSE_MISSED
          ? "Backfill the period if it matters. MISFIRE_FIRE_ALL would run every late time."
      : cause == v1::CAUSE_EXCLUDED ? "Run the job by hand if that time matters."
                                    : "Backfill the period if it matters.");
  AboutAttempt(finding, record);
  if (run != nullptr && cause == v1::CAUSE_BLOCKED) Concerning(finding, *run);
}

void Findings::Ended(const store::HistoryRow& record, const v1::FireRecord* run, Tense tense) {
  if (record.key.number == 0) {
    TimesNotFired(record, run, tense);
    return;
  }
  const auto [cause, next_step] = VerdictOn(record.state);
  const bool has_more_to_say = cause != v1::CAUSE_SUCCEEDED && record.reason != "cancelled";
  AboutAttempt(
      Add(cause, record.key.fire.scheduled,
          fmt::format("{} {}. {} at {}{}{}.", RunFor(record), HowItEnded(record),
                      record.key.number > 1 ? fmt::format("Attempt {} ended", record.key.number)
                                            : "It ended",
                      When(record.end),
                      record.start ? ", after " + Roughly(record.end - *record.start) : "",
                      has_more_to_say && !record.reason.empty() ? "; " + record.reason : ""),
          next_step),
      record);
}

void Findings::StartedLate(const store::Attempt& attempt, const v1::FireRecord* run) {
  const absl::Time scheduled = attempt.key.fire.scheduled;
  const std::string late = fmt::format("{} started {} late", RunFor(attempt),
                                       Roughly(attempt.start.value_or(now_) - scheduled));
  if (run != nullptr) {
    Concerning(Add(v1::CAUSE_BLOCKED, scheduled,
                   fmt::format("{}, behind fire {}, for {}.", late, run->fire_id(),
                               When(FromProto(run->scheduled_time()))),
                   "Shorten the runs, space the times further apart, or allow overlap."),
               *run);
    return;
  }
  // The history does not tell these apart, so this is an addition to the fire's own finding.
  v1::Finding& outcome = findings_.back();
  outcome.set_text(fmt::format("{} {}, after a pause or for want of a node, a worker or a slot.",
                               outcome.text(), Capitalized(late)));
}

void Findings::Excluded(const store::TriggerRow& trigger, absl::Time time) {
  const std::string calendar(trigger.definition.calendar_name());
  v1::Finding& finding = Add(v1::CAUSE_EXCLUDED, time,
                             fmt::format("calendar \"{}\" excludes {}, a time of trigger {}.",
                                         calendar, When(time), trigger.key().Quoted()),
                             time > now_ ? "Change the calendar if the job should run then."
                                         : "Run the job by hand if that time matters.");
  finding.set_calendar_name(calendar);
  Concerning(finding, trigger.key());
}

void Findings::NextTime(const store::TriggerRow& trigger) {
  const absl::Time next = trigger.progress.next.value_or(now_);
  Concerning(Add(v1::CAUSE_NOT_DUE, next,
                 fmt::format("its next time is {}{}.", WhenAndHowFar(next),
                             trigger.delay > absl::ZeroDuration()
                                 ? ", and jitter or spread delays it by " + Roughly(trigger.delay)
                                 : "")),
             trigger.key());
}

void Findings::NothingDueAt(absl::Time time, absl::Time latest) {
  Add(v1::CAUSE_NOT_DUE, time,
      fmt::format("{} is not one of its times. The latest before that is {}.", When(time),
                  When(latest)));
}

void Findings::NoTimeLeft(bool job_exists) {
  Add(v1::CAUSE_NOT_SCHEDULED, now_,
      job_exists ? "no trigger of the job has a time left."
                 : "the job has finished or was deleted; only its history is left.",
      job_exists ? "Add a trigger, or run it by hand, if it should run again."
                 : "Schedule it anew if it should run again.");
}

void Findings::NoTimeBy(absl::Time time) {
  Add(v1::CAUSE_NOT_SCHEDULED, time,
      fmt::format("neither its triggers nor its history have a time at or before {}.", When(time)),
      "A backfill can run the times from before a trigger began.");
}

void Findings::NoRecord(const store::TriggerRow& trigger, absl::Time time) {
  Concerning(Add(v1::CAUSE_NO_RECORD, time,
                 fmt::format("{} is a time of trigger {}, but the history has no record of it. The "
                             "record has expired, the trigger was stored later, or a calendar "
                             "excluded the time then.",
                             When(time), trigger.key().Quoted()),
                 "Check the handler's own records before you backfill it."),
             trigger.key());
}

std::vector<v1::Finding> Findings::Ranked() const {
  std::vector<v1::Finding> chosen;
  absl::flat_hash_set<std::string> said;
  // The causes are numbered by importance.
  for (int cause = v1::Cause_MIN; cause <= v1::Cause_MAX; ++cause) {
    int room = kMostOfOneCause;
    for (const v1::Finding& finding : findings_) {
      if (finding.cause() == cause && said.emplace(finding.text()).second && room-- > 0) {
        chosen.push_back(finding);
      }
    }
  }
  return chosen;
}

}  // namespace detent::server
