// A worker: runs handlers for the fires that a cluster sends it.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "client/credentials.h"
#include "client/fire_context.h"

namespace detent {

// Called on many threads at once. An error or an exception fails the attempt.
using Handler = std::function<absl::Status(FireContext&)>;

struct WorkerOptions {
  // Each is HOST:PORT, or several joined by commas. A DNS name stands for all of its addresses.
  // Empty means $DETENT_SERVER, or else 127.0.0.1:7070.
  std::vector<std::string> servers;
  // Empty means $DETENT_NAMESPACE, or else `default`.
  std::string namespace_name;
  // Becomes part of the worker's id. Empty means the host name.
  std::string name;
  // The most fires held at once; from 1 to 100,000. Threads are started only as they are needed.
  int slots = 16;
  // Silence after which the cluster redelivers this worker's fires. Zero means 10 s.
  absl::Duration lease;
  // The same for fires of jobs that limit their concurrent runs. A worker that is cut off stops
  // those when a sixth of it is left. Zero means 60 s, or `lease` if that is longer.
  absl::Duration exclusive_lease;
  // How long a drain lets handlers run before it tells them to stop.
  absl::Duration drain_timeout = absl::InfiniteDuration();
  // While Run runs, a first SIGTERM or SIGINT means Drain, a second Stop, and a third has its
  // default effect.
  bool handle_signals = true;
  // Is told of connections made and lost, and of draining, from any thread. Empty means stderr.
  std::function<void(std::string_view)> log;
  Credentials credentials;
};

// Keeps its running fires and their results while it moves from one node to another, and never
// runs an attempt twice. All methods but Handle are safe from any thread, also from a handler.
class Worker {
 public:
  explicit Worker(WorkerOptions options = {});
  // Run must have returned.
  ~Worker();
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;

  // Serves the jobs whose handler is `name`. Call it before Run.
  void Handle(std::string name, Handler handler);

  // Serves until drained or stopped, waiting for as long as no node can be reached. No handler is
  // running when it returns. Returns InvalidArgument for bad options, and Unavailable if it had to
  // leave with results that no node took. Call it once.
  absl::Status Run();

  // Takes no further fires, and lets Run return once those held have run and are reported.
  void Drain();
  // Drains, and tells the handlers to stop.
  void Stop();

  // Returns true once a node has registered the worker, or false after `timeout`.
  [[nodiscard]] bool WaitUntilRegistered(absl::Duration timeout) const;
  // The id that the history shows; empty until registered. It changes if the lease is lost.
  [[nodiscard]] std::string id() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace detent
