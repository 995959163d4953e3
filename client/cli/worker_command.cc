// worker.

#include <sys/wait.h>

#include <algorithm>
#include <map>
#include <system_error>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "client/cli/command.h"
#include "client/cli/describe.h"
#include "client/cli/launcher.h"
#include "client/cli/programs.h"
#include "client/worker.h"

namespace detent::cli {
namespace {

constexpr int kDefaultSlots = 4;
// Linux's limit for one NAME=VALUE.
constexpr size_t kMaxVariableBytes = size_t{128} * 1024 - 1;

absl::Status AddDataVariables(const v1::Fire& fire, Variables& variables) {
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
    return present ? absl::FormatTime("%Y-%m-%dT%H:%M:%E*SZ", FromProto(time), absl::UTCTimeZone())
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
  if (!fire.traceparent().empty()) variables["TRACEPARENT"] = fire.traceparent();
  if (absl::Status status = AddDataVariables(fire, variables); !status.ok()) return status;
  std::vector<std::string> environment;
  for (const auto& [name, value] : variables) environment.push_back(absl::StrCat(name, "=", value));
  return environment;
}

absl::Status RunFire(const Launcher& launcher, const Program& program, absl::Duration grace,
                     FireContext& context) {
  const v1::Fire& fire = context.fire();
  absl::StatusOr<std::vector<std::string>> environment = Environment(fire, program.variables);
  if (!environment.ok()) {
    context.MarkPermanent();
    return environment.status();
  }
  Launch launch = program.launch;
  launch.environment = *std::move(environment);
  launch.input =
      program.input ? std::string_view(*program.input) : std::string_view(fire.payload());
  launch.grace = grace;
  Ending ending;
  try {
    ending = launcher.Run(launch, context.stop_token());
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

WorkerOptions ReadOptions(const Invocation& call, int slots) {
  const ClientOptions client = call.client_options();
  WorkerOptions options{
      .servers = client.servers,
      .namespace_name = client.namespace_name,
      .name = call.Text("--name"),
      .slots = call.Has("--slots") ? call.Integer("--slots", 1, kMaxWorkerSlots) : slots,
      .log = [](std::string_view line) { Note(std::string(line)); },
      .credentials = client.credentials};
  if (call.Has("--lease")) options.lease = call.Span("--lease");
  if (call.Has("--exclusive-lease")) options.exclusive_lease = call.Span("--exclusive-lease");
  if (call.Has("--drain-timeout")) options.drain_timeout = call.Span("--drain-timeout");
  return options;
}

WorkerFile ReadPrograms(const Invocation& call) {
  WorkerFile file;
  if (call.Has("--file")) {
    call.Refuse({"COMMAND"}, "does not go with --file, which has the commands");
    file = ReadWorkerFile(call.Path("--file"), call.Each("--handler"));
  } else if (!call.Has("--handler")) {
    throw Failure("--handler or --file is required; it names the jobs that this worker serves");
  } else if (call.trailing().empty()) {
    throw Failure(
        "there is no command after --; write it like: detent worker --handler backup -- "
        "./backup.sh");
  } else {
    for (const std::string& name : call.Each("--handler"))
      file.handlers[name] = ProgramOf(call.trailing());
  }
  for (auto& [name, program] : file.handlers) {
    // So that a `detent` that the command calls finds the same cluster.
    if (call.Has("--server")) program.variables["DETENT_SERVER"] = call.Text("--server");
    if (call.Has("--namespace")) program.variables["DETENT_NAMESPACE"] = call.Text("--namespace");
    if (call.Has("--decline-exit") && program.decline_exit == 0)
      program.decline_exit = call.Integer("--decline-exit", 1, 255);
    if (call.Has("--permanent-exit") && program.permanent_exit == 0)
      program.permanent_exit = call.Integer("--permanent-exit", 1, 255);
  }
  return file;
}

void Work(const Invocation& call) {
  const WorkerFile file = ReadPrograms(call);
  const WorkerOptions options = ReadOptions(call, file.slots.value_or(kDefaultSlots));
  const absl::Duration grace =
      call.Has("--kill-after") ? call.Span("--kill-after") : absl::Seconds(5);
  // A stop for a lost lease comes with a sixth of the lease left, and must be over within that.
  const absl::Duration exclusive_lease = options.exclusive_lease > absl::ZeroDuration()
                                             ? options.exclusive_lease
                                             : std::max(options.lease, absl::Seconds(60));
  const absl::Duration exclusive_grace = std::min(grace, exclusive_lease / 12);
  const Launcher launcher;
  Worker worker(options);
  for (const auto& handler : file.handlers) {
    worker.Handle(handler.first, [&, &program = handler.second](FireContext& context) {
      const absl::Status status =
          RunFire(launcher, program, context.fire().exclusive() ? exclusive_grace : grace, context);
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
       {"worker --handler backup -- /usr/local/bin/backup.sh --full", "worker -f worker.yaml",
        R"(worker --handler greet --slots 8 -- sh -c 'echo "Hello, $DETENT_DATA_NAME"')"},
       {{"COMMAND", "", "After --, the program and its arguments", Flag::Count::kRepeated},
        {"--handler", "NAME", "The handler to serve, or with --file only this one; may be repeated",
         Flag::Count::kRepeated},
        {"--file", "FILE", "A worker file, with a command for each handler"},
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
