// why, next, backfill, status, audit and whoami, and what all commands share.

#include "absl/strings/str_split.h"
#include "tests/client/cli_fixture.h"

namespace detent::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

class CliOperatorTest : public CliTest {
 protected:
  // Runs the command that `why` suggests and that begins with `verb`.
  std::string TakeAdvice(const Words& why, const std::string& verb) {
    const std::string advice = Detent(why);
    const size_t start = advice.find("detent " + verb);
    if (start == std::string::npos) throw std::runtime_error("no " + verb + " in: " + advice);
    return Sh(advice.substr(start, advice.find('\n', start) - start));
  }

  // `command` must read the line that is typed, or `script` waits for seconds.
  Finished OnTerminal(const std::string& command, const std::string& typed = "") {
    return RunCommand(InShell("echo " + typed + " | NO_COLOR= TERM=xterm script -qec '" + command +
                              "' /dev/null"));
  }
};

TEST_F(CliOperatorTest, AddAndPreviewSayWhatTheyRead) {
  EXPECT_THAT(Detent({"preview", "30 2 * * *", "--tz", "Europe/Berlin", "--after", "2030-03-01"}),
              AllOf(ContainsRegex("02:30.*Europe/Berlin"), HasSubstr("Read as Unix cron"),
                    HasSubstr("Clock change: ")));
  const Words add = {"add", "job", "--cron", "0 0 9 ? * 2", "--handler", "work"};
  EXPECT_THAT(Detent(add), AllOf(HasSubstr("Monday"), HasSubstr("Read as Quartz cron"),
                                 HasSubstr("no worker serves handler \"work\"")));
  Register(node(), Hello(1));
  EXPECT_THAT(Detent(add), Not(HasSubstr("no worker")));
}

TEST_F(CliOperatorTest, WhyGivesTheCauseAndACommandThatWorks) {
  const Words why = {"why", "it's", "--group", "shop"};
  Detent({"add", "it's", "--group", "shop", "--at", "now", "--durable", "--handler", "bill"});
  EXPECT_THAT(Detent(why), HasSubstr("detent worker --handler bill -- COMMAND"));
  Detent({"pause", "it's", "--group", "shop", "--reason", "stocktaking"});
  EXPECT_THAT(Detent(why), HasSubstr("stocktaking"));
  EXPECT_THAT(TakeAdvice(why, "resume"), HasSubstr("Resumed job"));

  const Process worker(CommandLine({"worker", "--handler", "bill", "--", "sh", "-c", "exit 7"}));
  api().AwaitHistory(1, v1::FIRE_STATE_FAILED);
  EXPECT_THAT(Detent(why), HasSubstr("exit code 7"));
  EXPECT_EQ(Json<v1::ExplainResponse>(why).findings(0).cause(), v1::CAUSE_FAILED);
  EXPECT_THAT(Detent({"status"}),
              AllOf(HasSubstr("Job it's (shop) is failing"), HasSubstr("1 failed")));
  EXPECT_THAT(TakeAdvice(why, "retry"), HasSubstr("attempt 2"));
}

TEST_F(CliOperatorTest, WhyReadsAPastTimeInTheSchedulesZone) {
  Detent({"add", "job", "--cron", "0 9 * * *", "--tz", "Asia/Tokyo"});
  EXPECT_EQ(Json<v1::ExplainResponse>({"why", "job", "--at", "2020-01-01 09:00"}).time().seconds(),
            1577836800);
  ExpectFailure({"why", "jbo"}, 3, "did you mean \"job\"?");
}

TEST_F(CliOperatorTest, NextListsTheComingTimesInOrder) {
  Detent({"add", "soon", "--every", "20m", "--start", "in 10m"});
  Detent({"add", "later", "--cron", "0 9 1 1 *", "--tz", "Asia/Tokyo", "--start", "2040-01-01"});
  Detent({"add", "paused", "--in", "5m"});
  Detent({"pause", "paused"});
  EXPECT_EQ(Json<v1::ListUpcomingResponse>({"next", "--within", "1h"}).fires_size(), 3);
  EXPECT_THAT(Detent({"next", "--each", "1"}),
              AllOf(ContainsRegex("soon .*no worker\nSun  2040-01-01 09:00:00 \\+09:00 .* later"),
                    Not(HasSubstr("paused"))));
  ExpectFailure({"next", "latre"}, 3, "did you mean \"later\"?");
}

TEST_F(CliOperatorTest, ABackfillShowsEachOutcomeAndRepeatsOnlyWhatFailed) {
  Detent({"add", "job", "--cron", "30 0 * * *", "--tz", "Asia/Tokyo", "--end", "2090-01-01"});
  const auto day = [](int ago) {
    return absl::FormatCivilTime(absl::ToCivilDay(absl::Now(), absl::UTCTimeZone()) - ago);
  };
  const Words backfill = {"backfill", "job", "--from", day(5), "--to", day(3)};
  const Process worker(InShell(
      "exec detent worker --handler job -- sh -c 'test -e failed-once || ! touch failed-once'"));
  const Finished first = RunCommand(CommandLine(backfill));
  EXPECT_EQ(first.exit_code, 1);
  EXPECT_THAT(first.output,
              AllOf(ContainsRegex(
                        "00:30:00 \\+09:00 +failed .* exit code 1\n.* succeeded .*\n.* succeeded "),
                    HasSubstr("3 times: 2 succeeded, 1 failed")));
  const auto second = Json<v1::GetBackfillResponse>(backfill);
  EXPECT_THAT(second.backfill(), Has<v1::BackfillRecord>("succeeded: 1 skipped: 2"));
  EXPECT_EQ(second.times_size(), 3);
}

TEST_F(CliOperatorTest, ABackfillIsTriedListedShownAndCancelled) {
  Detent({"add", "list", "--cron", "* * * * *"});
  Words backfill = {"backfill",         "--job",   "list",     "--from", "2020-01-01", "--to",
                    "2020-01-01 20:00", "--rerun", "--dry-run"};
  EXPECT_THAT(Detent(backfill), AllOf(HasSubstr("and 1101 more"), HasSubstr("1201 times")));
  backfill.back() = "--detach";
  const std::string id(Json<v1::BackfillResponse>(backfill).backfill().backfill_id());
  EXPECT_THAT(Detent({"backfill", "list"}), ContainsRegex(id + " +list .* running"));
  EXPECT_EQ(Json<v1::GetBackfillResponse>({"backfill", "show", id}).times_size(), 1201);
  EXPECT_THAT(Detent({"backfill", "cancel", id, "--reason", "wrong year"}),
              HasSubstr("wrong year"));
  ExpectFailure({"backfill", "show", id, "--follow"}, 1, "1201 cancelled");
}

TEST_F(CliOperatorTest, StatusShowsNodesWorkersAndPauses) {
  EXPECT_THAT(Detent({"status"}), AllOf(HasSubstr("Nothing needs attention"), HasSubstr(" alive "),
                                        HasSubstr("no workers")));
  Register(node(), Hello(3));
  Detent({"pause", "--all", "--reason", "moving house"});
  EXPECT_THAT(Detent({"status"}), AllOf(HasSubstr("moving house"), ContainsRegex("0/3 +work")));
  EXPECT_THAT(Detent({"status", "-o", "json"}),
              AllOf(HasSubstr("\"nodes\""), HasSubstr("\"slots\": 3"), HasSubstr("\"pauses\"")));
}

TEST_F(CliOperatorTest, ATokenNamesTheCallerInWhoamiAndTheAudit) {
  const std::string access = WriteFile("access.yaml", R"(
- {name: root, token: token-of-the-administrator, roles: [admin], namespaces: ["*"]}
- {name: viewer, token: token-of-a-mere-viewer, roles: [read], namespaces: [default]})");
  std::filesystem::permissions(access, std::filesystem::perms::owner_read);
  StartNode({.flags = {"--access-file", access}});
  const std::string admin = WriteFile("token", "token-of-the-administrator\n");
  ExpectFailure({"list"}, 6, "token");
  EXPECT_THAT(Sh("DETENT_TOKEN=token-of-a-mere-viewer detent whoami"),
              ContainsRegex("Caller: +viewer\nRoles: +read\n"));
  EXPECT_EQ(RunCommand(InShell("DETENT_TOKEN=token-of-a-mere-viewer detent pause --all")).exit_code,
            6);
  Detent({"add", "job", "--at", "now", "--durable", "--token-file", admin});
  const Process worker(
      CommandLine({"worker", "--token-file", admin, "--handler", "job", "--", "echo", "it ran"}));
  worker.AwaitLog("it ran");
  Detent({"pause", "job", "--reason", "stocktaking", "--token-file", admin});
  EXPECT_THAT(Detent({"audit", "job", "--since", "1h", "--token-file", admin}),
              ContainsRegex("root .* PauseJob +job job +stocktaking"));
}

TEST_F(CliOperatorTest, TheTlsFlagsReachANodeThatWantsACertificate) {
  Sh("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert "
     "-subj /CN=node.test -addext subjectAltName=DNS:node.test");
  const std::string key = folder() / "key";
  const std::string cert = folder() / "cert";
  const Node& secure = LaunchNode(
      {.flags = {"--tls-cert-file", cert, "--tls-key-file", key, "--tls-client-ca-file", cert}});
  Words whoami = {"whoami",
                  "--server",
                  secure.address(),
                  "--tls-ca-file",
                  cert,
                  "--tls-server-name",
                  "node.test",
                  "--tls-client-cert-file",
                  cert,
                  "--tls-client-key-file",
                  key};
  EXPECT_TRUE(Eventually([&] { return RunCommand(CommandLine(whoami)).exit_code == 0; }));
  whoami.resize(whoami.size() - 4);
  EXPECT_NE(RunCommand(CommandLine(whoami)).exit_code, 0);
}

TEST_F(CliOperatorTest, ABulkDeleteAsksFirst) {
  api().Must(Batch(Schedule("job", Cron("0 0 1 1 *")), 12));
  ExpectFailure({"delete", "--all"}, 2, "this would delete 12 jobs");
  EXPECT_EQ(OnTerminal("detent delete --all", "n").exit_code, 1);
  EXPECT_THAT(OnTerminal("detent delete --prefix job-1", "y").output, HasSubstr("Deleted 3 jobs."));
  ExpectFailure({"delete", "--all", "--handler", "other", "--yes"}, 3, "no job matches");
  EXPECT_EQ(Json<v1::ListJobsResponse>({"delete", "--all", "-y"}).jobs_size(), 9);
  EXPECT_TRUE(Json<v1::ListJobsResponse>({"list"}).jobs().empty());
}

TEST_F(CliOperatorTest, OnlyATerminalGetsColour) {
  Detent({"add", "job", "--in", "1h"});
  Detent({"pause", "job"});
  EXPECT_THAT(OnTerminal("read x; detent list").output, HasSubstr("\x1b[33mpaused\x1b[0m"));
  for (const std::string plain :
       {"detent list | cat", "NO_COLOR=1 detent list", "detent list -o json"})
    EXPECT_THAT(OnTerminal("read x; " + plain).output,
                AllOf(HasSubstr("job"), Not(HasSubstr("\x1b"))));
}

TEST_F(CliOperatorTest, EveryCommandsHelpHasExamples) {
  const Words commands = absl::StrSplit(Sh("detent __complete 'detent '"), '\n', absl::SkipEmpty());
  EXPECT_THAT(commands, testing::IsSupersetOf({"add", "why", "calendar", "completion"}));
  for (const std::string& command : commands)
    EXPECT_THAT(Detent({command, "--help"}), HasSubstr("Examples:\n  detent " + command));
}

TEST_F(CliOperatorTest, ShellsCompleteCommandsFlagsWordsAndNames) {
  Detent({"add", "billing", "--durable", "--namespace", "shop"});
  Detent({"add", "bill $(x)", "--durable"});
  const auto bash = [&](const std::string& line) {
    WriteFile("try", "eval \"$(detent completion bash)\"; COMP_LINE='" + line +
                         "'; COMP_POINT=${#COMP_LINE}; _detent detent; echo \"${COMPREPLY[*]}\"");
    return Sh("bash try");
  };
  EXPECT_EQ(bash("detent ba"), "batch backfill\n");
  EXPECT_EQ(bash("detent -o json calendar i"), "import\n");
  EXPECT_EQ(bash("detent add x --overlap "), "allow queue skip replace\n");
  EXPECT_EQ(bash("detent apply --pr"), "--prune\n");
  EXPECT_EQ(bash("detent --namespace=shop why b"), "billing\n");
  EXPECT_EQ(bash("detent why b"), "bill\\ \\$\\(x\\)\n");
  EXPECT_EQ(bash("detent apply -f "), "\n");
  if (!IsInstalled("zsh") || !IsInstalled("fish")) GTEST_SKIP() << "needs zsh and fish";
  WriteFile("try", "detent completion fish | source; complete -C 'detent resume --missed o'");
  EXPECT_EQ(Sh("HOME=$PWD fish --no-config try"), "once\n");
  WriteFile("try", R"sh(compdef() {}; compadd() { print ${(P)2} }; eval "$(detent completion zsh)"
                        words=(detent trigger res); CURRENT=3; PREFIX=res; _detent)sh");
  EXPECT_EQ(Sh("zsh -f try"), "reschedule reset\n");
}

}  // namespace
}  // namespace detent::test
