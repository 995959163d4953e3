// Migrations, and the tables that they make.

#include <future>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "tests/support/fixture.h"
#include "tests/support/programs.h"

namespace detent::test {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;

// A column, primary key or foreign key of Quartz's own PostgreSQL schema.
struct Part {
  std::string kind, table, name, definition, nullable;
};

std::vector<Part> QuartzSchema() {
  std::vector<Part> parts;
  const std::vector<std::string> lines =
      absl::StrSplit(ReadFile(QUARTZ_SCHEMA_PATH), '\n', absl::SkipEmpty());
  if (lines.empty()) throw std::runtime_error("cannot read " QUARTZ_SCHEMA_PATH);
  for (size_t i = 1; i < lines.size(); ++i) {
    const std::vector<std::string> field = absl::StrSplit(lines[i], '\t');
    parts.push_back({field.at(0), field.at(1), field.at(2), field.at(3), field.at(4)});
  }
  return parts;
}

std::string Constraint(const Part& key) {
  return (key.kind == "primary_key" ? "PRIMARY KEY " : "FOREIGN KEY ") + key.definition;
}

class SchemaTest : public ClusterTest {
 protected:
  Finished Migrate() {
    return RunCommand({DetentdProgram(), "migrate", "--database-url", database_url()});
  }

  // Everything that is defined in the database.
  std::vector<Sql::Row> Catalog() {
    return sql().Run(R"sql(
      SELECT relname, attname, format_type(atttypid, atttypmod)
        FROM pg_class LEFT JOIN pg_attribute ON attrelid = pg_class.oid AND attnum > 0
       WHERE relnamespace = 'public'::regnamespace
       UNION SELECT proname, NULL, NULL FROM pg_proc WHERE pronamespace = 'public'::regnamespace
       ORDER BY 1, 2)sql");
  }

  void CreateQuartzTables() {
    for (const char* kind : {"column", "primary_key", "foreign_key"}) {
      for (const Part& part : QuartzSchema()) {
        if (part.kind != kind) continue;
        const std::string addition = part.kind == "column"
                                         ? absl::StrCat(part.name, " ", part.definition,
                                                        part.nullable == "no" ? " NOT NULL" : "")
                                         : Constraint(part);
        sql().Run(absl::StrCat("CREATE TABLE IF NOT EXISTS ", part.table, " (); ALTER TABLE ",
                               part.table, " ADD ", addition));
      }
    }
  }

  // Both a node and `migrate` must end with an error that says `why`, and change nothing.
  void ExpectRefusal(const std::string& why) {
    const std::vector<Sql::Row> before = Catalog();
    const Process& refused = LaunchNode().process();
    EXPECT_NE(refused.Wait(), 0);
    EXPECT_THAT(refused.Output(), HasSubstr(why));
    const Finished migration = Migrate();
    EXPECT_NE(migration.exit_code, 0);
    EXPECT_THAT(migration.output, HasSubstr(why));
    EXPECT_EQ(Catalog(), before);
  }
};

TEST_F(SchemaTest, EightNodesStartTogetherOnAnEmptyDatabase) {
  constexpr int kCalls = 100;
  StartNodes(8);
  std::vector<std::future<absl::Status>> calls;
  for (int i = 0; i < kCalls; ++i) {
    calls.push_back(std::async(std::launch::async, [this, i] {
      return nodes()[i % nodes().size()].api().Call(
          Schedule(absl::StrCat("job-", i), At(FromNow(absl::Hours(1)))));
    }));
  }
  for (std::future<absl::Status>& call : calls) EXPECT_THAT(call.get(), IsOk());
  EXPECT_EQ(sql().Number("SELECT count(*) FROM qrtz_triggers"), kCalls);
  EXPECT_TRUE(Eventually([&] {
    return sql().Number("SELECT count(DISTINCT instance_name) FROM qrtz_scheduler_state") == 8;
  }));
}

TEST_F(SchemaTest, MigratingAgainChangesNothing) {
  ASSERT_EQ(Migrate().exit_code, 0);
  const std::vector<Sql::Row> catalog = Catalog();
  const std::vector<Sql::Row> applied = sql().Run("SELECT * FROM qrtz_migrations ORDER BY version");
  ASSERT_THAT(applied, testing::Not(IsEmpty()));

  EXPECT_EQ(Migrate().exit_code, 0);
  StartNode();
  EXPECT_EQ(Catalog(), catalog);
  EXPECT_EQ(sql().Run("SELECT * FROM qrtz_migrations ORDER BY version"), applied);
}

TEST_F(SchemaTest, ANewerSchemaIsRefused) {
  ASSERT_EQ(Migrate().exit_code, 0);
  sql().Run(
      "UPDATE qrtz_migrations SET version = 9999 "
      "WHERE version = (SELECT max(version) FROM qrtz_migrations)");
  ExpectRefusal("9999");
}

TEST_F(SchemaTest, TablesThatJavaQuartzMadeAreLeftAlone) {
  CreateQuartzTables();
  sql().Run("INSERT INTO qrtz_locks VALUES ('java', 'TRIGGER_ACCESS')");
  ExpectRefusal("Quartz");
  EXPECT_THAT(sql().Column("SELECT sched_name FROM qrtz_locks"), testing::ElementsAre("java"));
}

TEST_F(SchemaTest, QuartzsColumnsAndKeysAreKept) {
  ASSERT_EQ(Migrate().exit_code, 0);
  for (const Part& part : QuartzSchema()) {
    SCOPED_TRACE(part.table + " " + part.name);
    if (part.kind == "column") {
      EXPECT_THAT(
          sql().Run("SELECT format_type(atttypid, atttypmod), attnotnull FROM pg_attribute "
                    "WHERE attrelid = $1::regclass AND attname = $2",
                    {part.table, part.name}),
          testing::ElementsAre(Sql::Row{part.definition, part.nullable == "no" ? "t" : "f"}));
    } else {
      EXPECT_THAT(sql().Column("SELECT pg_get_constraintdef(oid) FROM pg_constraint "
                               "WHERE conrelid = $1::regclass",
                               {part.table}),
                  testing::Contains(Constraint(part)));
    }
  }
}

TEST_F(SchemaTest, AdditionsDoNotGetInQuartzsWay) {
  ASSERT_EQ(Migrate().exit_code, 0);
  std::set<std::string> tables;
  std::set<Sql::Row> columns;
  for (const Part& part : QuartzSchema()) {
    tables.insert(part.table);
    columns.insert({part.table, part.name});
  }

  for (const Sql::Row& required : sql().Run(
           "SELECT table_name, column_name FROM information_schema.columns WHERE table_schema = "
           "'public' AND is_nullable = 'NO' AND column_default IS NULL AND is_identity = 'NO'")) {
    EXPECT_THAT(required[0], testing::StartsWith("qrtz_"));
    EXPECT_TRUE(!tables.contains(required[0]) || columns.contains(required))
        << required[0] << "." << required[1] << " is neither nullable nor defaulted";
  }
  for (const std::string& table : sql().Column("SELECT conrelid::regclass FROM pg_constraint WHERE "
                                               "contype = 'f' AND confdeltype <> 'c'")) {
    EXPECT_TRUE(tables.contains(table)) << table << " has a foreign key that does not cascade";
  }
}

}  // namespace
}  // namespace detent::test
