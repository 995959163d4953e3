// Finds out whether Java Quartz is running in a namespace, by watching its rows. The times in them
// are by Java's clocks, and prove nothing.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "server/adoption/report.h"
#include "store/connection.h"
#include "store/quartz/java_nodes.h"

namespace detent::server::adoption {

class JavaWatch {
 public:
  // Takes the first look. `javas` says that Detent is not firing in the namespace.
  JavaWatch(store::Namespace& db, bool javas);

  // What was seen, and what must be stopped.
  [[nodiscard]] Report::Lines Describe() const;
  [[nodiscard]] const std::vector<store::JavaRun>& runs() const { return runs_; }

  // FailedPrecondition if there are signs of a Quartz that is not clustered, which may be idle.
  [[nodiscard]] absl::Status CheckForUnclustered() const;

  // Waits until every node would have checked in. FailedPrecondition as soon as Java does anything.
  [[nodiscard]] absl::Status Await(store::Connection& connection) const;

  // The last look, for when Java is locked out.
  [[nodiscard]] absl::Status Confirm(store::Namespace& db) const;

 private:
  [[nodiscard]] absl::Duration Patience() const;
  [[nodiscard]] absl::Status Compare(store::Namespace& db) const;
  [[nodiscard]] absl::Status StillFiring(const std::string& evidence) const;

  std::string ns_;
  std::vector<store::JavaCheckIn> check_ins_;
  std::vector<store::JavaRun> runs_;
  // Set if the namespace is Java's.
  std::optional<absl::Time> latest_fire_;
  bool has_locks_;
  std::vector<std::string> sessions_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace detent::server::adoption
