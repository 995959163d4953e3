#include "tests/chaos/checker/checker.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <string>
#include <vector>

namespace detent::chaos {
namespace {

using Effect = Fault::Effect;
using Kind = Call::Kind;

// Seconds after a whole minute.
absl::Time At(double seconds) {
  return absl::FromUnixSeconds(1'800'000'000) + absl::Milliseconds(std::llround(seconds * 1000));
}

// A faultless history, for cases to change: job "job" has trigger "tick", which fires at 10, 20
// and 30 s. Each run takes a second on worker "a".
struct Story : Evidence {
  Story() {
    workers = 2;
    healed = At(25);
    Define(0, {.start = At(10), .period = absl::Seconds(10)});
    AddCall(Kind::kUnschedule, 35, "tick");
    for (const int second : {10, 20, 30}) Fire("f" + std::to_string(second), second);
  }

  Rules& rules() { return calls.front().rules; }
  Schedule& schedule() { return calls.front().schedules.at("tick"); }

  // It takes 0.1 s.
  Call& AddCall(Kind kind, double second, const std::string& trigger = "") {
    return *calls.insert(std::ranges::upper_bound(calls, At(second), {}, &Call::sent),
                         {.kind = kind,
                          .job = "job",
                          .trigger = trigger,
                          .sent = At(second),
                          .answered = At(second + 0.1)});
  }

  Call& Define(double second, const Schedule& schedule) {
    Call& call = AddCall(Kind::kDefine, second);
    call.schedules["tick"] = schedule;
    call.change = second == 0 ? v1::CHANGE_CREATED : v1::CHANGE_UPDATED;
    return call;
  }

  void Succeed(const AttemptFacts& facts, absl::Time start) {
    const absl::Time end = start + absl::Seconds(1);
    history.push_back(
        {facts, v1::FIRE_STATE_SUCCEEDED, start, end, "", Signature(facts.process, facts.attempt)});
    runs.push_back({facts, 0, start, end, kSucceeded});
  }

  void Fire(const std::string& id, double second, const std::string& trigger = "tick") {
    Succeed({id, 1, "job", trigger, At(second), false, "a"}, At(second));
  }

  // Ends the last attempt in another way.
  void End(v1::FireState state, const char* outcome) {
    history.back().state = state;
    runs.back().outcome = outcome;
  }

  // Follows the last attempt with one that succeeds on worker "b".
  void Repeat() {
    AttemptFacts next = history.back();
    ++next.attempt;
    next.recovering = history.back().state == v1::FIRE_STATE_LOST;
    next.process = "b";
    Succeed(next, history.back().end);
  }

  void AddFault(Effect effect, double from, double to, const std::string& target = "a") {
    faults.push_back({.effect = effect, .target = target, .begin = At(from), .end = At(to)});
  }

  // The last fire's worker has this fault from 30.5 s, and the fire passes to another.
  void LoseLastFire(Effect effect, double lost = 41, double healed_at = 45) {
    AddFault(effect, 30.5, healed_at);
    End(v1::FIRE_STATE_LOST, kStopped);
    history.back().end = At(lost);
    runs.back().end = At(healed_at + 0.02);
    if (effect == Effect::kWorkerKilled) runs.back().end.reset();
    Repeat();
  }

  void GiveUp(int times) {
    for (int i = 0; i < times; ++i) {
      End(v1::FIRE_STATE_LOST, kGaveUp);
      Repeat();
    }
  }

  void Drop(int first, int count = 1) {
    history.erase(history.begin() + first, history.begin() + first + count);
    runs.erase(runs.begin() + first, runs.begin() + first + count);
  }

  // Replaces the fires at 10 and 20 s with one record, made at 22 s.
  Record& PassOver(v1::FireState state) {
    Drop(0, 2);
    return history.emplace_back(Record{
        {"p", 0, "job", "tick", At(10)}, state, std::nullopt, At(22), "a reason", "", At(20), 2});
  }

  void Pause(double from, double to, v1::PausedTimes times = v1::PAUSED_TIMES_SKIP) {
    AddCall(Kind::kPause, from);
    AddCall(Kind::kResume, to).paused_times = times;
  }

  void RunManually(const std::string& id, double second) {
    AddCall(Kind::kRun, second).fire_id = id;
    Fire(id, second, "");
  }
};

struct Case {
  std::string why;
  // The only rule that is broken; empty for none.
  std::string rule;
  std::function<void(Story&)> change;
};

void ExpectVerdicts(const std::vector<Case>& cases) {
  for (const auto& [why, rule, change] : cases) {
    SCOPED_TRACE(why);
    Story story;
    change(story);
    const Findings findings = Check(story);
    if (rule.empty()) {
      EXPECT_THAT(findings.violations, testing::IsEmpty());
    } else {
      EXPECT_THAT(findings.violations, testing::ElementsAre(testing::Key(rule)));
    }
  }
}

TEST(CheckerTest, AcknowledgedCallsTakeEffect) {
  ExpectVerdicts({
      {"nothing is changed", "", [](Story&) {}},
      {"a good call is refused", "G1 wrong answer",
       [](Story& s) { s.AddCall(Kind::kPause, 5).status = absl::NotFoundError("no job"); }},
      {"a bad call is accepted", "G1 wrong answer",
       [](Story& s) { s.AddCall(Kind::kMalformed, 5); }},
      {"a repeat does not get the first answer", "G1 wrong answer",
       [](Story& s) { s.calls.front().change = v1::CHANGE_UNCHANGED; }},
      {"new data is ignored", "G1 ran with the wrong data",
       [](Story& s) { s.Define(25, Schedule(s.schedule())).version = 1; }},
      {"a retry outlives its job", "G1 started while its job did not exist",
       [](Story& s) {
         s.rules().max_retries = 1;
         s.End(v1::FIRE_STATE_FAILED, kFailed);
         s.history.back().end = At(37);
         s.Repeat();
         s.AddCall(Kind::kDelete, 36);
       }},
      {"a pause is ignored", "G1 fired despite a pause", [](Story& s) { s.Pause(15, 22); }},
      {"a fire races a pause", "", [](Story& s) { s.Pause(19.95, 22); }},
      {"a manual run", "", [](Story& s) { s.RunManually("m", 5); }},
      {"a manual run vanishes", "G1 manual run lost",
       [](Story& s) { s.AddCall(Kind::kRun, 5).fire_id = "m"; }},
      {"a repeated call runs the job again", "G1 manual run that nobody was told of",
       [](Story& s) { s.Fire("m", 5, ""); }},
      {"a cancelled fire succeeds", "G1 cancellation lost",
       [](Story& s) { s.AddCall(Kind::kCancel, 30.2).fire_id = "f30"; }},
      {"nobody cancelled it", "G1 cancelled without a cause",
       [](Story& s) { s.End(v1::FIRE_STATE_CANCELLED, kStopped); }},
  });
}

TEST(CheckerTest, EachTimeFiresAtMostOnceAndNotEarly) {
  ExpectVerdicts({
      {"two fires", "G2 fired twice", [](Story& s) { s.Fire("again", 20); }},
      {"a new schedule fires a time of the old", "G2 fired twice",
       [](Story& s) {
         s.Define(20.5, {.start = At(20), .period = absl::Seconds(10)});
         s.Succeed({"again", 1, "job", "tick", At(20), false, "a"}, At(21));
       }},
      {"a millisecond early", "G2 early", [](Story& s) { s.history[1].start = At(19.999); }},
      {"between two times", "G2 fired at no scheduled time", [](Story& s) { s.Fire("odd", 15); }},
      {"after its removal", "G2 fired at no scheduled time", [](Story& s) { s.Fire("late", 40); }},
      {"beyond its count", "G2 fired at no scheduled time",
       [](Story& s) { s.schedule().times = 2; }},
      {"cron counts from the minute", "",
       [](Story& s) { s.schedule() = {At(0.5), absl::Seconds(10), 0, /*cron_second=*/0}; }},
  });
}

TEST(CheckerTest, EachTimeIsAccountedFor) {
  // The times are 10 s, and then 15, 20, 25 and 30 s.
  const auto across_a_change = [](int count) {
    return [count](Story& s) {
      s.Define(12, {.start = At(15), .period = absl::Seconds(5)});
      s.Pause(5, 22);
      s.PassOver(v1::FIRE_STATE_SKIPPED).count = count;
      s.Fire("f25", 25);
    };
  };
  ExpectVerdicts({
      {"a time vanishes", "G3 not accounted for", [](Story& s) { s.Drop(1); }},
      {"a one-off vanishes", "G3 not accounted for",
       [](Story& s) {
         s.schedule() = {.start = At(-1)};
         s.Drop(0, 3);
       }},
      {"a time races the removal", "", [](Story& s) { s.calls.back().answered = At(41); }},
      {"skipped in a pause", "",
       [](Story& s) {
         s.Pause(5, 22);
         s.PassOver(v1::FIRE_STATE_SKIPPED);
       }},
      {"skipped though all were to fire", "G3 left out without a cause",
       [](Story& s) {
         s.Pause(5, 22, v1::PAUSED_TIMES_ALL);
         s.PassOver(v1::FIRE_STATE_SKIPPED);
       }},
      {"missed beyond the threshold", "",
       [](Story& s) {
         s.rules().misfire_threshold = absl::Seconds(5);
         s.PassOver(v1::FIRE_STATE_MISSED);
       }},
      {"missed within the threshold", "G3 left out without a cause",
       [](Story& s) { s.PassOver(v1::FIRE_STATE_MISSED); }},
      {"both skipped and fired", "G3 accounted for twice",
       [](Story& s) {
         s.rules().overlap = v1::OVERLAP_SKIP;
         s.PassOver(v1::FIRE_STATE_SKIPPED);
         s.Fire("f20", 20);
       }},
      {"a count too high", "G3 wrong range or count",
       [](Story& s) {
         s.Pause(5, 22);
         s.PassOver(v1::FIRE_STATE_SKIPPED).count = 3;
       }},
      {"one record for two schedules", "", across_a_change(3)},
      {"the same, with a count too low", "G3 wrong range or count", across_a_change(2)},
  });
}

TEST(CheckerTest, OneAttemptIsValidAtATime) {
  ExpectVerdicts({
      {"two runs", "G4 attempt ran twice", [](Story& s) { s.runs.push_back(s.runs[0]); }},
      {"two fires share an id", "G4 attempt recorded twice",
       [](Story& s) {
         s.calls.emplace_back(s.calls.front()).job = "other";
         s.calls.back().schedules["tick"] = {.start = At(10)};
         s.Succeed({"f10", 1, "other", "tick", At(10), false, "a"}, At(10));
       }},
      {"sent before a commit that failed", "G4 ran without a commit",
       [](Story& s) { s.runs.emplace_back(s.runs[0]).fire_id = "rolled back"; }},
      {"a result without a run", "G4 result is not the attempt's own",
       [](Story& s) { s.runs.pop_back(); }},
      {"a stale result is taken", "G4 result is not the attempt's own",
       [](Story& s) {
         s.LoseLastFire(Effect::kWorkerFrozen);
         s.history.back().output = Signature("a", 1);
       }},
      {"an attempt after a success", "G4 attempt after the last", [](Story& s) { s.Repeat(); }},
      {"an attempt starts while the last is valid", "G4 attempts out of order",
       [](Story& s) {
         s.LoseLastFire(Effect::kWorkerKilled);
         s.history[2].end = At(42);
       }},
      {"a cancelled handler runs for ever", "G4 never told to stop",
       [](Story& s) {
         s.AddCall(Kind::kCancel, 30.2).fire_id = "f30";
         s.End(v1::FIRE_STATE_CANCELLED, "");
         s.runs.back().end.reset();
       }},
      {"a timeout is cut short", "G4 timed out too soon",
       [](Story& s) {
         s.rules().timeout = absl::Seconds(2);
         s.End(v1::FIRE_STATE_TIMED_OUT, kStopped);
       }},
  });
}

TEST(CheckerTest, OnlyALostWorkerCausesRedeliveries) {
  const std::string well = "G5 lost though its worker was well";
  ExpectVerdicts({
      {"killed", "", [](Story& s) { s.LoseLastFire(Effect::kWorkerKilled); }},
      {"cut off", "", [](Story& s) { s.LoseLastFire(Effect::kWorkerCutOff); }},
      {"drained", well, [](Story& s) { s.LoseLastFire(Effect::kWorkerTerminated); }},
      {"reconnected", well, [](Story& s) { s.LoseLastFire(Effect::kWorkerReset); }},
      {"a node failed", well, [](Story& s) { s.LoseLastFire(Effect::kOneNode); }},
      {"the database failed", well, [](Story& s) { s.LoseLastFire(Effect::kWholeCluster); }},
      {"another worker froze", well,
       [](Story& s) {
         s.LoseLastFire(Effect::kWorkerFrozen);
         s.faults.back().target = "b";
       }},
      {"it froze long before", well,
       [](Story& s) {
         s.LoseLastFire(Effect::kWorkerFrozen);
         s.faults.back() = {"", Effect::kWorkerFrozen, "a", At(1), At(2)};
       }},
      {"five redeliveries", "", [](Story& s) { s.GiveUp(5); }},
      {"six", "G6 redelivered too often", [](Story& s) { s.GiveUp(6); }},
      {"none", "G6 not redelivered", [](Story& s) { s.End(v1::FIRE_STATE_LOST, kGaveUp); }},
      {"none, for a deleted job", "",
       [](Story& s) {
         s.End(v1::FIRE_STATE_LOST, kGaveUp);
         s.AddCall(Kind::kDelete, 30.5);
       }},
      {"no retry", "G6 not retried",
       [](Story& s) {
         s.rules().max_retries = 1;
         s.End(v1::FIRE_STATE_FAILED, kFailed);
       }},
      {"not marked", "G6 wrongly marked",
       [](Story& s) {
         s.GiveUp(1);
         s.history.back().recovering = s.runs.back().recovering = false;
       }},
      {"at most once", "G6 at_most_once redelivered",
       [](Story& s) {
         s.rules().at_most_once = true;
         s.LoseLastFire(Effect::kWorkerKilled);
       }},
  });
}

TEST(CheckerTest, ExclusiveRunsDoNotOverlap) {
  const std::string overlap = "G7 runs overlap";
  const auto queued = [](const std::function<void(Story&)>& change) {
    return [change](Story& s) {
      s.rules().overlap = v1::OVERLAP_QUEUE;
      change(s);
    };
  };
  ExpectVerdicts({
      {"back to back", "", queued([](Story& s) { s.RunManually("m", 11); })},
      {"by a millisecond", overlap, queued([](Story& s) { s.RunManually("m", 10.999); })},
      {"after a kill", "", queued([](Story& s) { s.LoseLastFire(Effect::kWorkerKilled); })},
      {"frozen, within its lease", overlap,
       queued([](Story& s) { s.LoseLastFire(Effect::kWorkerFrozen, 41, 100); })},
      {"cut off, and not stopping", overlap,
       queued([](Story& s) { s.LoseLastFire(Effect::kWorkerCutOff, 91, 100); })},
      {"thawed, and not stopping", overlap, queued([](Story& s) {
         s.LoseLastFire(Effect::kWorkerFrozen, 102, 100);
         s.runs[2].end = At(110);
       })},
      {"up to a cap", "",
       [](Story& s) {
         s.rules().max_concurrent_runs = 2;
         s.RunManually("m", 10.2);
       }},
      {"beyond a cap", overlap,
       [](Story& s) {
         s.rules().max_concurrent_runs = 2;
         s.RunManually("m", 10.2);
         s.RunManually("n", 10.4);
       }},
  });
}

TEST(CheckerTest, AnOverlapOnWakingIsMeasuredApart) {
  Story story;
  story.rules().overlap = v1::OVERLAP_QUEUE;
  story.LoseLastFire(Effect::kWorkerFrozen, /*lost=*/99.5, /*healed_at=*/100);
  const Findings findings = Check(story);
  EXPECT_THAT(findings.violations, testing::IsEmpty());
  EXPECT_THAT(findings.overlaps_on_waking, testing::ElementsAre(absl::Milliseconds(20)));
}

TEST(CheckerTest, NothingStaysStuck) {
  ExpectVerdicts({
      {"still running", "G8 left unfinished",
       [](Story& s) { s.End(v1::FIRE_STATE_RUNNING, kSucceeded); }},
      {"a trigger is silent", "G8 did not fire after healing", [](Story& s) { s.healed = At(32); }},
      {"firing goes on without a node", "",
       [](Story& s) { s.AddFault(Effect::kOneNode, 5, 21, "node"); }},
      {"firing waits for a node", "G8 one node stalled the others",
       [](Story& s) { s.AddFault(Effect::kOneNode, 21, 37, "node"); }},
      {"a crash", "G8 incident", [](Story& s) { s.incidents.emplace_back("a node ended"); }},
  });
}

}  // namespace
}  // namespace detent::chaos
