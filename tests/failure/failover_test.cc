// A synchronous standby takes over from the primary.

#include <memory>

#include "tests/failure/fixture.h"

namespace detent::test {
namespace {

class F16Failover : public DatabaseFailureTest {
 protected:
  void StartLoad(const std::vector<int>& ports) {
    StartNodes(3, {.database_url = DatabaseUrl(ports, database().name())});
    ScheduleOwed(node(), NoOverlap(Schedule("long", At(FromNow()), kHandler, gate.data())));
    for (int i = 0; i < 3; ++i) StartSteadyWorker().AwaitRegistered();
    StartTicks(node());
    StartCalls();
    ASSERT_TRUE(TicksGoOn());
  }

  void ExpectAllOnTheNewWriter() {
    EXPECT_TRUE(TicksGoOn());
    StopCalls();
    for (const Node& each : nodes()) AwaitCommit(each);
    gate.Open();
    ExpectEachRanOnce(node());
    for (const Node& each : nodes()) AwaitStory(each.api(), "long", {"1 SUCCEEDED"});
    EXPECT_EQ(Sql(standby->url(database().name()))
                  .Text("SELECT state FROM qrtz_fire_history WHERE job_name = 'long'"),
              "SUCCEEDED");
  }

  std::unique_ptr<Postgres> standby = postgres.AddSynchronousStandby();
  Gate gate;
};

// The old primary goes on taking writes, whose commits wait for ever for their standby.
TEST_F(F16Failover, WhileTheOldPrimaryStillAnswers) {
  StartLoad({postgres.port(), standby->port()});
  standby->Promote();
  ExpectAllOnTheNewWriter();
}

TEST_F(F16Failover, IsFoundByANodeThatStartsAfterIt) {
  StartLoad({postgres.port(), standby->port()});
  standby->Promote();
  node().Restart();
  ExpectAllOnTheNewWriter();
}

TEST_F(F16Failover, AfterACrashWithTheStandbyListedFirst) {
  StartLoad({standby->port(), postgres.port()});
  postgres.Crash();
  standby->Promote();
  ExpectAllOnTheNewWriter();
}

// Once restarted, the old primary shows as committed what its standby never got.
TEST_F(F16Failover, WhileTheOldPrimaryComesBackWithCommitsOfItsOwn) {
  StartLoad({postgres.port(), standby->port()});
  standby->Promote();
  Await("a commit that the standby lacks", [&] {
    return sql().Number(R"sql(
      SELECT count(*) FROM qrtz_locks JOIN pg_stat_activity ON backend_xid = qrtz_locks.xmax
       WHERE wait_event = 'SyncRep')sql") > 0;
  });
  postgres.Stop();
  postgres.Start();
  ExpectAllOnTheNewWriter();
}

}  // namespace
}  // namespace detent::test
