// detentd's flags, and its private PostgreSQL.

#include <csignal>
#include <filesystem>
#include <set>

#include "absl/strings/str_split.h"
#include "tests/access/fixture.h"
#include "tests/support/programs.h"

namespace detent::test {
namespace {

using testing::HasSubstr;
using testing::Not;
using StartupTest = GuardedTest;

Finished RunDetentd(std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), DetentdProgram());
  return RunCommand(arguments);
}

// The flags that stand first in a line, after `opening`.
std::set<std::string> LeadingFlags(const std::string& text, const std::string& opening) {
  std::set<std::string> flags;
  for (const std::string& line : std::vector<std::string>(absl::StrSplit(text, '\n'))) {
    if (!line.starts_with(opening)) continue;
    const size_t start = line.find_first_not_of(' ', opening.size());
    if (start > 10 || line.compare(start, 2, "--") != 0) continue;
    flags.insert(line.substr(start, line.find_first_of(" `", start) - start));
  }
  return flags;
}

TEST(ConfigurationTest, ThePageListsExactlyTheFlagsAndCommands) {
  const std::string page = ReadFile(DOCS_PATH "/configuration.md");
  std::string help = RunDetentd({"--help"}).output;
  const size_t start = help.find("commands:\n") + help.find("COMMANDS:\n") + 1;
  const std::string list = help.substr(start, help.find("\n\n", start) - start);
  for (const std::string& line : std::vector<std::string>(absl::StrSplit(list, '\n'))) {
    if (!line.starts_with("  ") || line[2] == ' ') continue;
    const std::string command = line.substr(2, line.find(' ', 2) - 2);
    EXPECT_THAT(page, HasSubstr("detentd " + command));
    help += RunDetentd({command, "--help"}).output;
  }
  std::set<std::string> flags = LeadingFlags(help, "  ");
  flags.erase("--version");
  EXPECT_THAT(flags, testing::IsSupersetOf({"--listen", "--roles"}));
  EXPECT_EQ(flags, LeadingFlags(page, "| `"));
}

TEST_F(StartupTest, BeyondLoopbackItNeedsTlsAndAuthenticationOrInsecure) {
  // A node that gets past the check stops at the missing file or folder, before it listens.
  const std::string tls = "--tls-cert-file=/missing --tls-key-file=/missing ";
  const struct {
    std::string flags, message;
  } cases[] = {
      {"--listen=0.0.0.0:0", "no TLS or authentication"},
      {"--http-listen=[::]:0", "or pass --insecure"},
      {"--listen=0.0.0.0:0 --access-file=/missing", "no TLS, so"},
      {tls + "--listen=0.0.0.0:0", "no authentication, so"},
      {tls + "--listen=0.0.0.0:0 --access-file=/missing", "cannot read"},
      {tls + "--listen=0.0.0.0:0 --tls-client-ca-file=/missing", "cannot read"},
      {"--listen=0.0.0.0:0 --insecure", "cannot use --data-dir"},
      {"--listen=0.0.0.0:0 --insecure --access-file=/missing", "cannot read"},
      {"--probe-listen=0.0.0.0:0", "cannot use --data-dir"},
      {"--tls-client-ca-file=/missing", "needs both"},
      {"--max-queued-bytes=1MiB", "from 16MiB"},
  };
  for (const auto& [flags, message] : cases) {
    SCOPED_TRACE(flags);
    const Finished finished = RunDetentd(absl::StrSplit("--data-dir=/dev/null/x " + flags, ' '));
    EXPECT_NE(finished.exit_code, 0);
    EXPECT_THAT(finished.output, HasSubstr(message));
  }
  EXPECT_THAT(RunDetentd({"--data-dir=/dev/null/x", "--access-file", ""}).output,
              HasSubstr("is empty"));
}

TEST_F(StartupTest, TheDatabasePasswordIsNeverShown) {
  const std::string server = Port().address();
  const std::vector<std::string> mistakes[] = {
      {"--database-url", "postgresql://u:p@s3cr3t@" + server + "/db"},
      {"--database-url", "postgresql://u:s3cr3t/x@" + server + "/db"},
      {"--database-url", "postgresql://u:s3cr3t%@" + server + "/db"},
      {"--database-url", "host=127.0.0.1 password=a s3cr3t"},
      {"--database-uri=postgresql://u:s3cr3t@" + server, "--data-dir=/dev/null/x"},
      {"migrate", "postgresql://u:s3cr3t@" + server},
      {"--database-url-file", "postgresql://u:s3cr3t@" + server},
  };
  for (const std::vector<std::string>& arguments : mistakes) {
    const Finished finished = RunDetentd(arguments);
    EXPECT_NE(finished.exit_code, 0);
    EXPECT_THAT(finished.output, Not(HasSubstr("s3cr3t")));
  }
  const Process unreachable(
      {DetentdProgram(), "--database-url", "postgresql://u:s3cr3t@" + server});
  EXPECT_THAT(unreachable.AwaitLog("unavailable"), Not(HasSubstr("s3cr3t")));

  Write("url", "\xEF\xBB\xBF" + database_url() + "\r\n");
  EXPECT_THAT(RunDetentd({"migrate", "--database-url-file", PathOf("url")}).output,
              HasSubstr("up to date"));
}

TEST(PrivatePostgresTest, ShutsOtherUsersOutAndComesBackWhenKilled) {
  namespace fs = std::filesystem;
  const TempDir dir;
  fs::permissions(dir.path(), fs::perms::others_read | fs::perms::others_exec,
                  fs::perm_options::add);
  Node node({.flags = {"--data-dir", dir.path()}});
  node.AwaitReady();
  node.api().Must(Schedule("before", At(FromNow(absl::Hours(1)))));

  for (const char* name : {"postgres", "postgres/.s.PGSQL.5432", "postgres.log"}) {
    EXPECT_EQ(fs::status(dir.path() / name).permissions() & ~fs::perms::owner_all, fs::perms::none)
        << name;
  }

  ASSERT_EQ(kill(std::stoi(ReadFile(dir.path() / "postgres/postmaster.pid")), SIGKILL), 0);
  node.process().AwaitLog("starting it again");
  const v1::ScheduleJobRequest after = Schedule("after", At(FromNow(absl::Hours(1))));
  Await("the node to serve again", [&] { return node.api().Call(after).ok(); });
  EXPECT_EQ(node.api().Must<v1::ListJobsResponse>(v1::ListJobsRequest()).jobs_size(), 2);
  EXPECT_EQ(node.process().Terminate(), 0);
  EXPECT_FALSE(fs::exists(dir.path() / "postgres/postmaster.pid"));
}

}  // namespace
}  // namespace detent::test
