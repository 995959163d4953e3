// Measures how long a cluster with default settings takes to get over each kind of failure.

#include <CLI/CLI.hpp>
#include <algorithm>
#include <deque>
#include <iostream>
#include <map>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "tests/failure/faults.h"
#include "tests/support/postgres.h"
#include "tests/support/requests.h"

namespace detent::test {
namespace {

constexpr int kNodes = 3;
constexpr int kTriggers = 20;
constexpr absl::Duration kInterval = absl::Milliseconds(200);

// Three nodes and three workers, with a fire due every 10 ms.
struct Cluster {
  Cluster() {
    std::vector<std::string> servers;
    for (int i = 0; i < kNodes; ++i) {
      servers.push_back(nodes.emplace_back(NodeOptions{.database_url = postgres.url()}).address());
    }
    for (Node& node : nodes) node.AwaitReady();
    // A worker picks its node at random, and the others can fire only if one of them has a worker.
    for (const std::string& server : servers) {
      WorkerProcess& worker = workers.emplace_back(WorkerProcessOptions{.servers = servers});
      while (ConnectedAddress(worker) != server) {
        worker.AwaitRegistered();
        worker.process().Terminate();
        worker.Restart();
      }
    }
    const absl::Time start = FromNow();
    for (int i = 0; i < kTriggers; ++i) {
      api().Must(
          Schedule(absl::StrCat("tick-", i), Every(kInterval, start + i * kInterval / kTriggers)));
    }
    absl::SleepFor(absl::Seconds(2));
  }

  [[nodiscard]] const Api& api() const { return nodes.back().api(); }

  // In the order of their starts.
  [[nodiscard]] std::vector<Attempt> AttemptsSince(absl::Time time) const {
    std::vector<Attempt> attempts;
    for (const WorkerProcess& worker : workers) {
      for (Attempt& attempt : worker.Attempts()) {
        if (attempt.wall_start >= time) attempts.push_back(std::move(attempt));
      }
    }
    std::ranges::sort(attempts, {}, &Attempt::wall_start);
    return attempts;
  }

  Postgres postgres{{{"fsync", "on"}}};
  std::deque<Node> nodes;
  std::deque<WorkerProcess> workers;
};

class Report {
 public:
  void Add(const std::string& what, const std::string& target, absl::Duration value) {
    auto line = std::ranges::find(lines_, what, &Line::what);
    if (line == lines_.end()) line = lines_.insert(line, {.what = what, .target = target});
    line->seconds.insert(std::ranges::upper_bound(line->seconds, absl::ToDoubleSeconds(value)),
                         absl::ToDoubleSeconds(value));
  }

  void Print() const {
    std::cout << absl::StrFormat("%-58s %8s %8s %8s %7s\n", "Seconds", "least", "median", "most",
                                 "target");
    for (const auto& [what, target, seconds] : lines_) {
      std::cout << absl::StrFormat("%-58s %8.3f %8.3f %8.3f %7s\n", what, seconds.front(),
                                   seconds[seconds.size() / 2], seconds.back(), target);
    }
  }

 private:
  struct Line {
    std::string what;
    std::string target;
    std::vector<double> seconds;  // Sorted.
  };

  std::vector<Line> lines_;
};

// The gap is the longest time in which no handler started. A fire that was committed for a worker
// of the lost node is later than that, since it waits for the worker to resume.
void WatchFiring(const Cluster& cluster, absl::Time fault, const std::string& name,
                 const std::string& target, Report& report) {
  absl::SleepFor(absl::Seconds(8));
  const absl::Time end = absl::Now();
  absl::Duration gap;
  absl::Duration lateness;
  absl::Time last = fault;
  for (const Attempt& attempt : cluster.AttemptsSince(fault)) {
    gap = std::max(gap, attempt.wall_start - std::exchange(last, attempt.wall_start));
    lateness = std::max(lateness, attempt.wall_start - FromProto(attempt.fire.scheduled_time()));
  }
  report.Add(name + ": longest gap in firing", target, std::max(gap, end - last));
  report.Add(name + ": latest single fire", "", lateness);
}

void KillNode(Report& report) {
  const Cluster cluster;
  const absl::Time fault = absl::Now();
  cluster.nodes.front().process().Kill();
  WatchFiring(cluster, fault, "Node killed", "1", report);
}

void FreezeNode(Report& report) {
  const Cluster cluster;
  Sql sql(cluster.postgres.url());
  const absl::Time fault = FreezeHoldingLock(cluster.nodes.front(), sql);
  WatchFiring(cluster, fault, "Node frozen with the lock", "3", report);
}

void KillWorker(Report& report) {
  const Cluster cluster;
  const WorkerProcessOptions options{.servers = {cluster.nodes.front().address()},
                                     .handlers = {"long"}};
  auto request = Schedule("ordinary", At(FromNow()), "long", {{"sleep", "inf"}});
  cluster.api().Must(request);
  request.mutable_job()->set_name("no-overlap");
  request.mutable_job()->set_overlap(v1::OVERLAP_QUEUE);
  cluster.api().Must(request);
  const WorkerProcess killed(options);
  killed.AwaitAttempts(2);
  const WorkerProcess heir(options);
  heir.AwaitRegistered();
  absl::SleepFor(absl::Seconds(2));

  const absl::Time fault = absl::Now();
  killed.process().Kill();
  Await("both redeliveries", [&] { return heir.Attempts().size() == 2; }, 2 * kPatience);
  for (const Attempt& attempt : heir.Attempts()) {
    report.Add(absl::StrCat("Worker killed: ", attempt.fire.job_name(), " fire redelivered"),
               attempt.fire.exclusive() ? "~60" : "12", attempt.wall_start - fault);
  }
}

void StopDatabase(Report& report) {
  Cluster cluster;
  cluster.postgres.Stop();
  const absl::Time stopped = absl::Now();
  const absl::Status status = cluster.api().Call(Schedule("refused", At(FromNow())));
  if (!absl::IsUnavailable(status)) throw std::runtime_error("the call got " + status.ToString());
  report.Add("Database stopped: first call fails", "", absl::Now() - stopped);
  absl::SleepFor(absl::Seconds(5));

  const absl::Time starting = absl::Now();
  cluster.postgres.Start();
  Await("firing to resume", [&] { return !cluster.AttemptsSince(starting).empty(); });
  report.Add("Database started: firing resumes, with its start-up", "",
             cluster.AttemptsSince(starting).front().wall_start - starting);
}

}  // namespace
}  // namespace detent::test

int main(int argc, char** argv) try {
  namespace test = detent::test;
  const std::map<std::string, void (*)(test::Report&)> failures = {
      {"kill-node", test::KillNode},
      {"freeze-node", test::FreezeNode},
      {"kill-worker", test::KillWorker},
      {"stop-database", test::StopDatabase}};
  std::vector<std::string> chosen;
  for (const auto& [name, measure] : failures) chosen.push_back(name);
  int repeats = 3;
  CLI::App app("Measures recovery from failures. One repeat of all takes about two minutes.");
  app.add_option("failures", chosen, "Default: all")->check(CLI::IsMember(failures));
  app.add_option("--repeats", repeats, "Each on a new cluster")
      ->check(CLI::PositiveNumber)
      ->capture_default_str();
  CLI11_PARSE(app, argc, argv);

  test::Report report;
  for (const std::string& name : chosen) {
    for (int i = 1; i <= repeats; ++i) {
      std::cerr << name << ", " << i << " of " << repeats << '\n';
      failures.at(name)(report);
    }
  }
  report.Print();
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
