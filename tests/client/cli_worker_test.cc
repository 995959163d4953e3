// `detent worker`.

#include <unistd.h>

#include <csignal>

#include "tests/client/cli_fixture.h"

namespace detent::test {
namespace {

using testing::HasSubstr;

// Starts a child that ignores SIGTERM, and prints its process id.
constexpr const char* kStubborn = "trap '' TERM; sleep 600 & echo child=$!; wait";

// A zombie has ended, whether or not its new parent collects it.
bool HasEnded(const std::string& pid) {
  const std::string stat = ReadFile("/proc/" + pid + "/stat");
  return stat.empty() || stat.find(") Z ") != std::string::npos;
}

class CliWorkerTest : public CliTest {
 protected:
  Words Shell(const std::string& script, Words flags = {}) {
    flags.insert(flags.begin(), {"worker", "--handler", "job"});
    flags.insert(flags.end(), {"--", "sh", "-c", script});
    return CommandLine(flags);
  }

  v1::FireRecord AwaitOne(v1::FireState state) { return api().AwaitHistory(1, state).front(); }
};

TEST_F(CliWorkerTest, TheCommandGetsDataAsVariablesAndThePayloadAsInput) {
  Detent({"add", "job", "--at", "now", "--data", "user-name=$(exit 1); x", "--payload-file",
          WriteFile("payload", "the payload")});
  const Process worker(
      Shell(
          R"sh(echo "$DETENT_JOB $DETENT_ATTEMPT $DETENT_FIRE_ID $DETENT_DATA_USER_NAME$DETENT_DATA_STALE $(cat)")sh"),
      {.environment = {{"DETENT_DATA_STALE", "stale"}}});
  const v1::FireRecord record = AwaitOne(v1::FIRE_STATE_SUCCEEDED);
  EXPECT_EQ(record.output(),
            "job 1 " + std::string(record.fire_id()) + " $(exit 1); x the payload\n");
  EXPECT_THAT(worker.Output(), HasSubstr("the payload"));
  EXPECT_EQ(worker.Terminate(), 0);
}

TEST_F(CliWorkerTest, ArgumentsReachTheCommandUnchanged) {
  Detent({"add", "job", "--at", "now"});
  const Process worker(CommandLine({"worker", "--handler", "job", "--", "printf", "%s|", "$HOME",
                                    "[a,b]", "", "--server", "--", "list"}));
  EXPECT_EQ(AwaitOne(v1::FIRE_STATE_SUCCEEDED).output(), "$HOME|[a,b]||--server|--|list|");
}

TEST_F(CliWorkerTest, TheExitCodeIsTheOutcomeAndTheTailOfTheOutputIsKept) {
  const Process worker(Shell(R"({ seq 30000; printf 'last \377'; } >&2; exit $DETENT_DATA_CODE)",
                             {"--permanent-exit", "3", "--decline-exit", "4"}));
  Detent({"add", "job", "--durable", "--retries", "5"});
  Detent({"run", "job", "--data", "code=3"});
  const v1::FireRecord failed = AwaitOne(v1::FIRE_STATE_FAILED);
  EXPECT_EQ(failed.error(), "exit code 3");
  EXPECT_THAT(failed.output(), testing::EndsWith("30000\nlast \uFFFD"));
  EXPECT_EQ(api().History().size(), 1) << "a permanent failure has no retry";
  EXPECT_THAT(Detent({"fired", "--failed"}), HasSubstr("exit code 3"));
  Detent({"run", "job", "--data", "code=4"});
  EXPECT_EQ(AwaitOne(v1::FIRE_STATE_DECLINED).error(), "");
}

TEST_F(CliWorkerTest, KeysThatWouldShareAVariableFailTheFire) {
  const Process worker(Shell("true"));
  Detent({"add", "job", "--at", "now", "--data", "a-b=1", "--data", "a.b=2"});
  EXPECT_THAT(AwaitOne(v1::FIRE_STATE_FAILED).error(), HasSubstr("DETENT_DATA_A_B"));
}

TEST_F(CliWorkerTest, ACancelEndsTheWholeProcessGroup) {
  const Process worker(Shell(kStubborn, {"--kill-after", "100ms"}));
  Detent({"add", "job", "--at", "now"});
  const std::string child = worker.AwaitLog("child=");
  EXPECT_FALSE(HasEnded(child));
  Detent({"cancel", std::string(AwaitOne(v1::FIRE_STATE_RUNNING).fire_id())});
  EXPECT_TRUE(Eventually([&] { return HasEnded(child); }));
}

TEST_F(CliWorkerTest, CommandsDoNotOutliveAKilledWorker) {
  const Process worker(Shell(kStubborn));
  Detent({"add", "job", "--at", "now"});
  const std::string child = worker.AwaitLog("child=");
  EXPECT_FALSE(HasEnded(child));
  worker.Signal(SIGKILL);
  EXPECT_TRUE(Eventually([&] { return HasEnded(child); }));
}

TEST_F(CliWorkerTest, ASignalLetsTheCommandFinish) {
  const std::string gate = WriteFile("gate", "");
  const Process worker(Shell("echo started; until [ -s " + gate + " ]; do sleep 0.02; done"));
  Detent({"add", "job", "--at", "now"});
  worker.AwaitLog("started");
  worker.Signal(SIGTERM);
  worker.AwaitLog("draining");
  WriteFile("gate", "open");
  EXPECT_EQ(worker.Wait(), 0);
  EXPECT_EQ(api().History().at(0).state(), v1::FIRE_STATE_SUCCEEDED);
}

TEST_F(CliWorkerTest, ASecondSignalStopsTheCommand) {
  const Process worker(
      Shell("trap 'echo tidied; exit 1' TERM; echo started; while :; do sleep 0.02; done"));
  Detent({"add", "job", "--at", "now"});
  worker.AwaitLog("started");
  worker.Signal(SIGINT);
  worker.AwaitLog("draining");
  EXPECT_EQ(worker.Terminate(), 0);
  EXPECT_THAT(worker.Output(), HasSubstr("tidied"));
  EXPECT_EQ(AwaitOne(v1::FIRE_STATE_LOST).attempt(), 1);
}

TEST_F(CliWorkerTest, AWorkerFileGivesEachHandlerItsOwnCommand) {
  WriteFile("work/here", "");
  WriteFile("worker.yaml", R"yaml(
handlers:
  words: [printf, "%s|", $HOME, "007"]
  line:
    command: echo "$GREETING $INHERITED [$DETENT_TOKEN] $(ls) $(cat)"; exit 3
    environment: {GREETING: no}
    directory: work
    input: fixed
    decline_exit: 3
  unchosen: [/no/such/program]
)yaml");
  const Process worker(
      InShell("INHERITED=kept DETENT_TOKEN=0123456789abcdefgh exec detent worker "
              "-f worker.yaml --handler words --handler line"));
  Detent({"add", "words", "--at", "now"});
  Detent({"add", "line", "--at", "now", "--data", "command=touch forged"});
  EXPECT_EQ(AwaitOne(v1::FIRE_STATE_SUCCEEDED).output(), "$HOME|007|");
  EXPECT_EQ(AwaitOne(v1::FIRE_STATE_DECLINED).output(), "no kept [] here fixed\n");
}

TEST_F(CliWorkerTest, ABadWorkerFileIsRefusedWithItsLine) {
  const struct {
    std::string text, message;
  } cases[] = {
      {"handlers:\n  a:\n    comand: x", R"(:3: key "comand" is unknown; did you mean "command")"},
      {"handlers:\n  a: [/no/such/program]", ":2: \"/no/such/program\" is not an executable"},
      {"handlers:\n  a: {command: x, user: no-such-user}", ":2: this machine has no user"},
      {"handlers:\n  a: {command: x, directory: /no/such}", ":2: directory: there is no folder"},
      {"handlers:\n  a: x\n  a: y", ":3: key \"a\" is given twice"},
      {"handlers:\n  a:", ":2: handler \"a\" has no command"},
      {"slots: 2", "has no handlers"},
  };
  for (const auto& [text, message] : cases)
    ExpectFailure({"worker", "-f", WriteFile("worker.yaml", text)}, 2, message);
}

TEST_F(CliWorkerTest, RootRunsACommandAsItsUserAndWithoutItsOwnVariables) {
  if (geteuid() != 0) GTEST_SKIP() << "needs root";
  const Process worker(
      CommandLine({"worker", "-f",
                   WriteFile("worker.yaml",
                             "handlers: {job: {user: nobody, command: 'echo $(id -un) "
                             "$(id -G) $LOGNAME [$SECRET]'}}")}),
      {.environment = {{"SECRET", "kept from others"}}});
  Detent({"add", "job", "--at", "now"});
  EXPECT_EQ(AwaitOne(v1::FIRE_STATE_SUCCEEDED).output(),
            Sh("echo nobody $(id -G nobody) nobody '[]'"));
}

TEST_F(CliWorkerTest, ABadCommandOrLeaseIsRefusedAtTheStart) {
  ExpectFailure({"worker", "--handler", "job"}, 2, "no command");
  ExpectFailure({"worker", "--handler", "job", "--", "echo hello"}, 2, "no shell");
  ExpectFailure({"worker", "--handler", "job", "--lease", "1ms", "--", "true"}, 2, "lease");
}

}  // namespace
}  // namespace detent::test
