// What a release stored opens whole. released/VERSION.sql holds the rows that it wrote, and
// released/VERSION.jsonl its answers to calls about them.

#include <google/protobuf/util/json_util.h>
#include <google/protobuf/util/message_differencer.h>

#include <map>
#include <memory>
#include <nlohmann/json.hpp>
#include <set>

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

const std::map<std::string, void (*)(const Api&, const nlohmann::json&)> kExpectations = {
    {"Apply", ExpectSameAnswer<v1::ApplyResponse>},
    {"GetBackfill", ExpectSameAnswer<v1::GetBackfillResponse>},
    {"ListAuditRecords", ExpectSameAnswer<v1::ListAuditRecordsResponse>},
    {"ListCalendars", ExpectSameAnswer<v1::ListCalendarsResponse>},
    {"ListFired", ExpectSameAnswer<v1::ListFiredResponse>},
    {"ListJobListeners", ExpectSameAnswer<v1::ListJobListenersResponse>},
    {"ListJobs", ExpectSameAnswer<v1::ListJobsResponse>},
    {"ListPauses", ExpectSameAnswer<v1::ListPausesResponse>},
    {"ListTriggers", ExpectSameAnswer<v1::ListTriggersResponse>},
    {"ScheduleJob", ExpectSameAnswer<v1::ScheduleJobResponse>}};

class UpgradeTest : public ClusterTest {
 protected:
  void Restore(const std::string& release, int schema_version) {
    sql().Run(
        "CREATE TABLE qrtz_migrations (version integer PRIMARY KEY, applied_at timestamptz NOT "
        "NULL DEFAULT now())");
    const std::set<std::filesystem::path> files(
        std::filesystem::directory_iterator(MIGRATIONS_PATH), {});
    auto file = files.begin();
    for (int version = 1; version <= schema_version; ++version) {
      sql().Run(ReadFile(*file++));
      sql().Run("INSERT INTO qrtz_migrations (version) VALUES ($1)", {std::to_string(version)});
    }
    sql().Run(ReadFile(RELEASED_PATH "/" + release + ".sql"));
  }

  void ExpectOpensWhole(const std::string& release, size_t calls) {
    // Its records must not have expired.
    StartNode({.flags = {"--history-retention", "876000h"}});
    const std::vector<std::string> lines =
        absl::StrSplit(ReadFile(RELEASED_PATH "/" + release + ".jsonl"), '\n', absl::SkipEmpty());
    ASSERT_EQ(lines.size(), calls);
    for (const std::string& line : lines) {
      const auto call = nlohmann::json::parse(line);
      kExpectations.at(call.at("method"))(api(), call);
    }
    EXPECT_THAT(
        Register(node(), Hello(1)).NextFire().data(),
        testing::UnorderedElementsAre(testing::Pair("k", "v"), testing::Pair("left", "waiting")));
  }

  bool HasOldIndex() {
    return sql().Text("SELECT to_regclass('qrtz_fire_history_by_job')") != "NULL";
  }
};

TEST_F(UpgradeTest, TheDataOfVersion01OpensWholeAndItsWaitingFireRuns) {
  Restore("0.1", 2);
  ExpectOpensWhole("0.1", 7);
}

TEST_F(UpgradeTest, TheDataOfVersion02OpensWholeAndItsWaitingFireRuns) {
  Restore("0.2", 7);
  ExpectOpensWhole("0.2", 12);
  EXPECT_FALSE(HasOldIndex());
}

TEST_F(UpgradeTest, AnOlderNodeKeepsItsIndexesUntilItIsGone) {
  Restore("0.2", 7);
  sql().Run(
      "INSERT INTO qrtz_scheduler_state VALUES ('default', 'old-1-0123abcd', qrtz_now(), 3600000)");
  // The janitor looks at the eras, where the backfill's records are old, after the indexes.
  StartNode();
  Await("a new era", [&] {
    return sql().Number("SELECT max(cardinality(history_eras)) FROM qrtz_namespaces") > 1;
  });
  EXPECT_TRUE(HasOldIndex());

  sql().Run("DELETE FROM qrtz_scheduler_state WHERE instance_name = 'old-1-0123abcd'");
  node().Restart();
  EXPECT_TRUE(Eventually([&] { return !HasOldIndex(); }));
}

}  // namespace
}  // namespace detent::test
