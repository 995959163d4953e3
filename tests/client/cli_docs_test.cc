// Runs the commands in the README and the docs. docs/development.md says which.

#include <algorithm>
#include <deque>
#include <filesystem>
#include <iostream>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "tests/client/cli_fixture.h"

namespace detent::test {
namespace {

// A command to run, or the contents of `file`.
struct PageStep {
  std::string file;
  std::string text;
};

// Splits at the line ends that are neither quoted nor escaped, and drops comments.
std::vector<std::string> CommandsIn(const std::string& script) {
  std::vector<std::string> commands(1);
  char quote = 0;
  for (size_t i = 0; i < script.size(); ++i) {
    std::string& command = commands.back();
    if (quote == 0 && script[i] == '#' && (command.empty() || command.back() == ' '))
      i = script.find('\n', i);
    const char c = script[i];
    if (c == '\n' && quote == 0) {
      commands.emplace_back();
    } else if (c == '\\' && quote != '\'') {
      command += script.substr(i++, 2);
    } else if (c != ' ' || !command.empty()) {
      command += c;
      if (c == quote || (quote == 0 && (c == '\'' || c == '"'))) quote = quote == 0 ? c : '\0';
    }
  }
  return commands;
}

std::vector<PageStep> StepsOf(const std::filesystem::path& page) {
  std::vector<PageStep> steps;
  const std::vector<std::string> parts = absl::StrSplit(ReadFile(page), "\n```");
  for (size_t i = 1; i < parts.size(); i += 2) {
    const size_t line_end = parts[i].find('\n');
    const std::vector<std::string> fence = absl::StrSplit(parts[i].substr(0, line_end), ' ');
    const std::string body = parts[i].substr(line_end + 1) + "\n";
    if (fence.size() == 2) steps.push_back({.file = fence[1], .text = body});
    if (fence.size() != 1 || fence[0] != "sh") continue;
    for (const std::string& command : CommandsIn(body)) {
      if (command.starts_with("detent ") || command.starts_with("grpcurl "))
        steps.push_back({.text = command});
    }
  }
  return steps;
}

std::vector<std::filesystem::path> PagesWithCommands() {
  const std::filesystem::path root = SOURCE_PATH;
  std::vector<std::filesystem::path> pages = {root / "README.md"};
  for (const auto& entry : std::filesystem::directory_iterator(root / "docs")) {
    if (entry.path().extension() == ".md" &&
        std::ranges::count(StepsOf(entry.path()), "", &PageStep::file) > 0) {
      pages.push_back(entry.path());
    }
  }
  std::ranges::sort(pages);
  return pages;
}

class DocsTest : public CliTest, public testing::WithParamInterface<std::filesystem::path> {};

TEST_P(DocsTest, EveryCommandSucceeds) {
  const std::vector<PageStep> steps = StepsOf(GetParam());
  ASSERT_FALSE(steps.empty());
  std::deque<Process> background;
  for (const auto& [file, text] : steps) {
    SCOPED_TRACE(text);
    const std::string command = absl::StrReplaceAll(text, {{"127.0.0.1:7070", node().address()}});
    if (!file.empty()) {
      WriteFile(file, text);
    } else if (command.starts_with("grpcurl") && !IsInstalled("grpcurl")) {
      std::cout << "Skipped, as grpcurl is not installed: " << text << "\n";
    } else if (command.starts_with("detent worker") || absl::StrContains(command, " --follow")) {
      const Process& process = background.emplace_back(InShell("exec " + command));
      Await("its first line", [&] { return !process.Output().empty(); });
      if (command.starts_with("detent worker")) process.AwaitLog("connected to");
    } else {
      const Finished finished = RunCommand(InShell(command));
      EXPECT_EQ(finished.exit_code, 0) << finished.output;
    }
  }
  for (const Process& process : background)
    EXPECT_TRUE(process.running() || process.Wait() == 0) << process.Output();
}

INSTANTIATE_TEST_SUITE_P(Pages, DocsTest, testing::ValuesIn(PagesWithCommands()),
                         [](const auto& page) {
                           std::string name = page.param.stem();
                           std::ranges::replace_if(
                               name, [](unsigned char c) { return !absl::ascii_isalnum(c); }, '_');
                           return name;
                         });

}  // namespace
}  // namespace detent::test
