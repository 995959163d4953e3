#pragma once

#include <chrono>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "detent/v1/fire.pb.h"

namespace detent::test {

// One run of a handler, as the worker saw it.
struct Attempt {
  // The same in all processes of the machine, and never set back.
  using Clock = std::chrono::steady_clock;

  v1::Fire fire;
  absl::Time wall_start;
  Clock::time_point start;
  // Missing while the handler runs, and for good if its process died.
  std::optional<Clock::time_point> end;
  // Once ended: "succeeded", "failed" or "stopped".
  std::string outcome;
};

// A file of the starts and ends of attempts. Each is one write, so a killed process loses none.
// Thread-safe.
class AttemptLog {
 public:
  explicit AttemptLog(const std::filesystem::path& path);
  AttemptLog(const AttemptLog&) = delete;
  AttemptLog& operator=(const AttemptLog&) = delete;
  ~AttemptLog();

  // Returns what End() needs to name the attempt.
  [[nodiscard]] std::string Start(const v1::Fire& fire) const;
  void End(const std::string& started, const std::string& outcome) const;

  // In the order of their starts.
  static std::vector<Attempt> Read(const std::filesystem::path& path);

 private:
  void Append(const std::string& line) const;

  int fd_;
};

}  // namespace detent::test
