#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "store/database.h"
#include "store/transaction.h"

namespace detent::store {

struct SchemaVersions {
  int before = 0;
  int after = 0;
};

// Creates or upgrades the tables in one transaction. Any number of nodes may do so at once.
// FailedPrecondition, with nothing changed, if the schema is newer than this program or the tables
// are Java Quartz's. Unavailable if the database cannot be reached.
absl::StatusOr<SchemaVersions> Migrate(Database& database);

// The same within a transaction of `connection`. Throws DatabaseError.
//
// Given `postponed`, tables that Java made count as the first migration. The statements that index
// QRTZ_TRIGGERS are then added to it instead of being run, since all its rows are about to change.
absl::StatusOr<SchemaVersions> MigrateWithin(Connection& connection, Transaction& transaction,
                                             std::vector<std::string>* postponed = nullptr);

}  // namespace detent::store
