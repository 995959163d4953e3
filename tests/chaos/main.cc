// Runs a cluster under load and faults, and checks the guarantees. README.md says how.

#include <CLI/CLI.hpp>
#include <filesystem>
#include <iostream>
#include <random>
#include <thread>

#include "tests/chaos/checker/checker.h"
#include "tests/chaos/cluster.h"
#include "tests/chaos/faults.h"
#include "tests/chaos/load.h"
#include "tests/chaos/report.h"

namespace detent::chaos {
namespace {

namespace fs = std::filesystem;

constexpr int kViolated = 1;
constexpr int kInconclusive = 2;

struct Options {
  uint32_t seed = std::random_device()();
  double minutes = 20;
  int rate = 1100;
  int lease = 10;
  int exclusive_lease = 60;
  std::vector<std::string> faults = FaultNames();

  [[nodiscard]] absl::Duration length() const { return absl::Minutes(minutes); }
};

void Say(const std::string& what) { std::cerr << Describe(Now()) << ' ' << what << '\n'; }

Evidence Gather(const Options& options, const fs::path& folder) {
  Notebook notebook;
  const Leases leases{absl::Seconds(options.lease), absl::Seconds(options.exclusive_lease)};
  const Site site{.folder = folder, .leases = leases, .notebook = notebook};
  Cluster cluster(site);
  Load load(cluster.NodeAddresses(), options.rate, leases, notebook);

  Say("Seed " + std::to_string(options.seed) + ": load and faults for " +
      absl::FormatDuration(options.length()));
  Dice dice(options.seed, Now() + options.length());
  {
    const std::jthread clients = notebook.Spawn([&, own = dice.Split()] { load.Run(own); });
    CauseFaults(options.faults, cluster, site, dice.Split());
  }
  const absl::Time healed = Now();

  Say("Healed; settling");
  const auto check_alive = [&] {
    for (NodeMember& node : cluster.nodes) node.CheckAlive();
    for (WorkerMember& worker : cluster.workers) worker.CheckAlive();
  };
  check_alive();
  // A database outage gives a dead worker's lease a fresh term, and a backlog may follow it.
  load.Settle(healed, leases.exclusive + 2 * test::kPatience);
  check_alive();
  {
    std::vector<std::jthread> endings;
    for (WorkerMember& worker : cluster.workers) {
      endings.push_back(notebook.Spawn([&worker] { worker.Terminate(); }));
    }
  }

  Say("Reading the history and the logs");
  std::vector<Record> history = Caller(cluster.NodeAddresses(), notebook).History();
  for (NodeMember& node : cluster.nodes) node.Terminate();
  Evidence evidence = notebook.Take();
  evidence.leases = leases;
  evidence.workers = kWorkers;
  evidence.healed = healed;
  evidence.history = std::move(history);
  for (const WorkerMember& worker : cluster.workers) worker.ReadRuns(evidence.runs);
  std::ranges::sort(evidence.faults, {}, &Fault::begin);
  return evidence;
}

int Judge(const Options& options, const fs::path& folder) {
  const Evidence evidence = Gather(options, folder);
  const Findings findings = Check(evidence);
  std::cout << "seed " << options.seed << '\n'
            << Report(evidence, findings, options.length()) << std::flush;
  if (!findings.violations.empty()) {
    WriteOut(evidence, findings, folder);
    return kViolated;
  }
  const std::string idleness = Idleness(evidence, options.length(), options.rate);
  if (idleness.empty()) return 0;
  Say("The run was too idle to prove anything: " + idleness);
  return kInconclusive;
}

int RunInNewFolder(const Options& options) {
  const fs::path folder =
      fs::temp_directory_path() / ("detent-chaos-" + std::to_string(absl::ToUnixMicros(Now())));
  int status = kInconclusive;
  try {
    if (!fs::create_directory(folder)) throw std::runtime_error(folder.string() + " exists");
    status = Judge(options, folder);
  } catch (const std::exception& error) {
    Say(std::string("The run broke off: ") + error.what());
  }
  if (status == 0) {
    fs::remove_all(folder);
  } else {
    Say("The logs are in " + folder.string());
  }
  return status;
}

}  // namespace
}  // namespace detent::chaos

int main(int argc, char** argv) {
  detent::chaos::Options options;
  CLI::App app("Checks Detent's guarantees on 3 nodes and 4 workers, under load and faults.",
               "./dev chaos");
  app.footer(
      "Exits with 1 if a guarantee was broken, and with 2 if the run proves nothing.\n"
      "./dev chaos --mutants shows that the checker catches three broken servers.");
  app.add_option("--seed", options.seed, "Fixes the choice of faults and calls; default: random");
  app.add_option("--minutes", options.minutes, "How long load and faults go on")
      ->check(CLI::Range(0.1, 120.0))
      ->capture_default_str();
  app.add_option("--rate", options.rate, "Fires a second, roughly")
      ->check(CLI::Range(50, 20'000))
      ->capture_default_str();
  app.add_option("--lease", options.lease, "The workers' lease, in seconds")
      ->check(CLI::Range(5, 60))
      ->capture_default_str();
  app.add_option("--exclusive-lease", options.exclusive_lease,
                 "Their lease for no-overlap fires; at least twice the other")
      ->check(CLI::Range(10, 600))
      ->capture_default_str();
  app.add_option("--faults", options.faults, "Only these kinds, joined by commas")
      ->delimiter(',')
      ->transform(CLI::IsMember(options.faults, CLI::ignore_case));
  app.callback([&] {
    if (options.exclusive_lease < 2 * options.lease) {
      throw CLI::ValidationError("--exclusive-lease", std::to_string(options.exclusive_lease) +
                                                          " is less than twice --lease; raise it");
    }
  });
  CLI11_PARSE(app, argc, argv);
  return detent::chaos::RunInNewFolder(options);
}
