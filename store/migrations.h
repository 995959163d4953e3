#pragma once

#include "absl/status/statusor.h"
#include "store/database.h"

namespace detent::store {

struct SchemaVersions {
  int before = 0;
  int after = 0;
};

// Creates or upgrades the tables in one transaction. Any number of nodes may do so at once.
// FailedPrecondition, with nothing changed, if the schema is newer than this program or the tables
// are Java Quartz's. Unavailable if the database cannot be reached.
absl::StatusOr<SchemaVersions> Migrate(Database& database);

}  // namespace detent::store
