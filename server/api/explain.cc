// Explain: finds out what is or was the case. findings.cc puts it into words.
#include "server/api/explain.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "server/api/findings.h"
#include "server/status_macros.h"
#include "server/turn/lookup.h"
#include "server/turn/trigger_rules.h"
#include "store/cluster.h"
#include "store/coming.h"
#include "store/lock.h"
#include "store/quartz/ownership.h"
#include "store/schedule/compile.h"
#include "store/schedule/describe.h"
#include "store/schedule/preview.h"
#include "store/schedule/proto_time.h"
#include "store/schedule/text.h"
#include "store/schedule/zone.h"

namespace detent::server {
namespace {

using store::FireRow;
using store::HistoryRow;
using store::Stage;
using store::TriggerRow;

constexpr int kMostTriggersExplained = 100;
constexpr int kMostRecordsRead = 50;
// What has been due for less than this is not held up.
constexpr absl::Duration kUsualDelay = absl::Seconds(1);
constexpr absl::Duration kLateStart = absl::Seconds(5);

// What is stored about a job.
class Inquiry {
 public:
  Inquiry(store::Namespace& db, const v1::ExplainRequest& request)
      : db_(db),
        key_(store::KeyOf(request)),
        now_(store::ReadClock(db.transaction())),
        jobs_(store::LoadJobs(db, {&key_, 1}, store::kNoInput)),
        triggers_(store::LoadTriggers(
            db, store::FindFirstTriggersOfJob(db, key_, kMostTriggersExplained + 1))),
        fires_(store::LoadFires(db, store::FindFirstFiresOfJob(db, key_, kMostRecordsRead))),
        pauses_(db),
        calendars_(db),
        findings_(now_, ZoneFor(request)) {}

  [[nodiscard]] absl::Time now() const { return now_; }

  bool KnowsJob() { return exists() || !fires_.empty() || !HistoryBy(kEndless, 1).empty(); }

  void ExplainPresent() {
    if (const std::string why = store::WhyNotFiring(db_); !why.empty()) findings_.NotFiring(why);
    ExplainHolds(triggers_, fires_);
    for (const FireRow& fire : fires_) ExplainLive(fire);
    ExplainLatest();
    for (const TriggerRow& trigger : triggers_) ExplainExclusions(trigger);
    const TriggerRow* next = NextToFire();
    if (next != nullptr && next->due() > now_) findings_.NextTime(*next);
    if (std::ranges::none_of(triggers_, HasTimeLeft)) findings_.NoTimeLeft(exists());
  }

  void ExplainPast(absl::Time asked) {
    const std::optional<absl::Time> time = TimeMeantBy(asked);
    if (!time) {
      findings_.NoTimeBy(asked);
      return;
    }
    if (asked - *time >= absl::Minutes(1)) findings_.NothingDueAt(asked, *time);
    ExplainTime(*time);
    ExplainPauses(triggers_, asked);
  }

  v1::ExplainResponse Answer() {
    v1::ExplainResponse response;
    for (v1::Finding& finding : findings_.Ranked()) *response.add_findings() = std::move(finding);
    if (!exists()) return response;
    *response.mutable_job() = job();
    response.set_more_triggers(triggers_.size() > kMostTriggersExplained);
    for (const TriggerRow& trigger : triggers_) {
      if (response.triggers_size() == kMostTriggersExplained) break;
      v1::Trigger& view = *response.add_triggers() = ViewOf(trigger, job(), pauses_);
      view.clear_data();
      view.clear_raw_data();
      view.set_schedule_text(schedule::Describe(trigger.definition, now_));
    }
    if (const std::optional<absl::Time> next = NextTimeToCome()) {
      *response.mutable_next_fire_time() = ToProto(*next);
    }
    return response;
  }

 private:
  static constexpr absl::Time kEndless = absl::FromUnixMillis(schedule::kEndOfTime);

  static bool HasTimeLeft(const TriggerRow& trigger) {
    return trigger.state != v1::TRIGGER_STATE_COMPLETE;
  }

  [[nodiscard]] bool exists() const { return !jobs_.empty(); }
  [[nodiscard]] const v1::Job& job() const {
    return exists() ? jobs_.begin()->second.job : v1::Job::default_instance();
  }

  [[nodiscard]] absl::TimeZone ZoneFor(const v1::ExplainRequest& request) const {
    if (request.time_zone().empty() && !triggers_.empty()) {
      return schedule::ZoneOf(triggers_.front().definition);
    }
    return schedule::FindZone(request.time_zone())->zone;
  }

  // Of the job, or of one of its triggers, latest first.
  std::vector<HistoryRow> HistoryBy(absl::Time time, int limit, const store::Key& trigger = {}) {
    store::FireFilter filter{.trigger = trigger, .before = {.fire = {time, INT64_MAX}}};
    if (trigger.name.empty()) filter.job = key_;
    std::vector<HistoryRow> records = store::ListHistory(db_, filter, limit);
    std::erase_if(records, [&](const HistoryRow& record) { return record.job != key_; });
    return records;
  }

  bool MayFire(const TriggerRow& trigger) {
    return HasTimeLeft(trigger) && trigger.state != v1::TRIGGER_STATE_ERROR && !trigger.own_pause &&
           pauses_.Over(trigger, job()).empty();
  }

  const TriggerRow* NextToFire() {
    const TriggerRow* next = nullptr;
    for (const TriggerRow& trigger : triggers_) {
      if (MayFire(trigger) && (next == nullptr || trigger.due() < next->due())) next = &trigger;
    }
    return next;
  }

  std::optional<absl::Time> NextTimeToCome() {
    std::optional<absl::Time> earliest;
    for (const TriggerRow& trigger : triggers_) {
      const auto timeline = ReadTimeline(calendars_, trigger);
      if (!MayFire(trigger) || !timeline.ok()) continue;
      for (const absl::Time time : schedule::TimesAfter(*timeline, trigger.progress, now_, 1)) {
        earliest = std::min(earliest.value_or(time), time);
      }
    }
    return earliest;
  }

  // The layers that have been in force since `since`.
  void ExplainPauses(const std::vector<TriggerRow>& triggers, absl::Time since) {
    const auto report = [&](const v1::Pause& layer, const TriggerRow* trigger) {
      if (FromProto(layer.pause_time()) <= since) findings_.Paused(layer, trigger, key_);
    };
    for (const TriggerRow& trigger : triggers) {
      if (!HasTimeLeft(trigger)) continue;
      if (trigger.own_pause) report(*trigger.own_pause, &trigger);
      for (const v1::Pause& layer : pauses_.Over(trigger, job())) {
        report(layer, nullptr);
      }
    }
    if (!exists()) return;
    for (const v1::Pause& layer : pauses_.Inherited("", job())) report(layer, nullptr);
  }

  // Why these of the job's triggers and attempts are not with a worker.
  void ExplainHolds(const std::vector<TriggerRow>& triggers, const std::vector<FireRow>& fires) {
    ExplainPauses(triggers, now_);
    absl::Time due = absl::InfiniteFuture();
    std::string handler(job().handler());
    for (const TriggerRow& trigger : triggers) {
      if (trigger.state == v1::TRIGGER_STATE_ERROR) findings_.InError(trigger);
      if (MayFire(trigger)) due = std::min(due, trigger.due());
    }
    // A fire keeps the handler that its job had.
    for (const FireRow& fire : fires) {
      if (!fire.pending() || fire.start.value_or(now_) >= due) continue;
      due = fire.start.value_or(now_);
      handler = fire.handler;
    }
    if (due == absl::InfiniteFuture()) return;

    const store::Capacity capacity = store::CapacityFor(db_, handler);
    if (capacity.workers == 0) findings_.NoWorker(handler, store::If(due <= now_, due));
    if (due > now_) return;
    if (const FireRow* run = RunAtLimit()) {
      findings_.Blocked(due, *run);
    } else if (capacity.workers > 0) {
      const bool held_up = now_ - due >= kUsualDelay || capacity.busy_slots >= capacity.slots;
      held_up ? findings_.NoFreeSlot(handler, capacity, due) : findings_.AboutToRun(due);
    }
  }

  // The oldest run, if the job has as many as it may.
  const FireRow* RunAtLimit() {
    const auto run = std::ranges::find_if(fires_, std::not_fn(&FireRow::pending));
    if (run == fires_.end()) return nullptr;
    const int limit = exists() ? store::RunLimit(job()) : static_cast<int>(run->exclusive);
    return limit > 0 && store::CountRuns(db_, {&key_, 1}).at(key_) >= limit ? &*run : nullptr;
  }

  void ExplainLive(const FireRow& fire) {
    if (fire.stage == Stage::kExecuting) findings_.Running(fire);
    if (!fire.pending() || fire.key.number == 1) return;
    const std::vector<HistoryRow> before =
        store::ListHistory(db_, {.from = {fire.key.fire, 0}, .before = fire.key}, 1);
    findings_.Retrying(fire, before.empty() ? nullptr : &before.front());
  }

  bool IsLive(const store::FireId& fire) {
    return std::ranges::any_of(store::LoadFires(db_, store::FindAttemptsOf(db_, fire)),
                               [](const FireRow& row) { return row.stage != Stage::kStopping; });
  }

  // The latest fire that has ended, and the times that were passed over around it.
  void ExplainLatest() {
    const std::vector<HistoryRow> records = HistoryBy(kEndless, kMostRecordsRead);
    const HistoryRow* latest = nullptr;
    for (const HistoryRow& record : records) {
      if (record.key.number == 0) {
        // What a pause that has ended skipped is no news.
        const bool is_news = latest == nullptr && CauseOfSkip(record) != v1::CAUSE_PAUSED;
        if (is_news || record.state == v1::FIRE_STATE_MISSED) ExplainEnded(record, Tense::kPresent);
      } else if (latest == nullptr) {
        latest = &record;
        if (!IsLive(record.key.fire)) ExplainEnded(record);
      } else if (record.key.fire.serial != latest->key.fire.serial) {
        break;
      }
    }
  }

  void ExplainEnded(const HistoryRow& record, Tense tense = Tense::kPast) {
    const std::optional<v1::FireRecord> run =
        record.key.number == 0 ? RunInTheWay(record) : std::nullopt;
    findings_.Ended(record, run ? &*run : nullptr, tense);
  }

  // Of a job that limits its runs, another that was going at the attempt's time.
  std::optional<v1::FireRecord> RunInTheWay(const store::Attempt& attempt) {
    if (store::RunLimit(job()) == 0) return std::nullopt;
    const absl::Time time = attempt.key.fire.scheduled;
    const auto had_begun = [&](const store::Attempt& other) {
      return other.key.fire.serial != attempt.key.fire.serial && other.start &&
             *other.start <= std::max(time, attempt.start.value_or(time));
    };
    for (const FireRow& fire : fires_) {
      if (!fire.pending() && had_begun(fire)) return ViewOf(fire);
    }
    for (const HistoryRow& record : HistoryBy(time, kMostRecordsRead)) {
      if (had_begun(record) && record.end > time) return ViewOf(record);
    }
    return std::nullopt;
  }

  // The trigger's times as they would be without its calendar.
  [[nodiscard]] std::optional<schedule::Timeline> PlainTimes(const TriggerRow& trigger) const {
    const auto timeline = schedule::CompileTimeline(trigger.definition, nullptr, now_);
    return timeline.ok() ? std::optional(*timeline) : std::nullopt;
  }

  bool IsExcluded(const TriggerRow& trigger, absl::Time time) {
    const auto calendar = calendars_.Get(std::string(trigger.definition.calendar_name()));
    return calendar.ok() && *calendar != nullptr && (*calendar)->Excludes(time);
  }

  // Those of its latest and its coming time.
  void ExplainExclusions(const TriggerRow& trigger) {
    if (trigger.definition.calendar_name().empty() || !HasTimeLeft(trigger)) return;
    const std::optional<schedule::Timeline> times = PlainTimes(trigger);
    if (!times) return;
    for (const std::optional<absl::Time> time : {times->Last(now_), times->Next(now_)}) {
      if (time > trigger.previous && IsExcluded(trigger, *time)) findings_.Excluded(trigger, *time);
    }
  }

  [[nodiscard]] std::optional<absl::Time> LatestOf(const TriggerRow& trigger,
                                                   absl::Time until) const {
    const std::optional<schedule::Timeline> times = PlainTimes(trigger);
    return times ? times->Last(until) : std::nullopt;
  }

  // The latest time that a trigger or a record has.
  std::optional<absl::Time> LatestTimeBy(absl::Time until) {
    std::optional<absl::Time> latest;
    for (const TriggerRow& trigger : triggers_) latest = std::max(latest, LatestOf(trigger, until));
    for (const FireRow& fire : fires_) {
      const absl::Time time = fire.key.fire.scheduled;
      latest = std::max(latest, store::If(time <= until, time));
    }
    for (const HistoryRow& record : HistoryBy(until, 1)) {
      const absl::Time first = record.key.fire.scheduled;
      const absl::Time last = record.last_scheduled.value_or(first);
      latest = std::max(latest, std::optional(last <= until ? last : first));
    }
    return latest;
  }

  // People leave out milliseconds and seconds, so a time a little after `asked` may be the one.
  std::optional<absl::Time> TimeMeantBy(absl::Time asked) {
    using schedule::kSecond;
    std::optional<absl::Time> time = LatestTimeBy(asked);
    for (const schedule::Millis unit : {kSecond, 10 * kSecond, schedule::kMinute}) {
      const bool is_round =
          absl::ToUnixMillis(asked) % (unit == kSecond ? unit : schedule::kMinute) == 0;
      if (time >= asked || !is_round) break;
      time = LatestTimeBy(std::min(asked + absl::Milliseconds(unit - 1), now_));
    }
    return time;
  }

  static bool Covers(const HistoryRow& record, absl::Time time) {
    const absl::Time first = record.key.fire.scheduled;
    return first <= time && time <= record.last_scheduled.value_or(first);
  }

  void ExplainTime(absl::Time time) {
    absl::flat_hash_set<store::Key> answered = ExplainFiresAt(time);
    std::vector<TriggerRow> owing;
    for (const TriggerRow& trigger : triggers_) {
      if (answered.contains(trigger.key()) || LatestOf(trigger, time) != time) continue;
      answered.insert(trigger.key());
      const std::vector<HistoryRow> before = HistoryBy(time, 1, trigger.key());
      if (IsExcluded(trigger, time)) {
        findings_.Excluded(trigger, time);
      } else if (!before.empty() && Covers(before.front(), time)) {
        ExplainEnded(before.front());
      } else if (HasTimeLeft(trigger) && trigger.progress.next <= time) {
        owing.push_back(trigger);
      } else if (!answered.contains(store::Key())) {
        findings_.NoRecord(trigger, time);
      }
    }
    if (!owing.empty()) ExplainHolds(owing, {});
    // Times of a trigger that is gone, or that has another schedule now.
    for (const HistoryRow& record : HistoryBy(time, 1)) {
      if (!answered.contains(record.trigger) && Covers(record, time)) ExplainEnded(record);
    }
  }

  // Returns their triggers.
  absl::flat_hash_set<store::Key> ExplainFiresAt(absl::Time time) {
    absl::flat_hash_set<store::Key> triggers;
    absl::flat_hash_set<int64_t> explained;
    const store::FireFilter filter{
        .job = key_, .from = {.fire = {time}}, .before = {.fire = {time, INT64_MAX}}};
    const std::vector<FireRow> live =
        store::LoadFires(db_, store::FindLiveAttempts(db_, filter, kMostRecordsRead));
    if (!live.empty()) ExplainHolds({}, live);
    for (const FireRow& fire : live) {
      triggers.insert(fire.trigger);
      explained.insert(fire.key.fire.serial);
      ExplainLive(fire);
      if (fire.stage == Stage::kExecuting) ExplainLateness(fire);
    }
    for (const HistoryRow& record : store::ListHistory(db_, filter, kMostRecordsRead)) {
      triggers.insert(record.trigger);
      if (explained.insert(record.key.fire.serial).second) ExplainEnded(record);
      ExplainLateness(record);
    }
    return triggers;
  }

  void ExplainLateness(const store::Attempt& attempt) {
    if (attempt.key.number != 1 || !attempt.start || attempt.origin == v1::FIRE_ORIGIN_BACKFILL) {
      return;
    }
    const auto trigger = std::ranges::find(triggers_, attempt.trigger, &TriggerRow::key);
    const absl::Duration jitter =
        trigger == triggers_.end() ? absl::ZeroDuration() : FromProto(trigger->definition.jitter());
    if (*attempt.start - attempt.key.fire.scheduled < jitter + kLateStart) return;
    const std::optional<v1::FireRecord> run = RunInTheWay(attempt);
    findings_.StartedLate(attempt, run ? &*run : nullptr);
  }

  store::Namespace& db_;
  store::Key key_;
  absl::Time now_;
  // Empty if the job is gone.
  store::Jobs jobs_;
  std::vector<TriggerRow> triggers_;
  std::vector<FireRow> fires_;
  PauseBook pauses_;
  CalendarBook calendars_;
  Findings findings_;
};

}  // namespace

void CheckParticulars(v1::ExplainRequest& request, const Checker& check) {
  check.Instant("time", request.time());
  check.Adopt(schedule::InField("time_zone", schedule::FindZone(request.time_zone()).status()));
}

absl::StatusOr<v1::ExplainResponse> Read(store::Namespace& db, const v1::ExplainRequest& request) {
  Inquiry inquiry(db, request);
  if (!inquiry.KnowsJob()) return NotFound("job", store::KeyOf(request), db);
  const absl::Time time = request.has_time() ? FromProto(request.time()) : inquiry.now();
  // The caller's clock may be a little ahead.
  if (time > inquiry.now() + absl::Minutes(1)) {
    return absl::InvalidArgumentError(fmt::format(
        "time: {} is in the future; ListUpcoming shows what is going to run", Rfc3339(time)));
  }
  time < inquiry.now() ? inquiry.ExplainPast(time) : inquiry.ExplainPresent();
  v1::ExplainResponse response = inquiry.Answer();
  *response.mutable_time() = ToProto(time);
  return response;
}

}  // namespace detent::server
