#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstdint>
#include <exception>
#include <iostream>
#include <map>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "client/cli/command.h"
#include "client/cli/completion.h"

namespace detent::cli {
namespace {

enum ExitCode : uint8_t {
  kOk = 0,
  kFailed = 1,
  kBadInput = 2,
  kNotFound = 3,
  kConflict = 4,
  kUnavailable = 5,
  kDenied = 6
};

constexpr const char* kExitCodes =
    "Exit codes: 0 done, 1 failed, 2 bad input, 3 not found, 4 conflict, 5 no node answered, "
    "6 not allowed.";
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
    case absl::StatusCode::kUnauthenticated:
    case absl::StatusCode::kPermissionDenied:
      return kDenied;
    default:
      return kFailed;
  }
}

// Newer parsers would wrap the examples as prose.
void KeepFootersAsWritten(auto& formatter) {
  if constexpr (requires { formatter.enable_footer_formatting(false); })
    formatter.enable_footer_formatting(false);
}

CLI::Option* Declare(CLI::App& app, const Flag& flag) {
  const std::string names =
      flag.short_name().empty() ? flag.name : flag.short_name() + "," + flag.name;
  if (!flag.positional() && flag.value.empty())
    return app.add_flag(names)->description(flag.help)->disable_flag_override();
  CLI::Option* option = app.add_option(names)->description(flag.help)->type_name(flag.value);
  if (flag.count == Flag::Count::kRequired) option->required();
  if (flag.count == Flag::Count::kRepeated) option->take_all();
  if (flag.count == Flag::Count::kRepeated && flag.positional())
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
  // While it falls through, newer parsers refuse an argument that is named as one of the holder's.
  own->fallthrough(false);
  for (const Flag& flag : command.flags) Declare(*own, flag);
  return own->fallthrough();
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

// The parser hands what a command does not take to the one that holds it.
void RefuseFlagsOfHolder(const CLI::App& holder, const Command& command) {
  for (const CLI::Option* option : holder.get_options()) {
    // Newer parsers list the global flags here too.
    const bool global = holder.get_parent()->get_option_no_throw(option->get_name()) != nullptr;
    if (option->count() > 0 && !global)
      throw Failure(option->get_name() + " does not go with " + command.path);
  }
}

int Main(int argc, char** argv) {
  // Taken from argv, since the parser would read a word like [a,b] as a list.
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (words.size() == 2 && words[0] == "__complete") {
    for (const std::string& offer : Complete(words[1])) std::cout << offer << '\n';
    return kOk;
  }

  CLI::App app("Schedules jobs on a Detent cluster, and shows what became of them.", "detent");
  app.set_version_flag("--version", DETENT_VERSION);
  app.fallthrough()->require_subcommand(0, 1);
  KeepFootersAsWritten(*app.get_formatter());
  app.footer(
      absl::StrCat("Examples:\n  detent add billing --cron '30 2 * * MON-FRI' --tz Europe/Berlin\n",
                   "  detent worker --handler billing -- /usr/local/bin/bill.sh\n",
                   "  detent why billing\n  detent next --within 1h\n",
                   "  detent fired billing --follow\n\n", kExitCodes));
  for (const Flag& flag : GlobalFlags()) {
    CLI::Option* option = Declare(app, flag);
    if (!flag.value.empty()) option->take_last();
    if (!flag.variable.empty()) option->envname(flag.variable);
  }
  std::map<const CLI::App*, const Command*> declared;
  for (const Command& command : AllCommands()) declared[Declare(app, command)] = &command;

  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& done) {
    return app.exit(done);
  } catch (const CLI::ParseError& error) {
    const std::string unknown = FindUnknownWord(words);
    throw Failure(unknown.empty() ? absl::StrCat(error.what(), "; see --help") : unknown);
  }
  const CLI::App* chosen = &app;
  while (!chosen->get_subcommands().empty()) chosen = chosen->get_subcommands().front();
  if (chosen == &app || !declared.at(chosen)->run) {
    std::cerr << app.help();
    return kBadInput;
  }

  const Command& command = *declared.at(chosen);
  if (chosen->get_parent() != &app) RefuseFlagsOfHolder(*chosen->get_parent(), command);
  Invocation::Values values;
  Collect(app, GlobalFlags(), values);
  Collect(*chosen, command.flags, values);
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
    const bool unknown_call = failure.code() == absl::StatusCode::kUnimplemented;
    cli::Note(unknown_call ? "the node does not have this call; upgrade detentd" : failure.what());
    return cli::ExitCodeFor(failure.code());
  } catch (const std::exception& error) {
    cli::Note(error.what());
    return cli::kFailed;
  }
}
