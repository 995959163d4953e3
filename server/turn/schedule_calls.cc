// The calls that define and remove jobs and triggers.
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "server/status_macros.h"
#include "server/turn/calls.h"
#include "server/turn/fingerprint.h"
#include "server/turn/job_plan.h"
#include "server/turn/lookup.h"
#include "server/turn/trigger_plan.h"
#include "store/known_names.h"

namespace detent::server {
namespace {

using Kind = TriggerPlan::Kind;
using store::JobRow;
using store::Key;

bool HasLiveTrigger(Turn& turn, const Key& job) {
  return std::ranges::any_of(kLiveStates, [&](v1::TriggerState state) {
    return !store::FindTriggers(turn.db, {.job = job, .state = state}, {}, 1).empty();
  });
}

// How the job's live triggers differ from the plans, if they do.
std::string TriggerDifferences(const std::vector<TriggerPlan>& plans,
                               const std::vector<Key>& omitted, bool has_live) {
  if (!omitted.empty()) return fmt::format("it also has trigger {}", omitted.front().Quoted());
  for (const TriggerPlan& plan : plans) {
    const std::string name = plan.trigger.key().Quoted();
    if (!plan.differences.empty()) return fmt::format("in trigger {}, {}", name, plan.differences);
    if (has_live && plan.kind == Kind::kBegin && !plan.name_was_used) {
      return fmt::format("it has no trigger {}, which AddTrigger could add", name);
    }
  }
  return "";
}

// A reply to thousands of requests must still fit in a message.
void Abridge(v1::ScheduleJobResponse& response) {
  for (v1::Trigger& trigger : *response.mutable_triggers()) {
    v1::Trigger brief;
    brief.set_allocated_name(trigger.release_name());
    brief.set_allocated_group(trigger.release_group());
    brief.set_state(trigger.state());
    brief.set_allocated_next_fire_time(trigger.release_next_fire_time());
    trigger = std::move(brief);
  }
}

absl::StatusOr<v1::Trigger> PutTrigger(Turn& turn, const v1::Trigger& requested, bool replace) {
  const Key job_key = store::JobKeyOf(requested);
  const store::SpentQuery name = NameOf(requested);
  Catalog catalog(turn);
  if (catalog.LoadJobs({&job_key, 1}, store::kNoInput).empty()) {
    return Prefixed("trigger.job_name: ", NotFound("job", job_key, turn.db));
  }
  catalog.LoadTriggerNames({&name, 1});
  const JobRow& job = *catalog.job(job_key);
  absl::StatusOr<TriggerPlan> plan =
      PlanTrigger(turn, catalog, requested, job.definition_hash.value_or(0), replace);
  if (!plan.ok()) return Prefixed("trigger.", plan.status());
  if (!replace && !plan->differences.empty()) {
    return AlreadyExists("trigger " + name.trigger.Quoted(), plan->differences);
  }
  v1::Trigger view = ApplyPlan(turn, catalog, *std::move(plan), job.job);
  catalog.Save();
  return view;
}

}  // namespace

JobScheduler::JobScheduler(Turn& turn, std::span<const v1::ScheduleJobRequest* const> requests)
    : turn_(turn), catalog_(turn) {
  std::vector<Key> jobs;
  std::vector<store::SpentQuery> names;
  for (const v1::ScheduleJobRequest* request : requests) {
    jobs.push_back(store::KeyOf(request->job()));
    for (const v1::Trigger& trigger : request->triggers()) names.push_back(NameOf(trigger));
  }
  store::KeepKnownNames(turn.db, jobs, names);
  catalog_.LoadTriggers(
      store::FindTriggersOfJobs(turn.db, catalog_.LoadJobs(jobs, store::kAllInput)));
  catalog_.LoadTriggerNames(names);
}

absl::StatusOr<v1::ScheduleJobResponse> JobScheduler::Schedule(
    const v1::ScheduleJobRequest& request) {
  const v1::Job& job = request.job();
  const Key key = store::KeyOf(job);
  const int64_t hash = Fingerprint(job);
  std::vector<TriggerPlan> plans;
  plans.reserve(request.triggers_size());
  for (const v1::Trigger& trigger : request.triggers()) {
    absl::StatusOr<TriggerPlan> plan =
        PlanTrigger(turn_, catalog_, trigger, hash, request.replace());
    if (!plan.ok()) return Prefixed(fmt::format("triggers[{}].", plans.size()), plan.status());
    plans.push_back(*std::move(plan));
  }

  const JobRow* stored = catalog_.job(key);
  const std::vector<Key> live = catalog_.LiveTriggersOf(key);
  const std::vector<Key> omitted = Omitted(live, request.triggers());
  // A job whose triggers have all finished only waits to be swept, and its name is free.
  const bool in_use = stored != nullptr && (stored->job.durable() || !live.empty());
  const std::string job_differences = stored != nullptr ? JobDifferences(*stored, job, hash) : "";
  if (in_use && !request.replace()) {
    const std::string differences = job_differences.empty()
                                        ? TriggerDifferences(plans, omitted, !live.empty())
                                        : job_differences;
    if (!differences.empty()) return AlreadyExists("job " + key.Quoted(), differences);
  }

  const bool defines_triggers = std::ranges::any_of(plans, [](const TriggerPlan& plan) {
    return plan.kind == Kind::kBegin || plan.kind == Kind::kAdjust;
  });
  const bool defines_job = in_use ? !job_differences.empty() : defines_triggers || job.durable();
  if (defines_job) catalog_.PutJob(Redefined(turn_, stored, in_use, job, hash));

  v1::ScheduleJobResponse response;
  const bool changes = defines_job || defines_triggers || !omitted.empty();
  response.set_change(!changes ? v1::CHANGE_UNCHANGED
                      : in_use ? v1::CHANGE_UPDATED
                               : v1::CHANGE_CREATED);
  for (const Key& trigger : omitted) {
    catalog_.Unschedule(trigger, "the job was replaced by one without this trigger");
    v1::TriggerKey& removed = *response.add_removed_triggers();
    removed.set_name(trigger.name);
    removed.set_group(trigger.group);
  }
  stored = catalog_.job(key);
  for (TriggerPlan& plan : plans) {
    v1::Trigger& view = *response.add_triggers();
    view = ApplyPlan(turn_, catalog_, std::move(plan), stored != nullptr ? stored->job : job);
    view.clear_data();
  }
  constexpr int kMostTriggersInFull = 1000;
  if (response.triggers_size() > kMostTriggersInFull) Abridge(response);
  return response;
}

absl::StatusOr<v1::BatchScheduleJobsResponse> Apply(Turn& turn,
                                                    const v1::BatchScheduleJobsRequest& request) {
  std::vector<const v1::ScheduleJobRequest*> requests;
  std::vector<RequestKey> keys;
  for (const v1::ScheduleJobRequest& one : request.requests()) {
    requests.push_back(&one);
    keys.push_back(MakeRequestKey(one, one.request_id()));
  }
  turn.requests.Load(keys);
  JobScheduler scheduler(turn, requests);
  const auto schedule = [&](size_t index) -> absl::StatusOr<v1::ScheduleJobResponse> {
    const auto recalled = turn.requests.Recall(keys[index]);
    if (!recalled) return scheduler.Schedule(*requests[index]);
    RETURN_IF_ERROR(recalled->status());
    v1::ScheduleJobResponse first_answer;
    first_answer.ParseFromString(**recalled);
    return first_answer;
  };

  const Journal::Mark start = turn.journal.mark();
  v1::BatchScheduleJobsResponse response;
  for (size_t i = 0; i < requests.size(); ++i) {
    absl::StatusOr<v1::ScheduleJobResponse> one = schedule(i);
    if (!one.ok()) {
      turn.journal.Rewind(start);
      const bool names_job = absl::StartsWith(one.status().message(), "job ");
      return Prefixed(fmt::format("requests[{}]{}", i, names_job ? ": " : "."), one.status());
    }
    *response.add_responses() = *std::move(one);
  }
  scheduler.Save();
  for (int i = 0; i < response.responses_size(); ++i) {
    if (!keys[i].id.empty())
      turn.requests.Remember(keys[i], response.responses(i).SerializeAsString());
    Abridge(*response.mutable_responses(i));
  }
  return response;
}

absl::StatusOr<v1::Job> Apply(Turn& turn, const v1::AddJobRequest& request) {
  const v1::Job& job = request.job();
  const Key key = store::KeyOf(job);
  const int64_t hash = Fingerprint(job);
  Catalog catalog(turn);
  catalog.LoadJobs({&key, 1}, store::kAllInput);
  const JobRow* stored = catalog.job(key);
  const bool has_trigger = stored != nullptr && HasLiveTrigger(turn, key);
  const bool in_use = has_trigger || (stored != nullptr && stored->job.durable());
  if (in_use) {
    const std::string differences = JobDifferences(*stored, job, hash);
    if (differences.empty()) return stored->job;
    if (!request.replace()) return AlreadyExists("job " + key.Quoted(), differences);
  }
  if (!job.durable() && !has_trigger) {
    return absl::InvalidArgumentError(
        "job.durable: a job without triggers must be durable; set it, or use ScheduleJob");
  }
  catalog.PutJob(Redefined(turn, stored, in_use, job, hash));
  v1::Job view = catalog.job(key)->job;
  catalog.Save();
  return view;
}

absl::StatusOr<v1::Trigger> Apply(Turn& turn, const v1::AddTriggerRequest& request) {
  return PutTrigger(turn, request.trigger(), request.replace());
}

absl::StatusOr<v1::Trigger> Apply(Turn& turn, const v1::RescheduleTriggerRequest& request) {
  ASSIGN_OR_RETURN(const store::TriggerRow stored, LookUpTrigger(turn.db, store::KeyOf(request)));
  v1::Trigger requested = request.trigger();
  requested.set_job_name(stored.definition.job_name());
  requested.set_job_group(stored.definition.job_group());
  return PutTrigger(turn, requested, /*replace=*/true);
}

absl::StatusOr<v1::UnscheduleTriggerResponse> Apply(Turn& turn,
                                                    const v1::UnscheduleTriggerRequest& request) {
  const Key key = store::KeyOf(request);
  Catalog catalog(turn);
  if (catalog.LoadTriggers(store::FindTriggersByKey(turn.db, {&key, 1})).empty()) {
    return NotFound("trigger", key, turn.db);
  }
  catalog.Unschedule(key, "the trigger was unscheduled");
  v1::UnscheduleTriggerResponse response;
  response.set_job_deleted(catalog.Save().any_deleted);
  return response;
}

absl::StatusOr<Empty> Apply(Turn& turn, const v1::DeleteJobRequest& request) {
  const Key key = store::KeyOf(request);
  RETURN_IF_ERROR(LookUpJob(turn.db, key, store::kNoInput).status());
  // A job with very many triggers goes in steps, so that firing goes on between them.
  constexpr size_t kTriggersAtOnce = 2000;
  std::vector<store::RowId> rows =
      store::FindTriggersOfJobs(turn.db, {&key, 1}, kTriggersAtOnce + 1);
  turn.call_unfinished = rows.size() > kTriggersAtOnce;
  if (turn.call_unfinished) {
    rows.pop_back();
  } else {
    WindDown(turn, {&key, 1});
  }
  Catalog catalog(turn);
  for (const Key& trigger : catalog.LoadTriggers(rows)) catalog.Unschedule(trigger, kJobDeleted);
  if (!catalog.Save().any_deleted && !turn.call_unfinished) store::DeleteJob(turn.db, key);
  return Empty();
}

}  // namespace detent::server
