#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstdint>
#include <exception>
#include <iostream>
#include <map>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "client/cli/command.h"

namespace detent::cli {
namespace {

enum ExitCode : uint8_t {
  kOk = 0,
  kFailed = 1,
  kBadInput = 2,
  kNotFound = 3,
  kConflict = 4,
  kUnavailable = 5
};

constexpr const char* kExitCodes =
    "Exit codes: 0 done, 1 failed, 2 bad input, 3 not found, 4 conflict, 5 no node answered.";
constexpr const char* kGlobalFlags =
    "Every command also takes --server, --namespace, --deadline and -o json; see detent --help.";

ExitCode ExitCodeFor(absl::StatusCode code) {
  switch (code) {
    case absl::StatusCode::kInvalidArgument:
    case absl::StatusCode::kOutOfRange:
      return kBadInput;
    case absl::StatusCode::kNotFound:
      return kNotFound;
    case absl::StatusCode::kAlreadyExists:
    case absl::StatusCode::kFailedPrecondition:
      return kConflict;
    case absl::StatusCode::kUnavailable:
    case absl::StatusCode::kDeadlineExceeded:
      return kUnavailable;
    default:
      return kFailed;
  }
}

Flags GlobalFlags() {
  return {{"--server", "HOST:PORT", "The nodes, with commas (default: 127.0.0.1:7070)"},
          {"--namespace", "NAME", "The namespace (default: default)"},
          {"--deadline", "DURATION", "How long a call may take, with its retries (default: 30s)"},
          {"--output", "FORMAT", "text or json"}};
}

CLI::Option* Declare(CLI::App& app, const Flag& flag) {
  const bool positional = !flag.name.starts_with("--");
  if (!positional && flag.value.empty())
    return app.add_flag(flag.name)->description(flag.help)->disable_flag_override();
  CLI::Option* option = app.add_option(flag.name == "--output" ? "-o,--output" : flag.name)
                            ->description(flag.help)
                            ->type_name(flag.value);
  if (flag.count == Flag::Count::kRequired) option->required();
  if (flag.count == Flag::Count::kRepeated) option->take_all();
  if (flag.count == Flag::Count::kRepeated && positional)
    option->expected(1, -1)->allow_extra_args();
  return option;
}

CLI::App* Declare(CLI::App& app, const Command& command) {
  const size_t space = command.path.find(' ');
  CLI::App* parent =
      space == std::string::npos ? &app : app.get_subcommand(command.path.substr(0, space));
  CLI::App* own = parent->add_subcommand(command.path.substr(space + 1), command.summary);
  std::string footer = "Examples:\n";
  for (const std::string& example : command.examples)
    absl::StrAppend(&footer, "  detent ", example, "\n");
  own->footer(absl::StrCat(footer, "\n", kGlobalFlags));
  for (const Flag& flag : command.flags) Declare(*own, flag);
  return own;
}

void Collect(const CLI::App& app, const Flags& flags, Invocation::Values& values) {
  for (const Flag& flag : flags) {
    const std::vector<std::string>& given = values[flag.name] =
        app.get_option(flag.name)->results();
    // An unset shell variable must not widen a filter, or stand for the default group.
    const bool may_be_empty = flag.value == "TEXT" || flag.name == "COMMAND";
    if (!may_be_empty && std::ranges::count(given, "") > 0)
      throw Failure(flag.name + " is empty; give it a value");
  }
}

Commands AllCommands() {
  Commands all;
  for (const Commands& some : {JobCommands(), PauseCommands(), FireCommands(), TriggerCommands(),
                               CalendarCommands(), ListenerCommands(), WorkerCommands()}) {
    all.insert(all.end(), some.begin(), some.end());
  }
  return all;
}

int Main(int argc, char** argv) {
  CLI::App app("Schedules jobs on a Detent cluster, and shows what became of them.", "detent");
  app.set_version_flag("--version", DETENT_VERSION);
  app.fallthrough()->require_subcommand(0, 1);
  app.footer(
      absl::StrCat("Examples:\n  detent add billing --cron '30 2 * * MON-FRI' --tz Europe/Berlin\n",
                   "  detent worker --handler billing -- /usr/local/bin/bill.sh\n",
                   "  detent fired billing --follow\n\n", kExitCodes));
  for (const Flag& flag : GlobalFlags()) {
    Declare(app, flag)->take_last()->envname("DETENT_" +
                                             absl::AsciiStrToUpper(flag.name.substr(2)));
  }
  const Commands commands = AllCommands();
  std::map<const CLI::App*, const Command*> declared;
  for (const Command& command : commands) declared[Declare(app, command)] = &command;

  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& done) {
    return app.exit(done);
  } catch (const CLI::ParseError& error) {
    throw Failure(absl::StrCat(error.what(), "; see --help"));
  }
  const CLI::App* chosen = &app;
  while (!chosen->get_subcommands().empty()) chosen = chosen->get_subcommands().front();
  if (chosen == &app || !declared.at(chosen)->run) {
    std::cerr << app.help();
    return kBadInput;
  }

  const Command& command = *declared.at(chosen);
  Invocation::Values values;
  Collect(app, GlobalFlags(), values);
  Collect(*chosen, command.flags, values);
  // Taken from argv, since the parser would read a word like [a,b] as a list.
  const std::vector<std::string> words(argv, argv + argc);
  const auto mark = std::ranges::find(words, "--");
  command.run(Invocation(std::move(values), {mark == words.end() ? mark : mark + 1, words.end()}));
  if (!std::cout.flush()) throw Failure(absl::DataLossError("cannot write to standard output"));
  return kOk;
}

}  // namespace
}  // namespace detent::cli

int main(int argc, char** argv) {
  namespace cli = detent::cli;
  try {
    return cli::Main(argc, argv);
  } catch (const cli::Failure& failure) {
    cli::Note(failure.what());
    return cli::ExitCodeFor(failure.code());
  } catch (const std::exception& error) {
    cli::Note(error.what());
    return cli::kFailed;
  }
}
