// Java's encodings and Quartz's faults, without a database.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <fstream>
#include <map>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "store/quartz/cron_dialect.h"
#include "store/quartz/differences.h"
#include "store/quartz/java_calendar.h"
#include "store/quartz/java_clock.h"
#include "store/quartz/java_text.h"
#include "store/quartz/java_writer.h"
#include "store/quartz/serialized_data.h"
#include "store/schedule/compile.h"
#include "store/schedule/cron.h"
#include "store/schedule/zone.h"
#include "tests/schedule/helpers.h"
#include "tests/schedule/vectors.h"

namespace detent::store::java {
namespace {

using nlohmann::json;
using schedule::ForEachLine;
using schedule::Must;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// Every stream in the example database.
std::vector<std::string> ExampleStreams() {
  std::vector<std::string> streams;
  std::ifstream file(SOURCE_PATH "/tests/quartz/databases/serialized/data.sql");
  for (std::string line; std::getline(file, line);) {
    const size_t begin = line.find("aced0005");
    if (begin == std::string::npos) continue;
    streams.push_back(absl::HexStringToBytes(line.substr(begin, line.find('\'', begin) - begin)));
  }
  EXPECT_GT(streams.size(), 20);
  return streams;
}

std::string FaultIn(const std::string& bytes) {
  return std::string(Stream::Parse(bytes).status().message());
}

const Class kObjectArray{.name = "[Ljava.lang.Object;"};

TEST(JavaStreamTest, WhatIsReadIsWrittenAgainByteForByte) {
  for (const std::string& bytes : ExampleStreams())
    EXPECT_EQ(Extract(Must(Stream::Parse(bytes)).root()), bytes);
}

TEST(JavaStreamTest, EveryTruncationIsRefused) {
  for (const std::string& bytes : ExampleStreams()) {
    for (size_t size = 0; size < bytes.size(); size += 1 + (bytes.size() / 100)) {
      EXPECT_FALSE(Stream::Parse(bytes.substr(0, size)).ok());
    }
  }
}

TEST(JavaStreamTest, SizeDepthAndCountAreLimited) {
  Writer deep;
  for (int i = 0; i <= kMaxDepth; ++i) deep.Array(kObjectArray, 1);
  deep.Null();
  EXPECT_THAT(FaultIn(deep.bytes()), HasSubstr("deep"));
  Writer wide;
  wide.Array(kObjectArray, INT32_MAX);
  EXPECT_THAT(FaultIn(wide.bytes()), HasSubstr("ends too early"));
  EXPECT_THAT(FaultIn(wide.bytes() + std::string(600'000, static_cast<char>(Tag::kNull))),
              HasSubstr("values"));
  EXPECT_THAT(FaultIn(wide.bytes() + std::string(kMaxStreamBytes, 'p')), HasSubstr("MiB"));
}

TEST(JavaStreamTest, BackReferencesCannotMultiplyData) {
  Writer text;
  text.String(std::string(100'000, 'x'));
  const Stream shared = Must(Stream::Parse(text.bytes()));
  const Class map{.name = "java.util.HashMap", .writes_itself = true};
  Writer writer;
  writer.Object(map);
  for (int i = 0; i < 100; ++i) {
    writer.String(std::to_string(i));
    writer.Copy(shared.root());
  }
  writer.End();
  JobData data;
  EXPECT_THAT(std::string(DecodeDataMap(writer.bytes(), data, data).message()),
              HasSubstr("too large"));
}

TEST(JavaStreamTest, AChangedValueKeepsItsTypeIfItFits) {
  const std::vector<std::string> streams = ExampleStreams();
  const std::string previous =
      *std::ranges::find_if(streams, [](auto& bytes) { return absl::StrContains(bytes, "tiny"); });
  const struct {
    std::string key, text, type;
  } cases[] = {{"tiny", "-128", "java.lang.Byte"},
               {"tiny", "128", ""},
               {"small", "07", ""},
               {"weight", "1.0E-5", "java.lang.Float"},
               {"weight", "2", ""},
               {"grade", "é", "java.lang.Character"},
               {"grade", "🚀", ""},
               {"new", std::string("a\0🚀", 6), ""}};
  for (const auto& [key, text, type] : cases) {
    SCOPED_TRACE(text);
    JobData data;
    data[key] = text;
    const std::string bytes = EncodeDataMap(data, {}, previous);
    const Stream stream = Must(Stream::Parse(bytes));
    const Node& value = *stream.root().Object("map").Items().at(1);
    EXPECT_EQ(TextOf(value), text);
    EXPECT_EQ(value.class_name(), type);
  }
}

TEST(JavaCalendarTest, SurvivesARoundTrip) {
  int calendars = 0;
  for (const std::string& bytes : ExampleStreams()) {
    const auto decoded = DecodeCalendar(bytes, "Asia/Tokyo");
    if (!decoded.ok()) continue;
    ++calendars;
    EXPECT_EQ(
        Must(DecodeCalendar(Must(EncodeCalendar(decoded->calendar)), "UTC")).calendar.DebugString(),
        decoded->calendar.DebugString());
  }
  EXPECT_EQ(calendars, 7);
}

TEST(JavaCalendarTest, AHolidayThatIsNotAtMidnightIsIgnoredAsInQuartz) {
  std::string bytes = Must(EncodeCalendar(
      schedule::CalendarOf("{'time_zone': 'Asia/Tokyo', 'holiday': {'dates': ['2040-01-01']}}")));
  bytes.replace(bytes.find("Asia/Tokyo"), 10, "Asia/Dubai");
  const DecodedCalendar decoded = Must(DecodeCalendar(bytes, "UTC"));
  EXPECT_THAT(decoded.calendar.holiday().dates(), IsEmpty());
  EXPECT_THAT(decoded.oddities, ElementsAre(HasSubstr("2039-12-31 19:00")));
}

schedule::Times FirstTimes(const std::string& expression) {
  const absl::Time start = schedule::At("2030-01-01");
  const schedule::Timeline timeline =
      schedule::TimelineOf(schedule::CronTrigger(expression), start);
  return schedule::Fire(timeline, schedule::Begin(timeline, start), 100);
}

TEST(CronDialectTest, MalformedExpressionsAreReadAsQuartzDoes) {
  ForEachLine("cron_accepted_malformed", [](const json& line) {
    EXPECT_EQ(FirstTimes(AsQuartzReads(line["expression"])), FirstTimes(line["quartz_reads_as"]));
  });
  ForEachLine("cron_invalid", [](const json& line) {
    // Quartz 2.3 accepts those.
    if (line["why"] != "too many fields") {
      EXPECT_EQ(AsQuartzReads(line["expression"]), line.value("expression", ""));
    }
  });
}

TEST(CronDialectTest, DetentsOwnFormsAreTranslated) {
  const std::pair<std::string, std::vector<std::string>> cases[] = {
      {"@weekly", {"0 0 0 ? * SUN"}},
      {"5,10 22-2 * jan-mar 5-7", {"0 5,10 0-2,22,23 ? JAN-MAR SUN,FRI,SAT"}},
      {"0 9 1 * 1", {"0 0 9 1 * ?", "0 0 9 ? * MON"}},
      {"0 9 1-31 * 1", {"0 0 9 * * ?"}},
      {"0 0 9 * * *", {"0 0 9 * * ?"}},
      {"0 0 9 * * mon#2", {"0 0 9 ? * MON#2"}},
      {"0 9 */2 * 1", {}},
      {"0 0 9 1,L * ?", {}},
  };
  for (const auto& [expression, translations] : cases) {
    EXPECT_EQ(InQuartzDialect(expression).value_or(std::vector<std::string>()), translations)
        << expression;
  }
}

// The differences up to the last time of a line.
std::vector<std::string> DifferencesIn(const json& line) {
  const bool cron = line.contains("expression");
  const v1::Trigger trigger = cron ? schedule::CronTrigger(line["expression"], line["time_zone"])
                                   : schedule::TriggerOf(schedule::TriggerIn(line).dump());
  KnownCalendar calendar;
  if (const std::string text = schedule::CalendarIn(line).dump(); text != "null") {
    calendar = {.definition = schedule::CalendarOf(text),
                .compiled = schedule::CompiledCalendar(text)};
  }
  const schedule::Times times =
      schedule::AtEach(line["fire_times"].get<std::vector<std::string>>());
  std::vector<std::string> reasons;
  if (times.empty()) return reasons;
  const bool keeps_hour = !cron && line["trigger"].value("preserve_hour_of_day", false);
  for (const Difference& difference : Must(FindDifferences(trigger, {.next = times.front()},
                                                           keeps_hour, calendar, times.front()))) {
    const bool complete = !cron && times.size() < 10;
    if (complete || difference.from <= times.back()) reasons.push_back(difference.reason);
  }
  return reasons;
}

TEST(DifferencesTest, QuartzsKnownFaultsAreFoundWithTheirCause) {
  const std::map<std::string, std::string> causes = {
      {"cron_nearest_weekday", "misreads W"},
      {"cron_nearest_weekday_list", "misreads W"},
      {"calendar_interval_month_end_drift", "month end"},
      {"calendar_interval_dst", "clock change"},
      {"daily_fires_after_end_time", "end time"},
      {"daily_dst", ""},
      {"daily_calendar_excludes_midnight", "midnight"}};
  ForEachLine("quartz_bugs", [&](const json& line) {
    // Only a search that begins in the last millisecond before a time goes wrong there.
    if (absl::EndsWith(line.value("after", ""), ".999Z")) return;
    // A first time is stored already, and Detent fires that one.
    if (line["bug"] == "daily_dst" && line["fire_times"][0] != line["quartz_fire_times"][0]) return;
    EXPECT_THAT(DifferencesIn(line), testing::Contains(HasSubstr(causes.at(line["bug"]))));
  });
}

TEST(DifferencesTest, AClockChangeIsReportedExactlyWhenTheTimesDiffer) {
  ForEachLine("cron_dst", [](const json& line) {
    // A search that begins amid a change depends on what was fired before.
    const Millis after = absl::ToUnixMillis(schedule::At(line["after"]));
    const absl::TimeZone zone = Must(schedule::FindZone(line.value("time_zone", ""))).zone;
    for (const ClockChange& change :
         ClockChanges(zone, after - schedule::kDay, after + schedule::kDay)) {
      if (std::abs(after - change.instant) <= change.length()) return;
    }
    const auto reasons = DifferencesIn(line);
    const auto says = [&](const char* cause) {
      return std::ranges::any_of(reasons, [&](auto& reason) { return reason.starts_with(cause); });
    };
    // That one says only what can happen.
    if (says("clock change at an unusual hour")) return;
    const bool reported = says("clock change");
    EXPECT_EQ(reported, line["fire_times"] != line["quartz_fire_times"]);
  });
}

TEST(DifferencesTest, NothingIsReportedWhereQuartzAgrees) {
  for (const char* kind : {"simple", "calendar_interval", "daily_time_interval"}) {
    ForEachLine(kind, [](const json& line) { EXPECT_THAT(DifferencesIn(line), IsEmpty()); });
  }
}

}  // namespace
}  // namespace detent::store::java
