#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <span>
#include <vector>

#include "absl/time/time.h"

namespace detent::bench {

// Counts the runs of numbered jobs, in memory that the workers share with the benchmark, so that
// neither recording nor watching costs a system call. Thread-safe.
class Scoreboard {
 public:
  // Creates the file if it is missing. Throws std::system_error on failure.
  Scoreboard(const std::filesystem::path& path, int jobs);
  Scoreboard(const Scoreboard&) = delete;
  Scoreboard& operator=(const Scoreboard&) = delete;
  ~Scoreboard();

  void Record(int job, absl::Duration lateness);

  [[nodiscard]] int64_t total_runs() const { return rows_.back().runs; }

  // Returns every job's lateness. Throws unless each ran exactly once, and none early.
  [[nodiscard]] std::vector<absl::Duration> Verify() const;

 private:
  struct Row {
    std::atomic<int64_t> runs;
    std::atomic<int64_t> lateness_us;
  };

  std::span<Row> rows_;  // One for each job, and a last one for the total.
};

}  // namespace detent::bench
