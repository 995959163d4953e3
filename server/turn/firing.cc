#include "server/turn/firing.h"

#include <fmt/format.h>

#include <algorithm>
#include <queue>
#include <tuple>
#include <utility>

#include "server/limits.h"
#include "server/turn/endings.h"
#include "server/turn/new_fire.h"
#include "server/turn/trigger_rules.h"
#include "store/quartz/ownership.h"
#include "store/schedule/proto_time.h"

namespace detent::server {
namespace {

using store::FireRow;
using store::Key;
using store::TriggerRow;

constexpr size_t kFiringBytes = 8 * kMiB;

struct Candidate {
  absl::Time due;
  int32_t priority = 0;
  bool is_trigger = false;
  size_t index = 0;

  // Whether this one fires after `other`.
  bool operator<(const Candidate& other) const {
    return std::tie(other.due, priority, other.is_trigger, other.index) <
           std::tie(due, other.priority, is_trigger, index);
  }
};

class Firing {
 public:
  Firing(Turn& turn, Seating& seating, Deliveries& deliveries, std::vector<FireRow> pending)
      : turn_(turn), seating_(seating), deliveries_(deliveries), pending_(std::move(pending)) {}

  Fired Run(std::span<const store::DueTrigger> due) {
    Load(due);
    turn_.pauses.Prefetch(triggers_);
    for (size_t i = 0; i < triggers_.size(); ++i) Consider(i);
    for (size_t i = 0; i < pending_.size(); ++i) {
      queue_.push({pending_[i].start.value_or(turn_.now), pending_[i].priority, false, i});
    }
    started_.reserve(queue_.size());
    while (!queue_.empty() && started_.size() + seated_.size() < kFiringBatch &&
           bytes_ < kFiringBytes) {
      const Candidate next = queue_.top();
      queue_.pop();
      next.is_trigger ? TryTrigger(next.index) : TryPending(pending_[next.index]);
    }
    StartPending();
    Save();
    result_.backlog = !queue_.empty();
    return std::move(result_);
  }

 private:
  void Load(std::span<const store::DueTrigger> due) {
    std::vector<store::RowId> rows;
    std::vector<Key> keys;
    for (const store::DueTrigger& trigger : due) {
      rows.push_back(trigger.row);
      keys.push_back(trigger.job);
    }
    const auto triggers = store::RequestTriggers(turn_.db, rows);
    for (const FireRow& fire : pending_) {
      if (fire.exclusive) keys.push_back(fire.job);
    }
    const store::Later<store::Jobs> jobs = store::RequestJobs(turn_.db, keys, kFiringBytes);
    // The database writes the history while this node reads the answers and works out the fires.
    turn_.journal.FlushHistory();
    triggers_ = triggers();
    courses_.resize(triggers_.size());
    refreshed_.resize(triggers_.size());
    jobs_ = jobs();
    std::erase_if(keys, [&](const Key& key) {
      const store::JobRow* job = Find(jobs_, key);
      return job != nullptr && store::RunLimit(job->job) == 0;
    });
    runs_ = store::CountRuns(turn_.db, store::Distinct(keys));
  }

  void Consider(size_t index) {
    const TriggerRow& trigger = triggers_[index];
    // A damaged row may be due without a next time.
    queue_.push({std::min(trigger.due(), turn_.now), trigger.definition.priority(), true, index});
  }

  void TryTrigger(size_t index) {
    TriggerRow& trigger = triggers_[index];
    const Key job_key = trigger.job();
    const store::JobRow* stored = Find(jobs_, job_key);
    if (stored != nullptr && !stored->has_input) {
      bytes_ = kFiringBytes;
      return;
    }
    std::optional<Course>& course = courses_[index];
    if (!refreshed_[index]) {
      refreshed_[index] = true;
      NoteTakeOver(trigger);
      course = Refresh(turn_, trigger, stored);
    }
    if (!course || trigger.due() > turn_.now) return;

    const v1::Job& job = stored->job;
    const int limit = store::RunLimit(job);
    if (limit > 0 && runs_[job_key] >= limit) {
      YieldToRun(trigger, *course, job);
      return;
    }
    if (!seating_.HasRoom(trigger.definition.handler())) return;
    if (SettleLateness(turn_, trigger, *course)) {
      Fire(trigger, *course, job);
      if (limit > 0) ++runs_[job_key];
    } else {
      AwaitNextTime(turn_, trigger, *course);
    }
    if (trigger.due() <= turn_.now) Consider(index);
  }

  void NoteTakeOver(const TriggerRow& trigger) {
    if (trigger.state != v1::TRIGGER_STATE_ACQUIRED || trigger.acquired_by == turn_.node.id) return;
    if (trigger.due() + store::kTakeOverAfter > turn_.now) return;
    turn_.warnings.push_back(
        fmt::format("repaired trigger {}, which was left ACQUIRED by node \"{}\" past its time",
                    trigger.key().Quoted(), trigger.acquired_by));
  }

  void YieldToRun(TriggerRow& trigger, const Course& course, const v1::Job& job) {
    if (job.overlap() == v1::OVERLAP_REPLACE) replaced_jobs_.push_back(trigger.job());
    if (job.overlap() != v1::OVERLAP_SKIP) {
      blocked_by_trigger_.push_back(trigger.job());
      first_blocked_ = std::min(first_blocked_, trigger.progress.next.value_or(turn_.now));
      return;
    }
    const absl::Time until = UndelayedNow(turn_, trigger, course);
    if (const auto times = schedule::PassThrough(course.timeline, until, trigger.progress)) {
      turn_.journal.Record(trigger, *times, v1::FIRE_STATE_SKIPPED,
                           "a run of the job was still going, and its overlap is OVERLAP_SKIP");
    }
    AwaitNextTime(turn_, trigger, course);
  }

  void Fire(TriggerRow& trigger, const Course& course, const v1::Job& job) {
    const absl::Time scheduled = trigger.progress.next.value_or(turn_.now);
    store::FireInput input = InputForTrigger(job, trigger.definition);
    const absl::Time due = trigger.due();
    // A trigger that repeats must not add to one trace for ever.
    if (!trigger.traceparent.empty() && (!trigger.previous || trigger.definition.has_at()))
      input.set_traceparent(trigger.traceparent);
    if (trigger.previous) *input.mutable_previous_fire_time() = ToProto(*trigger.previous);
    trigger.previous = scheduled;
    schedule::Advance(course.timeline, trigger.progress);
    if (trigger.progress.next) *input.mutable_next_fire_time() = ToProto(*trigger.progress.next);

    FireRow fire = NewFire(turn_, trigger.job(), v1::FIRE_ORIGIN_SCHEDULE, scheduled, input);
    fire.start = due;
    fire.trigger = trigger.key();
    fire.recovering = fire.trigger.group == store::kRecoveryGroup;
    fire.handler = trigger.definition.handler();
    fire.priority = trigger.definition.priority();
    bytes_ += fire.input_size;
    const Seating::Seat seat = *seating_.Take(fire.handler, /*isolated=*/false);
    Start(std::move(fire), std::move(input), seat);
    AwaitNextTime(turn_, trigger, course);
  }

  void TryPending(FireRow& fire) {
    const store::JobRow* job = Find(jobs_, fire.job);
    const int limit = !fire.exclusive ? 0 : job != nullptr ? store::RunLimit(job->job) : 1;
    if (limit > 0 && runs_[fire.job] >= limit) {
      blocked_by_fire_.push_back(fire.job);
      return;
    }
    const Seating::Seat* seat = seating_.Take(fire.handler, fire.isolated);
    if (seat == nullptr) return;
    if (limit > 0) ++runs_[fire.job];
    bytes_ += fire.input_size;
    seated_.push_back(&fire);
    seats_.push_back(*seat);
  }

  void StartPending() {
    store::LoadInputs(turn_.db, seated_);
    std::vector<store::RowId> rows;
    for (size_t i = 0; i < seated_.size(); ++i) {
      store::FireInput input = ReadInput(*seated_[i]);
      if (input.job().handler().empty()) {
        unreadable_.push_back({.fire = std::move(*seated_[i]),
                               .state = v1::FIRE_STATE_FAILED,
                               .reason = "its stored data cannot be read"});
        continue;
      }
      rows.push_back(seated_[i]->row);
      Start(std::move(*seated_[i]), std::move(input), seats_[i]);
    }
    store::DeleteFires(turn_.db, rows);
  }

  void Start(FireRow fire, store::FireInput input, const Seating::Seat& seat) {
    fire.stage = store::Stage::kExecuting;
    fire.worker_id = seat.worker->claim.value_or(store::Claim()).worker_id;
    turn_.journal.tally().Started(fire, turn_.now);
    fire.start = turn_.now;
    if (input.job().has_timeout()) fire.deadline = turn_.now + FromProto(input.job().timeout());
    Delivery& delivery = deliveries_[seat.worker];
    *delivery.response.add_fires() = MessageFor(fire, std::move(input));
    takers_.push_back(&delivery);
    delivery.last_served = std::max(delivery.last_served, seat.last_served);
    turn_.journal.Announce(fire);
    started_.push_back(std::move(fire));
  }

  // The workers' records get the fires now, and their addresses once the database has answered.
  void Remember(store::Later<std::vector<store::RowId>> addresses) {
    std::vector<std::shared_ptr<FireRow>> fires(started_.size());
    for (size_t i = 0; i < started_.size(); ++i) {
      const store::AttemptKey key = started_[i].key;
      fires[i] = takers_[i]->taken.emplace_back(key, HeldFor(std::move(started_[i]))).second.fire;
    }
    result_.note_addresses = [addresses = std::move(addresses), fires = std::move(fires)] {
      const std::vector<store::RowId> rows = addresses();
      for (size_t i = 0; i < fires.size(); ++i) fires[i]->row = rows.at(i);
    };
  }

  void Save() {
    std::vector<TriggerRow> changed;
    changed.reserve(triggers_.size());
    for (size_t i = 0; i < triggers_.size(); ++i) {
      if (!refreshed_[i]) continue;
      if (triggers_[i].state == v1::TRIGGER_STATE_WAITING) turn_.NoteDue(triggers_[i].due());
      changed.push_back(std::move(triggers_[i]));
    }
    store::SaveTriggers(turn_.db, changed);
    Remember(store::InsertFires(turn_.db, started_, turn_.node.id));
    EndAttempts(turn_, unreadable_);
    store::BlockDueTriggers(turn_.db, store::Distinct(blocked_by_trigger_), first_blocked_,
                            turn_.now);
    store::BlockDueFires(turn_.db, store::Distinct(blocked_by_fire_), turn_.now);

    std::vector<Ending> replaced;
    for (FireRow& fire : store::LoadFires(
             turn_.db,
             store::FindExecutingFiresOfJobs(turn_.db, store::Distinct(replaced_jobs_)))) {
      replaced.push_back({.fire = std::move(fire),
                          .state = v1::FIRE_STATE_CANCELLED,
                          .reason = "a newer run replaces it",
                          .interrupts = true});
    }
    EndAttempts(turn_, replaced);
    // A job at its limit has no room to give to what is blocked.
    for (const auto& [key, runs] : runs_) {
      const store::JobRow* job = Find(jobs_, key);
      if (job != nullptr && runs >= store::RunLimit(job->job)) turn_.released_jobs.erase(key);
    }
  }

  Turn& turn_;
  Seating& seating_;
  Deliveries& deliveries_;
  std::vector<TriggerRow> triggers_;
  std::vector<FireRow> pending_;
  // For each trigger.
  std::vector<std::optional<Course>> courses_;
  std::vector<bool> refreshed_;

  store::Jobs jobs_;
  // Of the jobs that have a limit.
  absl::flat_hash_map<Key, int> runs_;
  std::priority_queue<Candidate> queue_;
  size_t bytes_ = 0;
  Fired result_;

  // The fires that have been handed out, and to whom.
  std::vector<FireRow> started_;
  std::vector<Delivery*> takers_;
  // Pending fires that have a slot, and those slots.
  std::vector<FireRow*> seated_;
  std::vector<Seating::Seat> seats_;
  std::vector<Ending> unreadable_;
  std::vector<Key> blocked_by_trigger_;
  absl::Time first_blocked_ = absl::InfiniteFuture();
  std::vector<Key> blocked_by_fire_;
  std::vector<Key> replaced_jobs_;
};

}  // namespace

Fired FireDue(Turn& turn, Seating& seating, std::span<const store::Lane> lanes,
              std::span<const Key> preemptible_jobs, Deliveries& deliveries) {
  const auto due_fires = store::RequestDueFires(turn.db, lanes, turn.now, kFiringBatch);
  std::vector<store::DueTrigger> due =
      store::FindDueTriggers(turn.db, lanes, turn.node.id, turn.now, kFiringBatch);
  const bool full = due.size() == kFiringBatch;
  for (store::DueTrigger& next : store::FindNextTriggers(turn.db, preemptible_jobs)) {
    if (next.due <= turn.now && std::ranges::count(due, next.row, &store::DueTrigger::row) == 0)
      due.push_back(std::move(next));
  }
  std::vector<FireRow> pending = store::LoadFires(turn.db, due_fires());
  if (due.empty() && pending.empty()) return {};
  Fired fired = Firing(turn, seating, deliveries, std::move(pending)).Run(due);
  fired.backlog = fired.backlog || full || std::ranges::any_of(lanes, [&](const store::Lane& lane) {
                    return !seating.HasRoom(lane.handler);
                  });
  return fired;
}

}  // namespace detent::server
