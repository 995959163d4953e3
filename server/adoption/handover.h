// Passing a namespace from Java Quartz to Detent, and back.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "server/turn/turn.h"
#include "store/connection.h"
#include "store/quartz/ownership.h"
#include "store/quartz/tables.h"

namespace detent::server::adoption {

struct HandoverOptions {
  std::string ns;
  // May be empty for `release`.
  std::string java_time_zone;
  // Otherwise the database shows it.
  std::optional<store::DataEncoding> encoding;
  bool dry_run = false;
  bool java_is_stopped = false;
  absl::Duration drain_timeout;
};

// Both print a report, make their change in one transaction, and may throw DatabaseError.
absl::Status Adopt(store::Connection& connection, const HandoverOptions& options);
absl::Status Release(store::Connection& connection, const HandoverOptions& options);

// The rest is what they share.

struct Findings {
  store::Tables tables;
  // The other namespaces.
  std::vector<std::string> neighbours;
  store::Ownership ownership;
  // What Java will read.
  store::DataEncoding encoding = store::DataEncoding::kProperties;
};

// Fails unless the tables are Java Quartz's or Detent's, and have the namespace.
absl::StatusOr<Findings> LookAround(store::Namespace& db, const HandoverOptions& options);

std::string DescribeEncoding(store::DataEncoding encoding);

// Takes the namespace's lock, and runs `work` as a turn.
void InTurn(store::BulkTransaction& transaction, store::Namespace& db,
            const std::function<void(Turn&)>& work);

// Repeats `attempt` for a while if it cannot get its locks.
absl::Status RepeatWhileBusy(const std::function<absl::Status()>& attempt);

}  // namespace detent::server::adoption
