// What a late trigger does. Hours stand for minutes here, so that a slow machine changes nothing.

#include <optional>

#include "tests/api/api_fixture.h"

namespace detent::test {
namespace {

using MisfireTest = ApiTest;

constexpr absl::Duration kInterval = Minutes(10);
constexpr int kRepeats = 99;

enum class Does : uint8_t { kFireLatest, kFireAll, kSkip, kFireNow, kRestart };

struct Case {
  std::string kind;
  std::string rule;
  Does does;
  // After a restart.
  std::optional<int> repeat_count;

  [[nodiscard]] std::string name() const { return kind + " " + rule; }
};

std::vector<Case> Cases() {
  std::vector<Case> cases = {
      {"endless", "FIRE_NOW", Does::kRestart},
      {"endless", "QUARTZ_SMART", Does::kSkip},
      {"counted", "FIRE_NOW", Does::kRestart, kRepeats - 29},
      {"counted", "RESTART_KEEP_COUNT", Does::kRestart, kRepeats},
      {"counted", "RESTART_REDUCE_COUNT", Does::kRestart, kRepeats - 29},
      {"counted", "SKIP_KEEP_COUNT", Does::kSkip},
      {"counted", "QUARTZ_SMART", Does::kRestart, kRepeats},
  };
  for (const char* kind : {"endless", "counted", "cron", "calendar", "daily"}) {
    cases.push_back({kind, "UNSPECIFIED", Does::kFireLatest});
    cases.push_back({kind, "FIRE_ALL", Does::kFireAll});
    cases.push_back({kind, "SKIP", Does::kSkip});
  }
  for (const char* kind : {"cron", "calendar", "daily"}) {
    cases.push_back({kind, "FIRE_NOW", Does::kFireNow});
    cases.push_back({kind, "QUARTZ_SMART", Does::kFireNow});
  }
  return cases;
}

// Every kind fires at `start` and then every ten minutes.
v1::Trigger TriggerFor(const Case& each, absl::Time start) {
  const absl::CivilSecond civil = absl::ToCivilSecond(start, absl::UTCTimeZone());
  const int minute = civil.minute() % 10;
  const std::map<std::string, std::string> schedules = {
      {"endless", "simple { interval { seconds: 600 } }"},
      {"counted", StrCat("simple { interval { seconds: 600 } repeat_count: ", kRepeats, " }")},
      {"cron", StrCat("cron { expression: '", civil.second(), " ", minute, "/10 * * * ?' }")},
      {"calendar", "calendar_interval { interval: 10 unit: UNIT_MINUTE }"},
      {"daily",
       StrCat("daily_time_interval { interval: 10 unit: UNIT_MINUTE start_time_of_day: '00:0",
              minute, ":", absl::Dec(civil.second(), absl::kZeroPad2), "' }")},
  };
  return Proto<v1::Trigger>(StrCat(schedules.at(each.kind), " misfire: MISFIRE_", each.rule,
                                   " misfire_threshold { seconds: 3600 } start_time ",
                                   Stamp(start)));
}

class OutageTest : public ApiTest {
 protected:
  // Returns the scheduled times that each job fires afterwards.
  std::map<std::string, Times> StopAllNodesFor(absl::Duration outage) {
    for (const Case& each : Cases()) Put(Schedule(each.name(), TriggerFor(each, upcoming)));
    EXPECT_EQ(node().process().Terminate(), 0);
    Rewind(outage);
    node().Restart();
    RawWorker& worker = Worker();
    std::map<std::string, Times> fired;
    // A fire whose time is the present may come after the first probe.
    for (int probe = 0; probe < 2; ++probe) {
      for (const v1::Fire& fire : DueFires(worker)) fired[fire.job_name()].push_back(TimeOf(fire));
    }
    return fired;
  }

  const absl::Time upcoming = absl::FromUnixSeconds(absl::ToUnixSeconds(absl::Now() + Minutes(5)));
};

TEST_F(OutageTest, F20_AStopWithinTheThresholdFiresEveryTimeUnderEveryRule) {
  auto fired = StopAllNodesFor(Minutes(50));
  for (const Case& each : Cases()) {
    SCOPED_TRACE(each.name());
    EXPECT_EQ(fired[each.name()], Series(upcoming - Minutes(50), kInterval, 5));
    EXPECT_THAT(History(each.name(), v1::FIRE_STATE_MISSED), IsEmpty());
    EXPECT_EQ(NextTime(each.name()), upcoming);
  }
}

TEST_F(OutageTest, F20_ALongerStopFollowsEachRuleAndRecordsTheMissedTimes) {
  const absl::Time before = FromNow();
  auto fired = StopAllNodesFor(Hours(5));
  const auto is_present = testing::AllOf(testing::Ge(before), testing::Le(absl::Now()));
  const Times owed = Series(upcoming - Hours(5), kInterval, 30);
  for (const Case& each : Cases()) {
    SCOPED_TRACE(each.name());
    const Times& times = fired[each.name()];
    size_t missed = owed.size();
    absl::Time next = upcoming;
    switch (each.does) {
      case Does::kFireLatest:
        EXPECT_THAT(times, ElementsAre(owed[--missed]));
        break;
      case Does::kFireAll:
        EXPECT_EQ(times, owed);
        missed = 0;
        break;
      case Does::kSkip:
        EXPECT_THAT(times, IsEmpty());
        break;
      case Does::kFireNow:
        EXPECT_THAT(times, ElementsAre(is_present));
        break;
      case Does::kRestart:
        ASSERT_THAT(times, ElementsAre(is_present));
        next = times[0] + kInterval;
        EXPECT_EQ(GetTrigger(each.name()).simple().repeat_count(), each.repeat_count.value_or(0));
    }
    EXPECT_EQ(NextTime(each.name()), next);
    std::vector<Has> runs;
    if (missed > 0) runs.push_back(IsRun(v1::FIRE_STATE_MISSED, owed[0], owed[missed - 1], missed));
    EXPECT_THAT(History(each.name(), v1::FIRE_STATE_MISSED), testing::ElementsAreArray(runs));
  }
}

TEST_F(MisfireTest, TheDefaultThresholdIsAMinute) {
  const absl::Time start = FromNow(Hours(1));
  const auto late_by = [&](absl::Duration span) {
    return With(Every(Hours(9), start - span), "misfire: MISFIRE_SKIP");
  };
  Put(Schedule("barely", late_by(Seconds(20))));
  Put(Schedule("too", late_by(Seconds(61))));
  Rewind(Hours(1));
  EXPECT_THAT(JobsOf(DueFires(Worker())), ElementsAre("barely"));
  const Records missed = History("too", v1::FIRE_STATE_MISSED);
  ASSERT_THAT(missed, ElementsAre(Has("count: 1")));
  EXPECT_THAT(missed[0].reason(), HasSubstr("late"));
}

TEST_F(MisfireTest, ALateOneOffFiresWithItsOwnTimeUnlessItsRuleSaysOtherwise) {
  const absl::Time before = FromNow();
  const absl::Time due = before - Hours(1);
  Put(Schedule("default", At(due)));
  Put(Schedule("skip", With(At(due), "misfire: MISFIRE_SKIP")));
  Put(Schedule("now", With(At(due), "misfire: MISFIRE_FIRE_NOW")));
  Worker().NextFires(2);
  EXPECT_THAT(TimesOf(History("default")), ElementsAre(due));
  EXPECT_THAT(History("skip"), ElementsAre(IsRun(v1::FIRE_STATE_MISSED, due, due, 1)));
  EXPECT_THAT(TimesOf(History("now", v1::FIRE_STATE_RUNNING)), ElementsAre(testing::Ge(before)));
}

TEST_F(MisfireTest, ATriggerThatEndedDuringTheOutageFiresItsLastTime) {
  const absl::Time start = FromNow(Hours(1));
  Put(Schedule("job", Every(Hours(1), start, 3)));
  Rewind(Hours(10));
  EXPECT_THAT(TimesOf(DueFires(Worker())), ElementsAre(start - Hours(8)));
  EXPECT_THAT(History("job", v1::FIRE_STATE_MISSED),
              ElementsAre(IsRun(v1::FIRE_STATE_MISSED, start - Hours(10), start - Hours(9), 2)));
}

TEST_F(MisfireTest, AYearBehindOnAOneSecondScheduleLeavesOneMissedRecord) {
  constexpr absl::Duration kYear = Hours(365 * 24);
  Put(Schedule("simple", Every(Seconds(1), FromNow()), "simple"));
  Put(Schedule("cron", With(Cron("* * * * * ?"), "cron { time_zone: 'Europe/Berlin' }"), "cron"));
  Put(Schedule("daily", Proto<v1::Trigger>("daily_time_interval { interval: 1 unit: UNIT_SECOND }"),
               "daily"));
  Rewind(kYear);
  for (const char* name : {"simple", "cron", "daily"}) {
    SCOPED_TRACE(name);
    const absl::Time first = NextTime(name);
    const absl::Time latest = TimeOf(Worker(1000, 0, name).NextFire());
    EXPECT_GE(latest, first + kYear - Seconds(1));
    EXPECT_THAT(History(name, v1::FIRE_STATE_MISSED),
                ElementsAre(IsRun(v1::FIRE_STATE_MISSED, first, latest - Seconds(1),
                                  (latest - first) / Seconds(1))));
  }
}

}  // namespace
}  // namespace detent::test
