#include "server/turn/manifest_jobs.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "server/status_macros.h"
#include "server/turn/catalog.h"
#include "server/turn/field_changes.h"
#include "server/turn/fingerprint.h"
#include "server/turn/job_plan.h"
#include "server/turn/trigger_plan.h"
#include "server/turn/views.h"
#include "store/listeners.h"
#include "store/trigger_search.h"

namespace detent::server {
namespace {

using store::JobRow;
using store::Key;
using store::ListedTrigger;
using store::ManifestItem;
using store::TriggerRow;

constexpr int kMostTriggerChangesShown = 100;

store::ItemKey JobItem(Key key) { return {v1::ITEM_KIND_JOB, std::move(key)}; }

// Null if `job` is, or does not list the trigger.
const ListedTrigger* FindListed(const ManifestItem* job, const Key& trigger) {
  if (job == nullptr) return nullptr;
  const int64_t hash = Fingerprint(trigger);
  const auto found = std::ranges::lower_bound(job->triggers, hash, {}, &ListedTrigger::name_hash);
  return found != job->triggers.end() && found->name_hash == hash ? &*found : nullptr;
}

// Null once the job's change shows enough of them.
v1::ItemChange* AddTriggerChange(const Key& trigger, v1::ItemAction action, v1::ItemChange& job) {
  if (job.action() == v1::ITEM_ACTION_CREATED) return nullptr;
  job.set_action(v1::ITEM_ACTION_UPDATED);
  if (job.triggers_size() == kMostTriggerChangesShown) return nullptr;
  return &(*job.add_triggers() = ChangeOf({v1::ITEM_KIND_TRIGGER, trigger}, action));
}

void AddTriggerFields(const TriggerRow& live, const v1::Trigger& requested, const TriggerPlan& plan,
                      v1::ItemChange& change) {
  v1::Trigger before = live.definition;
  v1::Trigger after = plan.trigger.definition;
  for (v1::Trigger* side : {&before, &after}) {
    side->clear_handler();
    side->clear_raw_data();
  }
  AddFieldChanges(before, after, change);
  // A new schedule without a start time starts now, which goes without saying.
  const auto start = std::ranges::find(change.fields(), "start_time", &v1::FieldChange::path);
  if (!requested.has_start_time() && change.fields_size() > 1 && start != change.fields().end()) {
    change.mutable_fields()->erase(start);
  }
}

class JobApplier {
 public:
  JobApplier(Turn& turn, const v1::ApplyRequest& request, ManifestLedger& ledger)
      : turn_(turn), request_(request), ledger_(ledger), catalog_(turn) {}

  absl::StatusOr<AppliedJobs> Run() {
    Load();
    // Removals come first, so that a trigger's name can pass from one job to another.
    PruneJobs();
    std::vector<v1::ItemChange> changes;
    changes.reserve(request_.jobs_size());
    for (const v1::ManifestJob& entry : request_.jobs()) changes.push_back(RemoveTriggers(entry));
    for (int i = 0; i < request_.jobs_size(); ++i) {
      const absl::Status status = Define(request_.jobs(i), std::move(changes[i]));
      if (!status.ok()) return Prefixed(fmt::format("jobs[{}].", i), status);
    }
    catalog_.Save();
    store::DeletePrunedJobs(turn_.db, applied_.pruned);
    return std::move(applied_);
  }

 private:
  void Load() {
    std::vector<Key> jobs;
    std::vector<store::SpentQuery> names;
    absl::flat_hash_set<Key> bare;
    for (const v1::ManifestJob& entry : request_.jobs()) {
      const Key& key = jobs.emplace_back(store::KeyOf(entry.job()));
      for (const v1::Trigger& trigger : entry.triggers()) names.push_back(NameOf(trigger));
      if (!entry.triggers().empty()) continue;
      const ManifestItem* before = ledger_.Before(JobItem(key));
      if (before == nullptr || before->triggers.empty()) bare.insert(key);
    }
    std::vector<Key> found = catalog_.LoadJobs(jobs, store::kAllInput);
    // Programs may have added any number of triggers to such a job, and none is touched.
    std::erase_if(found, [&](const Key& key) {
      return bare.contains(key) && catalog_.job(key)->job.durable();
    });
    catalog_.LoadTriggers(store::FindTriggersOfJobs(turn_.db, found));
    catalog_.LoadTriggerNames(names);
  }

  // Empty if the job is still as the set left it.
  std::string ChangedSince(const ManifestItem& item) {
    const Key& key = item.key.second;
    if (catalog_.job(key)->definition_hash.value_or(0) != item.definition_hash) {
      return kRedefinedElsewhere;
    }
    for (const Key& trigger : catalog_.LiveTriggersOf(key)) {
      const ListedTrigger* listed = FindListed(&item, trigger);
      if (listed == nullptr ||
          listed->stored_hash != catalog_.trigger(trigger)->schedule_hash.value_or(0)) {
        return fmt::format("its trigger {} was defined by other means", trigger.Quoted());
      }
    }
    return "";
  }

  void PruneJobs() {
    const std::vector<ManifestLedger::Dropped> dropped = ledger_.DroppedOf(v1::ITEM_KIND_JOB);
    std::vector<Key> keys;
    for (const ManifestLedger::Dropped& job : dropped) keys.push_back(job.item->key.second);
    const std::vector<Key> found = catalog_.LoadJobs(keys, store::kNoInput);
    absl::flat_hash_map<Key, std::vector<Key>> triggers;
    if (request_.prune()) {
      for (Key& trigger : catalog_.LoadTriggers(store::FindTriggersOfJobs(turn_.db, found))) {
        triggers[catalog_.trigger(trigger)->job()].push_back(std::move(trigger));
      }
    }
    std::vector<Key> listeners = store::FindListenersUsing(turn_.db, keys);
    absl::flat_hash_map<Key, Key> listed_users;
    for (const v1::JobListener& listener : request_.listeners()) {
      listed_users[store::JobKeyOf(listener)] = store::KeyOf(listener);
      listed_users[store::TargetOf(listener)] = store::KeyOf(listener);
    }
    for (size_t i = 0; i < keys.size(); ++i) {
      const ManifestItem& item = *dropped[i].item;
      if (catalog_.job(keys[i]) == nullptr) {
        ledger_.Forget(item.key);
        continue;
      }
      const Key& user = listed_users.try_emplace(keys[i], listeners[i]).first->second;
      std::string reason = dropped[i].kept_because;
      if (reason.empty()) reason = ChangedSince(item);
      if (reason.empty() && !user.name.empty()) reason = "listener " + user.Quoted() + " uses it";
      reason.empty() ? PruneJob(item.key, triggers[keys[i]]) : ledger_.Keep(item.key, reason);
    }
  }

  void PruneJob(const store::ItemKey& job, const std::vector<Key>& triggers) {
    for (const Key& trigger : triggers) catalog_.Unschedule(trigger, kJobDeleted);
    applied_.pruned.push_back(job.second);
    ledger_.Prune(job);
  }

  // Begins the job's change, which is a creation unless the job is in use.
  v1::ItemChange RemoveTriggers(const v1::ManifestJob& entry) {
    const store::ItemKey key = JobItem(store::KeyOf(entry.job()));
    const JobRow* stored = catalog_.job(key.second);
    const std::vector<Key> live = catalog_.LiveTriggersOf(key.second);
    const bool in_use = stored != nullptr && (stored->job.durable() || !live.empty());
    v1::ItemChange change =
        ChangeOf(key, in_use ? v1::ITEM_ACTION_UNSPECIFIED : v1::ITEM_ACTION_CREATED);
    const ManifestItem* before = ledger_.Before(key);
    // Beside the schedule that it replaces, a job's first listed one would make it run twice.
    const bool takes_over = before == nullptr && !entry.triggers().empty();
    for (const Key& trigger : Omitted(live, entry.triggers())) {
      if (takes_over || FindListed(before, trigger) != nullptr) {
        catalog_.Unschedule(trigger, "the job's manifest no longer has this trigger");
        AddTriggerChange(trigger, v1::ITEM_ACTION_DELETED, change);
      } else if (!entry.triggers().empty()) {
        ledger_.Keep({v1::ITEM_KIND_TRIGGER, trigger},
                     fmt::format("it was added to job {} by other means", key.second.Quoted()));
      }
    }
    return change;
  }

  // Adds the trigger to `item` and `change`, and its plan to `plans` if there is anything to do.
  absl::Status PlanOne(const v1::Trigger& requested, int64_t job_hash, ManifestItem& item,
                       v1::ItemChange& change, std::vector<TriggerPlan>& plans) {
    const Key key = store::KeyOf(requested);
    const int64_t hash = ScheduleFingerprint(requested);
    const ListedTrigger* listed = FindListed(ledger_.Before(item.key), key);
    std::optional<absl::Time> since;
    if (listed != nullptr && listed->listed_hash == hash) since = listed->since;
    ASSIGN_OR_RETURN(TriggerPlan plan,
                     PlanListedTrigger(turn_, catalog_, requested, job_hash, since));
    const TriggerRow* live = LiveTrigger(catalog_, key);
    const bool kept = plan.kind == TriggerPlan::Kind::kKeep;
    item.triggers.push_back({.name_hash = Fingerprint(key),
                             .listed_hash = hash,
                             .stored_hash = (kept ? *live : plan.trigger).schedule_hash.value_or(0),
                             .since = since.value_or(turn_.now)});
    if (kept || plan.kind == TriggerPlan::Kind::kFinished) return absl::OkStatus();
    v1::ItemChange* shown = AddTriggerChange(
        key, live != nullptr ? v1::ITEM_ACTION_UPDATED : v1::ITEM_ACTION_CREATED, change);
    if (shown != nullptr && live != nullptr) AddTriggerFields(*live, requested, plan, *shown);
    plans.push_back(std::move(plan));
    return absl::OkStatus();
  }

  absl::Status Define(const v1::ManifestJob& entry, v1::ItemChange change) {
    const v1::Job& job = entry.job();
    const Key key = store::KeyOf(job);
    const int64_t hash = Fingerprint(job);
    const bool in_use = change.action() != v1::ITEM_ACTION_CREATED;
    ManifestItem item{.key = JobItem(key)};
    std::vector<TriggerPlan> plans;
    for (int i = 0; i < entry.triggers_size(); ++i) {
      const absl::Status status = PlanOne(entry.triggers(i), hash, item, change, plans);
      if (!status.ok()) return Prefixed(fmt::format("triggers[{}].", i), status);
    }

    const JobRow* stored = catalog_.job(key);
    const bool defines_job =
        in_use ? !JobDifferences(*stored, job, hash).empty() : !plans.empty() || job.durable();
    if (defines_job && in_use) {
      change.set_action(v1::ITEM_ACTION_UPDATED);
      AddFieldChanges(DefinitionOf(*stored), job, change);
    } else if (!defines_job && !in_use) {
      change.clear_action();
    }
    if (defines_job) catalog_.PutJob(Redefined(turn_, stored, in_use, job, hash));
    stored = catalog_.job(key);
    for (TriggerPlan& plan : plans) ApplyPlan(turn_, catalog_, std::move(plan), stored->job);
    if (stored != nullptr) item.definition_hash = stored->definition_hash.value_or(0);
    if (!job.durable() && catalog_.LiveTriggersOf(key).empty()) applied_.finished.insert(key);
    std::ranges::sort(item.triggers, {}, &ListedTrigger::name_hash);
    ledger_.List(std::move(item), std::move(change));
    return absl::OkStatus();
  }

  Turn& turn_;
  const v1::ApplyRequest& request_;
  ManifestLedger& ledger_;
  Catalog catalog_;
  AppliedJobs applied_;
};

}  // namespace

absl::StatusOr<AppliedJobs> ApplyJobs(Turn& turn, const v1::ApplyRequest& request,
                                      ManifestLedger& ledger) {
  return JobApplier(turn, request, ledger).Run();
}

}  // namespace detent::server
