// Measures Detent beside its peers and prints a table.

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <nlohmann/json.hpp>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "tests/bench/workloads.h"
#include "tests/support/postgres.h"
#include "tests/support/process.h"

namespace detent::bench {
namespace {

struct Options {
  std::vector<std::string> workloads;
  int count = 0;
  int quartz_count = 5000;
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
  return {.per_second = json.at("per_second").get<double>(),
          .late_p50 = absl::Milliseconds(json.value("late_p50_ms", 0.0)),
          .late_p99 = absl::Milliseconds(json.value("late_p99_ms", 0.0))};
}

std::string Describe(const Workload& workload, const Figures& figures) {
  if (workload.kind != Workload::Kind::kSteady)
    return absl::StrFormat("%.0f/s", figures.per_second);
  return absl::StrFormat("%.1f / %.1f ms", absl::ToDoubleMilliseconds(figures.late_p50),
                         absl::ToDoubleMilliseconds(figures.late_p99));
}

std::string PeerColumns(const std::string& figures, const std::string& ratio) {
  return absl::StrFormat(" %18s %7s", figures, ratio);
}

std::string Compare(const Workload& workload, const Figures& detent, const Figures& peer) {
  const double ratio = workload.kind == Workload::Kind::kSteady
                           ? absl::FDivDuration(peer.late_p99, detent.late_p99)
                           : detent.per_second / peer.per_second;
  return PeerColumns(Describe(workload, peer), absl::StrFormat("%.1fx", ratio));
}

std::string OwnColumns(const std::string& name, const std::string& jobs,
                       const std::string& figures) {
  return absl::StrFormat("%-14s %8s %18s", name, jobs, figures);
}

std::string MeasureRow(const Workload& workload, const Options& options,
                       const std::optional<test::Postgres>& postgres) {
  const int count = options.count > 0 ? options.count : workload.default_count;
  std::cerr << workload.name << ": detent\n";
  const Figures detent = MeasureDetent(workload, count, options.setup);
  std::cerr << "  " << Describe(workload, detent) << '\n';
  std::string row = OwnColumns(workload.name, absl::StrCat(count), Describe(workload, detent));
  if (options.alone || !workload.has_peers) return row;

  // One node with batches of 100 is Quartz at its best.
  const std::string quartz_count = absl::StrCat(std::min(count, options.quartz_count));
  row +=
      Compare(workload, detent,
              MeasurePeer("quartz", {workload.name, quartz_count, "1", "100"}, postgres->port()));
  if (options.graphile && workload.kind != Workload::Kind::kCronBurst) {
    row += Compare(workload, detent,
                   MeasurePeer("graphile", {workload.name, absl::StrCat(count)}, postgres->port()));
  }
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

  std::string table = OwnColumns("Workload", "Jobs", "Detent");
  if (!options.alone) table += PeerColumns("Quartz", "Ratio");
  if (options.graphile) table += PeerColumns("Graphile Worker", "Ratio");
  for (const std::string& name : options.workloads) {
    const Workload& workload = *std::ranges::find(AllWorkloads(), name, &Workload::name);
    absl::StrAppend(&table, "\n", MeasureRow(workload, options, postgres));
  }
  std::cout << '\n'
            << table << "\n\nDetent had " << options.setup.nodes << " node(s) and "
            << options.setup.slots << " slots. Times are p50 / p99 lateness.\n";
  if (!options.alone) {
    std::cout << "A ratio above 1 is in Detent's favour. Quartz had at most "
              << options.quartz_count << " jobs.\n";
  }
}

}  // namespace
}  // namespace detent::bench

int main(int argc, char** argv) {
  detent::bench::Options options;
  for (const auto& workload : detent::bench::AllWorkloads()) {
    options.workloads.push_back(workload.name);
  }
  const std::vector<std::string> names = options.workloads;
  const CLI::Range jobs(1, 10'000'000);
  CLI::App app("Measures Detent beside Java Quartz on one PostgreSQL.", "./dev bench");
  app.add_option("workload", options.workloads, "Default: all")->check(CLI::IsMember(names));
  app.add_option("--count", options.count, "Jobs; each workload has its default")->check(jobs);
  app.add_option("--quartz-count", options.quartz_count, "The most jobs for Quartz")
      ->check(jobs)
      ->capture_default_str();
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

  try {
    detent::bench::Run(options);
  } catch (const std::exception& error) {
    std::cerr << "bench: " << error.what() << '\n';
    return 1;
  }
  return 0;
}
