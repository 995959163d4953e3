#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "tests/support/attempt_log.h"
#include "tests/support/process.h"
#include "tests/support/requests.h"

namespace detent::test {

struct WorkerProcessOptions {
  std::vector<std::string> servers;
  std::string namespace_name;
  std::vector<std::string> handlers = {kHandler};
  int slots = 16;
  std::optional<absl::Duration> lease;
  std::optional<absl::Duration> exclusive_lease;
  std::map<std::string, std::string> environment;
};

// A worker built on the client library, in a process of its own. A fire's data says what its
// handler does, in this order; without any of these keys it succeeds at once.
//
//   attempts=N     the keys below apply to attempts up to N only
//   crash=yes      kills the process
//   sleep=2s       waits that long, or until told to stop; `inf` is allowed
//   wait_for=PATH  waits until the file exists, or until told to stop
//   deaf=yes       those waits go on when told to stop
//   fail=TEXT      fails with that error
class WorkerProcess {
 public:
  // Starts the process and does not wait for it to connect.
  explicit WorkerProcess(WorkerProcessOptions options);

  // Waits until a node has first registered the worker, and returns its id.
  std::string AwaitRegistered() const;

  // Kills the process if it still runs, and starts another. Attempts() covers both.
  void Restart();

  [[nodiscard]] const Process& process() const { return *process_; }

  [[nodiscard]] std::vector<Attempt> Attempts() const;
  // Waits until at least `count` attempts have started, and returns all.
  std::vector<Attempt> AwaitAttempts(size_t count) const;

 private:
  WorkerProcessOptions options_;
  TempDir folder_;
  std::unique_ptr<Process> process_;
};

}  // namespace detent::test
