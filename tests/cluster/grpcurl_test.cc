// A user with nothing but grpcurl can find the API and call it.

#include "tests/support/fixture.h"

namespace detent::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

class GrpcurlTest : public ClusterTest {
 protected:
  void SetUp() override {
    if (!IsInstalled("grpcurl")) GTEST_SKIP() << "grpcurl is not installed";
  }

  std::string Reflect(const std::vector<std::string>& words) {
    std::vector<std::string> command = {"grpcurl", "-plaintext", node().address()};
    command.insert(command.end(), words.begin(), words.end());
    return OutputOf(command);
  }

  std::string Call(const std::string& method, const std::string& json) {
    return OutputOf({"grpcurl", "-plaintext", "-d", json, node().address(), method});
  }
};

TEST_F(GrpcurlTest, ReflectionDescribesTheServices) {
  EXPECT_THAT(Reflect({"list"}),
              AllOf(HasSubstr("detent.v1.Scheduler"), HasSubstr("detent.v1.Dispatch"),
                    HasSubstr("grpc.health.v1.Health")));
  EXPECT_THAT(Reflect({"describe", "detent.v1.Dispatch"}), HasSubstr("rpc Work ( stream"));
  EXPECT_THAT(Reflect({"describe", "detent.v1.Trigger"}), HasSubstr("next_fire_time"));
}

TEST_F(GrpcurlTest, HealthAnswers) {
  for (const char* json : {"{}", R"({"service": "detent.v1.Scheduler"})"}) {
    EXPECT_THAT(Call("grpc.health.v1.Health/Check", json), HasSubstr(R"("SERVING")")) << json;
  }
}

TEST_F(GrpcurlTest, SchedulesEveryKindOfTriggerAndListsTheFire) {
  RawWorker& worker = Register(node(), Hello(1, {"bill"}), RawWorker::Results::kSucceedAtOnce);
  Call("detent.v1.Scheduler/ScheduleJob", R"json({
    "job": {"name": "billing", "handler": "bill", "data": {"plan": "pro"}, "payload": "aGk=",
            "overlap": "OVERLAP_QUEUE", "at_most_once": false, "durable": false},
    "triggers": [
      {"name": "now", "simple": {"repeat_count": 0}},
      {"name": "later", "at": "2130-01-01T00:00:00Z"},
      {"name": "often", "start_time": "2130-01-01T00:00:00Z",
       "simple": {"interval": "5s", "repeat_count": 3}},
      {"name": "nightly", "start_time": "2130-01-02T00:00:00Z", "end_time": "2131-01-01T00:00:00Z",
       "cron": {"expression": "0 30 2 ? * MON-FRI", "time_zone": "Europe/Berlin"}},
      {"name": "monthly", "start_time": "2130-01-01T00:00:00Z",
       "calendar_interval": {"interval": 1, "unit": "UNIT_MONTH", "time_zone": "Europe/Berlin",
                             "skip_day_if_hour_does_not_exist": false}},
      {"name": "office", "start_time": "2130-01-01T00:00:00Z",
       "daily_time_interval": {"interval": 15, "unit": "UNIT_MINUTE", "time_zone": "Europe/Berlin",
                               "repeat_count": 9, "start_time_of_day": "09:00:00",
                               "end_time_of_day": "17:30:00", "days_of_week": ["MON"]}}],
    "replace": false, "request_id": "first"})json");

  EXPECT_EQ(worker.NextFire().payload(), "hi");
  worker.NextReceipt();
  EXPECT_THAT(Call("detent.v1.Scheduler/ListFired",
                   R"({"job_name": "billing", "page_size": 100, "page_token": ""})"),
              AllOf(HasSubstr(R"("now")"), HasSubstr("FIRE_STATE_SUCCEEDED")));
  EXPECT_THAT(Call("detent.v1.Scheduler/PauseTrigger", R"({"name": "nightly"})"),
              HasSubstr("TRIGGER_STATE_PAUSED"));
  EXPECT_THAT(Call("detent.v1.Scheduler/ResumeTrigger", R"({"name": "nightly"})"),
              HasSubstr("2130-01-02T01:30:00Z"));
}

}  // namespace
}  // namespace detent::test
