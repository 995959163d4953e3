#pragma once

#include <chrono>
#include <memory>
#include <string>

#include "absl/status/status.h"

namespace google::protobuf {
class MethodDescriptor;
}

namespace detent::store {
class Database;
}

namespace detent::server {

class Engine;
class Tally;

// A node's Prometheus metrics. However many names users make up, the series are bounded.
// Thread-safe.
class Metrics {
 public:
  using TimePoint = std::chrono::steady_clock::time_point;

  static constexpr char kContentType[] = "text/plain; version=0.0.4; charset=utf-8";

  Metrics(Engine& engine, store::Database& database);
  Metrics(const Metrics&) = delete;
  Metrics& operator=(const Metrics&) = delete;
  ~Metrics();

  // A turn that asked for the lock at `began` and had it at `locked` has just committed. Logs its
  // fires too.
  void CountTurn(const std::string& ns, Tally tally, TimePoint began, TimePoint locked);
  // A turn was rolled back. The namespace counts as stalled until one is not.
  void CountFailedTurn(const std::string& ns, TimePoint began);
  // A call that arrived at `began` has just been answered or refused.
  void CountCall(const google::protobuf::MethodDescriptor& method, absl::StatusCode code,
                 TimePoint began);

  // The text for /metrics. One caller at a time may wait for the database, for a few seconds.
  std::string Scrape();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace detent::server
