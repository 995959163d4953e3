// Every line of vectors/, through the API's messages.
#include "tests/schedule/vectors.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "store/schedule/compile.h"
#include "store/schedule/preview.h"
#include "store/schedule/text.h"
#include "tests/schedule/helpers.h"

namespace detent::schedule {
namespace {

using testing::HasSubstr;

std::string Text(const Json& value) { return value.get<std::string>(); }

std::optional<absl::Time> OptionalTime(const Json& value) {
  return value.is_null() ? std::nullopt : std::optional(At(Text(value)));
}

Times Expected(const Json& line) {
  return AtEach(line["fire_times"].get<std::vector<std::string>>());
}

v1::Trigger TriggerOfLine(const Json& line) { return TriggerOf(TriggerIn(line).dump()); }

std::string CalendarOfLine(const Json& line) {
  const Json calendar = CalendarIn(line);
  return calendar.is_null() ? "" : calendar.dump();
}

void CheckCron(const Json& line) {
  const v1::Trigger trigger =
      Normalized(CronTrigger(Text(line["expression"]), Text(line["time_zone"])));
  EXPECT_EQ(Must(Preview(trigger, nullptr, At(Text(line["after"])), 8)), Expected(line));
}

void CheckTrigger(const Json& line) {
  const absl::Time before = At(Text(line["trigger"]["start_time"])) - absl::Milliseconds(1);
  EXPECT_EQ(Must(Preview(Normalized(TriggerOfLine(line)), CompiledCalendar(CalendarOfLine(line)),
                         before, 10)),
            Expected(line));
}

v1::Misfire ToMisfire(const Json& line) {
  constexpr std::array kSimple = {
      v1::MISFIRE_FIRE_ALL,           v1::MISFIRE_QUARTZ_SMART,         v1::MISFIRE_FIRE_NOW,
      v1::MISFIRE_RESTART_KEEP_COUNT, v1::MISFIRE_RESTART_REDUCE_COUNT, v1::MISFIRE_SKIP,
      v1::MISFIRE_SKIP_KEEP_COUNT};
  const int code = line["misfire_instruction"].get<int>();
  return code == 2 && line["trigger"]["type"] != "simple" ? v1::MISFIRE_SKIP : kSimple.at(code + 1);
}

void CheckMisfire(const Json& line) {
  v1::Trigger trigger = TriggerOfLine(line);
  trigger.set_misfire(ToMisfire(line));
  const absl::Time now = At(Text(line["now"]));
  Timeline timeline = TimelineOf(trigger, now, CalendarOfLine(line));
  Progress progress{.next = OptionalTime(line["stored"]["next_fire_time"]),
                    .times_triggered = line["stored"].value("times_triggered", 0)};

  Settle(timeline, CompileMisfirePolicy(trigger), {}, now, progress);

  const Json& result = line["result"];
  EXPECT_EQ(progress.next, OptionalTime(result["next_fire_time"]));
  EXPECT_EQ(progress.times_triggered, result.value("times_triggered", 0));
  EXPECT_EQ(timeline.start(), At(Text(result["start_time"])));
  if (result.contains("repeat_count")) {
    EXPECT_EQ(timeline.repeat_count().value_or(-1), result["repeat_count"].get<int>());
  }
  EXPECT_EQ(Fire(timeline, progress, 4), Expected(line));
}

// Each faulty expression differs from a plain one in one field.
std::string FaultyField(const std::string& expression) {
  const std::vector<std::string> fields = absl::StrSplit(expression, ' ');
  const auto is_number = [&](size_t index, int most) {
    return ParseDigits(fields[index]).value_or(most + 1) <= most;
  };
  if (fields.size() == 7) return "year";
  if (!is_number(0, 59)) return "second";
  if (!is_number(1, 59)) return "minute";
  if (!is_number(2, 23)) return "hour";
  if (fields[3] != "*" && fields[3] != "?") return "day of month";
  return fields[4] != "*" ? "month" : "day of week";
}

bool IsLawful(const std::string& expression) {
  const std::vector<std::string> fields = absl::StrSplit(expression, ' ');
  if (fields.size() == 5) {
    return ParseDigits(fields[1]).value_or(0) < 24 && fields[2] != "0";
  }
  return expression == "@daily" || expression == "@hourly" ||
         (fields.size() == 6 && absl::EndsWith(expression, " * * *"));
}

void CheckRefused(const Json& line) {
  const std::string expression = Text(line["expression"]);
  const std::string why = Text(line["why"]);
  v1::Trigger trigger = CronTrigger(expression);
  const absl::Status status = NormalizeSchedule(trigger);
  if (IsLawful(expression)) {
    EXPECT_TRUE(status.ok()) << status;
    return;
  }
  EXPECT_EQ(status.code(), absl::StatusCode::kInvalidArgument);
  std::string wanted;
  if (absl::StartsWith(why, "too ")) {
    wanted = "fields";
  } else if (absl::StartsWith(why, "macros")) {
    wanted = "simple schedule";
  } else if (absl::StrContains(why, "day field") && absl::EndsWith(why, "?")) {
    wanted = "day of week";
  } else {
    wanted = "cron.expression: " + FaultyField(expression) + " \"";
  }
  EXPECT_THAT(std::string(status.message()), HasSubstr(wanted));
}

TEST(VectorsTest, Cron) { ForEachLine("cron", CheckCron); }
TEST(VectorsTest, CronAcrossClockChanges) { ForEachLine("cron_dst", CheckCron); }
TEST(VectorsTest, CronThatQuartzRejects) { ForEachLine("cron_invalid", CheckRefused); }
TEST(VectorsTest, CronThatQuartzMisreads) { ForEachLine("cron_accepted_malformed", CheckRefused); }
TEST(VectorsTest, Simple) { ForEachLine("simple", CheckTrigger); }
TEST(VectorsTest, CalendarInterval) { ForEachLine("calendar_interval", CheckTrigger); }
TEST(VectorsTest, DailyTimeInterval) { ForEachLine("daily_time_interval", CheckTrigger); }
TEST(VectorsTest, Calendars) { ForEachLine("calendars", CheckTrigger); }
TEST(VectorsTest, Misfire) { ForEachLine("misfire", CheckMisfire); }

TEST(VectorsTest, CasesThatQuartzGetsWrong) {
  ForEachLine("quartz_bugs",
              [](const Json& line) { (line["kind"] == "cron" ? CheckCron : CheckTrigger)(line); });
}

}  // namespace
}  // namespace detent::schedule
