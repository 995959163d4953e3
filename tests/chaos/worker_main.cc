// The worker of a chaos run. A fire's data says what its handler does:
//
//   sleep=1s        waits that long, or until told to stop; `inf` is allowed
//   first_sleep=1s  the same, in place of `sleep` for the first attempt
//   linger=100ms    takes that long to stop
//   deaf=yes        goes on waiting when told to stop
//   failures=N      fails the attempts up to N
//   give_up=yes     reports an interruption, which counts as a lost worker

#include <iostream>
#include <stdexcept>
#include <string>

#include "absl/time/clock.h"
#include "client/worker.h"
#include "tests/chaos/checker/evidence.h"
#include "tests/support/attempt_log.h"
#include "tests/support/requests.h"

namespace detent::chaos {
namespace {

constexpr int kSlots = 128;

absl::Duration ParseSpan(const std::string& text) {
  absl::Duration span;
  if (!absl::ParseDuration(text, &span)) throw std::invalid_argument("not a duration: " + text);
  return span;
}

// Returns the outcome for the log.
std::string Behave(FireContext& context) {
  const auto& data = context.fire().data();
  const int attempt = context.fire().attempt();
  const auto span = [&](const char* key) {
    return data.contains(key) ? ParseSpan(data.at(key)) : absl::ZeroDuration();
  };
  const absl::Duration sleep =
      span(attempt == 1 && data.contains("first_sleep") ? "first_sleep" : "sleep");
  if (data.contains("deaf")) {
    absl::SleepFor(sleep);
  } else if (sleep > absl::ZeroDuration() && !context.SleepFor(sleep).ok()) {
    absl::SleepFor(span("linger"));
    return kStopped;
  }
  if (data.contains("give_up")) {
    context.RequestStop("the handler gave up");
    return kGaveUp;
  }
  return data.contains("failures") && attempt <= std::stoi(data.at("failures")) ? kFailed
                                                                                : kSucceeded;
}

absl::Status Serve(const std::string& name, const std::string& log_path, const std::string& servers,
                   const Leases& leases) {
  const test::AttemptLog log(log_path);
  Worker worker({.servers = {servers},
                 .namespace_name = "default",
                 .name = name,
                 .slots = kSlots,
                 .lease = leases.plain,
                 .exclusive_lease = leases.exclusive,
                 .log = [](std::string_view line) {
                   std::cerr << Describe(absl::Now()) + " " + std::string(line) + "\n";
                 }});
  worker.Handle(test::kHandler, [&](FireContext& context) {
    const std::string started = log.Start(context.fire());
    const std::string outcome = Behave(context);
    context.SetOutput(Signature(name, context.fire().attempt()));
    log.End(started, outcome);
    return outcome == kSucceeded ? absl::OkStatus() : absl::UnknownError(outcome);
  });
  return worker.Run();
}

}  // namespace
}  // namespace detent::chaos

int main(int argc, char** argv) {
  namespace chaos = detent::chaos;
  if (argc != 6) {
    std::cerr << "usage: detent_chaos_worker NAME LOG SERVERS LEASE EXCLUSIVE_LEASE\n";
    return 2;
  }
  const absl::Status status = chaos::Serve(argv[1], argv[2], argv[3],
                                           {chaos::ParseSpan(argv[4]), chaos::ParseSpan(argv[5])});
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}
