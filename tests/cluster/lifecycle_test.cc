// Starting and stopping detentd, with a database of its own or without.

#include <csignal>
#include <filesystem>
#include <fstream>

#include "tests/support/fixture.h"
#include "tests/support/programs.h"

namespace detent::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;
using LifecycleTest = ClusterTest;

TEST_F(LifecycleTest, SigtermSendsWorkersOnWithTheirFires) {
  Node& leaving = StartNode();
  const Node& staying = StartNode();
  RawWorker& worker = Register(leaving, Hello(1));
  leaving.api().Must(Schedule("job", At(FromNow())));
  const v1::Fire fire = worker.NextFire();

  EXPECT_EQ(leaving.process().Terminate(), 0);
  EXPECT_THAT(worker.AwaitEnd(), IsStatus(absl::StatusCode::kUnavailable));

  v1::WorkRequest resume = Hello(1);
  resume.mutable_hello()->set_resume_token(worker.AwaitWelcome().resume_token());
  v1::AttemptId& held = *resume.mutable_hello()->add_held();
  held.set_fire_id(fire.fire_id());
  held.set_attempt(fire.attempt());
  RawWorker& resumed = Register(staying, resume);
  resumed.Finish(fire);
  EXPECT_FALSE(resumed.NextReceipt().refused());
  EXPECT_THAT(staying.api().History(), testing::ElementsAre(testing::Property(
                                           &v1::FireRecord::state, v1::FIRE_STATE_SUCCEEDED)));
}

TEST_F(LifecycleTest, ANodeStartsAndFiresUnderFaketime) {
  RawWorker& worker = Register(StartNode({.environment = FalseClock("-1d")}), Hello(1));
  api().Must(Schedule("job", At(FromNow())));
  EXPECT_EQ(worker.NextFire().job_name(), "job");
}

TEST_F(LifecycleTest, FlagsCanComeFromTheEnvironment) {
  const Process process({DetentdProgram()},
                        {.environment = {{"DETENT_DATABASE_URL", database_url()},
                                         {"DETENT_LISTEN", "127.0.0.1:0"},
                                         {"DETENT_HTTP_LISTEN", "127.0.0.1:0"}}});
  const Api own("127.0.0.1:" +
                std::to_string(std::stoi(process.AwaitLog("listening on 127.0.0.1:"))));
  EXPECT_TRUE(Eventually([&] { return own.IsServing(); }));
  process.Signal(SIGINT);
  EXPECT_EQ(process.Wait(), 0);
}

TEST_F(LifecycleTest, APortInUseIsRefused) {
  const Finished second =
      RunCommand({DetentdProgram(), "--database-url", database_url(), "--listen", node().address(),
                  "--http-listen", "127.0.0.1:0"});
  EXPECT_NE(second.exit_code, 0);
  EXPECT_THAT(second.output, HasSubstr(node().address()));
}

class DataDirTest : public testing::Test {
 protected:
  ~DataDirTest() override {
    EXPECT_TRUE(Eventually([this] { return !PostgresRuns(); }));
  }

  [[nodiscard]] NodeOptions Options() const { return {.flags = {"--data-dir", dir_}}; }
  [[nodiscard]] bool PostgresRuns() const { return fs::exists(dir_ / "postgres/postmaster.pid"); }

  void ExpectRefusal(const std::string& why) const {
    const Node refused(Options());
    EXPECT_NE(refused.process().Wait(), 0);
    EXPECT_THAT(refused.process().Output(), HasSubstr(why));
  }

  // Closed to other users, too long for a socket's path, and awkward in a URL or a shell.
  TempDir parent_;
  fs::path dir_ = parent_.path() / ("it's a,b&c=%41 $x " + std::string(120, 'y'));
};

TEST_F(DataDirTest, KeepsDataHoweverTheNodeEnds) {
  Node node(Options());
  node.AwaitReady();
  const auto add = [&](const std::string& name) {
    node.api().Must(Schedule(name, At(FromNow(absl::Hours(1)))));
  };

  add("before SIGTERM");
  EXPECT_EQ(node.process().Terminate(), 0);
  EXPECT_FALSE(PostgresRuns());
  node.Restart();

  add("before SIGKILL");
  node.Restart();

  add("before PostgreSQL was killed too");
  ASSERT_EQ(kill(std::stoi(ReadFile(dir_ / "postgres/postmaster.pid")), SIGKILL), 0);
  node.Restart();

  EXPECT_EQ(node.api().Must<v1::ListJobsResponse>(v1::ListJobsRequest()).jobs_size(), 3);
}

TEST_F(DataDirTest, SurvivesAnInterruptedFirstStart) {
  Node node(Options());
  Await("initdb to begin",
        [&] { return fs::exists(dir_ / "postgres.new/PG_VERSION") || PostgresRuns(); });
  node.Restart();
  EXPECT_THAT(node.api().Call(Schedule("job", At(FromNow()))), IsOk());
}

TEST_F(DataDirTest, IsClosedToOtherUsersAndOtherNodes) {
  Node node(Options());
  node.AwaitReady();
  EXPECT_EQ(fs::status(dir_).permissions(), fs::perms::owner_all);
  EXPECT_EQ(fs::status(dir_ / "postgres").permissions(), fs::perms::owner_all);
  EXPECT_EQ(fs::status(parent_.path()).permissions(), fs::perms::owner_all);
  EXPECT_THAT(ReadFile(dir_ / "postgres.log"),
              testing::AllOf(HasSubstr("listening on Unix"), testing::Not(HasSubstr("on IPv"))));

  ExpectRefusal("in use by another detentd");
  EXPECT_THAT(node.api().Call(Schedule("job", At(FromNow()))), IsOk());
}

TEST_F(DataDirTest, LeavesAFolderOfOtherFilesAlone) {
  fs::create_directory(dir_);
  std::ofstream(dir_ / "notes.txt") << "mine";
  ExpectRefusal("not Detent's");
  EXPECT_EQ(std::distance(fs::directory_iterator(dir_), {}), 1);
}

}  // namespace
}  // namespace detent::test
