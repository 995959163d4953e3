#include "store/pipeline.h"

#include <libpq-fe.h>

#include <algorithm>
#include <cstring>
#include <utility>

namespace detent::store {
namespace {

using Result = std::shared_ptr<PGresult>;

// The server should start on a statement of this size at once, and not with the next wait.
constexpr size_t kLargeStatementBytes = 8192;

DatabaseError::Kind KindOfState(std::string_view state) {
  using Kind = DatabaseError::Kind;
  if (state == "55P03" || state == "40P01" || state == "40001") return Kind::kBusy;
  if (state.starts_with("22") || state == "54000") return Kind::kBadValue;
  const bool server_unusable = state.empty() || state == "25006" || state == "25P03" ||
                               state.starts_with("08") || state.starts_with("53") ||
                               state.starts_with("57") || state.starts_with("58");
  return server_unusable ? Kind::kUnreachable : Kind::kFault;
}

Rows RowsOf(Result result) {
  const int count = PQntuples(result.get());
  const int columns = PQnfields(result.get());
  std::vector<std::string_view> fields(static_cast<size_t>(count) * columns);
  auto field = fields.begin();
  for (int row = 0; row < count; ++row) {
    for (int column = 0; column < columns; ++column, ++field) {
      if (PQgetisnull(result.get(), row, column) == 0)
        *field = PQgetvalue(result.get(), row, column);
    }
  }
  const std::string_view tally = PQcmdTuples(result.get());
  const auto affected = static_cast<size_t>(Row(&tally).Int());
  return {std::move(result), std::move(fields), static_cast<size_t>(columns), affected};
}

}  // namespace

DatabaseError ErrorFor(std::string_view state, std::string_view message) {
  // Later lines quote the statement and users' values.
  return {KindOfState(state), std::string(message.substr(0, message.find('\n')))};
}

void Pipeline::Check(bool succeeded) const {
  if (!succeeded) throw ErrorFor("", PQerrorMessage(connection_));
}

const std::string& Pipeline::NameOf(const char* sql) {
  const auto [known, added] = names_.try_emplace(sql);
  if (added) {
    known->second = "s" + std::to_string(names_used_++);
    Check(PQsendPrepare(connection_, known->second.c_str(), sql, 0, nullptr) == 1);
    expected_.push_back({.preparing = sql});
  }
  return known->second;
}

std::shared_ptr<Pipeline::Reply> Pipeline::Send(const Statement& statement,
                                                const std::vector<Param>& params) {
  const auto count = static_cast<int>(params.size());
  std::vector<const char*> values(count);
  std::vector<int> lengths(count);
  const std::vector<int> binary(count, 1);
  size_t bytes = 0;
  for (int i = 0; i < count; ++i) {
    values[i] = params[i].bytes.data();
    lengths[i] = static_cast<int>(params[i].bytes.size());
    bytes += params[i].bytes.size();
  }
  const bool large = bytes >= kLargeStatementBytes;
  // The server holds answers back until their batch ends.
  if (large) EndBatch();
  Check(PQenterPipelineMode(connection_) == 1);
  Check((statement.prepared
             ? PQsendQueryPrepared(connection_, NameOf(statement.sql).c_str(), count, values.data(),
                                   lengths.data(), binary.data(), 0)
             : PQsendQueryParams(connection_, statement.sql, count, nullptr, values.data(),
                                 lengths.data(), binary.data(), 0)) == 1);
  auto reply = std::make_shared<Reply>();
  expected_.push_back({.reply = reply, .affects = statement.affects});
  batch_open_ = true;
  if (large) EndBatch();
  return reply;
}

void Pipeline::EndBatch() {
  if (!std::exchange(batch_open_, false)) return;
  Check(PQpipelineSync(connection_) == 1);
  expected_.emplace_back();
}

void Pipeline::ReadNext() {
  if (expected_.empty()) throw DatabaseError(DatabaseError::Kind::kFault, "its transaction failed");
  EndBatch();
  const Expected expected = std::move(expected_.front());
  expected_.pop_front();
  Result result(PQgetResult(connection_), PQclear);
  Check(result != nullptr);
  const ExecStatusType status = PQresultStatus(result.get());
  if (status == PGRES_PIPELINE_SYNC) return;
  if (status != PGRES_COMMAND_OK && status != PGRES_TUPLES_OK) names_.erase(expected.preparing);
  if (status == PGRES_FATAL_ERROR) {
    const char* field = PQresultErrorField(result.get(), PG_DIAG_SQLSTATE);
    const std::string_view state = field == nullptr ? "" : field;
    // The error that explains a broken connection comes before the break is noticed.
    if (KindOfState(state) != DatabaseError::Kind::kUnreachable) PQclear(PQgetResult(connection_));
    throw ErrorFor(state, PQresultErrorMessage(result.get()));
  }
  // Each answer ends with a null.
  Check(Result(PQgetResult(connection_), PQclear) == nullptr);
  // After a failure, COMMIT rolls back and calls that a success.
  if (status == PGRES_PIPELINE_ABORTED ||
      (expected.affects && std::strcmp(PQcmdStatus(result.get()), "ROLLBACK") == 0)) {
    throw DatabaseError(DatabaseError::Kind::kFault, "an earlier statement failed");
  }
  if (!expected.reply) return;
  const Rows& rows = expected.reply->emplace(RowsOf(std::move(result)));
  if (rows.affected() != expected.affects.value_or(rows.affected())) {
    throw DatabaseError(DatabaseError::Kind::kBusy, "rows were changed without the lock");
  }
}

void Pipeline::Await(const Reply& reply) {
  while (!reply) ReadNext();
}

void Pipeline::AwaitCounts() {
  const auto is_counted = [](const Expected& expected) { return expected.affects.has_value(); };
  while (std::ranges::any_of(expected_, is_counted)) ReadNext();
}

void Pipeline::Finish() {
  while (!expected_.empty()) ReadNext();
  Check(PQexitPipelineMode(connection_) == 1);
}

void Pipeline::Discard() {
  while (!expected_.empty()) {
    try {
      ReadNext();
    } catch (const DatabaseError& error) {
      if (error.lost_connection()) throw;
    }
  }
}

}  // namespace detent::store
