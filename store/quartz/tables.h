// Quartz's tables as Java made them: recognising them, and fitting them out for Detent.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "store/connection.h"
#include "store/transaction.h"

namespace detent::store {

// A transaction of `adopt` or `release`. Unlike a node's, it may work through whole tables, and is
// not evicted for thinking while it holds locks.
class BulkTransaction : public Transaction {
 public:
  BulkTransaction(Connection& connection, Connection::Access access);

  // Whether the planner may read whole tables. A turn's statements are written for when it may not.
  void PlanForBulk(bool bulk);

  // Keeps everyone else from Quartz's tables. Throws a kBusy error sooner than PostgreSQL would
  // end another's transaction to break a deadlock.
  void LockQuartzTables();

  // Brings the schema up to date, also from tables that Java made.
  absl::Status Migrate();

  // These go around a change to all of a namespace's triggers. Migrate, too, may leave indexes to
  // RestoreIndexes.
  void SuspendIndexes(const std::string& ns);
  void RestoreIndexes();

  // After a change of custody: rebuilds those indexes for the namespaces that Java has, and keeps
  // the database triggers for as long as any namespace is adopted.
  void FitToCustody();

 private:
  // Drops Quartz's secondary indexes, which slow Detent down, and remembers them.
  void DropJavaIndexes();

  Connection& scripts_;
  std::vector<std::string> postponed_;
};

struct Tables {
  // Whether they have Detent's additions, and among them those of migration 005.
  bool migrated = false;
  bool has_custody = false;
  // Tables of other Quartz databases, such as `public.sched_job_details`.
  std::vector<std::string> lookalikes;
};

// FailedPrecondition, saying what is there instead, unless they are those of Java Quartz 2.
absl::StatusOr<Tables> InspectTables(Transaction& transaction);

// The end of a sentence that says what was not found. Empty without lookalikes.
std::string DescribeLookalikes(const Tables& tables);

// Every namespace that has a row anywhere.
std::vector<std::string> ListSchedulerNames(Transaction& transaction, const Tables& tables);

// Whether the namespace's times or class names are those of Quartz.NET.
bool HasDotNetRows(Namespace& db);

// Running nodes from before migration 005, which would not respect a namespace's custody.
std::vector<std::string> FindOutdatedNodes(Transaction& transaction);

}  // namespace detent::store
