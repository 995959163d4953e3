// PreviewSchedule, with every conformance vector that needs no stored state.

#include <google/protobuf/util/json_util.h>
#include <google/protobuf/util/time_util.h>

#include <regex>

#include "tests/api/api_fixture.h"
#include "tests/schedule/vectors.h"

namespace detent::test {
namespace {

using google::protobuf::util::TimeUtil;
using schedule::ForEachLine;
using schedule::Json;
using PreviewTest = ApiTest;

v1::PreviewScheduleRequest RequestOf(const Json& line) {
  Json json;
  if (line.contains("expression")) {
    json["trigger"]["cron"] = {{"expression", line["expression"]},
                               {"time_zone", line["time_zone"]}};
    json["after"] = line["after"];
    json["count"] = 8;
  } else {
    json["trigger"] = schedule::TriggerIn(line);
    json["calendar"] = schedule::CalendarIn(line);
    json["after"] = line["trigger"]["start_time"];
  }
  v1::PreviewScheduleRequest request;
  const auto status = google::protobuf::util::JsonStringToMessage(json.dump(), &request);
  EXPECT_TRUE(status.ok()) << status;
  if (request.trigger().has_start_time()) {
    *request.mutable_after() = ToProto(FromProto(request.after()) - Milliseconds(1));
  }
  return request;
}

TEST_F(PreviewTest, GivesTheTimesOfEveryVector) {
  for (const char* kind : {"cron", "cron_dst", "simple", "calendar_interval", "daily_time_interval",
                           "calendars", "quartz_bugs"}) {
    ForEachLine(kind, [&](const Json& line) {
      const auto reply = api().Call<v1::PreviewScheduleResponse>(RequestOf(line));
      ASSERT_THAT(reply.status(), IsOk());
      Texts times;
      for (const auto& time : reply->fire_times()) times.push_back(TimeUtil::ToString(time));
      EXPECT_EQ(times, line["fire_times"].get<Texts>());
    });
  }
  EXPECT_THAT(Snapshot(), IsEmpty());
}

TEST_F(PreviewTest, RefusesEveryFaultyExpressionThatIsNotLawfulHere) {
  // Unix's five fields and short forms, and `*` for both day fields.
  const std::regex lawful(
      R"(@daily|@hourly|\S+ (1?\d|2[0-3]|\D\S*) [^0 ]\S* \S+ \S+|(\S+ ){3}\* \* \*)");
  for (const char* kind : {"cron_invalid", "cron_accepted_malformed"}) {
    ForEachLine(kind, [&](const Json& line) {
      const std::string expression = line["expression"];
      v1::PreviewScheduleRequest request;
      *request.mutable_trigger() = Cron(expression);
      EXPECT_THAT(api().Call(request), std::regex_match(expression, lawful)
                                           ? IsOk()
                                           : IsStatus(kInvalidArgument, "trigger.cron.expression"));
    });
  }
}

TEST_F(PreviewTest, ShowsTenTimesFromNowUnlessAsked) {
  const std::string trigger = "trigger { cron { expression: '* * * * * ?' } }";
  const absl::Time before = FromNow();
  const auto reply = Ask<v1::PreviewScheduleResponse>("PreviewSchedule", trigger);
  ASSERT_EQ(reply.fire_times_size(), 10);
  EXPECT_GT(FromProto(reply.fire_times(0)), before);
  EXPECT_LE(FromProto(reply.fire_times(0)), absl::Now() + Seconds(1));
  EXPECT_THAT(
      Ask<v1::PreviewScheduleResponse>("PreviewSchedule", trigger + "count: 1000").fire_times(),
      SizeIs(1000));
}

TEST_F(PreviewTest, SaysHowItReadTheSchedule) {
  const auto reply = Ask<v1::PreviewScheduleResponse>(
      "PreviewSchedule",
      "trigger { cron { expression: '30 2 */2 * *' time_zone: 'europe/berlin' } "
      "} after " +
          Stamp(absl::FromUnixSeconds(1'893'456'000)));
  EXPECT_THAT(reply, Has(R"pb(dialect: CRON_DIALECT_UNIX
                              time_zone: "Europe/Berlin"
                              clock_changes { shift { seconds: 3600 } }
                              clock_changes { shift { seconds: -3600 } })pb"));
  EXPECT_THAT(reply.schedule_text(), HasSubstr("At 02:30 on every 2nd day"));
  EXPECT_THAT(reply.notes(), ElementsAre(HasSubstr("starts again every month")));
  Put(Schedule("job", Cron("0 0 9 ? * MON")));
  EXPECT_EQ(GetTrigger("job").schedule_text(), "At 09:00 on Monday (UTC)");
}

TEST_F(PreviewTest, TheNumberOfFieldsChoosesTheDialect) {
  // Saturday 1 January 2000.
  const absl::Time after = absl::FromUnixSeconds(946'684'800);
  const std::pair<std::string, std::vector<int>> days_of_january[] = {
      {"0 0 0 ? * 1", {2, 9}}, {"0 0 * * 1", {3, 10}},     {"0 0 5 * 1", {3, 5}},
      {"@weekly", {2, 9}},     {"0 0 0 * * MON", {3, 10}}, {R"( 0 0\t0 ? * mon\r\n)", {3, 10}},
  };
  for (const auto& [expression, days] : days_of_january) {
    const auto request = StrCat("count: 2 after ", Stamp(after), " trigger { cron { expression: '",
                                expression, "' } }");
    EXPECT_THAT(Ask<v1::PreviewScheduleResponse>("PreviewSchedule", request),
                Has(StrCat("fire_times ", Stamp(after + (days[0] - 1) * Hours(24)), " fire_times ",
                           Stamp(after + (days[1] - 1) * Hours(24)))))
        << expression;
  }
  EXPECT_THAT(
      Try("PreviewSchedule", "trigger { cron { expression: '0 0 9 * * 1-5' } }"),
      testing::AllOf(IsStatus(kInvalidArgument, "Quartz"), IsStatus(kInvalidArgument, "Spring")));
}

}  // namespace
}  // namespace detent::test
