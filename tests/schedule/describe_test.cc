// Schedules in plain English, and the searches that explanations and backfills need.
#include "store/schedule/describe.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "store/schedule/preview.h"
#include "store/schedule/text.h"
#include "store/schedule/words.h"
#include "tests/schedule/helpers.h"

namespace detent::schedule {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// A Tuesday.
const absl::Time kPresent = At("2030-01-01");

TEST(DescribeTest, CronOfEitherDialectIsReadBack) {
  const std::pair<const char*, const char*> cases[] = {
      {"30 2 * * MON-FRI", "At 02:30 on Monday to Friday"},
      {"0 30 2 ? * 2-6", "At 02:30 on Monday to Friday"},
      {"0 30 2 ? * 1-5", "At 02:30 on Sunday to Thursday"},
      {"@daily", "At 00:00 every day"},
      {"@weekly", "At 00:00 on Sunday"},
      {"@yearly", "At 00:00 on the 1st of January"},
      {"@hourly", "Every hour"},
      {"* * * * *", "Every minute"},
      {"* * * * * ?", "Every second"},
      {"*/15 * * * * ?", "Every 15 seconds"},
      {"17 * * * *", "Every hour at 17 minutes past"},
      {"30 * * * * ?", "Every minute at 30 seconds past"},
      {"5/15 * * * *", "Every 15 minutes from 00:05 to 23:50"},
      {"0 */2 * * *", "Every 2 hours"},
      {"0 */5 * * *", "Every 5 hours from 00:00 to 20:00"},
      {"*/15 9-17 * * 6,7", "Every 15 minutes from 09:00 to 17:45 on Saturday and Sunday"},
      {"* 0 9 * * ?", "Every second from 09:00 to 09:00:59"},
      {"5 0 9,17 * * ?", "At 09:00:05 and 17:00:05 every day"},
      {"*/45 * * * *", "At minutes 0 and 45 of every hour"},
      {"* 22-2 * * *", "Every minute of hours 0 to 2, 22 and 23"},
      {"1,2 * * * * ?", "At seconds 1 and 2 of every minute"},
      {"0 0 1,15 * *", "At 00:00 on the 1st and 15th of every month"},
      {"0 0 11-13,22 1,7 *", "At 00:00 on the 11th to 13th and 22nd of January and July"},
      {"0 0 */2 * *", "At 00:00 on every 2nd day from the 1st to the 31st of every month"},
      {"0 0 * 6-8 *", "At 00:00 every day in June to August"},
      {"0 0 13 * 5", "At 00:00 on the 13th of every month, and also on every Friday"},
      {"0 0 1-31 * 5", "At 00:00 every day"},
      {"0 0 */16 * 5", "At 00:00 on the 1st and 17th of every month, but only on Friday"},
      {"0 0 0 L * ?", "At 00:00 on the last day of every month"},
      {"0 0 0 L-2 * ?", "At 00:00 on the 3rd-to-last day of every month"},
      {"0 0 0 LW * ?", "At 00:00 on the last weekday of every month"},
      {"0 0 0 15W 3 ?", "At 00:00 on the weekday nearest the 15th of March"},
      {"0 0 0 ? * FRI#3", "At 00:00 on the 3rd Friday of every month"},
      {"0 0 0 ? * 6L 2031-2033", "At 00:00 on the last Friday of every month, in 2031 to 2033"},
  };
  for (const auto& [expression, text] : cases) {
    EXPECT_EQ(Describe(Normalized(CronTrigger(expression, "europe/berlin")), kPresent),
              absl::StrCat(text, " (Europe/Berlin)"))
        << expression;
  }
}

TEST(DescribeTest, EveryOtherTypeIsReadBackWithItsLimits) {
  const std::pair<const char*, const char*> cases[] = {
      {"{'at': '2030-03-01T09:00:00Z'}", "Once, at Fri 2030-03-01 09:00 UTC"},
      {"{'simple': {'interval': '5400s'}}", "Every 1 hour 30 minutes"},
      {"{'simple': {'interval': '0.25s', 'repeat_count': 3}, 'jitter': '60s'}",
       "Every 250 milliseconds, 4 times in all, delayed by up to 1 minute"},
      {"{'simple': {'interval': '60s'}, 'start_time': '2030-02-01T00:00:00Z', "
       "'end_time': '2030-02-02T00:00:00Z', 'calendar_name': 'holidays'}",
       "Every minute, starting Fri 2030-02-01 00:00 UTC, until Sat 2030-02-02 00:00 UTC, unless "
       "calendar \"holidays\" excludes it"},
      {"{'calendar_interval': {'interval': 2, 'unit': 'UNIT_WEEK', 'time_zone': 'Asia/Tokyo'}}",
       "Every 2 weeks on Tuesday at 09:00 (Asia/Tokyo)"},
      {"{'calendar_interval': {'interval': 1, 'unit': 'UNIT_MONTH'}, "
       "'start_time': '2029-01-31T06:00:00Z'}",
       "Every month on the 31st at 06:00 (UTC)"},
      {"{'daily_time_interval': {'interval': 15, 'unit': 'UNIT_MINUTE', 'start_time_of_day': "
       "'09:00', 'end_time_of_day': '17:30', 'days_of_week': ['MON', 'WED']}}",
       "Every 15 minutes from 09:00 to 17:30 on Monday and Wednesday (UTC)"},
  };
  for (const auto& [json, text] : cases) {
    EXPECT_EQ(Describe(Normalized(TriggerOf(json)), kPresent), text);
  }
  EXPECT_EQ(Describe(CronTrigger("nonsense"), kPresent), "");
}

TEST(DescribeTest, NotesNameWhatSurprisesPeople) {
  const std::pair<const char*, const char*> cases[] = {
      {"*/45 * * * *", "one gap is only 15 minutes"}, {"0 0 */5 * * ?", "one gap is only 4 hours"},
      {"0 0 */2 * *", "starts again every month"},    {"0 0 31 * *", "without a 31st"},
      {"0 0 13 * FRI", "only one of them"},           {"0 0 9 ? * 1-5", "1 is Sunday"},
  };
  for (const auto& [expression, part] : cases) {
    EXPECT_THAT(NotesOn(CronTrigger(expression), kPresent), ElementsAre(HasSubstr(part)))
        << expression;
  }
  for (const char* plain : {"*/15 * * * *", "0,45 * * * *", "0 9-17/2 * * 1-5", "0 0 31 1 *",
                            "0 0 9 ? * FRI#3", "@monthly"}) {
    EXPECT_THAT(NotesOn(CronTrigger(plain), kPresent), IsEmpty()) << plain;
  }
}

std::vector<std::string> ChangesIn(const v1::Trigger& trigger, const Calendar* calendar = nullptr) {
  std::vector<std::string> texts;
  for (const ClockChange& change :
       FindClockChanges(Normalized(trigger), calendar, kPresent, kPresent)) {
    texts.push_back(change.text);
  }
  return texts;
}

TEST(DescribeTest, AClockChangeIsReportedWithWhatTheScheduleThenDoes) {
  const std::string spring = "On Sun 2030-03-31 the clocks go forward from 02:00 to 03:00. ";
  const std::string autumn = "On Sun 2030-10-27 the clocks go back from 03:00 to 02:00. ";
  const std::string first_pass =
      autumn + "02:30 comes twice that day, and it fires only in the first pass.";
  EXPECT_THAT(ChangesIn(CronTrigger("30 2 * * *", "Europe/Berlin")),
              ElementsAre(spring + "02:30 does not exist that day, so it fires once at 03:00.",
                          first_pass));
  EXPECT_THAT(ChangesIn(CronTrigger("*/15 * * * *", "Europe/Berlin")),
              ElementsAre(HasSubstr("The 4 times from 02:00 to 02:45 do not exist"),
                          HasSubstr("fires in both passes")));
  EXPECT_THAT(
      ChangesIn(TriggerOf("{'start_time': '2029-07-01T00:30:00Z', 'calendar_interval': "
                          "{'interval': 1, 'unit': 'UNIT_DAY', 'time_zone': 'Europe/Berlin'}}")),
      ElementsAre(spring + "02:30 does not exist that day, so it fires at 03:30.", first_pass));
  EXPECT_THAT(
      ChangesIn(TriggerOf("{'daily_time_interval': {'interval': 1, 'unit': 'UNIT_HOUR', "
                          "'end_time_of_day': '05:00', 'time_zone': 'Europe/Berlin'}}")),
      ElementsAre(HasSubstr("5 times from 00:00 to 05:00 instead of 6"), HasSubstr("7 times")));
  const auto every_hours = [](int hours) {
    return TriggerOf(absl::StrCat("{'calendar_interval': {'unit': 'UNIT_HOUR', 'interval': ", hours,
                                  ", 'time_zone': 'Europe/Berlin'}}"));
  };
  EXPECT_THAT(ChangesIn(every_hours(24)), ElementsAre(HasSubstr("elapsed"), HasSubstr("elapsed")));
  EXPECT_THAT(ChangesIn(every_hours(1)), IsEmpty());
}

TEST(DescribeTest, AClockChangeWithoutEffectIsNotReported) {
  EXPECT_THAT(ChangesIn(CronTrigger("30 2 * * MON-FRI", "Europe/Berlin")), IsEmpty());
  EXPECT_THAT(ChangesIn(CronTrigger("0 9 * * *", "Europe/Berlin")), IsEmpty());
  EXPECT_THAT(ChangesIn(CronTrigger("30 2 * * *", "Asia/Tokyo")), IsEmpty());
  const auto sundays = CompiledCalendar("{'weekly': {'days_of_week': ['SUN']}}");
  EXPECT_THAT(ChangesIn(CronTrigger("30 2 * * *", "Europe/Berlin"), sundays.get()), IsEmpty());
}

TEST(DescribeTest, LongTextIsCutBetweenCharacters) {
  EXPECT_EQ(Abridged("a\u00e9b", 2), "a...");
  EXPECT_EQ(Abridged("a\u00e9b", 4), "a\u00e9b");
}

TEST(DescribeTest, ASwapOfNeighboursIsOneTypo) {
  EXPECT_EQ(EditDistance("billing", "bililng"), 1);
  EXPECT_EQ(EditDistance("kitten", "sitting"), 3);
  EXPECT_EQ(EditDistance("", "abc"), 3);
}

TEST(BackdatingTest, AScheduleKeepsItsRhythmBeforeItsStart) {
  const std::pair<const char*, std::vector<std::string>> cases[] = {
      {"'cron': {'expression': '0 6 1 * *'}", {"2030-02-01 06:00", "2030-03-01 06:00"}},
      {"'simple': {'interval': '2592000s'}", {"2030-01-31 06:00", "2030-03-02 06:00"}},
      {"'calendar_interval': {'interval': 1, 'unit': 'UNIT_MONTH'}",
       {"2030-01-31 06:00", "2030-02-28 06:00"}},
      // The start is in summer time.
      {"'calendar_interval': {'interval': 5, 'unit': 'UNIT_WEEK', 'time_zone': 'Europe/Berlin'}",
       {"2030-02-15 07:00", "2030-03-22 07:00"}},
      {"'calendar_interval': {'interval': 2000000000, 'unit': 'UNIT_YEAR'}", {"2030-05-31 06:00"}},
      {"'simple': {'interval': '86400s', 'repeat_count': 1}",
       {"2030-05-31 06:00", "2030-06-01 06:00"}},
  };
  for (const auto& [schedule, times] : cases) {
    const Timeline timeline =
        TimelineOf(
            TriggerOf(absl::StrCat("{'start_time': '2030-05-31T06:00:00Z', ", schedule, "}")),
            kPresent)
            .Backdated();
    EXPECT_EQ(Fire(timeline, {.next = timeline.First(At("2030-01-15"))}, 2), AtEach(times))
        << schedule;
  }
}

TEST(BackdatingTest, LastFindsTheLatestTimeHoweverLongAgo) {
  const Timeline leap_days = TimelineOf(CronTrigger("0 0 29 2 *"), At("2020-01-01"));
  EXPECT_EQ(leap_days.Last(At("2028-02-29")), At("2028-02-29"));
  EXPECT_EQ(leap_days.Last(At("2028-02-28 23:59")), At("2024-02-29"));
  EXPECT_EQ(leap_days.Last(At("2020-02-28")), std::nullopt);
}

}  // namespace
}  // namespace detent::schedule
