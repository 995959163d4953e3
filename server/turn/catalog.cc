#include "server/turn/catalog.h"

#include <algorithm>
#include <utility>

#include "server/turn/trigger_rules.h"
#include "store/fires.h"
#include "store/schedule/preview.h"
#include "store/schedule/proto_time.h"
#include "store/trigger_encoding.h"
#include "store/trigger_search.h"

namespace detent::server {
namespace {

using store::Key;
using store::TriggerRow;

// The last time that the trigger has fired or, once it is gone, has had recorded as passed over.
std::optional<store::SpentTime> LastTimeOf(Turn& turn, const TriggerRow& trigger) {
  const bool complete = trigger.state == v1::TRIGGER_STATE_COMPLETE;
  const absl::Time start = FromProto(store::StartTime(trigger.definition));
  std::optional<absl::Time> last = trigger.previous;
  if (trigger.definition.has_at()) {
    // Its own time, even if a misfire made it fire under another.
    if (complete && start <= turn.now) last = start;
  } else if (const auto timeline = TimelineOf(turn, trigger); timeline.ok()) {
    const absl::Time after =
        std::max(last.value_or(absl::InfinitePast()), turn.now - schedule::kMaxOneOffAge);
    if (const auto passed = timeline->Between(after, turn.now)) last = passed->last;
  }
  if (!last) return std::nullopt;
  return store::SpentTime{.trigger = trigger.key(),
                          .time = *last,
                          .schedule_hash = complete ? trigger.schedule_hash : std::nullopt,
                          .definition_hash = complete ? trigger.definition_hash : std::nullopt};
}

}  // namespace

std::vector<Key> Catalog::LoadJobs(std::span<const Key> keys, size_t input_bytes) {
  store::Jobs loaded = store::LoadJobs(turn_.db, keys, input_bytes);
  std::vector<Key> found;
  found.reserve(loaded.size());
  for (const auto& [key, job] : loaded) found.push_back(key);
  jobs_.merge(loaded);
  return found;
}

std::vector<Key> Catalog::LoadTriggers(std::span<const store::RowId> rows) {
  std::vector<TriggerRow> loaded = store::LoadTriggers(turn_.db, rows);
  std::vector<Key> keys;
  keys.reserve(loaded.size());
  for (TriggerRow& trigger : loaded) {
    keys.push_back(trigger.key());
    triggers_by_job_[trigger.job()].insert(keys.back());
    triggers_.try_emplace(keys.back(), std::move(trigger));
  }
  return keys;
}

void Catalog::LoadTriggerNames(std::span<const store::SpentQuery> names) {
  std::vector<Key> missing;
  for (const store::SpentQuery& name : names) {
    if (!triggers_.contains(name.trigger)) missing.push_back(name.trigger);
  }
  const auto spent_times = store::RequestSpentTimes(turn_.db, names);
  LoadTriggers(store::FindTriggersByKey(turn_.db, missing));
  for (const store::SpentTime& spent : spent_times()) {
    spent_[spent.trigger].emplace(spent.time, spent);
  }
}

const store::JobRow* Catalog::job(const Key& key) const { return Find(jobs_, key); }

const TriggerRow* Catalog::trigger(const Key& key) const {
  const auto found = triggers_.find(key);
  return found == triggers_.end() ? nullptr : &found->second;
}

std::vector<Key> Catalog::LiveTriggersOf(const Key& job) const {
  std::vector<Key> live;
  if (const auto keys = triggers_by_job_.find(job); keys != triggers_by_job_.end()) {
    for (const Key& key : keys->second) {
      if (triggers_.at(key).state != v1::TRIGGER_STATE_COMPLETE) live.push_back(key);
    }
  }
  std::ranges::sort(live);
  return live;
}

Catalog::SpentTimes Catalog::SpentTimesOf(const Key& trigger) const {
  const auto known = spent_.find(trigger);
  SpentTimes times = known == spent_.end() ? SpentTimes() : known->second;
  if (const TriggerRow* holder = this->trigger(trigger)) {
    if (const auto last = LastTimeOf(turn_, *holder)) times[last->time] = *last;
  }
  return times;
}

void Catalog::PutJob(store::JobRow job) {
  Key key = store::KeyOf(job.job);
  const store::JobRow* before = this->job(key);
  // Its triggers move to another lane, at whatever times they have.
  if (before != nullptr && before->job.handler() != job.job.handler()) {
    turn_.NoteDue(absl::UnixEpoch());
  }
  (before == nullptr ? new_jobs_ : changed_jobs_).push_back(key);
  jobs_[std::move(key)] = std::move(job);
}

const TriggerRow& Catalog::PutTrigger(TriggerRow trigger) {
  const Key key = trigger.key();
  Drop(key);
  trigger.row.reset();
  if (Refresh(turn_, trigger, job(trigger.job()))) turn_.NoteDue(trigger.due());
  triggers_by_job_[trigger.job()].insert(key);
  written_triggers_.push_back(key);
  return triggers_[key] = std::move(trigger);
}

void Catalog::SkipOwedTimes(const Key& key, const std::string& reason) {
  const TriggerRow& trigger = triggers_.at(key);
  schedule::Progress progress = trigger.progress;
  if (trigger.state == v1::TRIGGER_STATE_COMPLETE || !progress.next) return;
  const absl::Time next = *progress.next;
  if (next > turn_.now) return;
  const absl::StatusOr<schedule::Timeline> timeline = TimelineOf(turn_, trigger);
  // Of an unreadable trigger, only the next time is known.
  const schedule::TimeRun only_next{.first = next, .last = next, .count = 1};
  const auto owed =
      timeline.ok() ? schedule::PassThrough(*timeline, turn_.now, progress) : only_next;
  turn_.journal.Record(trigger, owed.value_or(only_next), v1::FIRE_STATE_SKIPPED, reason);
}

void Catalog::Unschedule(const Key& key, const std::string& reason) {
  SkipOwedTimes(key, reason);
  if (const TriggerRow& trigger = triggers_.at(key); trigger.state != v1::TRIGGER_STATE_COMPLETE) {
    turn_.journal.Announce(trigger, v1::TRIGGER_CHANGE_UNSCHEDULED, reason);
  }
  Retire(key);
}

void Catalog::Retire(const Key& key) {
  const TriggerRow& trigger = triggers_.at(key);
  if (const auto last = LastTimeOf(turn_, trigger)) Remember(*last);
  shrunk_jobs_.push_back(trigger.job());
  Drop(key);
}

void Catalog::Drop(const Key& key) {
  const auto held = triggers_.find(key);
  if (held == triggers_.end()) return;
  const TriggerRow& trigger = held->second;
  if (trigger.row) dropped_rows_.push_back(*trigger.row);
  if (trigger.due() <= turn_.now) turn_.released_jobs.insert(trigger.job());
  triggers_by_job_[trigger.job()].erase(key);
  triggers_.erase(held);
}

void Catalog::Remember(const store::SpentTime& spent) {
  spent_[spent.trigger][spent.time] = spent;
  unsaved_spent_.emplace(spent.trigger, spent.time);
}

void Catalog::AddTo(Footprint& footprint) const {
  for (const auto* jobs : {&new_jobs_, &changed_jobs_, &shrunk_jobs_}) footprint.AddJobs(*jobs);
  for (const auto& [key, time] : unsaved_spent_) footprint.AddTrigger(key);
  for (const Key& key : written_triggers_) {
    footprint.AddTrigger(key);
    if (const TriggerRow* written = trigger(key)) footprint.AddJobs({{written->job()}});
  }
}

store::UnusedJobs Catalog::Save() {
  if (turn_.footprint) AddTo(*turn_.footprint);
  // First, because changing a job's handler moves its triggers' rows.
  store::DeleteTriggers(turn_.db, dropped_rows_);

  std::vector<Key> limited;
  const auto rows_of = [&](const std::vector<Key>& keys) {
    std::vector<const store::JobRow*> rows;
    for (const Key& key : store::Distinct(keys)) {
      rows.push_back(&jobs_.at(key));
      if (store::RunLimit(rows.back()->job) > 0) limited.push_back(key);
    }
    return rows;
  };
  store::InsertJobs(turn_.db, rows_of(new_jobs_));
  store::UpdateJobs(turn_.db, rows_of(changed_jobs_));
  store::MarkExclusive(turn_.db, limited);
  turn_.released_jobs.insert(changed_jobs_.begin(), changed_jobs_.end());

  std::vector<const TriggerRow*> written;
  for (const Key& key : store::Distinct(written_triggers_)) {
    const auto trigger = triggers_.find(key);
    if (trigger == triggers_.end()) continue;
    trigger->second.definition.set_handler(jobs_.at(trigger->second.job()).job.handler());
    written.push_back(&trigger->second);
  }
  store::InsertTriggers(turn_.db, written);

  std::vector<store::SpentTime> spent;
  spent.reserve(unsaved_spent_.size());
  for (const auto& [key, time] : unsaved_spent_) spent.push_back(spent_.at(key).at(time));
  store::SaveSpentTimes(turn_.db, spent, turn_.now);
  return store::DeleteUnusedJobs(turn_.db, store::Distinct(shrunk_jobs_));
}

}  // namespace detent::server
