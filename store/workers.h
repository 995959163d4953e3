// QRTZ_WORKERS: registrations and their leases.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "store/transaction.h"

namespace detent::store {

// One stream's claim on a registration. Resuming and expiring raise the epoch, and so end it.
struct Claim {
  std::string ns;
  std::string worker_id;
  int64_t epoch = 0;

  auto operator<=>(const Claim&) const = default;
};

struct Registration {
  std::string worker_id;
  std::string secret;
  std::vector<std::string> handlers;
  int slots = 0;
  absl::Duration lease;
  absl::Duration exclusive_lease;
  // Only this caller may resume it, unless it is empty.
  std::string caller;
};

// Its epoch is 1.
void InsertWorker(Namespace& db, const Registration& worker, const std::string& node);

// Returns the new epoch, or nothing if there is no such registration.
std::optional<int64_t> ResumeWorker(Namespace& db, const Registration& worker,
                                    const std::string& node);

// Returns those of `claims` that have ended. Conclusive under the lock.
std::vector<Claim> FindEndedClaims(Transaction& transaction, std::span<const Claim> claims);
Later<std::vector<Claim>> RequestEndedClaims(Transaction& transaction,
                                             std::span<const Claim> claims);

// Starts the leases anew from `ages` ago, passing over rows that a turn is changing. Returns the
// claims that were renewed.
std::vector<Claim> RenewLeases(Transaction& transaction, std::span<const Claim> claims,
                               std::span<const absl::Duration> ages);

// Gives every registration a full term from now.
void RestartAllLeases(Transaction& transaction);

std::vector<std::string> FindNamespacesWithLapsedLeases(Transaction& transaction, absl::Time as_of);

struct LapsedWorker {
  std::string worker_id;
  // The longer lease is over too.
  bool exclusive = false;
};

// Ends the claims on registrations whose lease ran out before `as_of`.
std::vector<LapsedWorker> ExpireLeases(Namespace& db, absl::Time as_of);

// Ends `claims` at once, as if their shorter lease had run out.
std::vector<LapsedWorker> GiveUpClaims(Namespace& db, std::span<const Claim> claims);

void DeleteWorkers(Namespace& db, std::span<const std::string> worker_ids);

// Those of `handlers` that a worker with a running lease serves.
std::vector<std::string> FindServedHandlers(Namespace& db, std::span<const std::string> handlers);

}  // namespace detent::store
