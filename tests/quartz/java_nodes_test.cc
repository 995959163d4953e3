// Real Quartz nodes that run when they should not, or in a namespace of their own.
#include <algorithm>
#include <iterator>

#include "absl/strings/str_cat.h"
#include "tests/quartz/quartz_fixture.h"

namespace detent::test {
namespace {

using testing::HasSubstr;
using testing::Not;

constexpr absl::Duration kTickStep = absl::Milliseconds(200);

class JavaNodesTest : public QuartzTest {
 protected:
  // Java appears while Detent fires under load and holds a long run, and then goes away again.
  void Intrude(const std::string& role) {
    JavaApp& writer = StartJava({.role = "writer"});
    for (int i = 0; i < 5; ++i) writer.Do({"every", absl::StrCat("tick-", i), "200"});
    ASSERT_THAT(Adopt("default"), Succeeds());
    StartWorker({.handlers = {kJavaHandler}});
    api().Must(Schedule("long", At(FromNow()), kJavaAloneHandler));
    RawWorker& holder = Register(node(), Hello(1, {kJavaAloneHandler}));
    const v1::Fire held = holder.NextFire();
    // As if its node had died and its worker moved on, which Java takes for an orphan.
    sql().Run(
        "BEGIN; SET LOCAL application_name = 'detentd'; SELECT FROM qrtz_locks FOR UPDATE; "
        "UPDATE qrtz_fired_triggers SET instance_name = 'gone' WHERE job_name = 'long'; COMMIT");
    Await("Detent to fire", [&] { return DetentRuns().size() > 20; });

    JavaApp& java = StartJava({.role = role});
    java.Do({"start"});
    node().process().AwaitLog("Detent has stopped firing");
    Await("Java to fire", [&] { return java.Runs().size() > 20; });
    const size_t by_detent = DetentRuns().size();
    Await("Java to go on", [&] { return java.Runs().size() > 40; });
    EXPECT_EQ(DetentRuns().size(), by_detent);
    EXPECT_THAT(sql().Column("SELECT trigger_state FROM qrtz_triggers WHERE job_name = 'long'"),
                testing::Each("COMPLETE"));
    holder.Finish(held);
    EXPECT_FALSE(holder.NextReceipt().refused());
    java.Do({"stop"});
    ASSERT_THAT(java.process().Output(), Not(HasSubstr("ClusterManager: Error")));

    if (role == "solo") {
      java.process().Wait();
      writer.Do({"stop"});
      writer.process().Wait();
      ASSERT_THAT(Adopt("default"), Succeeds());
    }
    Await("Detent to fire again", [&] { return DetentRuns().size() > by_detent + 20; });
    workers().front().process().Terminate();
    std::vector<JobRun> all = DetentRuns();
    std::ranges::copy(java.Runs(), std::back_inserter(all));
    ExpectUnbroken(all, kTickStep);
  }
};

TEST_F(JavaNodesTest, DetentYieldsToAClusteredNode) { Intrude("node"); }

TEST_F(JavaNodesTest, DetentYieldsToANodeThatIsNotClustered) { Intrude("solo"); }

TEST_F(JavaNodesTest, ANodeThatIsNotClusteredIsNoticedBusyOrIdle) {
  JavaApp& java = StartJava({.role = "solo"});
  java.Do({"cron", "rare", "0 0 1 1 1 ? 2090"});
  java.Do({"start"});
  EXPECT_THAT(Adopt("default"), Fails("non-clustered Java Quartz may be running"));
  java.Do({"every", "tick", "50"});
  EXPECT_THAT(Adopt("default", {"--java-time-zone", "UTC", "--java-is-stopped"}),
              Fails("It must be stopped first"));
  java.Do({"stop"});
  java.process().Wait();
  EXPECT_THAT(Adopt("default"), Succeeds());
}

TEST_F(JavaNodesTest, ANeighbourGoesOnThroughAdoptionAndRelease) {
  StartJava({.role = "writer"}).Do({"every", "ours", "200"});
  JavaApp& neighbour = StartJava({.ns = "neighbour"});
  for (int i = 0; i < 5; ++i) neighbour.Do({"every", absl::StrCat("tick-", i), "200"});
  neighbour.Do({"start"});
  const auto await_more = [&] {
    const size_t before = neighbour.Runs().size();
    Await("the neighbour to go on", [&] { return neighbour.Runs().size() > before + 60; });
  };
  await_more();
  ASSERT_THAT(Adopt("default"), Succeeds());
  StartJavaWorker().AwaitAttempts(1);
  StartWorker({.namespace_name = "neighbour", .handlers = {kJavaHandler}}).AwaitRegistered();
  await_more();
  ASSERT_THAT(Release("default"), Succeeds());
  await_more();
  neighbour.Do({"stop"});

  EXPECT_THAT(neighbour.process().Output(), Not(HasSubstr("ClusterManager: Error")));
  ExpectUnbroken(neighbour.Runs(), kTickStep);
  EXPECT_EQ(CountOf(DetentRuns(), "ours"), std::ssize(DetentRuns()));
  EXPECT_THAT(sql().Column("SELECT trigger_state FROM qrtz_triggers"),
              Not(testing::Contains("ERROR")));
  EXPECT_THAT(sql().Text("SELECT indexdef FROM pg_indexes WHERE indexname = 'idx_qrtz_t_nft_st'"),
              Not(HasSubstr("WHERE")));
}

}  // namespace
}  // namespace detent::test
