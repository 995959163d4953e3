// Measures Detent beside its peers and prints a table.

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <nlohmann/json.hpp>
#include <optional>
#include <set>
#include <stdexcept>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/synchronization/mutex.h"
#include "tests/bench/workloads.h"
#include "tests/support/postgres.h"
#include "tests/support/process.h"

namespace detent::bench {
namespace {

struct Options {
  std::vector<std::string> workloads;
  int count = 0;
  int quartz_count = 5000;
  int crowd = 1'000'000;
  std::string crowded_url;
  bool alone = false;
  bool graphile = false;
  std::string detentd;
  Setup setup;
};

// Runs a script of peers/, which prints its figures as JSON.
Figures MeasurePeer(const std::string& peer, std::vector<std::string> words, int port) {
  std::cerr << words.front() << ": " << peer << '\n';
  words.insert(words.begin(), PEERS_PATH "/" + peer);
  const std::string output = test::OutputOf(words,
                                            {.environment = {{"PGHOST", "127.0.0.1"},
                                                             {"PGPORT", absl::StrCat(port)},
                                                             {"PGUSER", "detent"}}},
                                            absl::Minutes(30));
  const size_t start = output.rfind(R"({"peer")");
  if (start == std::string::npos) throw std::runtime_error(peer + " gave no figures:\n" + output);
  const auto json = nlohmann::json::parse(output.substr(start, output.find('\n', start) - start));
  if (words.at(1) != "steady") return {.per_second = json.at("per_second").get<double>()};
  return {.lateness = Lateness{.p50 = absl::Milliseconds(json.at("late_p50_ms").get<double>()),
                               .p99 = absl::Milliseconds(json.at("late_p99_ms").get<double>())}};
}

std::string Describe(const Figures& figures) {
  if (figures.per_second) return absl::StrFormat("%.0f/s", *figures.per_second);
  if (!figures.lateness) return "";
  return absl::StrFormat("%.1f / %s", absl::ToDoubleMilliseconds(figures.lateness->p50),
                         Millis(figures.lateness->p99));
}

std::string PeerColumns(const std::string& figures, const std::string& ratio) {
  return absl::StrFormat(" %18s %7s", figures, ratio);
}

std::string Compare(const Figures& detent, const Figures& peer) {
  const double ratio = detent.lateness && peer.lateness
                           ? absl::FDivDuration(peer.lateness->p99, detent.lateness->p99)
                           : detent.per_second.value_or(0) / peer.per_second.value_or(1);
  return PeerColumns(Describe(peer), absl::StrFormat("%.1fx", ratio));
}

std::string OwnColumns(const std::string& name, const std::string& count,
                       const std::string& figures) {
  return absl::StrFormat("%-22s %8s %18s", name, count, figures);
}

std::string MeasureRow(const Workload& workload, const Options& options, const Setup& setup,
                       int port) {
  const int count = options.count > 0 ? options.count : workload.default_count;
  std::cerr << workload.name << ": detent\n";
  const Figures detent = workload.measure(count, setup);
  std::string row = OwnColumns(workload.name, absl::StrCat(count), Describe(detent));
  if (!options.alone && !workload.for_peers.empty()) {
    // One node with batches of 100 is Quartz at its best.
    const std::string quartz_count = absl::StrCat(std::min(count, options.quartz_count));
    row += Compare(detent,
                   MeasurePeer("quartz", {workload.for_peers, quartz_count, "1", "100"}, port));
    if (options.graphile && workload.for_peers != "cron-burst") {
      row +=
          Compare(detent, MeasurePeer("graphile", {workload.for_peers, absl::StrCat(count)}, port));
    }
  }
  for (const std::string& note : detent.notes) absl::StrAppend(&row, "\n    ", note);
  std::cerr << row << '\n';
  return row;
}

void Run(Options options) {
  if (!options.detentd.empty()) setenv("DETENT_TEST_DETENTD", options.detentd.c_str(), 1);
  std::optional<test::Postgres> postgres;
  if (options.setup.server_url.empty()) {
    postgres.emplace(test::Postgres::Settings{
        {"fsync", "on"}, {"shared_buffers", "1GB"}, {"max_wal_size", "4GB"}});
    options.setup.server_url = postgres->url();
  } else {
    options.alone = true;
  }
  std::optional<test::Database> crowded;

  std::string table = OwnColumns("Workload", "Count", "Detent");
  if (!options.alone) table += PeerColumns("Quartz", "Ratio");
  if (options.graphile) table += PeerColumns("Graphile Worker", "Ratio");
  for (const Workload& workload : AllWorkloads()) {
    const auto names_it = [&](const std::string& name) {
      return name == workload.name || name == workload.suite || name == "all";
    };
    if (std::ranges::none_of(options.workloads, names_it)) continue;
    Setup setup = options.setup;
    if (workload.suite == kCrowdedSuite) {
      if (options.crowded_url.empty())
        options.crowded_url = crowded.emplace(setup.server_url).url();
      setup.database_url = options.crowded_url;
      FillCrowd(options.crowd, setup);
    }
    absl::StrAppend(&table, "\n",
                    MeasureRow(workload, options, setup, postgres ? postgres->port() : 0));
  }
  std::cout << '\n'
            << table << "\n\nUnless the workload says otherwise, Detent had " << options.setup.nodes
            << " node(s) and " << options.setup.slots << " slots. Times are p50 / p99 lateness.\n";
  if (!options.alone) {
    std::cout << "A ratio above 1 is in Detent's favour. Quartz had at most "
              << options.quartz_count << " jobs.\n";
  }
}

}  // namespace
}  // namespace detent::bench

int main(int argc, char** argv) {
  detent::bench::Options options{.workloads = {"core"}};
  std::set<std::string> names = {"all"};
  for (const auto& workload : detent::bench::AllWorkloads())
    names.insert({workload.name, workload.suite});
  const CLI::Range jobs(1, 10'000'000);
  CLI::App app("Measures Detent beside Java Quartz on one PostgreSQL.", "./dev bench");
  app.add_option("workload", options.workloads, "Workloads or suites. Default: core")
      ->check(CLI::IsMember(names));
  app.add_option("--count", options.count, "Jobs; each workload has its default")->check(jobs);
  app.add_option("--quartz-count", options.quartz_count, "The most jobs for Quartz")
      ->check(jobs)
      ->capture_default_str();
  app.add_option("--crowd", options.crowd, "Waiting triggers in the crowded database")
      ->check(CLI::Range(10, 10'000'000))
      ->capture_default_str();
  app.add_option("--crowded-url", options.crowded_url,
                 "Keep the crowded database here, and fill it only if it is empty");
  app.add_option("--nodes", options.setup.nodes, "Detent's nodes, each with one worker")
      ->check(CLI::Range(1, 16))
      ->capture_default_str();
  app.add_option("--slots", options.setup.slots, "Slots over all workers")
      ->check(CLI::Range(16, 100'000))
      ->capture_default_str();
  app.add_option("--detentd", options.detentd, "Another build")->check(CLI::ExistingFile);
  CLI::Option* graphile =
      app.add_flag("--graphile", options.graphile, "Add Graphile Worker; needs Node.js and npm");
  app.add_flag("--alone", options.alone, "Leave the peers out")->excludes(graphile);
  app.add_option("--database-url", options.setup.server_url,
                 "Make and drop databases on this server, a postgresql:// URL; implies --alone")
      ->excludes(graphile);
  CLI11_PARSE(app, argc, argv);
  // Debian's Abseil checks the order of all gRPC's locks unless told not to.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);

  try {
    detent::bench::Run(options);
  } catch (const std::exception& error) {
    std::cerr << "bench: " << error.what() << '\n';
    return 1;
  }
  return 0;
}
