#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "tests/bench/rig.h"

namespace detent::bench {

// From the scheduled time to the handler's start.
struct Lateness {
  absl::Duration p50;
  absl::Duration p99;
};

// A rate, a lateness or neither, and whatever else was measured.
struct Figures {
  std::optional<double> per_second;
  std::optional<Lateness> lateness;
  std::vector<std::string> notes;
};

struct Workload {
  std::string name;
  // Its name selects all of its workloads.
  std::string suite;
  int default_count;
  // Throws std::runtime_error if the outcome is wrong.
  std::function<Figures(int count, Setup setup)> measure;
  // The name under which the scripts in peers/ know it, if they do.
  std::string for_peers;
};

// Its workloads run on a database that FillCrowd has filled.
inline constexpr const char* kCrowdedSuite = "crowded";

// workloads.cc
std::vector<Workload> AllWorkloads();
Lateness LatenessOf(std::vector<absl::Duration> delays);
std::string Millis(absl::Duration span);

// endurance.cc
Figures MeasureChurn(int count, const Setup& setup, bool hold_snapshot);
Figures MeasureIdling(int namespaces, const Setup& setup, bool with_workers);
Figures MeasureSweepingChanges(int count, const Setup& setup);

// crowd.cc
// Unless the database has jobs, gives it `count` waiting triggers, a tenth as many that are overdue
// and have no worker, and ten times as many records.
void FillCrowd(int count, const Setup& setup);
Figures MeasureReads(int pages, const Setup& setup);
Figures MeasureCommands(int jobs, const Setup& setup);

}  // namespace detent::bench
