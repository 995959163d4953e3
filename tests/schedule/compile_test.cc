// What the API accepts, how it stores it, and what it says about the rest.
#include "store/schedule/compile.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdint>
#include <limits>
#include <string>

#include "tests/schedule/helpers.h"

namespace detent::schedule {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

struct Refusal {
  std::string input;
  std::string start;
  std::string advice;
};

void ExpectRefusal(const absl::Status& status, const std::string& start,
                   const std::string& advice) {
  EXPECT_EQ(status.code(), absl::StatusCode::kInvalidArgument) << start;
  EXPECT_THAT(std::string(status.message()), AllOf(StartsWith(start), HasSubstr(advice)));
}

absl::Status Check(v1::Trigger trigger) { return NormalizeSchedule(trigger); }

TEST(CompileTest, CronErrorsNameTheFieldAndTheFix) {
  const Refusal cases[] = {
      {"60 * * * *", "minute \"60\"", "0 to 59"},
      {"0 */0 * * *", "hour \"*/0\"", "step"},
      {"*/90 * * * *", "minute", "interval schedule"},
      {"0 0 * * 8", "day of week", "0 to 7"},
      {"0 0 L * *", "day of month", "six fields"},
      {"0 0 12 * ?", "day of week", "six fields"},
      {"0 0 9 * * 1-5", "day of week",
       "as SUN,MON,TUE,WED,THU and Spring (1 is MON) as MON,TUE,WED,THU,FRI"},
      {"0 0 9 * * 6#3", "day of week", "as FRI#3 and Spring (1 is MON) as SAT#3"},
      {"0 0 9 * * 0", "day of week", "as an error and Spring (1 is MON) as SUN"},
      {"0 0 9 1 * MON", "day of month", "two triggers"},
      {"0 0 9 ? * MONDAY", "day of week", "as in MON"},
      {"0 0 9 ? * MON-FRI/2", "day of week", "2-6"},
      {"0 0 9 ? * *#2", "day of week", "FRI#3"},
      {"0 0 9 L- * ?", "day of month", "L-2"},
      {"0 0 9 L-L * ?", "day of month", "L-2"},
      {"0 0 9 * * ? 2200", "year", "1970 to 2199"},
      {"99999999999999999999 0 9 * * ?", "second", "out of range"},
      {"\x1b[2J * * * *", R"(minute "\x1b[2J")", "0 to 59"},
      {"@reboot", "@reboot", "TriggerJob"},
      {"@every 5m", "\"@every 5m\"", "simple schedule"},
      {"@dayly", "\"@dayly\"", "@daily"},
      {"CRON_TZ=Asia/Tokyo 0 9 * * *", "\"CRON_TZ", "time_zone"},
      {"", "\"\"", "too few fields"},
      {std::string(120, '0') + " * * * *", "\"000", "shorten it to 120"},
      {std::string(100'000, '0'), "\"000", "100000 bytes"},
  };
  for (const auto& [expression, start, advice] : cases) {
    ExpectRefusal(Check(CronTrigger(expression)), "cron.expression: " + start, advice);
  }
}

TEST(CompileTest, ZonesTakeTheirProperNames) {
  const struct {
    std::string given, stored;
    int offset_minutes;
  } cases[] = {
      {"", "UTC", 0},
      {"utc", "UTC", 0},
      {" europe/BERLIN\r\n", "Europe/Berlin", 60},
      {"us/eastern", "US/Eastern", -300},
      {"Etc/GMT+2", "Etc/GMT+2", -120},
      {"GMT+02:00", "GMT+02:00", 120},
      {"gmt-8", "GMT-08:00", -480},
      {"UTC+530", "GMT+05:30", 330},
  };
  for (const auto& [given, stored, offset_minutes] : cases) {
    const v1::Trigger trigger = CronTrigger("0 12 * * *", given);
    EXPECT_EQ(Normalized(trigger).cron().time_zone(), stored);
    EXPECT_EQ(TimelineOf(trigger, At("2030-01-01")).First(At("2030-01-01")),
              At("2030-01-01 12:00") - absl::Minutes(offset_minutes));
  }
}

TEST(CompileTest, OnlyZoneNamesAreZones) {
  const struct {
    std::string zone, advice;
  } cases[] = {
      {"Europe/Berlim", "did you mean \"Europe/Berlin\"?"},
      {"new york", "did you mean \"America/New_York\"?"},
      {"Asia/London", "did you mean \"Europe/London\"?"},
      {"BST", "Asia/Dhaka"},
      {"Mars/Olympus_Mons", "IANA name"},
      {"localtime", "not a known"},
      {"posix/Europe/Berlin", "not a known"},
      {"/usr/share/zoneinfo/UTC", "not a known"},
      {"Europe/../UTC", "not a known"},
      {"Europe", "not a known"},
      {"GMT+24", "not a known"},
  };
  for (const auto& [zone, advice] : cases) {
    ExpectRefusal(Check(CronTrigger("@daily", zone)), "cron.time_zone: \"" + zone, advice);
  }
}

TEST(CompileTest, AStoredTriggerMayHoldAJavaAbbreviation) {
  const absl::Time start = At("2030-01-01");
  EXPECT_EQ(Must(CompileTimeline(CronTrigger("@daily", "PST"), nullptr, start)).First(start),
            At("2030-01-01 08:00"));
}

TEST(CompileTest, TriggerErrorsNameTheFieldAndTheFix) {
  const std::string at = "'at': '2030-01-01T00:00:00Z', ";
  const std::string cron = "'cron': {'expression': '@daily'}, ";
  const std::string daily = "'daily_time_interval': {'interval': 25, ";
  const std::string minutely = daily + "'unit': 'UNIT_MINUTE', ";
  const Refusal cases[] = {
      {"", "schedule: ", "set one of"},
      {"'at': '1970-01-01T00:00:00Z'", "at: 1970", "after 1970"},
      {"'at': '9999-12-31T23:59:59.9999Z'", "at: 9999", "before the year 10000"},
      {at + "'start_time': '2029-01-01T00:00:00Z'", "start_time: ", "leave start_time out"},
      {at + "'end_time': '2030-01-01T00:00:00Z'", "end_time: ", "not later"},
      {cron + "'start_time': '2030-01-02T00:00:00Z', 'end_time': '2030-01-01T00:00:00Z'",
       "end_time: 2030-01-01", "before start_time"},
      {"'simple': {}", "simple.interval: ", "at least 1ms"},
      {"'simple': {'interval': '-5s'}", "simple.interval: -5s", "positive"},
      {"'simple': {'interval': '0.0015s'}", "simple.interval: 1.5ms", "whole"},
      {"'simple': {'interval': '5s', 'repeat_count': -1}", "simple.repeat_count: -1",
       "leave it out"},
      {"'calendar_interval': {'unit': 'UNIT_DAY'}", "calendar_interval.interval: 0", "at least 1"},
      {"'calendar_interval': {'interval': 1}", "calendar_interval.unit: UNIT_UNSPECIFIED", "use"},
      {"'calendar_interval': {'interval': 1, 'unit': 99}", "calendar_interval.unit: 99", "use"},
      {daily + "'unit': 'UNIT_DAY'}", "daily_time_interval.unit: UNIT_DAY", "UNIT_HOUR"},
      {daily + "'unit': 'UNIT_HOUR'}", "daily_time_interval.interval: 25", "at most 24"},
      {minutely + "'days_of_week': ['MON', '2']}", "daily_time_interval.days_of_week[1]", "MON"},
      {minutely + "'end_time_of_day': '24:00'}", "daily_time_interval.end_time_of_day", "23:59:59"},
      {minutely + "'end_time_of_day': '23:59:60'}", "daily_time_interval.end_time_of_day", "HH:MM"},
      {minutely + "'end_time_of_day': '5:30 PM'}", "daily_time_interval.end_time_of_day", "HH:MM"},
      {minutely + "'start_time_of_day': '09:00:00.5'}", "daily_time_interval.start_time_of_day",
       "fraction"},
      {minutely + "'start_time_of_day': '22:00', 'end_time_of_day': '06:00'}",
       "daily_time_interval.end_time_of_day", "across midnight"},
      {cron + "'misfire': 99", "misfire: 99", "MISFIRE_SKIP"},
      {cron + "'misfire': 'MISFIRE_RESTART_KEEP_COUNT'", "misfire: ", "only for simple"},
      {cron + "'misfire_threshold': '0s'", "misfire_threshold: 0", "positive"},
      {cron + "'jitter': '86401s'", "jitter: ", "at most 24h"},
      {cron + "'jitter': '-1s'", "jitter: -1s", "positive"},
  };
  for (const auto& [fields, start, advice] : cases) {
    ExpectRefusal(Check(TriggerOf("{" + fields + "}")), start, advice);
  }
}

TEST(CompileTest, InstantsAndSpansThatOnlyTheWireCanCarryAreRefused) {
  v1::Trigger trigger;
  trigger.mutable_at()->set_seconds(std::numeric_limits<int64_t>::max());
  ExpectRefusal(Check(trigger), "at: ", "out of range");
  trigger.mutable_at()->set_nanos(-1);
  ExpectRefusal(Check(trigger), "at: nanos", "0 to 999999999");
  trigger.mutable_simple()->mutable_interval()->set_seconds(std::numeric_limits<int64_t>::max());
  ExpectRefusal(Check(trigger), "simple.interval: ", "too long");
}

TEST(CompileTest, NormalizingGivesOneSpellingAndKeepsIt) {
  const struct {
    std::string given, stored;
  } cases[] = {
      {"'at': '2030-01-01T00:00:00.0001Z', 'misfire_threshold': '60s', 'jitter': '0s'",
       "'at': '2030-01-01T00:00:00.001Z'"},
      {"'simple': {'repeat_count': 0}, 'start_time': '2030-01-01T00:00:00Z'",
       "'at': '2030-01-01T00:00:00Z'"},
      {"'simple': {'repeat_count': 0, 'interval': '0s'}", "'simple': {'repeat_count': 0}"},
      {R"('cron': {'expression': '\ufeff0  0\t9\u00a0? * mon\r\n'})",
       "'cron': {'expression': '0 0 9 ? * MON', 'time_zone': 'UTC'}"},
      {"'cron': {'expression': '@Daily'}", "'cron': {'expression': '@daily', 'time_zone': 'UTC'}"},
      {"'daily_time_interval': {'interval': 1, 'unit': 'UNIT_HOUR', 'start_time_of_day': '9:00',"
       " 'days_of_week': ['friday', ' Sun', 'FRI']}",
       "'daily_time_interval': {'interval': 1, 'unit': 'UNIT_HOUR', 'time_zone': 'UTC',"
       " 'start_time_of_day': '09:00:00', 'end_time_of_day': '23:59:59',"
       " 'days_of_week': ['SUN', 'FRI']}"},
  };
  for (const auto& [given, stored] : cases) {
    const v1::Trigger wanted = TriggerOf("{'misfire': 'MISFIRE_FIRE_LATEST', " + stored + "}");
    EXPECT_EQ(Normalized(TriggerOf("{" + given + "}")).DebugString(), wanted.DebugString());
    EXPECT_EQ(Normalized(wanted).DebugString(), wanted.DebugString());
  }
}

TEST(CompileTest, CalendarErrorsNameTheFieldAndTheFix) {
  std::string long_chain = "{'holiday': {}}";
  for (int link = 0; link < 16; ++link) {
    long_chain.insert(0, "{'holiday': {}, 'base': ").append("}");
  }
  const Refusal cases[] = {
      {"{}", "rule: ", "set one of"},
      {"{'holiday': {'dates': ['2030-02-30']}}", "holiday.dates[0]: \"2030-02-30\"", "YYYY-MM-DD"},
      {"{'holiday': {'dates': ['01/02/2030']}}", "holiday.dates[0]", "two ways"},
      {"{'holiday': {'dates': ['infinite-future']}}", "holiday.dates[0]", "YYYY-MM-DD"},
      {"{'annual': {'days': ['12-25', '25-12']}}", "annual.days[1]", "month first"},
      {"{'monthly': {'days_of_month': [0]}}", "monthly.days_of_month[0]: 0", "1 to 31"},
      {"{'daily': {'start_time_of_day': '22:00', 'end_time_of_day': '06:00'}}",
       "daily.end_time_of_day", "inverted"},
      {"{'holiday': {}, 'base': {'cron': {'expression': '* * 24 * * ?'}}}",
       "base.cron.expression: hour", "0 to 23"},
      {"{'holiday': {}, 'base': {'holiday': {}, 'time_zone': 'Tokio'}}", "base.time_zone",
       "Asia/Tokyo"},
      {long_chain, "base: ", "more than 16"},
      {"{'cron': {'expression': '* * * * *'}}", "rule: ", "excludes all time"},
      {"{'weekly': {'days_of_week': ['SAT', 'SUN']}, 'time_zone': 'Europe/Berlin',"
       " 'base': {'cron': {'expression': '* * * ? * MON-FRI'}, 'time_zone': 'Europe/Paris'}}",
       "rule: ", "excludes all time"},
      {"{'cron': {'expression': '0/2 * * * * ?'}, 'base': {'cron': {'expression': '1/2 * * * * "
       "?'}}}",
       "rule: ", "excludes all time"},
  };
  for (const auto& [calendar, start, advice] : cases) {
    ExpectRefusal(CompileCalendar(CalendarOf(calendar)).status(), start, advice);
  }
}

TEST(CompileTest, CalendarsExcludeExactlyTheirTimes) {
  const struct {
    std::string calendar, first, last;
  } cases[] = {
      {"{'holiday': {'dates': [' 2030/1/2 ', '20300103', '2030.01.04']}}", "2030-01-02",
       "2030-01-04T23:59:59.999Z"},
      {"{'annual': {'days': ['02-29']}, 'time_zone': 'asia/tokyo'}", "2032-02-28 15:00",
       "2032-02-29T14:59:59.999Z"},
      {"{'daily': {'start_time_of_day': '09:00', 'end_time_of_day': '17:00'}}", "2030-01-01 09:00",
       "2030-01-01 17:00"},
      {"{'cron': {'expression': '0 30 9 * * ?'}}", "2030-01-01 09:30", "2030-01-01T09:30:00.999Z"},
      {"{'cron': {'expression': '30 9 * * *'}}", "2030-01-01 09:30", "2030-01-01T09:30:59.999Z"},
  };
  for (const auto& [json, first, last] : cases) {
    SCOPED_TRACE(json);
    const auto calendar = CompiledCalendar(json);
    EXPECT_FALSE(calendar->Excludes(At(first) - absl::Milliseconds(1)));
    EXPECT_TRUE(calendar->Excludes(At(first)));
    EXPECT_TRUE(calendar->Excludes(At(last)));
    EXPECT_FALSE(calendar->Excludes(At(last) + absl::Milliseconds(1)));
  }
}

}  // namespace
}  // namespace detent::schedule
