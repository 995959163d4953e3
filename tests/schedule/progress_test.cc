#include "store/schedule/progress.h"

#include <gtest/gtest.h>

#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "tests/schedule/helpers.h"

namespace detent::schedule {
namespace {

// Times are given in minutes from here.
absl::Time Minute(int64_t minute) { return At("2030-01-01") + absl::Minutes(minute); }
int64_t MinuteOf(absl::Time time) { return absl::ToInt64Minutes(time - Minute(0)); }

PastPause Pause(int from, int until, PausedTimes times = PausedTimes::kSkip) {
  return {.from = Minute(from), .until = Minute(until), .times = times};
}

// Fires all that is due at `now`, and tells what happened.
std::string CatchUp(const std::string& trigger, Misfire rule, const std::vector<PastPause>& pauses,
                    int now) {
  Timeline timeline = TimelineOf(TriggerOf(trigger), Minute(0));
  const MisfirePolicy policy{.rule = rule, .threshold = absl::Minutes(5)};
  std::vector<std::string> events;
  for (Progress progress = Begin(timeline, Minute(0));; Advance(timeline, progress)) {
    for (const auto& [times, pause] : Settle(timeline, policy, pauses, Minute(now), progress)) {
      events.push_back(absl::StrCat(pause ? absl::StrCat("pause", *pause) : "missed", " ",
                                    MinuteOf(times.first), "-", MinuteOf(times.last)));
    }
    if (!progress.next || *progress.next > Minute(now)) {
      events.push_back(progress.next ? absl::StrCat("next ", MinuteOf(*progress.next)) : "done");
      return absl::StrJoin(events, ", ");
    }
    events.push_back(absl::StrCat("fire ", MinuteOf(*progress.next)));
  }
}

TEST(ProgressTest, RulesAndPauses) {
  using enum Misfire;
  constexpr PausedTimes kOnce = PausedTimes::kOnce;
  constexpr PausedTimes kAll = PausedTimes::kAll;
  const std::string tens = "{'cron': {'expression': '*/10 * * * *'}}";
  const std::string four = "{'simple': {'interval': '600s', 'repeat_count': 3}}";
  const std::string once = "{'at': '2030-01-01T00:10:00Z'}";
  const struct {
    std::string trigger;
    Misfire rule;
    std::vector<PastPause> pauses;
    int now;
    std::string events;
  } cases[] = {
      {tens, kSkip, {}, 5, "fire 0, next 10"},
      {tens, kSkip, {}, 6, "missed 0-0, next 10"},
      {tens, kFireLatest, {}, 37, "missed 0-20, fire 30, next 40"},
      {tens, kFireAll, {}, 27, "fire 0, fire 10, fire 20, next 30"},
      {tens, kFireNow, {}, 37, "missed 0-30, fire 37, next 40"},
      {tens, kFireNow, {}, 30, "missed 0-20, fire 30, next 40"},
      {four, kFireLatest, {}, 99, "missed 0-20, fire 30, done"},
      {four, kRestartKeepCount, {}, 99, "missed 0-30, fire 99, next 109"},
      {four, kRestartReduceCount, {}, 99, "missed 0-30, fire 99, done"},
      {once, kFireLatest, {}, 99, "fire 10, done"},
      {once, kFireNow, {}, 99, "fire 99, done"},
      {once, kSkip, {}, 99, "missed 10-10, done"},

      {tens, kFireAll, {Pause(-1, 30)}, 31, "pause0 0-30, next 40"},
      {tens, kSkip, {Pause(-1, 29, kOnce)}, 29, "pause0 0-10, fire 20, next 30"},
      {tens, kSkip, {Pause(-1, 29, kAll)}, 29, "fire 0, fire 10, fire 20, next 30"},
      {four, kFireLatest, {Pause(-1, 99, kOnce)}, 99, "pause0 0-20, fire 30, done"},
      {once, kSkip, {Pause(0, 50)}, 99, "fire 10, done"},
      // Overlapping pauses must both let a time through.
      {tens,
       kSkip,
       {Pause(-1, 25, kAll), Pause(5, 15)},
       25,
       "fire 0, pause1 10-10, fire 20, next 30"},
      // The pause does not make a time that was owed before it late.
      {tens, kSkip, {Pause(1, 35)}, 36, "fire 0, pause0 10-30, next 40"},
      // Outages on either side of a pause are settled apart.
      {tens,
       kFireLatest,
       {Pause(25, 45)},
       77,
       "missed 0-10, fire 20, pause0 30-40, missed 50-60, fire 70, next 80"},
      {tens, kSkip, {Pause(25, 45)}, 77, "missed 0-20, pause0 30-40, missed 50-70, next 80"},
      {tens, kFireNow, {Pause(25, 45)}, 46, "missed 0-20, fire 25, pause0 30-40, next 50"},
      // A catch-up holds later times back, but for no longer than the pause lasted.
      {tens, kSkip, {Pause(-1, 19, kAll)}, 38, "fire 0, fire 10, fire 20, fire 30, next 40"},
      {tens, kSkip, {Pause(-1, 19, kAll)}, 48, "fire 0, fire 10, missed 20-40, next 50"},
      // A delayed trigger's present may lie inside the pause.
      {tens, kFireLatest, {Pause(-1, 35, kOnce)}, 12, "pause0 0-20, next 30"},
  };
  for (const auto& [trigger, rule, pauses, now, events] : cases) {
    EXPECT_EQ(CatchUp(trigger, rule, pauses, now), events) << trigger;
  }
}

TEST(ProgressTest, TenYearsOfSecondsAreOneRunWithAnExactCount) {
  // 3,652 days, of which 1,043 are Saturdays or Sundays.
  const absl::Time start = At("2030-01-01");
  const absl::Time now = At("2040-01-01") - absl::Milliseconds(1);
  const struct {
    std::string calendar;
    int64_t seconds;
  } calendars[] = {
      {"", int64_t{3652} * 86'400},
      {"{'weekly': {'days_of_week': ['SAT', 'SUN']}}", int64_t{3652 - 1043} * 86'400},
      {"{'cron': {'expression': '1/2 * * * * ?'}, 'time_zone': 'America/New_York'}",
       int64_t{3652} * 43'200},
  };
  for (const char* trigger : {
           "{'simple': {'interval': '1s'}}",
           "{'cron': {'expression': '* * * * * ?', 'time_zone': 'Europe/Berlin'}}",
           "{'calendar_interval': {'interval': 1, 'unit': 'UNIT_SECOND'}}",
           "{'daily_time_interval': {'interval': 1, 'unit': 'UNIT_SECOND'}}",
       }) {
    for (const auto& [calendar, seconds] : calendars) {
      SCOPED_TRACE(trigger + calendar);
      Timeline timeline = TimelineOf(TriggerOf(trigger), start, calendar);
      Progress progress = Begin(timeline, start);
      const std::vector<PassedOver> passed = Settle(timeline, {}, {}, now, progress);
      ASSERT_EQ(passed.size(), 1);
      EXPECT_EQ(passed[0].times.count, seconds - 1);
      EXPECT_EQ(progress.next, timeline.Next(passed[0].times.last));
      EXPECT_GT(timeline.Next(*progress.next), now);
    }
  }
}

TEST(ProgressTest, SeekFindsTimesThatACalendarNoLongerExcludesAndKeepsTheCount) {
  const v1::Trigger trigger = TriggerOf(
      "{'daily_time_interval': {'interval': 24, 'unit': 'UNIT_HOUR', 'repeat_count': 2}}");
  const Timeline before = TimelineOf(trigger, Minute(0), "{'monthly': {'days_of_month': [2, 3]}}");
  Progress progress = Begin(before, Minute(0));
  Advance(before, progress);
  EXPECT_EQ(progress.next, At("2030-01-04"));

  const Timeline after = TimelineOf(trigger, Minute(0));
  Seek(after, Minute(1), progress);
  EXPECT_EQ(Fire(after, progress, 9), AtEach({"2030-01-02", "2030-01-03"}));
}

TEST(ProgressTest, SeekDoesNotReviveAOneOffThatFired) {
  const Timeline timeline = TimelineOf(TriggerOf("{'at': '2030-01-01T00:10:00Z'}"), Minute(0));
  Progress progress = Begin(timeline, Minute(0));
  Advance(timeline, progress);
  Seek(timeline, Minute(0), progress);
  EXPECT_EQ(progress.next, std::nullopt);
}

}  // namespace
}  // namespace detent::schedule
