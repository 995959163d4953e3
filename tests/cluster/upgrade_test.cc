// What a release stored opens whole. released/VERSION.sql holds the rows that it wrote, and
// released/VERSION.jsonl its answers to calls about them.

#include <google/protobuf/util/json_util.h>
#include <google/protobuf/util/message_differencer.h>

#include <memory>
#include <nlohmann/json.hpp>

#include "absl/strings/str_split.h"
#include "tests/support/fixture.h"

namespace detent::test {
namespace {

namespace pb = google::protobuf;

std::unique_ptr<pb::Message> MessageFrom(const pb::Descriptor* type, const nlohmann::json& json) {
  std::unique_ptr<pb::Message> message(
      pb::MessageFactory::generated_factory()->GetPrototype(type)->New());
  EXPECT_TRUE(pb::util::JsonStringToMessage(json.dump(), message.get()).ok()) << json;
  return message;
}

template <typename Response>
void ExpectSameAnswer(const Api& api, const nlohmann::json& call) {
  const pb::ServiceDescriptor& service = *v1::ScheduleJobRequest::descriptor()->file()->service(0);
  const pb::MethodDescriptor& method =
      *service.FindMethodByName(call.at("method").get<std::string>());
  ASSERT_EQ(method.output_type(), Response::descriptor());
  std::string differences;
  {
    // Fields that are new since then are left out.
    pb::util::MessageDifferencer differencer;
    differencer.set_scope(pb::util::MessageDifferencer::PARTIAL);
    differencer.ReportDifferencesToString(&differences);
    differencer.Compare(*MessageFrom(method.output_type(), call.at("answer")),
                        api.Must<Response>(*MessageFrom(method.input_type(), call.at("request"))));
  }
  EXPECT_EQ(differences, "") << call.at("method");
}

using UpgradeTest = ClusterTest;

TEST_F(UpgradeTest, TheDataOfVersion01OpensWholeAndItsWaitingFireRuns) {
  for (const char* file : {"001_quartz_tables.sql", "002_detent_additions.sql"}) {
    sql().Run(ReadFile(std::filesystem::path(MIGRATIONS_PATH) / file));
  }
  sql().Run(
      "CREATE TABLE qrtz_migrations (version integer PRIMARY KEY, applied_at timestamptz NOT NULL "
      "DEFAULT now());"
      "INSERT INTO qrtz_migrations (version) VALUES (1), (2)");
  sql().Run(ReadFile(RELEASED_PATH "/0.1.sql"));
  // Its records must not have expired.
  sql().Run("UPDATE qrtz_fire_history SET end_time = end_time + 4000000000000");
  std::vector<nlohmann::json> calls;
  for (const auto line :
       absl::StrSplit(ReadFile(RELEASED_PATH "/0.1.jsonl"), '\n', absl::SkipEmpty())) {
    calls.push_back(nlohmann::json::parse(line));
  }
  ASSERT_EQ(calls.size(), 7);
  for (nlohmann::json& fire : calls[5]["answer"]["fires"]) fire.erase("end_time");

  ExpectSameAnswer<v1::ListJobsResponse>(api(), calls[0]);
  ExpectSameAnswer<v1::ListTriggersResponse>(api(), calls[1]);
  ExpectSameAnswer<v1::ListCalendarsResponse>(api(), calls[2]);
  ExpectSameAnswer<v1::ListJobListenersResponse>(api(), calls[3]);
  ExpectSameAnswer<v1::ListPausesResponse>(api(), calls[4]);
  ExpectSameAnswer<v1::ListFiredResponse>(api(), calls[5]);
  ExpectSameAnswer<v1::ScheduleJobResponse>(api(), calls[6]);

  EXPECT_THAT(
      Register(node(), Hello(1)).NextFire().data(),
      testing::UnorderedElementsAre(testing::Pair("k", "v"), testing::Pair("left", "waiting")));
}

}  // namespace
}  // namespace detent::test
