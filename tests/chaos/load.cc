#include "tests/chaos/load.h"

#include <algorithm>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "tests/support/requests.h"

namespace detent::chaos {
namespace {

using Kind = Call::Kind;
using absl::Milliseconds;
using absl::Seconds;

constexpr int kEditors = 5;
constexpr double kSinglesPerSecond = 5;
constexpr double kBatchesPerSecond = 2;
// Of the rate. The rest comes from repeating triggers.
constexpr double kBatchedShare = 0.2;

// Starts lie on a coarse grid, so that nodes race for the same moments, and a new schedule often
// has a time that the one before it had too.
absl::Time StartNear(Dice& dice, absl::Duration before, absl::Duration after) {
  const absl::Time time = Now() + dice.Between(-before, after);
  return absl::UnixEpoch() + absl::Floor(time - absl::UnixEpoch(), Milliseconds(100));
}

}  // namespace

// Keeps changing some of the jobs, which no other thread touches.
class Load::Editor {
 public:
  Editor(Caller caller, Dice dice) : caller_(std::move(caller)), dice_(dice) {}

  void Run(const std::vector<Job*>& varied, const std::vector<Job*>& quick) {
    for (const std::vector<Job*>& jobs : {varied, quick}) {
      for (Job* job : jobs) Replace(*job);
    }
    constexpr void (Editor::* kEdits[])(Job&) = {
        &Editor::ChangeData, &Editor::Replace,     &Editor::Reschedule,
        &Editor::Unschedule, &Editor::Delete,      &Editor::Pause,
        &Editor::Pause,      &Editor::RunManually, &Editor::CancelRunning};
    while (dice_.Wait(Milliseconds(100), Milliseconds(700))) {
      Job& job = *dice_.Pick(quick.empty() || dice_.Chance(0.3) ? varied : quick);
      (this->*dice_.Pick(kEdits))(job);
    }
  }

 private:
  Schedule NewSchedule(const Job& job) {
    Schedule schedule{.start = StartNear(dice_, Seconds(1), Seconds(1)),
                      .period = dice_.Pick(job.profile->periods)};
    if (schedule.period % Seconds(1) == absl::ZeroDuration() && dice_.Chance(0.7)) {
      schedule.cron_second = dice_.Below(absl::ToInt64Seconds(schedule.period));
    }
    return schedule;
  }

  static std::string TriggerName(const Job& job, int index) {
    return absl::StrCat(job.definition.job, ".", index);
  }
  std::string AnyTrigger(const Job& job) {
    return TriggerName(job, dice_.Below(job.profile->triggers));
  }
  static Call About(const Job& job, Kind kind, const std::string& trigger = "") {
    return {.kind = kind, .job = job.definition.job, .trigger = trigger};
  }

  void ChangeData(Job& job) {
    ++job.definition.version;
    caller_.Make(job.definition, job.profile->behaviour);
  }

  void Replace(Job& job) {
    for (int i = 0; i < job.profile->triggers; ++i) {
      job.definition.schedules[TriggerName(job, i)] = NewSchedule(job);
    }
    ChangeData(job);
  }

  void Reschedule(Job& job) {
    Call call = About(job, Kind::kReschedule, AnyTrigger(job));
    call.rules = job.definition.rules;
    call.schedules[call.trigger] = job.definition.schedules[call.trigger] = NewSchedule(job);
    caller_.Make(call);
  }

  void Unschedule(Job& job) {
    RemoveAndRestore(job, About(job, Kind::kUnschedule, AnyTrigger(job)));
  }
  void Delete(Job& job) { RemoveAndRestore(job, About(job, Kind::kDelete)); }

  // At times the old schedule comes back, whose times up to now have been used.
  void RemoveAndRestore(Job& job, const Call& removal) {
    caller_.Make(removal);
    dice_.Wait(Seconds(0), Milliseconds(500));
    dice_.Chance(0.5) ? ChangeData(job) : Replace(job);
  }

  void Pause(Job& job) {
    Call call = About(job, Kind::kPause, dice_.Chance(0.5) ? AnyTrigger(job) : "");
    caller_.Make(call);
    dice_.Wait(Seconds(0), Seconds(1));
    if (dice_.Chance(0.3)) dice_.Chance(0.5) ? ChangeData(job) : Replace(job);
    dice_.Wait(Seconds(0), Seconds(1));
    if (dice_.Chance(0.1)) {
      Delete(job);
      return;
    }
    constexpr v1::PausedTimes kChoices[] = {v1::PAUSED_TIMES_SKIP, v1::PAUSED_TIMES_SKIP,
                                            v1::PAUSED_TIMES_ONCE, v1::PAUSED_TIMES_ALL};
    call.kind = Kind::kResume;
    call.paused_times = dice_.Pick(kChoices);
    caller_.Make(call);
  }

  // Half of these would run for ever if their cancellation did not reach them.
  void RunManually(Job& job) {
    if (job.profile->behaviour.contains("deaf") || dice_.Chance(0.5)) {
      caller_.Make(About(job, Kind::kRun));
      return;
    }
    const Call run = caller_.Make(About(job, Kind::kRun), {{"first_sleep", "inf"}});
    dice_.Wait(Seconds(0), Milliseconds(500));
    if (run.status.ok()) Cancel(job, run.fire_id);
  }

  void CancelRunning(Job& job) {
    const std::vector<Record> running = caller_.History(job.definition.job, v1::FIRE_STATE_RUNNING);
    if (!running.empty()) Cancel(job, dice_.Pick(running).fire_id);
  }

  void Cancel(const Job& job, const std::string& fire_id) {
    Call call = About(job, Kind::kCancel);
    call.fire_id = fire_id;
    caller_.Make(call);
  }

  Caller caller_;
  Dice dice_;
};

Load::Load(std::vector<std::string> servers, int rate, const Leases& leases, Notebook& notebook)
    : servers_(std::move(servers)),
      rate_(rate),
      notebook_(notebook),
      varied_(VariedJobs(leases)),
      quick_(QuickJobs(rate * (1 - kBatchedShare))) {}

void Load::Run(Dice dice) {
  const auto deal = [&](const std::vector<Profile>& profiles) {
    std::vector<std::vector<Job*>> hands(kEditors);
    for (const Profile& profile : profiles) {
      for (int copy = 1; copy <= profile.copies; ++copy) {
        Call definition{.job = absl::StrCat(profile.name, "-", copy), .rules = profile.rules};
        definition.rules.durable = true;
        jobs_.push_back({.profile = &profile, .definition = std::move(definition)});
        hands[jobs_.size() % kEditors].push_back(&jobs_.back());
      }
    }
    return hands;
  };
  const auto varied = deal(varied_);
  const auto quick = deal(quick_);

  std::vector<std::jthread> threads;
  for (int i = 0; i < kEditors; ++i) {
    threads.push_back(notebook_.Spawn([&, i, own = dice.Split()] {
      Editor(Caller(servers_, notebook_), own).Run(varied[i], quick[i]);
    }));
  }
  threads.push_back(notebook_.Spawn(
      [this, own = dice.Split()] { ScheduleOneOffs("single", kSinglesPerSecond, 1, own); }));
  threads.push_back(notebook_.Spawn([this, own = dice.Split()] {
    const int size = static_cast<int>(rate_ * kBatchedShare / kBatchesPerSecond);
    ScheduleOneOffs("batched", kBatchesPerSecond, std::max(size, 2), own);
  }));
}

void Load::ScheduleOneOffs(const std::string& prefix, double calls_per_second, int batch_size,
                           Dice dice) {
  Caller caller(servers_, notebook_);
  int64_t made = 0;
  for (absl::Time next = Now(); dice.Wait(next - Now()); next += Seconds(1) / calls_per_second) {
    const bool malformed = batch_size > 1 && dice.Chance(0.05);
    std::vector<Call> calls(batch_size);
    for (Call& call : calls) {
      call.kind = malformed ? Kind::kMalformed : Kind::kDefine;
      call.job = absl::StrCat(prefix, "-", ++made);
      call.rules.at_most_once = dice.Chance(0.1);
      call.version = 1;
      Schedule& schedule = call.schedules[call.job];
      schedule.start = StartNear(dice, Seconds(1), Seconds(3));
      if (dice.Chance(0.05)) schedule = {schedule.start, Milliseconds(500), /*times=*/3};
    }
    if (batch_size == 1) {
      caller.Make(calls.front());
    } else {
      caller.MakeBatch(std::move(calls));
    }
  }
}

void Load::Settle(absl::Time healed, absl::Duration patience) {
  Caller caller(servers_, notebook_);
  const auto await = [&](const auto& condition) {
    const absl::Time deadline = Now() + patience;
    while (!condition() && Now() < deadline) absl::SleepFor(Milliseconds(500));
  };
  const auto is_complete = [](const v1::Trigger& trigger) {
    return trigger.state() == v1::TRIGGER_STATE_COMPLETE;
  };

  await([&] {
    return std::ranges::all_of(caller.Triggers(), [&](const v1::Trigger& trigger) {
      return is_complete(trigger) || test::FromProto(trigger.previous_fire_time()) > healed;
    });
  });
  for (Job& job : jobs_) {
    job.definition.schedules.clear();
    ++job.definition.version;
    caller.Make(job.definition, job.profile->behaviour);
  }
  // A fire can slip between two listings as it changes its state, but not time after time.
  constexpr int kQuietLooks = 3;
  int quiet_looks = 0;
  await([&] {
    const bool quiet = std::ranges::all_of(caller.Triggers(), is_complete) &&
                       caller.History("", v1::FIRE_STATE_PENDING).empty() &&
                       caller.History("", v1::FIRE_STATE_RUNNING).empty();
    quiet_looks = quiet ? quiet_looks + 1 : 0;
    return quiet_looks == kQuietLooks;
  });
}

}  // namespace detent::chaos
