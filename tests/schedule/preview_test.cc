// The times of schedules that the vectors do not cover.
#include "store/schedule/preview.h"

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "tests/schedule/helpers.h"

namespace detent::schedule {
namespace {

// A Tuesday.
constexpr char kNow[] = "2030-01-01";

struct Case {
  std::string why;
  std::string trigger;
  // The first three.
  std::vector<std::string> times;
  std::string calendar;
};

void ExpectPreviews(const std::vector<Case>& cases) {
  for (const auto& [why, trigger, times, calendar] : cases) {
    EXPECT_EQ(Must(Preview(Normalized(TriggerOf("{" + trigger + "}")), CompiledCalendar(calendar),
                           At(kNow), 3)),
              AtEach(times))
        << why;
  }
}

TEST(PreviewTest, UnixCronAndStarsForQuestionMarks) {
  const struct {
    std::string expression;
    std::vector<std::string> times;
  } cases[] = {
      {"*/20 * * * *", {"2030-01-01 00:20", "2030-01-01 00:40", "2030-01-01 01:00"}},
      {"*/60 */24 * * *", {"2030-01-02", "2030-01-03"}},
      {"0 0 * * 0", {"2030-01-06", "2030-01-13"}},
      {"0 0 * * 7", {"2030-01-06", "2030-01-13"}},
      {"0 0 * * 5-7", {"2030-01-04", "2030-01-05", "2030-01-06", "2030-01-11"}},
      {"0 0 * * sat-1", {"2030-01-05", "2030-01-06", "2030-01-07", "2030-01-12"}},
      {"0 0 * * mon-fri/2", {"2030-01-02", "2030-01-04", "2030-01-07"}},
      {"0 0 13 * 5", {"2030-01-04", "2030-01-11", "2030-01-13", "2030-01-18"}},
      {"0 0 1-31/2 * 5", {"2030-01-03", "2030-01-04", "2030-01-05"}},
      {"0 0 */2 * 5", {"2030-01-11", "2030-01-25", "2030-02-01"}},
      {"0 0 13 * */5", {"2030-01-13", "2030-09-13", "2030-10-13"}},
      {"@yearly", {"2031-01-01", "2032-01-01"}},
      {"@annually", {"2031-01-01", "2032-01-01"}},
      {"@monthly", {"2030-02-01", "2030-03-01"}},
      {"@weekly", {"2030-01-06", "2030-01-13"}},
      {"@daily", {"2030-01-02", "2030-01-03"}},
      {"@midnight", {"2030-01-02", "2030-01-03"}},
      {"@hourly", {"2030-01-01 01:00", "2030-01-01 02:00"}},
      {"0 0 0 * * *", {"2030-01-02", "2030-01-03"}},
      {"0 0 0 L * *", {"2030-01-31", "2030-02-28"}},
      {"0 0 0 * * FRI#2", {"2030-01-11", "2030-02-08"}},
      {"0 0 0 ? 2 MON#5", {"2044-02-29", "2072-02-29", "2112-02-29"}},
  };
  for (const auto& [expression, times] : cases) {
    EXPECT_EQ(Must(Preview(Normalized(CronTrigger(expression)), nullptr, At(kNow),
                           static_cast<int>(times.size()))),
              AtEach(times))
        << expression;
  }
}

TEST(PreviewTest, ShowsWhatStoringTheTriggerNowWouldDo) {
  const std::string hourly = "'simple': {'interval': '3600s', 'repeat_count': 2}";
  const std::string daily =
      "'daily_time_interval': {'interval': 1, 'unit': 'UNIT_HOUR', 'repeat_count': 1}";
  ExpectPreviews({
      {"an interval fires at once", hourly, {kNow, "2030-01-01 01:00", "2030-01-01 02:00"}},
      {"so does a calendar interval",
       "'calendar_interval': {'interval': 1, 'unit': 'UNIT_WEEK'}",
       {kNow, "2030-01-08", "2030-01-15"}},
      {"a given start is not later than itself",
       hourly + ", 'start_time': '2030-01-01T00:00:00Z'",
       {"2030-01-01 01:00", "2030-01-01 02:00"}},
      {"passed times use up a simple count",
       hourly + ", 'start_time': '2029-12-31T22:30:00Z'",
       {"2030-01-01 00:30"}},
      {"but not a daily one",
       "'start_time': '2029-06-01T00:00:00Z', 'daily_time_interval': {'interval': 1,"
       " 'unit': 'UNIT_HOUR', 'repeat_count': 1, 'start_time_of_day': '09:00'}",
       {"2030-01-01 09:00", "2030-01-01 10:00"}},
      {"a fire at this moment uses one up", daily, {"2030-01-01 01:00"}},
      {"a past one-off fires", "'at': '2029-12-02T00:00:00Z'", {"2029-12-02"}},
      {"an older one is refused", "'at': '2029-12-01T23:59:59Z'", {}},
      {"an end that has passed", hourly + ", 'end_time': '2029-01-01T00:00:00Z'", {}},
  });
}

TEST(PreviewTest, SearchesJumpAndEnd) {
  const std::string berlin = "'time_zone': 'Europe/Berlin'";
  ExpectPreviews({
      {"no such date", "'cron': {'expression': '0 0 0 30 2 ?'}", {}},
      {"no such date, at every hour", "'cron': {'expression': '* * * 31 4 ?', " + berlin + "}", {}},
      {"a year that has passed", "'cron': {'expression': '0 0 0 * * ? 2020'}", {}},
      {"a millisecond and a holiday",
       "'simple': {'interval': '0.001s'}",
       {"2030-01-02", "2030-01-02T00:00:00.001Z", "2030-01-02T00:00:00.002Z"},
       "{'holiday': {'dates': ['2030-01-01']}}"},
      {"hours that are always excluded",
       "'daily_time_interval': {'interval': 1, 'unit': 'UNIT_SECOND', 'end_time_of_day': '06:00'}",
       {},
       "{'cron': {'expression': '* 0-6 * * *'}}"},
      {"seconds that are always excluded",
       "'cron': {'expression': '0/2 * * * * ?', " + berlin + "}",
       {},
       "{'cron': {'expression': '0/2 * * * * ?'}}"},
      {"the largest simple schedule",
       "'simple': {'interval': '253402300800s', 'repeat_count': 2147483647}",
       {kNow}},
      {"the largest interval",
       "'calendar_interval': {'interval': 2147483647, 'unit': 'UNIT_YEAR'}",
       {kNow}},
      {"the end of time",
       "'start_time': '9999-12-30T12:00:00Z', 'cron': {'expression': '@daily', " + berlin + "}",
       {"9999-12-30 23:00", "9999-12-31 23:00"}},
  });
}

TEST(PreviewTest, ADailyWindowThatOpensInASkippedHourStillFires) {
  ExpectPreviews({
      {"02:30 does not exist on 31 March",
       "'start_time': '2030-03-30T00:00:00Z', 'daily_time_interval': {'interval': 1,"
       " 'unit': 'UNIT_HOUR', 'time_zone': 'Europe/Berlin', 'start_time_of_day': '02:30',"
       " 'end_time_of_day': '03:00'}",
       {"2030-03-30 01:30", "2030-03-31 01:30", "2030-04-01 00:30"}},
  });
}

TEST(BeginNewTest, KeepsTheFirstTimeOnlyWithinTheThreshold) {
  const absl::Time start = At(kNow);
  const Timeline timeline = TimelineOf(TriggerOf("{'simple': {'interval': '10s'}}"), start);
  const Progress on_time = BeginNew(timeline, {}, start + absl::Seconds(60));
  EXPECT_EQ(on_time.next, start);
  EXPECT_EQ(on_time.times_triggered, 0);
  const Progress late = BeginNew(timeline, {}, start + absl::Seconds(70));
  EXPECT_EQ(late.next, start + absl::Seconds(70));
  EXPECT_EQ(late.times_triggered, 7);
}

}  // namespace
}  // namespace detent::schedule
