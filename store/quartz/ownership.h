// Whether a namespace is Detent's or Java Quartz's, and what keeps Detent from firing in it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "store/job_data.h"
#include "store/transaction.h"

namespace detent::store {

// The reason of every pause that Java made. It is in migration 005 too.
inline constexpr char kPausedByJava[] = "by Java Quartz";

// The group of the triggers with which Quartz runs a lost fire again.
inline constexpr char kRecoveryGroup[] = "RECOVERING_JOBS";

enum class Custody : uint8_t {
  kNative,   // Detent's from the start.
  kAdopted,  // Detent's, and Java may write to it.
  kJava,
};

struct Ownership {
  Custody custody = Custody::kNative;
  // Empty unless it has been adopted.
  std::string java_time_zone;
  DataEncoding encoding = DataEncoding::kProperties;
  // A Java node that has appeared, and when it is taken for dead if it checks in.
  std::string java_node;
  std::optional<absl::Time> java_node_until;
  std::optional<absl::Time> draining_until;
};

Ownership LoadOwnership(Namespace& db);

// Writes custody, zone and encoding, and forgets any Java node and drain.
void SaveOwnership(Namespace& db, const Ownership& ownership);

// Records a namespace that is met for the first time. If it is Java's, locks that record instead of
// Java's own lock rows, and returns true.
bool LockIfJavas(Namespace& db);

// Nothing fires until `until`. Without it, the drain ends.
void SetDrain(Namespace& db, std::optional<absl::Time> until);

// Forgets the Java node if it has not checked in since `java_node_until`. Returns whether it did.
bool EndYield(Namespace& db);

// Empty if nothing keeps Detent from firing in the namespace.
std::string WhyNotFiring(const std::string& ns, const Ownership& ownership);
std::string WhyNotFiring(Namespace& db);

// The namespaces in which a Java node has appeared.
std::vector<std::string> FindYieldedNamespaces(Transaction& transaction);

// After an outage, in which Java's nodes could not check in either.
void RestartJavaDeadlines(Transaction& transaction);

struct JavaCheckIn {
  std::string ns;
  std::string node;
  // By the node's own clock, so good only for telling whether it changes.
  int64_t time = 0;
  absl::Duration interval;

  bool operator==(const JavaCheckIn&) const = default;
};

// Those in namespaces that were never adopted, where no database trigger notices them.
std::vector<JavaCheckIn> FindUnnoticedJavaNodes(Transaction& transaction);

// Stops the firing there until `adopt`.
void YieldTo(Transaction& transaction, const JavaCheckIn& check_in);

// Reads sched_name, instance_name, last_checkin_time and checkin_interval.
JavaCheckIn ReadJavaCheckIn(Row& row);

}  // namespace detent::store
