#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "client/client.h"
#include "tests/bench/scoreboard.h"
#include "tests/support/node.h"
#include "tests/support/postgres.h"
#include "tests/support/proxy.h"
#include "tests/support/sql.h"

namespace detent::bench {

struct Setup {
  // Of any database on the server. Each run makes and drops another.
  std::string server_url;
  // If set, the run uses this database instead, beside what is already there.
  std::string database_url;
  int nodes = 1;
  // Over all workers.
  int slots = 4000;
  absl::Duration database_delay;
};

struct Staff {
  // On each node.
  int workers = 1;
  // A lone worker serves `work` and, if there are several, `work1` and onwards.
  int handlers = 1;
  // Each has a namespace of its own, `ns0` and onwards.
  bool apart = false;
};

using RequestOfJob = std::function<v1::ScheduleJobRequest(int)>;

void Check(const absl::Status& status);
void CheckCount(const std::string& what, int64_t actual, int64_t expected);

// Nodes with default settings, their workers and their database.
class Rig {
 public:
  explicit Rig(const Setup& setup);

  // The name of this run's job or trigger with that number.
  [[nodiscard]] std::string Name(int job) const;
  // A request for that job, with 100 bytes of data.
  [[nodiscard]] v1::ScheduleJobRequest Request(int job, const v1::Trigger& trigger) const;

  // Creates jobs 0 and onwards, through all nodes.
  void Schedule(int count, int jobs_per_call, const RequestOfJob& request_of) const;

  // Starts the workers. They score the runs of this run's triggers, from 0 up to `jobs`.
  const Scoreboard& Hire(int jobs, const Staff& staff = {});

  // Returns when the last result is committed. Gives up once nothing has run for a while.
  void AwaitResults(int count);
  // Throws unless the history shows one success for each job, scheduled at `since` or later.
  void CheckHistory(int count, absl::Time since);

  [[nodiscard]] const Client& client() const { return clients_.front(); }
  [[nodiscard]] const test::Node& node() const { return nodes_.front(); }
  [[nodiscard]] const std::string& database_url() const { return url_; }
  test::Sql& sql() { return sql_; }

  // Of the first node. `field` is one of /proc/PID/status.
  [[nodiscard]] int64_t NodeMegabytes(const std::string& field) const;
  [[nodiscard]] absl::Duration NodeCpuTime() const;

 private:
  Setup setup_;
  std::string tag_;
  std::optional<test::Database> database_;
  std::string url_;
  test::Sql sql_;
  std::optional<test::Proxy> delay_;
  std::deque<test::Node> nodes_;
  std::vector<Client> clients_;
  test::TempDir folder_;
  std::optional<Scoreboard> scoreboard_;
  std::deque<test::Process> workers_;
};

}  // namespace detent::bench
