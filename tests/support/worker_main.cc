// The program behind WorkerProcess; worker_process.h says what it does.

#include <csignal>
#include <filesystem>
#include <iostream>
#include <string>
#include <thread>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/time/clock.h"
#include "client/worker.h"
#include "tests/support/attempt_log.h"

ABSL_FLAG(std::string, log, "", "The file for the starts and ends of attempts");
ABSL_FLAG(std::vector<std::string>, servers, {}, "HOST:PORT,...");
ABSL_FLAG(std::string, namespace_name, "", "The namespace");
ABSL_FLAG(std::vector<std::string>, handlers, {}, "NAME,...");
ABSL_FLAG(int, slots, 1, "The most fires held at once");
ABSL_FLAG(absl::Duration, lease, {}, "Zero is the default");
ABSL_FLAG(absl::Duration, exclusive_lease, {}, "Zero is the default");

namespace detent::test {
namespace {

absl::Status Behave(const FireContext& context) {
  const auto& data = context.fire().data();
  const auto wait = [&](absl::Duration span) {
    if (!data.contains("deaf")) return context.SleepFor(span);
    absl::SleepFor(span);
    return absl::OkStatus();
  };

  if (data.contains("attempts") && context.fire().attempt() > std::stoi(data.at("attempts"))) {
    return absl::OkStatus();
  }
  if (data.contains("crash")) std::raise(SIGKILL);
  absl::Status status;
  if (data.contains("sleep")) {
    absl::Duration span;
    if (!absl::ParseDuration(data.at("sleep"), &span)) {
      return absl::InvalidArgumentError("sleep is not a duration: " + data.at("sleep"));
    }
    status = wait(span);
  }
  while (status.ok() && data.contains("wait_for") &&
         !std::filesystem::exists(data.at("wait_for"))) {
    status = wait(absl::Milliseconds(10));
  }
  if (status.ok() && data.contains("fail")) return absl::UnknownError(data.at("fail"));
  return status;
}

const char* Outcome(const absl::Status& status) {
  if (status.ok()) return "succeeded";
  return absl::IsCancelled(status) ? "stopped" : "failed";
}

absl::Status Serve() {
  const AttemptLog log(absl::GetFlag(FLAGS_log));
  Worker worker({.servers = absl::GetFlag(FLAGS_servers),
                 .namespace_name = absl::GetFlag(FLAGS_namespace_name),
                 .slots = absl::GetFlag(FLAGS_slots),
                 .lease = absl::GetFlag(FLAGS_lease),
                 .exclusive_lease = absl::GetFlag(FLAGS_exclusive_lease)});
  for (const std::string& name : absl::GetFlag(FLAGS_handlers)) {
    worker.Handle(name, [&log](FireContext& context) {
      const std::string started = log.Start(context.fire());
      absl::Status status = Behave(context);
      log.End(started, Outcome(status));
      return status;
    });
  }
  const std::jthread announcer([&worker](const std::stop_token& stop) {
    while (!worker.WaitUntilRegistered(absl::Milliseconds(100))) {
      if (stop.stop_requested()) return;
    }
    std::cerr << "test worker registered as " + worker.id() + "\n";
  });
  return worker.Run();
}

}  // namespace
}  // namespace detent::test

int main(int argc, char** argv) {
  absl::ParseCommandLine(argc, argv);
  const absl::Status status = detent::test::Serve();
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}
