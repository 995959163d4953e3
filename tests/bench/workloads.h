#pragma once

#include <string>
#include <vector>

#include "absl/time/time.h"

namespace detent::bench {

struct Workload {
  enum class Kind { kBurst, kCronBurst, kSteady, kSchedule };

  std::string name;
  Kind kind;
  int default_count;
  // Whether the scripts in peers/ know it, under the same name.
  bool has_peers = true;
  // For kSteady.
  int fires_per_second = 0;
  // For kSchedule.
  int jobs_per_call = 1;
};

const std::vector<Workload>& AllWorkloads();

struct Setup {
  // Of any database on the server. Each run makes and drops another.
  std::string server_url;
  int nodes = 1;
  // Over all workers, of which there is one for each node.
  int slots = 4000;
};

struct Figures {
  double per_second = 0;
  // From the scheduled time to the handler's start. Not for kSchedule.
  absl::Duration late_p50;
  absl::Duration late_p99;
};

// Runs a workload of `count` jobs on Detent. Throws std::runtime_error if the outcome is wrong.
Figures MeasureDetent(const Workload& workload, int count, const Setup& setup);

}  // namespace detent::bench
