// The benchmark's workers. Their handler only notes that trigger job-N-TAG fired, and how late.

#include <chrono>
#include <deque>
#include <functional>
#include <iostream>
#include <string>
#include <thread>
#include <vector>

#include "client/worker.h"
#include "tests/bench/scoreboard.h"
#include "tests/support/eventually.h"
#include "tests/support/raw_worker.h"
#include "tests/support/requests.h"

namespace detent::bench {
namespace {

constexpr char kReady[] = "bench workers are ready\n";

using Score = std::function<absl::Status(const v1::Fire&)>;

absl::Status ServeAsOne(const std::string& server, int slots, int handlers, const Score& score) {
  Worker worker({.servers = {server}, .slots = slots});
  for (int i = 0; i < handlers; ++i) {
    worker.Handle(test::kHandler + (i == 0 ? "" : std::to_string(i)),
                  [&score](FireContext& context) { return score(context.fire()); });
  }
  const std::jthread announcer([&worker] {
    if (worker.WaitUntilRegistered(test::kPatience)) std::cerr << kReady;
  });
  return worker.Run();
}

// Bare streams, because the threads of a thousand library workers would need a machine of their
// own.
absl::Status ServeAsMany(const std::string& server, int slots, int count, bool apart,
                         const Score& score) {
  std::deque<test::RawWorker> workers;
  for (int i = 0; i < count; ++i) {
    v1::WorkRequest hello = test::Hello(slots);
    hello.mutable_hello()->set_resumable(true);
    if (apart) hello.set_namespace_("ns" + std::to_string(i));
    test::RawWorker& worker = workers.emplace_back(server, hello);
    worker.AwaitWelcome();
    if (apart) continue;
    std::thread([&worker, &score] {
      while (true) {
        const v1::Fire fire = worker.NextFire();
        worker.Finish(fire, score(fire).ok() ? v1::OUTCOME_SUCCEEDED : v1::OUTCOME_FAILED);
      }
    }).detach();
  }
  std::cerr << kReady;
  while (true) std::this_thread::sleep_for(std::chrono::hours(1));
}

}  // namespace
}  // namespace detent::bench

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (words.size() != 8) {
    std::cerr << "usage: detent_bench_worker SERVER SLOTS SCOREBOARD JOBS TAG WORKERS HANDLERS "
                 "apart|together\n";
    return 2;
  }
  detent::bench::Scoreboard scoreboard(words[2], std::stoi(words[3]));
  const auto score = [&scoreboard, tag = words[4]](const detent::v1::Fire& fire) {
    const absl::Time now = absl::FromChrono(std::chrono::system_clock::now());
    if (fire.attempt() == 1 && fire.data().contains("fail")) return absl::AbortedError("as asked");
    const std::string& name = fire.trigger_name();
    if (name.ends_with(tag)) {
      scoreboard.Record(std::stoi(name.substr(name.find('-') + 1)),
                        now - detent::test::FromProto(fire.scheduled_time()));
    }
    return absl::OkStatus();
  };
  const int slots = std::stoi(words[1]);
  const int workers = std::stoi(words[5]);
  const absl::Status status =
      workers == 1
          ? detent::bench::ServeAsOne(words[0], slots, std::stoi(words[6]), score)
          : detent::bench::ServeAsMany(words[0], slots, workers, words[7] == "apart", score);
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
