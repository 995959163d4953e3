// Rows that were stranded or damaged behind the nodes' backs.

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "tests/failure/fixture.h"

namespace detent::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr absl::Duration kRepairBound = absl::Seconds(30);

v1::Trigger GetTrigger(const Api& api, const std::string& name) {
  v1::GetTriggerRequest request;
  request.set_name(name);
  return api.Must<v1::Trigger>(request);
}

class F10StrandedRows : public FailureTest {
 protected:
  void Strand(const std::string& trigger, const std::string& state) {
    TakeLock(sql());
    sql().Text("UPDATE qrtz_triggers SET trigger_state = $2 WHERE trigger_name = $1 RETURNING 1",
               {trigger, state});
    sql().Run("COMMIT");
  }

  std::string StoredState(const std::string& trigger) {
    return sql().Text("SELECT trigger_state FROM qrtz_triggers WHERE trigger_name = $1", {trigger});
  }
};

TEST_F(F10StrandedRows, AreRepairedAndLoggedWithNothingRunning) {
  const std::map<std::string, std::string> states = {
      {"first", "ACQUIRED"}, {"second", "BLOCKED"}, {"third", "PAUSED_BLOCKED"}};
  for (const auto& [name, state] : states) {
    ScheduleOwed(node(), NoOverlap(Schedule(name, At(FromNow()))));
    Strand(name, state);
  }
  const absl::Time deadline = absl::Now() + kRepairBound;
  for (const auto& [name, state] : states) {
    const auto repair = ContainsRegex(absl::StrCat("repaired[^\n]*", name, "[^\n]* ", state));
    EXPECT_TRUE(Eventually([&] { return testing::Value(node().process().Output(), repair); },
                           deadline - absl::Now()))
        << "No repair of " << state << " was logged.";
  }

  StartSteadyWorker();
  AwaitStory(api(), "first", {"1 SUCCEEDED"});
  AwaitStory(api(), "second", {"1 SUCCEEDED"});
  EXPECT_EQ(StoredState("third"), "PAUSED");
  EXPECT_THAT(Story(api(), "third"), IsEmpty());
  api().Must(Proto<v1::ResumeTriggerRequest>("name: 'third'"));
  ExpectEachRanOnce(node());
}

TEST_F(F10StrandedRows, AmongFiringTriggersLoseNoTime) {
  StartNodes(2);
  StartSteadyWorker();
  StartTicks(node());
  ASSERT_TRUE(TicksGoOn());
  Strand("tick-8", "ACQUIRED");
  Strand("tick-9", "BLOCKED");
  EXPECT_TRUE(TicksGoOn(kRepairBound));
  ExpectEachRanOnce(node());
}

TEST_F(F10StrandedRows, AFireWithoutItsWorkersRowIsRedelivered) {
  api().Must(NoOverlap(Schedule("job", At(FromNow()))));
  RawWorker& forgotten = Register(node(), WithLease(Hello(1), 2 * kPatience));
  forgotten.NextFire();
  sql().Run("DELETE FROM qrtz_workers");
  Register(node(), Hello(1), RawWorker::Results::kSucceedAtOnce);
  AwaitStory(api(), "job", {"1 LOST", "2 SUCCEEDED"});
  EXPECT_THAT(node().process().AwaitLog("repaired"), HasSubstr("fire"));
  EXPECT_FALSE(forgotten.AwaitEnd().ok());
}

using F13DamagedTriggers = FailureTest;

TEST_F(F13DamagedTriggers, AreInErrorWithAReasonAndTheRestFire) {
  const v1::Trigger simple = Every(absl::Hours(1), FromNow());
  const v1::Trigger cron = Cron("* * * * * ?");
  const struct {
    std::string name;
    v1::Trigger trigger;
    std::string damage, reason;
  } cases[] = {
      {"no simple row", simple, "DELETE FROM qrtz_simple_triggers WHERE trigger_name", "detail"},
      {"no cron row", cron, "DELETE FROM qrtz_cron_triggers WHERE trigger_name", "detail"},
      {"bad cron", cron,
       "UPDATE qrtz_cron_triggers SET cron_expression = '0 61 * * * ?' WHERE trigger_name", "61"},
      {"unknown zone", cron,
       "UPDATE qrtz_cron_triggers SET time_zone_id = 'Mars/Olympus' WHERE trigger_name",
       "Mars/Olympus"},
      {"unreadable trigger data", simple,
       "UPDATE qrtz_triggers SET job_data = '\\xaced0005' WHERE trigger_name", "data"},
      {"unreadable job data", simple,
       "UPDATE qrtz_job_details SET job_data = '\\x0001ff' WHERE job_name", "data"},
      {"zero interval", simple,
       "UPDATE qrtz_simple_triggers SET repeat_interval = 0 WHERE trigger_name", "interval"},
      {"unknown type", simple, "UPDATE qrtz_triggers SET trigger_type = 'BLOB' WHERE trigger_name",
       "BLOB"},
      {"missing calendar", simple,
       "UPDATE qrtz_triggers SET calendar_name = 'feasts' WHERE trigger_name", "feasts"},
  };
  for (const auto& each : cases) {
    api().Must(Schedule(each.name, each.trigger));
    sql().Text(each.damage + " = $1 RETURNING 1", {each.name});
  }
  const int sound = 1000 - static_cast<int>(std::size(cases));
  api().Must(Batch(Schedule("sound", At(FromNow(absl::Seconds(1)))), sound));

  // The damaged ones are at the head of the queue, and more than the worker has slots.
  const RawWorker& worker =
      Register(node(), WithLease(Hello(8), kPatience), RawWorker::Results::kSucceedAtOnce);
  api().AwaitHistory(sound, v1::FIRE_STATE_SUCCEEDED);
  for (const auto& each : cases) {
    SCOPED_TRACE(each.name);
    const v1::Trigger trigger = GetTrigger(api(), each.name);
    EXPECT_EQ(trigger.state(), v1::TRIGGER_STATE_ERROR);
    EXPECT_THAT(trigger.state_reason(), HasSubstr(each.reason));
  }
  EXPECT_EQ(worker.fire_count(), sound);
  const auto in_error = Proto<v1::ListTriggersRequest>("state: TRIGGER_STATE_ERROR");
  EXPECT_EQ(api().Must<v1::ListTriggersResponse>(in_error).triggers_size(), std::size(cases));

  // The API alone is enough to mend each.
  for (const auto& each : cases) {
    SCOPED_TRACE(each.name);
    auto request = Schedule(each.name, At(FromNow()));
    request.set_replace(true);
    api().Must(request);
    EXPECT_TRUE(Eventually(
        [&] { return testing::Value(Story(api(), each.name), testing::Contains("1 SUCCEEDED")); }));
  }
}

}  // namespace
}  // namespace detent::test
