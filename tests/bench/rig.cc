#include "tests/bench/rig.h"

#include <algorithm>
#include <atomic>
#include <ctime>
#include <future>
#include <iostream>
#include <stdexcept>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "tests/support/requests.h"

namespace detent::bench {

void Check(const absl::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.ToString());
}

void CheckCount(const std::string& what, int64_t actual, int64_t expected) {
  if (actual == expected) return;
  throw std::runtime_error(absl::StrCat(actual, " ", what, " instead of ", expected));
}

Rig::Rig(const Setup& setup)
    : setup_(setup),
      tag_(absl::StrCat("-", absl::Hex(absl::ToUnixMillis(absl::Now()) % 0x1000000))),
      url_(setup.database_url.empty() ? database_.emplace(setup.server_url).url()
                                      : setup.database_url),
      sql_(url_) {
  std::string url = url_;
  if (setup.database_delay > absl::ZeroDuration()) {
    delay_.emplace(static_cast<int>(sql_.Number("SHOW port"))).Delay(setup.database_delay);
    url = test::DatabaseUrl({delay_->port()}, sql_.Text("SELECT current_database()"));
  }
  for (int i = 0; i < setup.nodes; ++i) {
    test::Node& node = nodes_.emplace_back(test::NodeOptions{.database_url = url});
    node.AwaitReady();
    absl::StatusOr<Client> client = Client::Create({.servers = {node.address()},
                                                    .namespace_name = "default",
                                                    .deadline = test::kPatience,
                                                    .try_deadline = test::kPatience});
    Check(client.status());
    clients_.push_back(*std::move(client));
    std::cerr << "  node " << node.process().pid() << " on " << url << '\n';
  }
}

std::string Rig::Name(int job) const { return absl::StrCat("job-", job, tag_); }

v1::ScheduleJobRequest Rig::Request(int job, const v1::Trigger& trigger) const {
  constexpr size_t kDataBytes = 100;
  return test::Schedule(Name(job), trigger, test::kHandler,
                        {{"payload", std::string(kDataBytes, 'x')}});
}

void Rig::Schedule(int count, int jobs_per_call, const RequestOfJob& request_of) const {
  constexpr int kSingleCallers = 32;
  constexpr int kBatchCallers = 4;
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
  std::vector<std::future<void>> callers(jobs_per_call == 1 ? kSingleCallers : kBatchCallers);
  for (size_t i = 0; i < callers.size(); ++i) {
    callers[i] = std::async(std::launch::async, call_until_done, clients_[i % clients_.size()]);
  }
  for (std::future<void>& caller : callers) caller.get();
}

const Scoreboard& Rig::Hire(int jobs, const Staff& staff) {
  const std::filesystem::path file = folder_.path() / "scoreboard";
  const Scoreboard& scoreboard = scoreboard_.emplace(file, jobs);
  const int slots = std::max(setup_.slots / setup_.nodes / staff.workers, 1);
  for (const test::Node& node : nodes_) {
    workers_
        .emplace_back(std::vector<std::string>{
            BENCH_WORKER_PATH, node.address(), absl::StrCat(slots), file, absl::StrCat(jobs), tag_,
            absl::StrCat(staff.workers), absl::StrCat(staff.handlers),
            staff.apart ? "apart" : "together"})
        .AwaitLog("bench workers are ready");
  }
  return scoreboard;
}

void Rig::AwaitResults(int count) {
  constexpr absl::Duration kPollInterval = absl::Milliseconds(5);
  if (!scoreboard_) throw std::logic_error("there are no workers");
  int64_t runs = 0;
  absl::Time progressed = absl::Now();
  while (runs < count ||
         !sql_.Run("SELECT FROM qrtz_fired_triggers WHERE state = 'EXECUTING' LIMIT 1").empty()) {
    absl::SleepFor(kPollInterval);
    if (scoreboard_->total_runs() > runs) progressed = absl::Now();
    runs = scoreboard_->total_runs();
    if (absl::Now() - progressed > test::kPatience) {
      throw std::runtime_error(absl::StrCat("stuck after ", runs, " runs of ", count));
    }
  }
}

void Rig::CheckHistory(int count, absl::Time since) {
  CheckCount("successes",
             sql_.Number("SELECT count(*) FROM qrtz_fire_history WHERE sched_name = 'default' AND "
                         "sched_time >= $1 AND trigger_name LIKE $2 AND state = 'SUCCEEDED'",
                         {absl::StrCat(absl::ToUnixMillis(since)), "%" + tag_}),
             count);
}

int64_t Rig::NodeMegabytes(const std::string& field) const {
  const std::string status =
      test::ReadFile(absl::StrCat("/proc/", node().process().pid(), "/status"));
  return std::stoll(status.substr(status.find(field + ":") + field.size() + 1)) / 1000;
}

absl::Duration Rig::NodeCpuTime() const {
  clockid_t clock = 0;
  timespec used{};
  if (clock_getcpuclockid(node().process().pid(), &clock) != 0 ||
      clock_gettime(clock, &used) != 0) {
    throw std::runtime_error("cannot read the node's CPU time");
  }
  return absl::DurationFromTimespec(used);
}

}  // namespace detent::bench
