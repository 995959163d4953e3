// Nodes, workers and a database whose wall clocks are wrong, or jump.

#include "absl/time/clock.h"

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "tests/failure/fixture.h"
#include "tests/support/programs.h"

namespace detent::test {
namespace {

// A wall clock that the test can set while the processes that have it run.
class SettableClock {
 public:
  SettableClock() {
    folder_.GiveToUnprivilegedUser();
    Set("+0");
  }

  [[nodiscard]] std::map<std::string, std::string> environment() const {
    std::map<std::string, std::string> environment = FalseClock("");
    environment.erase("FAKETIME");
    environment["FAKETIME_TIMESTAMP_FILE"] = folder_.path() / "offset";
    environment["FAKETIME_NO_CACHE"] = "1";
    return environment;
  }

  void Set(const std::string& offset) const {
    namespace fs = std::filesystem;
    const fs::path draft = folder_.path() / "draft";
    std::ofstream(draft) << offset << '\n';
    fs::permissions(draft, fs::perms::others_read, fs::perm_options::add);
    fs::rename(draft, folder_.path() / "offset");
  }

 private:
  TempDir folder_;
};

// How far the clock of the node was off when it wrote its first line of log.
absl::Duration LoggedOffset(const Node& node) {
  const std::string log = node.process().Output();
  absl::Time time;
  EXPECT_TRUE(absl::ParseTime(absl::RFC3339_full, log.substr(0, log.find(' ')), &time, nullptr));
  return time - absl::Now();
}

class F18FalseClocks : public FailureTest {
 protected:
  using FailureTest::FailureTest;

  // Gives the node a worker with the same clock and a long run, which a false recovery would
  // repeat.
  void AddWorkerWithLongRun(const Node& home, const std::map<std::string, std::string>& clock) {
    const std::string name = "long on " + home.address();
    ScheduleOwed(home, Schedule(name, At(FromNow()), name, gate.data()));
    StartWorker({.servers = {home.address()},
                 .handlers = {kHandler, name},
                 .lease = kSafeLease,
                 .environment = clock})
        .AwaitAttempts(1);
  }

  void RunFor(absl::Duration span) {
    for (const absl::Time end = absl::Now() + span; absl::Now() < end;) ASSERT_TRUE(TicksGoOn());
  }

  void ExpectNoHarm() {
    gate.Open();
    ExpectEachRanOnce(node());
    for (const Node& each : nodes()) {
      EXPECT_THAT(each.process().Output(), testing::Not(testing::HasSubstr("taken for dead")));
    }
  }

  Gate gate;
};

TEST_F(F18FalseClocks, FiveMinutesAheadAndBehindChangeNothing) {
  for (const char* offset : {"+5m", "-5m"}) {
    AddWorkerWithLongRun(StartNode({.environment = FalseClock(offset)}), FalseClock(offset));
  }
  ASSERT_GT(LoggedOffset(nodes()[0]), absl::Minutes(3));
  ASSERT_LT(LoggedOffset(nodes()[1]), -absl::Minutes(3));

  // A schedule without a start begins at the database's present, whichever node is asked.
  for (const Node& each : nodes()) {
    const absl::Time before = FromNow();
    const auto reply = each.api().Must<v1::ScheduleJobResponse>(
        Schedule("cron on " + each.address(), Cron("* * * * * ?")));
    const absl::Time first = FromProto(reply.triggers(0).next_fire_time());
    EXPECT_GE(first, before - absl::Seconds(1));
    EXPECT_LE(first, absl::Now() + absl::Seconds(1));
  }
  StartTicks(node());
  RunFor(kSafeLease * 1.5);
  ExpectNoHarm();
}

TEST_F(F18FalseClocks, ANodeAndAWorkerSteppedBackAnHourAndForwardAgainChangeNothing) {
  const SettableClock clock;
  AddWorkerWithLongRun(StartNode({.environment = clock.environment()}), clock.environment());
  StartTicks(node());
  ASSERT_TRUE(TicksGoOn());

  clock.Set("-1h");
  RunFor(kSafeLease * 1.25);
  EXPECT_LT(Attempts().back().wall_start, absl::Now() - absl::Minutes(50));
  clock.Set("+0");
  RunFor(kSafeLease * 1.25);
  ExpectNoHarm();
}

struct PostgresWithSettableClock {
  SettableClock clock;
  Postgres postgres{{}, clock.environment()};
};

class F18FalseDatabaseClock : protected PostgresWithSettableClock, public F18FalseClocks {
 protected:
  F18FalseDatabaseClock() : F18FalseClocks(postgres) {}
};

TEST_F(F18FalseDatabaseClock, SteppedBackAnHourItRepeatsNothingAndHoldsBackWhatIsNotDue) {
  AddWorkerWithLongRun(node(), {});
  StartTicks(node());
  ASSERT_TRUE(TicksGoOn());

  clock.Set("-1h");
  ASSERT_LT(absl::FromUnixMillis(sql().Number("SELECT qrtz_now()")),
            absl::Now() - absl::Minutes(50));
  EXPECT_FALSE(TicksGoOn(kSafeLease * 1.25));
  clock.Set("+0");
  RunFor(kSafeLease * 1.25);
  ExpectNoHarm();
}

}  // namespace
}  // namespace detent::test
