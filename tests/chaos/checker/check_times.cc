#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "tests/chaos/checker/job_case.h"

namespace detent::chaos {
namespace {

using Kind = Call::Kind;

// The stretch between two calls. Until the second is made, it has no end.
struct Stretch {
  const Call* opening = nullptr;
  const Call* closing = nullptr;

  [[nodiscard]] absl::Time earliest_end() const {
    return closing != nullptr ? closing->sent - kTick : absl::InfiniteFuture();
  }
  [[nodiscard]] absl::Time latest_end() const {
    return closing != nullptr ? closing->answered + kTick : absl::InfiniteFuture();
  }
  [[nodiscard]] bool SurelyCovers(absl::Time time) const {
    return time > opening->answered + kTick && time < earliest_end();
  }
  [[nodiscard]] bool MayCover(absl::Time time) const {
    return time >= opening->sent - kTick && time <= latest_end();
  }
  // For a pause, whether its times are all to be skipped, or all to be fired.
  [[nodiscard]] bool ResumedWith(v1::PausedTimes times) const {
    return closing != nullptr && closing->kind == Kind::kResume && closing->paused_times == times;
  }
};

// The stretch in which a trigger had one schedule.
struct Era : Stretch {
  Schedule schedule;
  absl::Time owed_from;

  [[nodiscard]] absl::Duration step() const { return std::max(schedule.period, kTick); }

  // The first of the schedule's times at or after `from`, if it had no end.
  [[nodiscard]] absl::Time First(absl::Time from) const {
    const absl::Time anchor =
        schedule.cron_second ? absl::FromUnixSeconds(*schedule.cron_second) : schedule.start;
    return anchor + absl::Ceil(std::max(from, schedule.start) - anchor, step());
  }
  [[nodiscard]] absl::Time Last() const {
    if (schedule.period == absl::ZeroDuration()) return schedule.start;
    if (schedule.times == 0) return absl::InfiniteFuture();
    return schedule.start + schedule.period * (schedule.times - 1);
  }
  // Whether `time` can have been one of its scheduled times.
  [[nodiscard]] bool MayOwe(absl::Time time) const {
    return time <= std::min(Last(), latest_end()) && First(time) == time;
  }
  [[nodiscard]] bool SurelyOwes(absl::Time time) const {
    return time >= owed_from && time <= earliest_end() && MayOwe(time);
  }
};

// One trigger name, followed through the calls of its job.
class TriggerCheck {
 public:
  TriggerCheck(std::string name, const JobCase& job, Findings& findings)
      : name_(std::move(name)), job_(job), findings_(findings) {
    for (const Call* call : job.calls) Follow(*call);
  }

  void Run(absl::Time healed) {
    absl::Time last_start = absl::InfinitePast();
    for (const Record* record : job_.attempts) {
      if (record->trigger != name_ || record->attempt != 1) continue;
      CheckFire(*record);
      last_start = std::max(last_start, record->start.value_or(last_start));
    }
    for (const Record* record : job_.passed) {
      if (record->trigger == name_) CheckPassed(*record);
    }
    CheckNoTimeCountsTwice();
    for (const Era& era : eras_) CheckNoTimeIsMissing(era, healed);
    if (last_start < healed && std::ranges::any_of(
                                   eras_,
                                   [&](const Era& era) {
                                     return era.SurelyCovers(healed) &&
                                            era.Last() == absl::InfiniteFuture();
                                   })) {
      findings_.Add("G8 did not fire after healing", name_);
    }
  }

 private:
  void Follow(const Call& call) {
    if (!call.trigger.empty() && call.trigger != name_) return;
    const auto defined = call.schedules.find(name_);
    const bool live = !eras_.empty() && eras_.back().closing == nullptr;
    const bool paused = !pauses_.empty() && pauses_.back().closing == nullptr;
    const bool removes = call.kind == Kind::kDelete || call.kind == Kind::kUnschedule ||
                         (call.kind == Kind::kDefine && defined == call.schedules.end());
    const bool begins =
        defined != call.schedules.end() && !(live && eras_.back().schedule == defined->second);
    if (live && (removes || begins)) eras_.back().closing = &call;
    if (begins) {
      eras_.push_back({{.opening = &call}, defined->second, OwedFrom(call, defined->second)});
    }
    if (call.kind == Kind::kPause && !paused) pauses_.push_back({.opening = &call});
    if (paused && (removes || call.kind == Kind::kResume)) pauses_.back().closing = &call;
  }

  // A new schedule need not make up for times that are long past, or that the one before it had
  // got beyond.
  [[nodiscard]] absl::Time OwedFrom(const Call& call, const Schedule& schedule) const {
    const absl::Time defined = call.answered + kTick;
    if (schedule.period > absl::ZeroDuration() &&
        defined - schedule.start > job_.rules.misfire_threshold) {
      return defined;
    }
    return eras_.empty() ? schedule.start : eras_.back().latest_end();
  }

  void CheckFire(const Record& fire) {
    accounts_[fire.scheduled].push_back(&fire);
    const absl::Time start = fire.start.value_or(fire.end);
    if (std::ranges::none_of(eras_, [&](const Era& era) {
          return era.MayCover(start) && era.MayOwe(fire.scheduled);
        })) {
      findings_.Add("G2 fired at no scheduled time", Describe(fire));
    }
    if (std::ranges::any_of(pauses_, [&](const Stretch& pause) {
          return pause.SurelyCovers(start) ||
                 (pause.ResumedWith(v1::PAUSED_TIMES_SKIP) && pause.SurelyCovers(fire.scheduled));
        })) {
      findings_.Add("G1 fired despite a pause", Describe(fire));
    }
  }

  // A record may run on from one schedule into the next. Whether the times around such a change
  // were scheduled is unknown, so its count has two bounds. They are equal for any other record.
  void CheckPassed(const Record& record) {
    std::set<absl::Time> possible;
    std::set<absl::Time> sure = {record.scheduled, record.last_scheduled};
    for (const Era& era : eras_) {
      for (absl::Time time = era.First(record.scheduled);
           time <= record.last_scheduled && era.MayOwe(time); time += era.step()) {
        possible.insert(time);
        if (era.SurelyOwes(time)) sure.insert(time);
      }
    }
    if (!std::ranges::includes(possible, sure) || record.count < std::ssize(sure) ||
        record.count > std::ssize(possible)) {
      findings_.Add("G3 wrong range or count", Describe(record));
    }
    for (const absl::Time time : record.count == std::ssize(possible) ? possible : sure) {
      accounts_[time].push_back(&record);
    }
    if (record.reason.empty() || record.last_scheduled > record.end || !HasCause(record)) {
      findings_.Add("G3 left out without a cause", Describe(record));
    }
  }

  [[nodiscard]] bool HasCause(const Record& record) const {
    if (record.state == v1::FIRE_STATE_MISSED) {
      return job_.rules.misfire != v1::MISFIRE_FIRE_ALL &&
             record.end + kTick > record.scheduled + job_.rules.misfire_threshold;
    }
    const auto paused = [&](absl::Time time) {
      return std::ranges::any_of(pauses_, [&](const Stretch& pause) {
        return pause.MayCover(time) && !pause.ResumedWith(v1::PAUSED_TIMES_ALL);
      });
    };
    const bool owed_at_the_end = std::ranges::any_of(eras_, [&](const Era& era) {
      return record.end >= era.earliest_end() && record.end <= era.latest_end();
    });
    return job_.rules.overlap == v1::OVERLAP_SKIP || owed_at_the_end ||
           (paused(record.scheduled) && paused(record.last_scheduled));
  }

  void CheckNoTimeCountsTwice() {
    for (const auto& [time, records] : accounts_) {
      if (records.size() == 1) continue;
      const bool fired_twice = std::ranges::count(records, 1, &Record::attempt) > 1;
      findings_.Add(fired_twice ? "G2 fired twice" : "G3 accounted for twice",
                    absl::StrCat(Describe(*records[0]), " and ", Describe(*records[1])));
    }
  }

  void CheckNoTimeIsMissing(const Era& era, absl::Time healed) {
    const bool endless = era.closing == nullptr && era.Last() == absl::InfiniteFuture();
    std::vector<absl::Time> missing;
    for (absl::Time time = era.First(era.owed_from);
         era.SurelyOwes(time) && !(endless && time > healed); time += era.step()) {
      if (!accounts_.contains(time)) missing.push_back(time);
    }
    if (missing.empty()) return;
    findings_.Add(
        "G3 not accounted for",
        absl::StrCat(missing.size(), " time(s) of ", name_, " from ", Describe(missing.front()),
                     " to ", Describe(missing.back()), ", after ", Describe(*era.opening)));
  }

  const std::string name_;
  const JobCase& job_;
  Findings& findings_;
  std::vector<Era> eras_;
  std::vector<Stretch> pauses_;
  // The records that account for each time.
  std::map<absl::Time, std::vector<const Record*>> accounts_;
};

}  // namespace

void CheckTimes(const JobCase& job, const Evidence& evidence, Findings& findings) {
  std::set<std::string> triggers;
  for (const Call* call : job.calls) {
    for (const auto& [name, schedule] : call->schedules) triggers.insert(name);
  }
  for (const Record* record : job.passed) triggers.insert(record->trigger);
  for (const Record* record : job.attempts) {
    if (!record->trigger.empty()) triggers.insert(record->trigger);
    if (record->start && *record->start < record->scheduled) {
      findings.Add("G2 early", Describe(*record));
    }
  }
  for (const Run* run : job.runs) {
    if (run->start < run->scheduled) findings.Add("G2 early", Describe(*run));
  }
  for (const std::string& name : triggers) TriggerCheck(name, job, findings).Run(evidence.healed);
}

}  // namespace detent::chaos
