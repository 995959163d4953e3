// Failure tests prove nothing unless their faults are real, so the tools that make them are tested.

#include <csignal>
#include <future>
#include <stdexcept>

#include "absl/time/clock.h"
#include "tests/support/fixture.h"
#include "tests/support/programs.h"
#include "tests/support/proxy.h"

namespace detent::test {
namespace {

using testing::ElementsAre;

TEST(ProcessTest, ReportsOutputAndEnding) {
  const Process process({"sh", "-c", "echo port 7; echo done >&2; exec sleep 600"});
  EXPECT_EQ(process.AwaitLog("port "), "7");
  process.AwaitLog("done");
  process.Freeze();
  EXPECT_THAT(ReadFile("/proc/" + std::to_string(process.pid()) + "/status"),
              testing::HasSubstr("(stopped)"));
  process.Thaw();
  EXPECT_EQ(process.Terminate(), 128 + SIGTERM);
  EXPECT_THROW(process.AwaitLog("never"), std::runtime_error);
}

TEST(ProcessTest, FalseClockMovesTheWallClock) {
  const absl::Time before = absl::Now();
  const std::string seconds = OutputOf({"date", "+%s"}, {.environment = FalseClock("-1h")});
  EXPECT_LT(absl::FromUnixSeconds(std::stoll(seconds)), before - absl::Minutes(50));
}

class ProxyTest : public testing::Test {
 protected:
  ProxyTest() { direct_.Run("CREATE TABLE t (n int)"); }

  Sql Connect() { return Sql(DatabaseUrl({proxy_.port()}, database_.name())); }
  int64_t Committed() { return direct_.Number("SELECT count(*) FROM t"); }

  // Commits one row through the proxy, after a transaction that writes nothing.
  std::future<void> Insert() {
    return std::async(std::launch::async, [this] {
      Sql sql = Connect();
      for (const char* text : {"BEGIN", "COMMIT", "BEGIN", "INSERT INTO t VALUES (1)", "COMMIT"}) {
        sql.Run(text);
      }
    });
  }

  Database database_;
  Sql direct_{database_.url()};
  Proxy proxy_{Postgres::Shared().port()};
};

TEST_F(ProxyTest, BreaksBeforeTheChosenCommit) {
  proxy_.Set({.pattern = "COMMIT", .preceded_by = "INSERT"});
  EXPECT_THROW(Insert().get(), std::runtime_error);
  EXPECT_TRUE(proxy_.sprung());
  EXPECT_EQ(Committed(), 0);
  Insert().get();
  EXPECT_EQ(Committed(), 1);
}

TEST_F(ProxyTest, BreaksAfterTheChosenCommit) {
  proxy_.Set({.pattern = "COMMIT", .when = Trap::When::kAfter, .preceded_by = "INSERT"});
  EXPECT_THROW(Insert().get(), std::runtime_error);
  EXPECT_TRUE(Eventually([&] { return Committed() == 1; }));
}

TEST_F(ProxyTest, HoldsHalfAMessageUntilRestored) {
  proxy_.Set({.pattern = "COMMIT",
              .when = Trap::When::kWithin,
              .action = Trap::Action::kHold,
              .preceded_by = "INSERT"});
  std::future<void> insert = Insert();
  proxy_.AwaitSprung();
  EXPECT_EQ(Committed(), 0);
  proxy_.Restore();
  insert.get();
  EXPECT_EQ(Committed(), 1);
}

TEST_F(ProxyTest, CutsRefusesAndSwallows) {
  Sql open = Connect();
  proxy_.Cut();
  EXPECT_THROW(open.Run("SELECT 1"), std::runtime_error);

  proxy_.Refuse();
  EXPECT_THROW(Connect(), std::runtime_error);

  proxy_.BlackHole();
  std::future<void> insert = Insert();
  EXPECT_EQ(insert.wait_for(std::chrono::milliseconds(200)), std::future_status::timeout);
  proxy_.Restore();
  insert.get();
  EXPECT_EQ(Committed(), 1);
}

TEST(PostgresTest, KeepsCommitsAcrossACrashAndAFailover) {
  Postgres primary;
  Sql(primary.url()).Run("CREATE TABLE t AS SELECT 1 AS n");
  primary.Crash();
  EXPECT_FALSE(AcceptsConnections(primary.url()));
  primary.Start();

  const std::unique_ptr<Postgres> standby = primary.AddSynchronousStandby();
  Sql(primary.url()).Run("INSERT INTO t VALUES (2)");
  primary.Crash();
  standby->Promote();
  Sql sql(standby->url());
  sql.Run("INSERT INTO t VALUES (3)");
  EXPECT_THAT(sql.Column("SELECT n FROM t ORDER BY n"), ElementsAre("1", "2", "3"));
}

TEST(PgBouncerTest, SharesServerConnectionsBetweenTransactions) {
  const Database database;
  const PgBouncer pgbouncer(Postgres::Shared().port());
  Sql first(DatabaseUrl({pgbouncer.port()}, database.name()));
  Sql second(DatabaseUrl({pgbouncer.port()}, database.name()));
  EXPECT_EQ(first.Number("SELECT pg_backend_pid()"), second.Number("SELECT pg_backend_pid()"));
}

}  // namespace
}  // namespace detent::test
