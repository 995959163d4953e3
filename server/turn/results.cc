#include "server/turn/results.h"

#include <algorithm>
#include <utility>

#include "server/limits.h"
#include "server/turn/catalog.h"
#include "server/turn/endings.h"
#include "server/turn/trigger_rules.h"
#include "store/history.h"
#include "store/job_data.h"

namespace detent::server {
namespace {

using store::AttemptKey;
using store::FireRow;
using store::Key;

// An accepted result that also changes its job or triggers.
struct SideEffect {
  size_t ending;
  const v1::Result* result;
};

Ending EndingFor(FireRow fire, const v1::Result& result) {
  Ending ending{.fire = std::move(fire),
                .error = result.error(),
                .output = result.output(),
                .permanent = result.permanent()};
  switch (result.outcome()) {
    case v1::OUTCOME_SUCCEEDED:
      ending.state = v1::FIRE_STATE_SUCCEEDED;
      break;
    case v1::OUTCOME_DECLINED:
      ending.state = v1::FIRE_STATE_DECLINED;
      break;
    case v1::OUTCOME_INTERRUPTED:
      ending.state = v1::FIRE_STATE_LOST;
      ending.reason = "its worker interrupted it";
      break;
    default:
      ending.state = v1::FIRE_STATE_FAILED;
  }
  return ending;
}

bool ChangesData(const v1::Result& result) {
  return !result.set_job_data().empty() || !result.remove_job_data().empty();
}

void UpdateJobData(Turn& turn, std::span<const SideEffect> effects, std::span<Ending> endings) {
  std::vector<Key> keys;
  for (const auto& [ending, result] : effects) {
    if (ChangesData(*result)) keys.push_back(endings[ending].fire.job);
  }
  store::Jobs jobs = store::LoadJobs(turn.db, keys, store::kAllInput);
  absl::flat_hash_set<const store::JobRow*> changed;
  for (const auto& [ending, result] : effects) {
    const auto stored = jobs.find(endings[ending].fire.job);
    if (!ChangesData(*result) || stored == jobs.end() || !stored->second.unreadable.empty())
      continue;
    v1::Job& job = stored->second.job;
    store::JobData data = job.data();
    store::JobData raw = job.raw_data();
    for (const std::string& key : result->remove_job_data()) {
      data.erase(key);
      raw.erase(key);
    }
    for (const auto& [key, value] : result->set_job_data()) {
      data[key] = value;
      raw.erase(key);
    }
    if (store::SizeOf(data) + store::SizeOf(raw) + job.payload().size() > kMaxJobInputBytes) {
      endings[ending].reason = "the job's data was not changed, because it would exceed 1 MiB";
      continue;
    }
    job.mutable_data()->swap(data);
    job.mutable_raw_data()->swap(raw);
    changed.insert(&stored->second);
  }
  store::UpdateJobs(turn.db, std::vector(changed.begin(), changed.end()));
}

struct TriggerOrder {
  v1::TriggerAction action;
  store::FireId fire;
  Key job;
  Key trigger;
};

std::vector<TriggerOrder> TriggerOrdersIn(std::span<const SideEffect> effects,
                                          std::span<const Ending> endings) {
  std::vector<TriggerOrder> orders;
  for (const auto& [ending, result] : effects) {
    const FireRow& fire = endings[ending].fire;
    if (result->trigger_action() == v1::TRIGGER_ACTION_UNSPECIFIED) continue;
    orders.push_back({result->trigger_action(), fire.key.fire, fire.job, fire.trigger});
  }
  return orders;
}

void ActOnTriggers(Turn& turn, std::span<const TriggerOrder> orders) {
  absl::flat_hash_map<Key, const TriggerOrder*> by_trigger;
  absl::flat_hash_map<Key, const TriggerOrder*> by_job;
  std::vector<Key> trigger_keys;
  std::vector<Key> job_keys;
  for (const TriggerOrder& order : orders) {
    if (order.action >= v1::TRIGGER_ACTION_UNSCHEDULE_ALL) {
      by_job[job_keys.emplace_back(order.job)] = &order;
    } else {
      by_trigger[trigger_keys.emplace_back(order.trigger)] = &order;
    }
  }
  Catalog catalog(turn);
  std::vector<Key> keys = catalog.LoadTriggers(store::FindTriggersByKey(turn.db, trigger_keys));
  std::ranges::move(catalog.LoadTriggers(store::FindTriggersOfJobs(turn.db, job_keys)),
                    std::back_inserter(keys));
  std::vector<store::TriggerRow> in_error;
  for (const Key& key : store::Distinct(keys)) {
    const store::TriggerRow& trigger = *catalog.trigger(key);
    const bool whole_job = by_job.contains(trigger.job());
    const TriggerOrder& order = whole_job ? *by_job[trigger.job()] : *by_trigger[key];
    // The name may have passed to a new trigger while the fire ran.
    const bool fired_it = trigger.job() == order.job && trigger.previous >= order.fire.scheduled;
    if (trigger.state == v1::TRIGGER_STATE_COMPLETE || !(whole_job || fired_it)) continue;
    const std::string asker = "the result of fire " + order.fire.ToString();
    if (order.action == v1::TRIGGER_ACTION_ERROR || order.action == v1::TRIGGER_ACTION_ERROR_ALL) {
      PutInError(turn, in_error.emplace_back(trigger), asker + " asked for the error state");
    } else {
      catalog.Unschedule(key, asker + " unscheduled the trigger");
    }
  }
  store::SaveTriggers(turn.db, in_error);
  catalog.Save();
}

void Acknowledge(const Report& report, bool refused, Deliveries& deliveries) {
  Delivery& delivery = deliveries[report.worker.get()];
  const v1::Result& result = report.result;
  if (report.worker->hello.resumable()) {
    v1::Receipt& receipt = *delivery.response.add_receipts();
    receipt.set_fire_id(result.fire_id());
    receipt.set_attempt(result.attempt());
    receipt.set_refused(refused);
  }
  // An interruption is itself the answer to a stop.
  if (refused && result.outcome() != v1::OUTCOME_INTERRUPTED) {
    v1::Stop& stop = *delivery.response.add_stops();
    stop.set_fire_id(result.fire_id());
    stop.set_attempt(result.attempt());
    stop.set_reason("the attempt is no longer valid, so its result was refused");
  }
}

// A result that matches no attempt may be a repeat of one that another turn stored.
void AcknowledgeUnmatched(Turn& turn, std::span<const Report* const> reports,
                          Deliveries& deliveries) {
  if (reports.empty()) return;
  turn.journal.FlushHistory();
  std::vector<AttemptKey> keys;
  for (const Report* report : reports)
    keys.push_back(AttemptKey::Of(report->result).value_or(AttemptKey()));
  const std::vector<std::string> reporters = store::FindReporters(turn.db, keys);
  for (size_t i = 0; i < reports.size(); ++i) {
    const std::optional<store::Claim>& claim = reports[i]->worker->claim;
    Acknowledge(*reports[i], !claim || reporters[i] != claim->worker_id, deliveries);
  }
}

absl::flat_hash_map<AttemptKey, FireRow> LoadAttempts(Turn& turn, std::span<const AttemptKey> keys,
                                                      std::span<const FireRow* const> remembered) {
  absl::flat_hash_map<AttemptKey, FireRow> fires;
  fires.reserve(keys.size());
  for (FireRow& fire : store::LoadAttempts(turn.db, keys, remembered)) {
    const AttemptKey key = fire.key;
    fires.emplace(key, std::move(fire));
  }
  return fires;
}

}  // namespace

void StoreResults(Turn& turn, std::span<const Report> reports, Deliveries& deliveries) {
  std::vector<AttemptKey> keys;
  std::vector<const FireRow*> remembered;
  keys.reserve(reports.size());
  remembered.reserve(reports.size());
  for (const auto& [worker, result] : reports) {
    const auto held =
        worker->held.find(keys.emplace_back(AttemptKey::Of(result).value_or(AttemptKey())));
    remembered.push_back(held == worker->held.end() ? nullptr : held->second.fire.get());
  }
  absl::flat_hash_map<AttemptKey, FireRow> fires = LoadAttempts(turn, keys, remembered);

  absl::flat_hash_set<std::pair<const Worker*, AttemptKey>> freed;
  std::vector<Ending> endings;
  endings.reserve(fires.size());
  std::vector<SideEffect> effects;
  std::vector<FireRow> stopped;
  std::vector<const Report*> unmatched;
  for (size_t i = 0; i < reports.size(); ++i) {
    const auto& [worker, result] = reports[i];
    if (worker->held.contains(keys[i]) && freed.emplace(worker.get(), keys[i]).second) {
      deliveries[worker.get()].freed.push_back(keys[i]);
    }
    const auto found = fires.find(keys[i]);
    if (found == fires.end() || !worker->claim ||
        found->second.worker_id != worker->claim->worker_id) {
      unmatched.push_back(&reports[i]);
      continue;
    }
    FireRow fire = std::move(found->second);
    fires.erase(found);
    const bool was_stopped = fire.stage == store::Stage::kStopping;
    Acknowledge(reports[i], /*refused=*/was_stopped, deliveries);
    if (was_stopped) {
      stopped.push_back(std::move(fire));
      continue;
    }
    if (!fire.job_deleted &&
        (ChangesData(result) || result.trigger_action() != v1::TRIGGER_ACTION_UNSPECIFIED)) {
      effects.push_back({.ending = endings.size(), .result = &result});
    }
    endings.push_back(EndingFor(std::move(fire), result));
  }

  ConfirmStops(turn, stopped);
  UpdateJobData(turn, effects, endings);
  const std::vector<TriggerOrder> orders = TriggerOrdersIn(effects, endings);
  EndAttemptsUnflushed(turn, endings);
  // Only now, because a job that goes with its last trigger takes its listeners along.
  ActOnTriggers(turn, orders);
  AcknowledgeUnmatched(turn, unmatched, deliveries);
}

void EnforceTimeouts(Turn& turn, std::span<const WorkerPtr> workers, Deliveries& deliveries) {
  std::vector<AttemptKey> overdue;
  std::vector<const FireRow*> remembered;
  for (const WorkerPtr& worker : workers) {
    for (const auto& [key, held] : worker->held) {
      if (held.deadline > turn.now) continue;
      overdue.push_back(key);
      remembered.push_back(held.fire.get());
      deliveries[worker.get()].timed_out.push_back(key);
    }
  }
  std::vector<Ending> endings;
  for (auto& [key, fire] : LoadAttempts(turn, overdue, remembered)) {
    if (fire.stage != store::Stage::kExecuting || !fire.deadline || !fire.start) continue;
    std::string reason =
        "it ran past its timeout of " + absl::FormatDuration(*fire.deadline - *fire.start);
    endings.push_back({.fire = std::move(fire),
                       .state = v1::FIRE_STATE_TIMED_OUT,
                       .reason = std::move(reason),
                       .interrupts = true});
  }
  EndAttempts(turn, endings);
}

}  // namespace detent::server
