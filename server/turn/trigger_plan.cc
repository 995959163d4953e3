#include "server/turn/trigger_plan.h"

#include <fmt/format.h>

#include <utility>

#include "server/status_macros.h"
#include "server/turn/fingerprint.h"
#include "server/turn/trigger_rules.h"
#include "server/turn/views.h"
#include "store/job_data.h"
#include "store/schedule/compile.h"
#include "store/schedule/preview.h"
#include "store/schedule/proto_time.h"

namespace detent::server {
namespace {

using Kind = TriggerPlan::Kind;
using store::TriggerRow;

// `requested` as it would stand if it were the stored trigger's definition.
v1::Trigger AsStored(const TriggerRow& requested, const TriggerRow& stored) {
  v1::Trigger comparable = requested.definition;
  const v1::Trigger& old = stored.definition;
  comparable.set_handler(old.handler());
  store::KeepRawData(old, comparable);
  // A misfire rule may since have rewritten the start and the repeat count.
  const bool same_simple = stored.schedule_hash == requested.schedule_hash && old.has_simple() &&
                           comparable.simple().has_interval();
  if (same_simple && old.simple().has_repeat_count()) {
    comparable.mutable_simple()->set_repeat_count(old.simple().repeat_count());
  }
  if (old.has_start_time() && !comparable.has_at() &&
      (same_simple || !comparable.has_start_time())) {
    *comparable.mutable_start_time() = old.start_time();
  }
  // A single fire without a start time is stored as `at` the moment of the call.
  if (old.has_at() && stored.schedule_hash == requested.schedule_hash) {
    *comparable.mutable_at() = old.at();
  }
  return comparable;
}

// Returns whether the schedule is the same, and if so completes the plan.
bool PlanAgainstLive(const TriggerRow& live, TriggerPlan& plan) {
  v1::Trigger comparable = AsStored(plan.trigger, live);
  plan.differences = live.unreadable.empty() ? Differences(live.definition, comparable)
                                             : "the stored one cannot be read";
  const bool submitted_alike =
      !live.schedule_hash || live.schedule_hash == plan.trigger.schedule_hash;
  if (!submitted_alike && plan.differences.empty()) {
    plan.differences = "start_time is given in only one of them";
  }
  if (!submitted_alike || !live.unreadable.empty() ||
      ScheduleFingerprint(live.definition) != ScheduleFingerprint(comparable)) {
    return false;
  }
  TriggerRow kept = live;
  kept.definition = std::move(comparable);
  kept.schedule_hash = plan.trigger.schedule_hash;
  kept.definition_hash = plan.trigger.definition_hash;
  plan.trigger = std::move(kept);
  plan.kind = plan.differences.empty() ? Kind::kKeep : Kind::kAdjust;
  return true;
}

bool OneOffHasFired(Turn& turn, const store::Key& key, absl::Time at,
                    const Catalog::SpentTimes& spent) {
  if (spent.empty() || at > spent.rbegin()->first) return false;
  // Only a repeating trigger's last time is in `spent`. Without its history, assume the worst.
  return spent.contains(at) || at < turn.now - turn.node.history_retention ||
         store::HasFired(turn.db, key, at);
}

// Whether the live trigger owes exactly one time, which the new schedule has too. Replacing a
// trigger just as it comes due then does not cost that run.
bool CanContinue(Turn& turn, const TriggerRow& live, TriggerRow& trigger) {
  schedule::Progress progress = live.progress;
  const std::optional<absl::Time> owed = progress.next;
  const absl::StatusOr<schedule::Timeline> old_timeline = TimelineOf(turn, live);
  if (!owed || *owed > turn.now || !old_timeline.ok()) return false;
  schedule::Advance(*old_timeline, progress);
  if (progress.next && *progress.next <= turn.now) return false;

  TriggerRow backdated = trigger;
  if (!backdated.definition.has_start_time() && backdated.definition.has_cron()) {
    *backdated.definition.mutable_start_time() = ToProto(*owed);
  }
  const absl::StatusOr<schedule::Timeline> timeline = TimelineOf(turn, backdated);
  if (!timeline.ok() || timeline->First(*owed) != owed) return false;
  backdated.progress = schedule::Begin(*timeline, *owed);
  trigger = std::move(backdated);
  return true;
}

absl::Status FindFirstTime(Turn& turn, const Catalog::SpentTimes& spent, TriggerRow& trigger) {
  v1::Trigger& definition = trigger.definition;
  // A schedule that starts "now" must not lose its first time to a predecessor's last.
  if (!definition.has_at() && !definition.has_start_time() && spent.contains(turn.now)) {
    *definition.mutable_start_time() = ToProto(turn.now + absl::Milliseconds(1));
  }
  ASSIGN_OR_RETURN(const schedule::Timeline timeline, TimelineOf(turn, trigger));
  trigger.progress =
      schedule::BeginNew(timeline, schedule::CompileMisfirePolicy(definition), turn.now);
  if (!definition.has_at() && !spent.empty() && trigger.progress.next &&
      *trigger.progress.next <= spent.rbegin()->first) {
    schedule::Seek(timeline, spent.rbegin()->first + absl::Milliseconds(1), trigger.progress);
  }
  if (timeline.is_one_off() && timeline.start() < turn.now - schedule::kMaxOneOffAge) {
    return absl::InvalidArgumentError(
        fmt::format("{}: {} is more than 30 days in the past; check the year and the unit",
                    definition.has_at() ? "at" : "start_time", Rfc3339(timeline.start())));
  }
  if (!definition.has_at()) *definition.mutable_start_time() = ToProto(timeline.start());
  return absl::OkStatus();
}

absl::Status NeverFires(const v1::Trigger& trigger) {
  const auto* schedule = v1::Trigger::descriptor()->FindFieldByNumber(trigger.schedule_case());
  const bool has_calendar = !trigger.calendar_name().empty();
  return absl::InvalidArgumentError(fmt::format(
      "{}: {} would never fire, because it has no time left that is after its start_time and the "
      "present{}{}; change the schedule or its limits",
      trigger.has_cron() ? "cron.expression" : schedule->name(),
      trigger.has_cron() ? '"' + trigger.cron().expression() + '"' : "the trigger",
      trigger.has_end_time() ? " and before its end_time" : "",
      has_calendar ? " and that calendar \"" + trigger.calendar_name() + "\" lets through" : ""));
}

absl::StatusOr<TriggerPlan> PlanWithHashes(Turn& turn, const Catalog& catalog,
                                           const v1::Trigger& requested, int64_t schedule_hash,
                                           int64_t job_hash, bool replace) {
  const auto [key, at] = NameOf(requested);
  TriggerPlan plan{.trigger = {.definition = requested,
                               .schedule_hash = schedule_hash,
                               .definition_hash = Fingerprint(requested, job_hash),
                               .traceparent = std::string(turn.traceparent)}};
  TriggerRow& trigger = plan.trigger;
  const TriggerRow* live = LiveTrigger(catalog, key);
  if (live != nullptr && live->job() != trigger.job()) {
    return absl::AlreadyExistsError(
        fmt::format("name: trigger {} belongs to job {}; choose another name or group",
                    key.Quoted(), live->job().Quoted()));
  }

  const absl::Status calendar =
      Prefixed("calendar_name: ", turn.calendars.Get(requested.calendar_name()).status());
  if (live != nullptr && calendar.ok() && PlanAgainstLive(*live, plan)) return plan;

  const Catalog::SpentTimes spent = catalog.SpentTimesOf(key);
  const auto finished_at = [&](absl::Time time) {
    plan.kind = Kind::kFinished;
    plan.spent = time;
    return std::move(plan);
  };
  if (live == nullptr && !spent.empty()) {
    plan.name_was_used = true;
    const auto last = at ? spent.find(*at) : std::prev(spent.end());
    const bool same_job = replace && catalog.job(trigger.job()) != nullptr;
    if (last != spent.end() &&
        (last->second.definition_hash == trigger.definition_hash ||
         (same_job && last->second.schedule_hash == trigger.schedule_hash))) {
      return finished_at(last->first);
    }
  }
  RETURN_IF_ERROR(calendar);
  if (at && OneOffHasFired(turn, key, *at, spent)) {
    if (replace && live == nullptr) return finished_at(*at);
    return absl::AlreadyExistsError(
        fmt::format("at: a different trigger named {} has already had the time {}, and no time "
                    "fires twice; choose another time or name",
                    key.Quoted(), Rfc3339(*at)));
  }
  if (live != nullptr) {
    store::KeepRawData(live->definition, trigger.definition);
    trigger.java_data = live->java_data;
    trigger.own_pause = live->own_pause;
    trigger.previous = live->previous;
    plan.continues = CanContinue(turn, *live, trigger);
  }
  if (!plan.continues) RETURN_IF_ERROR(FindFirstTime(turn, spent, trigger));
  if (!trigger.progress.next) return NeverFires(requested);
  return plan;
}

// Whether `requested` has the times of `stored`, with a start that has passed spelt out or not.
bool HasSameTimes(v1::Trigger requested, const v1::Trigger& stored, absl::Time now) {
  if (!requested.has_at() && !requested.has_start_time() && stored.has_start_time() &&
      FromProto(stored.start_time()) <= now) {
    *requested.mutable_start_time() = stored.start_time();
  }
  return ScheduleFingerprint(requested) == ScheduleFingerprint(stored);
}

// For a trigger of a manifest whose name has no live holder. `refused` says that it could not
// begin.
bool HasRunItsCourse(const v1::Trigger& requested, const Catalog::SpentTimes& spent, bool refused,
                     std::optional<absl::Time> listed_since, absl::Time now) {
  const bool counted =
      requested.simple().has_repeat_count() || requested.daily_time_interval().has_repeat_count();
  const store::SpentTime* last = spent.empty() ? nullptr : &spent.rbegin()->second;
  const bool finished = last != nullptr && last->schedule_hash.has_value();
  if (!listed_since) {
    // An export, whose trigger has finished since.
    return refused && finished && (counted || requested.has_end_time()) &&
           requested.has_start_time() && FromProto(requested.start_time()) <= last->time;
  }
  if (refused || !counted) return refused;
  // Begun again, it would fire all its times anew. Its last one is forgotten after a while.
  if (last == nullptr) {
    return *listed_since < now - schedule::kMaxOneOffAge &&
           FromProto(requested.start_time()) < now - schedule::kMaxOneOffAge;
  }
  return finished &&
         (last->time >= *listed_since || last->schedule_hash == ScheduleFingerprint(requested));
}

}  // namespace

store::SpentQuery NameOf(const v1::Trigger& requested) {
  return {.trigger = store::KeyOf(requested),
          .time = store::If(requested.has_at(), FromProto(requested.at()))};
}

std::vector<store::Key> Omitted(std::vector<store::Key> live,
                                const google::protobuf::RepeatedPtrField<v1::Trigger>& requested) {
  if (live.empty()) return live;
  absl::flat_hash_set<store::Key> named;
  for (const v1::Trigger& trigger : requested) named.insert(store::KeyOf(trigger));
  std::erase_if(live, [&](const store::Key& key) { return named.contains(key); });
  return live;
}

const TriggerRow* LiveTrigger(const Catalog& catalog, const store::Key& key) {
  const TriggerRow* holder = catalog.trigger(key);
  return holder != nullptr && holder->state != v1::TRIGGER_STATE_COMPLETE ? holder : nullptr;
}

absl::StatusOr<TriggerPlan> PlanTrigger(Turn& turn, const Catalog& catalog,
                                        const v1::Trigger& requested, int64_t job_hash,
                                        bool replace) {
  return PlanWithHashes(turn, catalog, requested, ScheduleFingerprint(requested), job_hash,
                        replace);
}

absl::StatusOr<TriggerPlan> PlanListedTrigger(Turn& turn, const Catalog& catalog,
                                              const v1::Trigger& requested, int64_t job_hash,
                                              std::optional<absl::Time> listed_since) {
  const store::Key key = store::KeyOf(requested);
  const TriggerRow* live = LiveTrigger(catalog, key);
  int64_t hash = ScheduleFingerprint(requested);
  if (live != nullptr && live->schedule_hash.value_or(hash) != hash &&
      HasSameTimes(requested, live->definition, turn.now)) {
    hash = *live->schedule_hash;
  }
  absl::StatusOr<TriggerPlan> plan =
      PlanWithHashes(turn, catalog, requested, hash, job_hash, /*replace=*/true);
  if (live == nullptr &&
      HasRunItsCourse(requested, catalog.SpentTimesOf(key), absl::IsInvalidArgument(plan.status()),
                      listed_since, turn.now)) {
    return TriggerPlan{.kind = Kind::kFinished};
  }
  return plan;
}

v1::Trigger ApplyPlan(Turn& turn, Catalog& catalog, TriggerPlan plan, const v1::Job& job) {
  TriggerRow& trigger = plan.trigger;
  const store::Key key = trigger.key();
  const TriggerRow* before = catalog.trigger(key);
  trigger.definition.set_handler(job.handler());
  switch (plan.kind) {
    case Kind::kFinished: {
      const Catalog::SpentTimes spent = catalog.SpentTimesOf(key);
      const auto known = spent.find(plan.spent);
      if (known == spent.end() || known->second.definition_hash != trigger.definition_hash) {
        if (before != nullptr) catalog.Retire(key);
        catalog.Remember({key, plan.spent, trigger.schedule_hash, trigger.definition_hash});
      }
      trigger.state = v1::TRIGGER_STATE_COMPLETE;
      return ViewOf(trigger, job, turn.pauses);
    }
    case Kind::kKeep:
      if (before->definition_hash == trigger.definition_hash)
        return ViewOf(*before, job, turn.pauses);
      return ViewOf(catalog.PutTrigger(std::move(trigger)), job, turn.pauses);
    case Kind::kAdjust:
      if (before->definition.calendar_name() != trigger.definition.calendar_name()) {
        Recompute(turn, trigger);
      }
      if (trigger.state == v1::TRIGGER_STATE_ERROR) trigger.state = v1::TRIGGER_STATE_WAITING;
      trigger.error_reason.clear();
      break;
    case Kind::kBegin:
      if (before == nullptr) break;
      if (!plan.continues) catalog.SkipOwedTimes(key, "the trigger was given a new schedule");
      catalog.Retire(key);
      break;
  }
  turn.journal.Announce(trigger, v1::TRIGGER_CHANGE_SCHEDULED);
  return ViewOf(catalog.PutTrigger(std::move(trigger)), job, turn.pauses);
}

}  // namespace detent::server
