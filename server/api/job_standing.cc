#include "server/api/job_standing.h"

#include <fmt/format.h>
#include <utf8.h>

#include <algorithm>
#include <functional>
#include <map>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "server/turn/trigger_rules.h"
#include "server/turn/views.h"
#include "store/handler_queues.h"
#include "store/history.h"
#include "store/jobs.h"
#include "store/schedule/describe.h"
#include "store/schedule/proto_time.h"
#include "store/workers.h"

namespace detent::server {
namespace {

using store::Key;
using store::MarkRow;

constexpr int kRecentMarks = 12;
// How many rows a search for suspects reads from each index.
constexpr int kSuspectRows = 5000;
// In a namespace up to this size every job is a suspect, so that none can hide behind a noisy one.
constexpr int kSmallNamespace = 1000;

// What is known of one job.
struct Evidence {
  const v1::Job& job;
  std::span<const v1::Trigger> triggers;
  const JobStanding& standing;
  bool has_worker = false;
};

bool IsActive(const v1::Trigger& trigger) {
  return trigger.state() == v1::TRIGGER_STATE_WAITING ||
         trigger.state() == v1::TRIGGER_STATE_ACQUIRED ||
         trigger.state() == v1::TRIGGER_STATE_BLOCKED;
}

// Null unless the latest outcome is a failure.
const MarkRow* LatestFailure(const std::vector<MarkRow>& history) {
  const auto outcome = std::ranges::find_if(history, [](const MarkRow& mark) {
    return mark.state == v1::FIRE_STATE_SUCCEEDED || store::IsFailure(mark.state);
  });
  return outcome != history.end() && store::IsFailure(outcome->state) ? &*outcome : nullptr;
}

const v1::Pause* CoveringPause(const Evidence& evidence) {
  if (evidence.job.has_pause()) return &evidence.job.pause();
  const v1::Pause* pause = nullptr;
  for (const v1::Trigger& trigger : evidence.triggers) {
    if (trigger.state() == v1::TRIGGER_STATE_COMPLETE) continue;
    if (trigger.pauses().empty()) return nullptr;
    pause = &trigger.pauses(0);
  }
  return pause;
}

std::string NoWorkerFor(const v1::Job& job) {
  return fmt::format("No worker serves handler \"{}\"", job.handler());
}

// Empty if nothing holds the job up.
std::string HoldUp(const Evidence& evidence, absl::Time now) {
  for (const v1::Trigger& trigger : evidence.triggers) {
    if (trigger.state() != v1::TRIGGER_STATE_ERROR) continue;
    return fmt::format("Trigger {} is in error: {}", store::KeyOf(trigger).Quoted(),
                       trigger.state_reason());
  }
  bool overdue = false;
  bool blocked = false;
  const auto note = [&](absl::Time due, bool is_blocked) {
    overdue = overdue || (!is_blocked && due < now - kOverdueAfter);
    blocked = blocked || (is_blocked && due < now - kBlockedAfter);
  };
  for (const store::TriggerRow& trigger : evidence.standing.active_triggers) {
    note(trigger.due(), trigger.state == v1::TRIGGER_STATE_BLOCKED);
  }
  for (const MarkRow& mark : evidence.standing.live_marks) {
    if (mark.state == v1::FIRE_STATE_PENDING) note(mark.start.value_or(now), mark.blocked);
  }
  if (overdue && !evidence.has_worker) return NoWorkerFor(evidence.job);
  if (blocked) return "Queued behind a run that has not ended";
  if (overdue)
    return fmt::format("Waits for a free slot of handler \"{}\"", evidence.job.handler());
  return "";
}

// Overrides what the job's runs alone would say.
void JudgeJob(const Evidence& evidence, absl::Time now, v1::JobSummary& summary) {
  summary.set_handler(evidence.job.handler());
  summary.set_description(evidence.job.description());
  summary.set_more_triggers(evidence.triggers.size() > 1);
  const auto active = std::ranges::find_if(evidence.triggers, IsActive);
  if (active != evidence.triggers.end()) {
    *summary.mutable_trigger() = Brief(*active, now);
    if (active->has_next_fire_time()) *summary.mutable_next_fire_time() = active->next_fire_time();
  } else if (!evidence.triggers.empty()) {
    *summary.mutable_trigger() = Brief(evidence.triggers.front(), now);
  }
  if (const v1::Pause* pause = CoveringPause(evidence)) {
    summary.set_status(v1::JOB_STATUS_PAUSED);
    *summary.mutable_pause() = *pause;
  } else if (const std::string hold_up = HoldUp(evidence, now); !hold_up.empty()) {
    summary.set_status(v1::JOB_STATUS_STUCK);
    summary.set_status_reason(hold_up);
  } else if (summary.status() == v1::JOB_STATUS_IDLE && summary.has_next_fire_time() &&
             !evidence.has_worker) {
    summary.set_status_reason(NoWorkerFor(evidence.job));
  }
}

void JudgeRuns(const std::vector<MarkRow>& history, const std::vector<MarkRow>& live,
               v1::JobSummary& summary) {
  if (const MarkRow* failure = LatestFailure(history)) {
    const std::string& problem = failure->problem;
    summary.set_status(v1::JOB_STATUS_FAILING);
    summary.set_status_reason(
        std::string(problem.begin(), utf8::find_invalid(problem.begin(), problem.end())));
  } else {
    const bool running = std::ranges::count(live, v1::FIRE_STATE_RUNNING, &MarkRow::state) > 0;
    summary.set_status(running ? v1::JOB_STATUS_RUNNING : v1::JOB_STATUS_IDLE);
  }
  // Attempts of one fire keep their order.
  std::multimap<absl::Time, const MarkRow*, std::greater<>> newest_first;
  for (const MarkRow& mark : live) newest_first.emplace(mark.fire.scheduled, &mark);
  for (const MarkRow& mark : history) newest_first.emplace(mark.fire.scheduled, &mark);
  for (const auto& [time, mark] : newest_first) {
    if (summary.recent_size() < kRecentMarks) *summary.add_recent() = ViewOf(*mark);
  }
}

void Include(store::JobSample& sample, const store::JobSample& more) {
  sample.jobs.insert(sample.jobs.end(), more.jobs.begin(), more.jobs.end());
  sample.jobs = store::Distinct(sample.jobs);
  sample.cut_off = sample.cut_off || more.cut_off;
}

store::JobSample FirstJobs(store::Namespace& db) {
  store::JobMatches first = store::SearchJobs(db, {}, {}, kSmallNamespace + 1, kSmallNamespace + 1);
  return {.jobs = std::move(first.jobs), .cut_off = first.last.has_value()};
}

store::JobSample FindFailing(store::Namespace& db, absl::Time now) {
  constexpr size_t kMostProbes = 2000;
  store::JobSample sample = store::FindJobsWithRecords(db, store::kFailureStates, absl::UnixEpoch(),
                                                       kAfterAllTimes, kSuspectRows);
  if (sample.jobs.size() > kMostProbes) {
    sample.jobs.resize(kMostProbes);
    sample.cut_off = true;
  }
  if (std::exchange(sample.cut_off, false)) Include(sample, FirstJobs(db));
  sample.jobs = store::KeepFailingJobs(db, sample.jobs, now - absl::Hours(24));
  return sample;
}

store::JobSample FindStuck(store::Namespace& db, absl::Time now) {
  const std::vector<store::HandlerQueue> queues =
      store::ListHandlerQueues(db, kMaxSurveyedHandlers);
  std::vector<std::string> handlers;
  for (const store::HandlerQueue& queue : queues) {
    if (queue.due < now - kOverdueAfter) handlers.push_back(queue.handler);
  }
  store::JobSample sample{.cut_off = queues.size() == kMaxSurveyedHandlers};
  Include(sample,
          store::FindJobsWithTriggersIn(db, v1::TRIGGER_STATE_ERROR, kAfterAllTimes, kSuspectRows));
  Include(sample, store::FindJobsWithTriggersIn(db, v1::TRIGGER_STATE_BLOCKED, now - kBlockedAfter,
                                                kSuspectRows));
  Include(sample,
          store::FindDueJobs(db, handlers, absl::UnixEpoch(), now - kOverdueAfter, kSuspectRows));
  return sample;
}

}  // namespace

v1::Trigger Brief(v1::Trigger view, absl::Time now) {
  view.clear_data();
  view.clear_raw_data();
  view.set_schedule_text(schedule::Describe(view, now));
  return view;
}

v1::Mark ViewOf(const MarkRow& mark) {
  v1::Mark view;
  view.set_fire_id(mark.fire.ToString());
  view.set_state(mark.state);
  *view.mutable_scheduled_time() = ToProto(mark.fire.scheduled);
  if (mark.start && mark.state != v1::FIRE_STATE_PENDING) {
    *view.mutable_start_time() = ToProto(*mark.start);
  }
  if (mark.end) *view.mutable_end_time() = ToProto(*mark.end);
  view.set_count(mark.count);
  return view;
}

std::vector<JobStanding> LoadStandings(store::Namespace& db, std::span<const Key> keys,
                                       absl::Time now, int triggers_each) {
  if (keys.empty()) return {};
  const store::Jobs jobs = store::LoadJobs(db, keys, store::kNoInput);
  absl::flat_hash_map<Key, std::vector<store::TriggerRow>> triggers;
  for (auto& row : store::LoadTriggers(db, store::FindLeadingTriggers(db, keys, triggers_each))) {
    triggers[row.job()].push_back(std::move(row));
  }
  std::vector<std::string> handlers;
  for (const auto& [key, row] : jobs) handlers.emplace_back(row.job.handler());
  const std::vector<std::string> served = store::FindServedHandlers(db, handlers);
  store::MarksByJob history = store::LoadLatestMarks(db, keys);
  store::MarksByJob live = store::LoadLiveMarks(db, keys);
  PauseBook pauses(db);

  std::vector<JobStanding> standings(keys.size());
  for (size_t i = 0; i < keys.size(); ++i) {
    JobStanding& standing = standings[i];
    standing.summary.set_name(keys[i].name);
    standing.summary.set_group(keys[i].group);
    standing.live_marks = std::move(live[i]);
    JudgeRuns(history[i], standing.live_marks, standing.summary);
    const store::JobRow* stored = Find(jobs, keys[i]);
    if (stored == nullptr) {
      standing.summary.set_status(v1::JOB_STATUS_GONE);
      continue;
    }
    std::vector<v1::Trigger> views;
    for (store::TriggerRow& row : triggers[keys[i]]) {
      views.push_back(ViewOf(row, stored->job, pauses));
      if (IsActive(views.back())) standing.active_triggers.push_back(std::move(row));
    }
    JudgeJob({.job = stored->job,
              .triggers = views,
              .standing = standing,
              .has_worker = std::ranges::count(served, stored->job.handler()) > 0},
             now, standing.summary);
  }
  return standings;
}

store::JobSample FindSuspects(store::Namespace& db, v1::JobStatus status, absl::Time now) {
  switch (status) {
    case v1::JOB_STATUS_FAILING:
      return FindFailing(db, now);
    case v1::JOB_STATUS_STUCK:
      return FindStuck(db, now);
    case v1::JOB_STATUS_RUNNING:
      return store::FindRunningJobs(db, kSuspectRows);
    default:
      store::JobSample paused =
          store::FindJobsWithTriggersIn(db, v1::TRIGGER_STATE_PAUSED, kAfterAllTimes, kSuspectRows);
      Include(paused, {.jobs = store::FindPausedJobs(db, kSuspectRows)});
      return paused;
  }
}

}  // namespace detent::server
