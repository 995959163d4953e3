// A statement that nobody waited for must still be able to stop the commit.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "store/transaction.h"
#include "tests/support/postgres.h"
#include "tests/support/sql.h"

namespace detent::store {
namespace {

using Kind = DatabaseError::Kind;

constexpr char kAddNumber[] = "INSERT INTO numbers VALUES ($1::bigint)";

auto FailsAs(Kind kind) {
  return testing::Throws<DatabaseError>(testing::Property(&DatabaseError::kind, kind));
}

class PipelineTest : public testing::Test {
 protected:
  PipelineTest() { sql_.Run("CREATE TABLE numbers (n bigint PRIMARY KEY)"); }

  Transaction Begin() { return {connection_, Connection::Access::kWrite}; }
  test::Sql& sql() { return sql_; }
  std::vector<std::string> Stored() { return sql_.Column("SELECT n FROM numbers ORDER BY n"); }

 private:
  test::Database empty_;
  test::Sql sql_{empty_.url()};
  std::unique_ptr<Database> database_ = Database::Open(empty_.url()).value();
  Connection connection_{*database_, std::chrono::minutes(1)};
};

TEST_F(PipelineTest, AnswersMayBeTakenInAnyOrder) {
  Transaction transaction = Begin();
  const Later<Rows> before = transaction.Request("SELECT count(*) FROM numbers");
  transaction.Request(kAddNumber, 1);
  const Later<Rows> after =
      transaction.Request("SELECT count(*), $1 FROM numbers", std::string(100'000, 'x'));
  EXPECT_EQ(after()[0].Int(), 1);
  EXPECT_EQ(before()[0].Int(), 0);
}

TEST_F(PipelineTest, AFailureOrAWrongCountThatNobodyAwaitedCommitsNothing) {
  {
    Transaction transaction = Begin();
    for (const int number : {1, 1, 2}) transaction.Request(kAddNumber, number);
    EXPECT_THAT([&] { transaction.Commit(); }, FailsAs(Kind::kFault));
  }
  {
    Transaction transaction = Begin();
    transaction.Expect(2, kAddNumber, 3);
    EXPECT_THAT([&] { transaction.Commit(); }, FailsAs(Kind::kBusy));
  }
  Transaction transaction = Begin();
  transaction.Expect(1, kAddNumber, 4);
  transaction.Commit();
  EXPECT_THAT(Stored(), testing::ElementsAre("4"));
}

TEST_F(PipelineTest, ACommitAfterASwallowedFailureFails) {
  Transaction transaction = Begin();
  transaction.Run(kAddNumber, 1);
  EXPECT_THAT([&] { transaction.Run("SELECT 1 / 0"); }, FailsAs(Kind::kBadValue));
  EXPECT_THAT([&] { transaction.Commit(); }, FailsAs(Kind::kFault));
}

TEST_F(PipelineTest, AStatementThatWasSkippedIsPreparedAgain) {
  {
    Transaction transaction = Begin();
    transaction.Request("SELECT FROM missing");
    EXPECT_THAT([&] { transaction.Run(kAddNumber, 1); }, FailsAs(Kind::kFault));
  }
  Transaction transaction = Begin();
  transaction.Run(kAddNumber, 2);
  transaction.Commit();
  EXPECT_THAT(Stored(), testing::ElementsAre("2"));
}

}  // namespace
}  // namespace detent::store
