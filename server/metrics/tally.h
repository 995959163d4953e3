#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "server/metrics/log.h"
#include "store/history.h"

namespace detent::server {

// What one turn did to fires, for the metrics and the log. It takes no lock, and is published only
// if the turn commits.
class Tally {
 public:
  struct OfHandler {
    int64_t started = 0;
    // Attempts that ended and times that did not fire, by FireState.
    std::array<int64_t, v1::FireState_ARRAYSIZE> outcomes{};
    // In seconds. Lateness is as of the start of the turn.
    std::vector<double> lateness;
    std::vector<double> durations;
  };

  // `fire` has been given its worker. Its `start` is still the time when it was due.
  void Started(const store::FireRow& fire, absl::Time now);
  // These are about to be written to the history.
  void Recorded(std::span<const store::HistoryRow> records);

  [[nodiscard]] const auto& handlers() const { return handlers_; }
  void WriteLog(const std::string& ns);

 private:
  // Whether to describe something at `level`. If it is one too many, it is only counted.
  bool Logs(spdlog::level::level_enum level);
  void Describe(const store::HistoryRow& record, spdlog::level::level_enum level);

  absl::flat_hash_map<std::string, OfHandler> handlers_;
  std::vector<LogLine> lines_;
  int64_t lines_left_out_ = 0;
};

}  // namespace detent::server
