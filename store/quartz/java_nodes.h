// The traces of Java Quartz's nodes in a namespace.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "store/key.h"
#include "store/quartz/ownership.h"
#include "store/transaction.h"

namespace detent::store {

// A row of QRTZ_FIRED_TRIGGERS that Java wrote.
struct JavaRun {
  std::string entry_id;
  std::string node;
  // Otherwise it is only a reservation, and has no job.
  bool executing = false;
  Key trigger;
  Key job;
  absl::Time fired;
  absl::Time scheduled;
  int32_t priority = 0;
  bool requests_recovery = false;

  bool operator==(const JavaRun&) const = default;
};

// These also read tables that have only Quartz's columns.
std::vector<JavaRun> LoadJavaRuns(Namespace& db);
std::vector<JavaCheckIn> LoadJavaCheckIns(Namespace& db);

// The latest time that any trigger has fired. This reads them all.
absl::Time FindLatestFire(Namespace& db);

// A Quartz that is clustered leaves rows in QRTZ_LOCKS even if it is never started.
bool HasLockRows(Namespace& db);

// The roles and addresses of JDBC connections to the database, whatever they are for.
std::vector<std::string> FindJdbcSessions(Transaction& transaction);

// Deletes the runs and check-ins, and frees the triggers that are reserved or blocked.
void ForgetJavaNodes(Namespace& db);

}  // namespace detent::store
