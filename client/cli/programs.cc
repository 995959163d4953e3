#include "client/cli/programs.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <system_error>

#include "client/cli/document.h"
#include "client/cli/failure.h"
#include "client/cli/fields.h"
#include "client/cli/files.h"
#include "client/cli/text.h"
#include "client/cli/values.h"

namespace detent::cli {
namespace {

Variables InheritedVariables() {
  Variables variables;
  for (char* const* entry = environ; *entry != nullptr; ++entry) {
    const std::string text = *entry;
    const size_t equals = text.find('=');
    // Inherited data would pass for the job's.
    if (equals != std::string::npos && !text.starts_with(kDataPrefix)) {
      variables[text.substr(0, equals)] = text.substr(equals + 1);
    }
  }
  // The worker's own secret, and its own trace.
  variables.erase("DETENT_TOKEN");
  variables.erase("TRACEPARENT");
  return variables;
}

// What cron gives a command.
Variables VariablesOf(const Account& account) {
  return {{"HOME", account.home},
          {"LOGNAME", account.name},
          {"USER", account.name},
          {"SHELL", "/bin/sh"},
          {"PATH", "/usr/bin:/bin"}};
}

const std::string& WordOf(const Value& value) {
  if (value.Text().find('\0') != std::string::npos)
    value.Fail(value.Label() + "a command cannot be given a NUL");
  return value.text;
}

class HandlerReader {
 public:
  explicit HandlerReader(const Value& handler)
      : handler_(handler),
        fields_(handler.kind == Value::Kind::kMap
                    ? handler.Named({"command", "input", "user", "directory", "environment",
                                     "like_cron", "permanent_exit", "decline_exit"})
                    : Value::Fields{{"command", &handler}}) {}

  Program Read() && {
    const bool like_cron = Get("like_cron") != nullptr && ReadTruth(*Get("like_cron"));
    // Another user must not be handed the worker's variables.
    program_.variables =
        like_cron || Get("user") != nullptr ? VariablesOf(ReadAccount()) : InheritedVariables();
    ReadEnvironment();
    program_.launch.leave_background = like_cron;
    if (std::error_code missing; like_cron) {
      // Many service accounts have a home that does not exist.
      const std::string& home = program_.variables["HOME"];
      program_.launch.directory = std::filesystem::is_directory(home, missing) ? home : "/";
    }
    if (const Value* directory = Get("directory")) {
      program_.launch.directory = std::filesystem::absolute(WordOf(*directory));
      if (std::error_code missing; !std::filesystem::is_directory(directory->text, missing))
        directory->Fail("directory: there is no folder " + directory->text);
    }
    ReadCommand();
    if (const Value* input = Get("input")) program_.input = input->Text();
    if (const Value* code = Get("permanent_exit"))
      program_.permanent_exit = code->Check(ParseInteger(code->Text(), 1, 255));
    if (const Value* code = Get("decline_exit"))
      program_.decline_exit = code->Check(ParseInteger(code->Text(), 1, 255));
    return std::move(program_);
  }

 private:
  [[nodiscard]] const Value* Get(const std::string& name) const {
    const auto found = fields_.find(name);
    return found == fields_.end() ? nullptr : found->second;
  }

  Account ReadAccount() {
    const Value* user = Get("user");
    // A container may run under a number that has no account.
    if (user == nullptr) return FindAccount("").value_or(Account{.home = "/"});
    const std::optional<Account> account =
        WordOf(*user).empty() ? std::nullopt : FindAccount(user->text);
    if (!account) user->Fail("this machine has no user \"" + user->text + "\"");
    if (account->user == geteuid()) return *account;
    if (geteuid() != 0) {
      user->Fail("only root can run a command as \"" + user->text +
                 "\"; start the worker as root, or choose your own handlers with --handler");
    }
    program_.launch.account = account;
    return *account;
  }

  void ReadEnvironment() {
    const Value* environment = Get("environment");
    if (environment == nullptr) return;
    for (const Value& entry : environment->Entries()) {
      if (entry.key.empty() ||
          entry.key.find_first_of(std::string("=\0", 2)) != std::string::npos ||
          entry.key.starts_with(kDataPrefix)) {
        entry.Fail("\"" + entry.key + "\" cannot be the name of a variable");
      }
      program_.variables[entry.key] = WordOf(entry);
      if (entry.key == "SHELL") shell_ = entry.text;
    }
  }

  void ReadCommand() {
    const Value* command = Get("command");
    if (command == nullptr || command->Items().empty() || command->Items()[0].Text().empty())
      handler_.Fail("handler \"" + handler_.key + "\" has no command");
    std::vector<std::string>& words = program_.launch.arguments;
    if (command->kind == Value::Kind::kText) words = {shell_, "-c"};
    for (const Value& word : command->Items()) words.push_back(WordOf(word));
    const bool is_path = words[0].find('/') != std::string::npos;
    const auto folders = program_.variables.find("PATH");
    const std::string found = FindProgram(
        is_path ? (std::filesystem::path(program_.launch.directory) / words[0]).string() : words[0],
        folders == program_.variables.end() ? "" : folders->second);
    if (found.empty()) command->Fail("\"" + words[0] + "\" is not an executable file");
    program_.launch.path = std::filesystem::absolute(found);
  }

  const Value& handler_;
  const Value::Fields fields_;
  std::string shell_ = "/bin/sh";
  Program program_;
};

}  // namespace

Program ProgramOf(const std::vector<std::string>& words) {
  Program program{.launch = {.path = FindProgram(words.front()), .arguments = words},
                  .variables = InheritedVariables()};
  if (program.launch.path.empty()) {
    throw Failure("COMMAND", BadValue(words.front(),
                                      "is not an executable file; no shell is used, so for a "
                                      "command line write: -- sh -c '...'"));
  }
  return program;
}

WorkerFile ReadWorkerFile(const std::string& path, const std::vector<std::string>& chosen) {
  WorkerFile file;
  std::vector<std::string> names;
  for (const Value& document : DocumentReader().Read(path)) {
    const Value::Fields fields = document.Named({"slots", "handlers"});
    if (const auto slots = fields.find("slots"); slots != fields.end())
      file.slots = slots->second->Check(ParseInteger(slots->second->Text(), 1, kMaxWorkerSlots));
    if (!fields.contains("handlers")) continue;
    for (const Value& handler : fields.at("handlers")->Entries()) {
      names.push_back(handler.key);
      if (!chosen.empty() && std::ranges::count(chosen, handler.key) == 0) continue;
      if (!file.handlers.emplace(handler.key, HandlerReader(handler).Read()).second)
        handler.Fail("an earlier document has handler \"" + handler.key + "\" too");
    }
  }
  for (const std::string& name : chosen) {
    if (!file.handlers.contains(name))
      throw Failure(FileLabel(path) + " has no handler \"" + name + "\"" + DidYouMean(name, names));
  }
  if (file.handlers.empty()) throw Failure(FileLabel(path) + " has no handlers");
  return file;
}

}  // namespace detent::cli
