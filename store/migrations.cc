#include "store/migrations.h"

#include <fmt/format.h>

#include <iterator>

#include "absl/strings/match.h"

namespace detent::store {
namespace {

// The files of migrations/, in order.
constexpr const char* kMigrations[] = {
#include "store/migrations.inc"
};
constexpr int kLatestVersion = std::size(kMigrations);
constexpr int kOldestPostgres = 14;

// The key is "detent" in ASCII. A node that waits here is behind one that is migrating.
constexpr char kLockSchema[] = R"sql(
  SET LOCAL lock_timeout = 0;
  SET LOCAL enable_seqscan = on; SET LOCAL enable_sort = on; SET LOCAL enable_hashjoin = on;
  SELECT pg_advisory_xact_lock(110386840825460))sql";

constexpr char kInspect[] = R"sql(
  SELECT current_setting('server_version_num')::int / 10000,
         bool_or(tablename = 'qrtz_migrations'), min(tablename)
    FROM pg_tables
   WHERE schemaname = current_schema() AND tablename ILIKE 'qrtz\_%')sql";

constexpr char kCreateLedger[] = R"sql(
  CREATE TABLE qrtz_migrations (
    version    integer PRIMARY KEY,
    applied_at timestamptz NOT NULL DEFAULT now()))sql";

std::string WithoutTriggerIndexes(std::string script, std::vector<std::string>& removed) {
  for (size_t begin = script.find("\nCREATE INDEX "); begin != std::string::npos;
       begin = script.find("\nCREATE INDEX ", begin + 1)) {
    const std::string statement = script.substr(begin, script.find(';', begin) - begin);
    if (!absl::StrContains(statement, " ON qrtz_triggers (")) continue;
    removed.push_back(statement);
    script.erase(begin, statement.size());
  }
  return script;
}

}  // namespace

absl::StatusOr<SchemaVersions> MigrateWithin(Connection& connection, Transaction& transaction,
                                             std::vector<std::string>* postponed) {
  connection.RunScript(kLockSchema);
  const Rows found = transaction.Run(kInspect);
  Row row = found[0];
  const int64_t postgres = row.Int();
  const bool ours = row.Bool();
  const std::string some_table = row.Text();
  if (postgres < kOldestPostgres) {
    return absl::FailedPreconditionError(fmt::format(
        "the server is PostgreSQL {}; Detent needs {} or later", postgres, kOldestPostgres));
  }
  if (!ours && !some_table.empty() && postponed == nullptr) {
    return absl::FailedPreconditionError(fmt::format(
        "the database has Quartz tables, such as {}, that Detent did not make; they were left "
        "unchanged. `detentd adopt` takes over Java Quartz's; otherwise give Detent a database or "
        "schema of its own",
        some_table));
  }
  if (!ours) connection.RunScript(kCreateLedger);

  const int before = transaction.Run("SELECT max(version) FROM qrtz_migrations")[0].Int32();
  if (before > kLatestVersion) {
    return absl::FailedPreconditionError(
        fmt::format("the database's schema is version {}, newer than the version {} that this "
                    "detentd knows; run a newer detentd",
                    before, kLatestVersion));
  }
  for (int version = before + 1; version <= kLatestVersion; ++version) {
    if (postponed == nullptr) {
      connection.RunScript(kMigrations[version - 1]);
    } else if (version > 1) {
      connection.RunScript(WithoutTriggerIndexes(kMigrations[version - 1], *postponed));
    }
    transaction.Run("INSERT INTO qrtz_migrations (version) VALUES ($1::bigint)", version);
  }
  return SchemaVersions{.before = before, .after = kLatestVersion};
}

absl::StatusOr<SchemaVersions> Migrate(Database& database) {
  try {
    Connection connection(database, std::chrono::hours(1), Database::Hosts::kAny);
    Transaction transaction(connection, Connection::Access::kWrite);
    absl::StatusOr<SchemaVersions> versions = MigrateWithin(connection, transaction);
    if (versions.ok()) transaction.Commit();
    return versions;
  } catch (const DatabaseError& error) {
    return error.ToStatus();
  }
}

}  // namespace detent::store
