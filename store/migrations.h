#pragma once

#include <cstdint>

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

// What to do about tables that Java Quartz made. Adopted, they count as the first migration.
enum class JavaTables : uint8_t { kRefuse, kAdopt };

// The same within a transaction of `connection`. Throws DatabaseError.
absl::StatusOr<SchemaVersions> MigrateWithin(Connection& connection, Transaction& transaction,
                                             JavaTables java_tables);

}  // namespace detent::store
