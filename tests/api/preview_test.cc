// PreviewSchedule, with every conformance vector that needs no stored state.

#include <google/protobuf/util/json_util.h>
#include <google/protobuf/util/time_util.h>

#include <fstream>
#include <nlohmann/json.hpp>
#include <regex>
#include <set>

#include "tests/api/api_fixture.h"

namespace detent::test {
namespace {

using google::protobuf::util::TimeUtil;
using Json = nlohmann::json;
using PreviewTest = ApiTest;

std::vector<Json> ReadVectors(const std::string& kind) {
  std::ifstream file(StrCat(VECTORS_PATH "/", kind, ".jsonl"));
  std::vector<Json> lines;
  for (std::string line; std::getline(file, line);) lines.push_back(Json::parse(line));
  EXPECT_THAT(lines, testing::Not(IsEmpty()));
  return lines;
}

// Respells a vector's trigger or calendar in the API's JSON. `outer` names the fields that stay
// outside the message of its type.
Json Respell(const Json& flat, const std::set<std::string>& outer) {
  static const Texts kDays = {"", "SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"};
  if (flat.is_null()) return flat;
  Json message;
  Json& inner = message[flat["type"].get<std::string>()] = Json::object();
  for (const auto& [key, value] : flat.items()) {
    if (outer.contains(key)) {
      message[key] = key == "base" ? Respell(value, outer) : value;
    } else if (key == "days_of_week") {
      for (const size_t day : value) inner[key].push_back(kDays.at(day));
    } else if (key == "unit") {
      inner[key] = "UNIT_" + value.get<std::string>();
    } else if (key == "repeat_interval_ms") {
      inner["interval"] = TimeUtil::ToString(TimeUtil::MillisecondsToDuration(value));
    } else if (key.starts_with("range_")) {
      inner[key.substr(6) + "_time_of_day"] = value;
    } else if (key == "skip_day_if_hour_does_not_exist") {
      inner[key] = value == true && flat["preserve_hour_of_day"] == true;
    } else if (key != "type" && key != "preserve_hour_of_day" && value != -1) {
      inner[key] = value;
    }
  }
  return message;
}

v1::PreviewScheduleRequest RequestOf(const Json& line) {
  Json json;
  if (line.contains("expression")) {
    json["trigger"]["cron"] = {{"expression", line["expression"]},
                               {"time_zone", line["time_zone"]}};
    json["after"] = line["after"];
    json["count"] = 8;
  } else {
    json["trigger"] = Respell(line["trigger"], {"start_time", "end_time"});
    json["calendar"] = Respell(line.value("calendar", Json()), {"time_zone", "base"});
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
    for (const Json& line : ReadVectors(kind)) {
      const auto reply = api().Call<v1::PreviewScheduleResponse>(RequestOf(line));
      ASSERT_THAT(reply.status(), IsOk()) << line;
      Texts times;
      for (const auto& time : reply->fire_times()) times.push_back(TimeUtil::ToString(time));
      EXPECT_EQ(times, line["fire_times"].get<Texts>()) << line;
    }
  }
  EXPECT_THAT(Snapshot(), IsEmpty());
}

TEST_F(PreviewTest, RefusesEveryFaultyExpressionThatIsNotLawfulHere) {
  // Unix's five fields and short forms, and `*` for both day fields.
  const std::regex lawful(
      R"(@daily|@hourly|\S+ (1?\d|2[0-3]|\D\S*) [^0 ]\S* \S+ \S+|(\S+ ){3}\* \* \*)");
  for (const char* kind : {"cron_invalid", "cron_accepted_malformed"}) {
    for (const Json& line : ReadVectors(kind)) {
      const std::string expression = line["expression"];
      v1::PreviewScheduleRequest request;
      *request.mutable_trigger() = Cron(expression);
      EXPECT_THAT(api().Call(request), std::regex_match(expression, lawful)
                                           ? IsOk()
                                           : IsStatus(kInvalidArgument, "trigger.cron.expression"))
          << line;
    }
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
