#include "tests/bench/workloads.h"

#include <algorithm>
#include <atomic>
#include <deque>
#include <functional>
#include <future>
#include <iostream>
#include <stdexcept>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "client/client.h"
#include "tests/bench/scoreboard.h"
#include "tests/support/node.h"
#include "tests/support/postgres.h"
#include "tests/support/requests.h"
#include "tests/support/sql.h"

namespace detent::bench {
namespace {

using Kind = Workload::Kind;
using TriggerOfJob = std::function<v1::Trigger(int)>;

constexpr int kBatchSize = 1000;
constexpr int kSingleCallers = 32;
constexpr int kBatchCallers = 4;
constexpr size_t kDataBytes = 100;

void Check(const absl::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.ToString());
}

void CheckCount(const std::string& what, int64_t actual, int64_t expected) {
  if (actual == expected) return;
  throw std::runtime_error(absl::StrCat(actual, " ", what, " instead of ", expected));
}

// Nodes with default settings, on a new database.
class Cluster {
 public:
  explicit Cluster(const Setup& setup) : database_(setup.server_url), sql_(database_.url()) {
    for (int i = 0; i < setup.nodes; ++i) {
      test::Node& node = nodes_.emplace_back(test::NodeOptions{.database_url = database_.url()});
      node.AwaitReady();
      absl::StatusOr<Client> client = Client::Create({.servers = {node.address()},
                                                      .namespace_name = "default",
                                                      .deadline = test::kPatience,
                                                      .try_deadline = test::kPatience});
      Check(client.status());
      clients_.push_back(*std::move(client));
      std::cerr << "  node " << node.process().pid() << " on " << database_.url() << '\n';
    }
  }

  [[nodiscard]] const std::deque<test::Node>& nodes() const { return nodes_; }
  test::Sql& sql() { return sql_; }

  // Creates job-0 and onwards, through all nodes.
  void Schedule(int count, int jobs_per_call, const TriggerOfJob& trigger_of) const {
    const auto request_of = [&](int job) {
      return test::Schedule(absl::StrCat("job-", job), trigger_of(job), test::kHandler,
                            {{"payload", std::string(kDataBytes, 'x')}});
    };
    std::atomic<int> next = 0;
    const auto call_until_done = [&](const Client& client) {
      for (int first = 0; (first = next.fetch_add(jobs_per_call)) < count;) {
        if (jobs_per_call == 1) {
          Check(client.ScheduleJob(request_of(first)).status());
          continue;
        }
        v1::BatchScheduleJobsRequest batch;
        for (int job = first; job < std::min(first + jobs_per_call, count); ++job) {
          *batch.add_requests() = request_of(job);
        }
        Check(client.BatchScheduleJobs(std::move(batch)).status());
      }
    };
    std::vector<std::future<void>> callers;
    for (int i = 0; i < (jobs_per_call == 1 ? kSingleCallers : kBatchCallers); ++i) {
      callers.push_back(
          std::async(std::launch::async, call_until_done, clients_[i % clients_.size()]));
    }
    for (std::future<void>& caller : callers) caller.get();
  }

 private:
  test::Database database_;
  test::Sql sql_;
  std::deque<test::Node> nodes_;
  std::vector<Client> clients_;
};

Figures MeasureScheduling(const Workload& workload, int count, const Setup& setup) {
  Cluster cluster(setup);
  const absl::Time tomorrow = test::FromNow(absl::Hours(24));
  const absl::Time start = absl::Now();
  cluster.Schedule(count, workload.jobs_per_call, [&](int) { return test::At(tomorrow); });
  const absl::Duration took = absl::Now() - start;
  CheckCount("triggers", cluster.sql().Number("SELECT count(*) FROM qrtz_triggers"), count);
  return {.per_second = count / absl::ToDoubleSeconds(took)};
}

v1::Trigger TriggerFor(const Workload& workload, absl::Time due, int job) {
  if (workload.kind == Kind::kCronBurst) {
    return test::Cron(absl::FormatTime("%S %M %H %d %m ?", due, absl::UTCTimeZone()));
  }
  if (workload.kind == Kind::kBurst) return test::At(due);
  return test::At(due + absl::Milliseconds(int64_t{job} * 1000 / workload.fires_per_second));
}

// Returns when the last result is committed. Gives up once nothing has run for a while.
void AwaitResults(const Scoreboard& scoreboard, int count, test::Sql& sql) {
  constexpr absl::Duration kPollInterval = absl::Milliseconds(5);
  int64_t runs = 0;
  absl::Time progressed = absl::Now();
  while (runs < count ||
         !sql.Run("SELECT FROM qrtz_fired_triggers WHERE state = 'EXECUTING' LIMIT 1").empty()) {
    absl::SleepFor(kPollInterval);
    if (scoreboard.total_runs() > runs) progressed = absl::Now();
    runs = scoreboard.total_runs();
    if (absl::Now() - progressed > test::kPatience) {
      throw std::runtime_error(absl::StrCat("stuck after ", runs, " runs of ", count));
    }
  }
}

// Fires jobs that fall due `lead` from now. If loading them takes longer than that, lengthens
// `lead` and returns nothing.
std::optional<Figures> TryFiring(const Workload& workload, int count, const Setup& setup,
                                 absl::Duration& lead) {
  constexpr absl::Duration kSettling = absl::Seconds(1);
  Cluster cluster(setup);
  const test::TempDir folder;
  const std::filesystem::path file = folder.path() / "scoreboard";
  const Scoreboard scoreboard(file, count);
  std::deque<test::Process> workers;
  for (const test::Node& node : cluster.nodes()) {
    workers
        .emplace_back(std::vector<std::string>{BENCH_WORKER_PATH, node.address(),
                                               absl::StrCat(setup.slots / setup.nodes), file,
                                               absl::StrCat(count)})
        .AwaitLog("bench worker is ready");
  }

  const absl::Time start = absl::Now();
  const absl::Time due = absl::FromUnixSeconds(absl::ToUnixSeconds(start + lead) + 1);
  cluster.Schedule(count, kBatchSize, [&](int job) { return TriggerFor(workload, due, job); });
  cluster.sql().Run("VACUUM ANALYZE");
  const absl::Duration loading = absl::Now() - start;
  std::cerr << "  loaded in " << absl::Trunc(loading, absl::Milliseconds(1));
  if (start + loading + kSettling > due) {
    std::cerr << ", too close to the due time; starting again\n";
    lead = 1.5 * loading + kSettling;
    return std::nullopt;
  }
  std::cerr << "; due in " << absl::Trunc(due - absl::Now(), absl::Milliseconds(1)) << '\n';

  absl::SleepFor(due - absl::Now());
  AwaitResults(scoreboard, count, cluster.sql());
  const absl::Duration took = absl::Now() - due;

  const std::vector<v1::FireRecord> history = cluster.nodes().front().api().History();
  CheckCount("records", std::ssize(history), count);
  CheckCount("successes",
             std::ranges::count(history, v1::FIRE_STATE_SUCCEEDED, &v1::FireRecord::state), count);
  const std::vector<absl::Duration> lateness = scoreboard.Verify();
  return Figures{.per_second = count / absl::ToDoubleSeconds(took),
                 .late_p50 = lateness[lateness.size() / 2],
                 .late_p99 = lateness[lateness.size() * 99 / 100]};
}

}  // namespace

const std::vector<Workload>& AllWorkloads() {
  static const std::vector<Workload> all = {
      {"burst", Kind::kBurst, 100'000},
      {"cron-burst", Kind::kCronBurst, 100'000},
      {.name = "steady", .kind = Kind::kSteady, .default_count = 2000, .fires_per_second = 100},
      {.name = "steady-fast",
       .kind = Kind::kSteady,
       .default_count = 40'000,
       .has_peers = false,
       .fires_per_second = 2000},
      {"schedule", Kind::kSchedule, 50'000},
      {.name = "schedule-batch",
       .kind = Kind::kSchedule,
       .default_count = 100'000,
       .has_peers = false,
       .jobs_per_call = kBatchSize},
  };
  return all;
}

Figures MeasureDetent(const Workload& workload, int count, const Setup& setup) {
  if (workload.kind == Kind::kSchedule) return MeasureScheduling(workload, count, setup);
  constexpr int kTries = 3;
  constexpr int kExpectedLoadRate = 6000;
  absl::Duration lead = absl::Seconds(3) + absl::Seconds(count) / kExpectedLoadRate;
  for (int i = 0; i < kTries; ++i) {
    if (const auto figures = TryFiring(workload, count, setup, lead)) return *figures;
  }
  throw std::runtime_error("loading keeps running past the due time");
}

}  // namespace detent::bench
