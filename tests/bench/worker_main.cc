// The benchmark's worker. Its handler only notes that job-N ran, and how late.

#include <chrono>
#include <iostream>
#include <string>
#include <thread>
#include <vector>

#include "client/worker.h"
#include "tests/bench/scoreboard.h"
#include "tests/support/eventually.h"
#include "tests/support/requests.h"

int main(int argc, char** argv) {
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (words.size() != 4) {
    std::cerr << "usage: detent_bench_worker SERVER SLOTS SCOREBOARD JOBS\n";
    return 2;
  }
  detent::bench::Scoreboard scoreboard(words[2], std::stoi(words[3]));
  detent::Worker worker({.servers = {words[0]}, .slots = std::stoi(words[1])});
  worker.Handle(detent::test::kHandler, [&scoreboard](detent::FireContext& context) {
    const absl::Time now = absl::FromChrono(std::chrono::system_clock::now());
    const std::string& job = context.fire().job_name();
    scoreboard.Record(std::stoi(job.substr(job.find('-') + 1)),
                      now - detent::test::FromProto(context.fire().scheduled_time()));
    return absl::OkStatus();
  });
  const std::jthread announcer([&worker] {
    if (worker.WaitUntilRegistered(detent::test::kPatience)) std::cerr << "bench worker is ready\n";
  });
  const absl::Status status = worker.Run();
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}
