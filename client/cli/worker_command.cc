// worker.

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <system_error>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "client/cli/command.h"
#include "client/cli/describe.h"
#include "client/cli/launcher.h"
#include "client/worker.h"

namespace detent::cli {
namespace {

constexpr int kDefaultSlots = 4;
constexpr const char* kDataPrefix = "DETENT_DATA_";
// Linux's limit for one NAME=VALUE.
constexpr size_t kMaxVariableBytes = size_t{128} * 1024 - 1;

using Variables = std::map<std::string, std::string>;

// What every fire shares.
struct Program {
  std::string path;
  std::vector<std::string> arguments;
  Variables variables;
  absl::Duration grace;
  absl::Duration exclusive_grace;
  int decline_exit = 0;
  int permanent_exit = 0;
};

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
  return variables;
}

absl::Status AddData(const v1::Fire& fire, Variables& variables) {
  for (const auto& [key, value] : fire.data()) {
    std::string name = kDataPrefix + absl::AsciiStrToUpper(key);
    std::ranges::replace_if(name, [](unsigned char c) { return !absl::ascii_isalnum(c); }, '_');
    if (value.find('\0') != std::string::npos ||
        name.size() + 1 + value.size() > kMaxVariableBytes) {
      return absl::InvalidArgumentError(absl::StrCat(
          "data \"", key,
          "\" has a NUL or is over 128 KiB, which the environment cannot carry; use the payload"));
    }
    if (!variables.emplace(name, value).second) {
      return absl::InvalidArgumentError(
          absl::StrCat("data \"", key, "\" and another key would both be ", name, "; rename one"));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<std::string>> Environment(const v1::Fire& fire, Variables variables) {
  const auto instant = [](bool present, const google::protobuf::Timestamp& time) {
    return present ? absl::FormatTime("%Y-%m-%dT%H:%M:%E*SZ", ToTime(time), absl::UTCTimeZone())
                   : "";
  };
  variables["DETENT_FIRE_ID"] = fire.fire_id();
  variables["DETENT_ATTEMPT"] = absl::StrCat(fire.attempt());
  variables["DETENT_JOB"] = fire.job_name();
  variables["DETENT_JOB_GROUP"] = fire.job_group();
  variables["DETENT_TRIGGER"] = fire.trigger_name();
  variables["DETENT_TRIGGER_GROUP"] = fire.trigger_group();
  variables["DETENT_HANDLER"] = fire.handler();
  variables["DETENT_ORIGIN"] = EnumWord(fire.origin());
  variables["DETENT_CAUSE_FIRE_ID"] = fire.cause_fire_id();
  variables["DETENT_RECOVERING"] = fire.recovering() ? "1" : "0";
  variables["DETENT_SCHEDULED_TIME"] = instant(true, fire.scheduled_time());
  variables["DETENT_PREVIOUS_FIRE_TIME"] =
      instant(fire.has_previous_fire_time(), fire.previous_fire_time());
  variables["DETENT_NEXT_FIRE_TIME"] = instant(fire.has_next_fire_time(), fire.next_fire_time());
  if (absl::Status status = AddData(fire, variables); !status.ok()) return status;
  std::vector<std::string> environment;
  for (const auto& [name, value] : variables) environment.push_back(absl::StrCat(name, "=", value));
  return environment;
}

absl::Status RunFire(const Launcher& launcher, const Program& program, FireContext& context) {
  const v1::Fire& fire = context.fire();
  absl::StatusOr<std::vector<std::string>> environment = Environment(fire, program.variables);
  if (!environment.ok()) {
    context.MarkPermanent();
    return environment.status();
  }
  Ending ending;
  try {
    ending = launcher.Run({.path = program.path,
                           .arguments = program.arguments,
                           .environment = *std::move(environment),
                           .input = fire.payload(),
                           .grace = fire.exclusive() ? program.exclusive_grace : program.grace},
                          context.stop_token());
  } catch (const std::system_error& error) {
    return absl::UnknownError(error.what());
  }
  context.SetOutput(ending.output);
  if (WIFSIGNALED(ending.wait_status)) {
    return absl::UnknownError(absl::StrCat("ended by signal ", WTERMSIG(ending.wait_status)));
  }
  const int code = WEXITSTATUS(ending.wait_status);
  if (code == 0) return absl::OkStatus();
  if (code == program.decline_exit) {
    context.Decline();
    return absl::OkStatus();
  }
  if (code == program.permanent_exit) context.MarkPermanent();
  return absl::UnknownError(absl::StrCat("exit code ", code));
}

WorkerOptions ReadOptions(const Invocation& call) {
  const ClientOptions client = call.client_options();
  WorkerOptions options{
      .servers = client.servers,
      .namespace_name = client.namespace_name,
      .name = call.Text("--name"),
      .slots = call.Has("--slots") ? call.Integer("--slots", 1, 100000) : kDefaultSlots,
      .log = [](std::string_view line) { Note(std::string(line)); }};
  if (call.Has("--lease")) options.lease = call.Span("--lease");
  if (call.Has("--exclusive-lease")) options.exclusive_lease = call.Span("--exclusive-lease");
  if (call.Has("--drain-timeout")) options.drain_timeout = call.Span("--drain-timeout");
  return options;
}

Program ReadProgram(const Invocation& call, const WorkerOptions& options) {
  if (call.trailing().empty()) {
    throw Failure(
        "there is no command after --; write it like: detent worker --handler backup -- "
        "./backup.sh");
  }
  Program program{.path = FindProgram(call.trailing().front()),
                  .arguments = call.trailing(),
                  .variables = InheritedVariables()};
  if (program.path.empty()) {
    throw Failure("COMMAND", BadValue(call.trailing().front(),
                                      "is not an executable file; no shell is used, so for a "
                                      "command line write: -- sh -c '...'"));
  }
  // So that a `detent` that the command calls finds the same cluster.
  if (call.Has("--server")) program.variables["DETENT_SERVER"] = call.Text("--server");
  if (call.Has("--namespace")) program.variables["DETENT_NAMESPACE"] = call.Text("--namespace");

  program.grace = call.Has("--kill-after") ? call.Span("--kill-after") : absl::Seconds(5);
  // A stop for a lost lease comes with a sixth of the lease left, and must be over within that.
  const absl::Duration exclusive_lease = options.exclusive_lease > absl::ZeroDuration()
                                             ? options.exclusive_lease
                                             : std::max(options.lease, absl::Seconds(60));
  program.exclusive_grace = std::min(program.grace, exclusive_lease / 12);
  if (call.Has("--decline-exit")) program.decline_exit = call.Integer("--decline-exit", 1, 255);
  if (call.Has("--permanent-exit"))
    program.permanent_exit = call.Integer("--permanent-exit", 1, 255);
  return program;
}

void Work(const Invocation& call) {
  if (!call.Has("--handler"))
    throw Failure("--handler is required; it names the jobs that this worker serves");
  const WorkerOptions options = ReadOptions(call);
  const Program program = ReadProgram(call, options);
  const Launcher launcher;
  Worker worker(options);
  for (const std::string& name : call.Each("--handler")) {
    worker.Handle(name, [&](FireContext& context) {
      const absl::Status status = RunFire(launcher, program, context);
      if (!status.ok()) {
        const v1::Fire& fire = context.fire();
        const std::string reason = context.stop_reason();
        Note(absl::StrCat("job ", Qualified(fire.job_name(), fire.job_group()), ", fire ",
                          fire.fire_id(), ": ", status.message(),
                          reason.empty() ? "" : "; stopped: ", reason));
      }
      return status;
    });
  }
  Must(worker.Run());
}

}  // namespace

Commands WorkerCommands() {
  return {
      {"worker",
       "Run a command for each fire, with DETENT_* variables and the payload as input",
       {"worker --handler backup -- /usr/local/bin/backup.sh --full",
        R"(worker --handler greet --slots 8 -- sh -c 'echo "Hello, $DETENT_DATA_NAME"')"},
       {{"COMMAND", "", "After --, the program and its arguments", Flag::Count::kRepeated},
        {"--handler", "NAME", "The handler to serve; required, and may be repeated",
         Flag::Count::kRepeated},
        {"--slots", "N", absl::StrCat("The most commands at once (default: ", kDefaultSlots, ")")},
        {"--name", "NAME", "Part of the worker's id in the history (default: the host name)"},
        {"--kill-after", "DURATION", "The time from SIGTERM to SIGKILL in a stop (default: 5s)"},
        {"--drain-timeout", "DURATION",
         "After SIGTERM, stop the commands that run longer than this"},
        {"--lease", "DURATION", "Silence after which its fires are redelivered (default: 10s)"},
        {"--exclusive-lease", "DURATION", "The same for jobs that limit overlap (default: 60s)"},
        {"--permanent-exit", "CODE", "The exit code for a failure that is not worth retrying"},
        {"--decline-exit", "CODE", "The exit code for choosing not to run"}},
       Work}};
}

}  // namespace detent::cli
