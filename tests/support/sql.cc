#include "tests/support/sql.h"

#include <libpq-fe.h>

#include <stdexcept>

namespace detent::test {

Sql::Sql(const std::string& url) : connection_(PQconnectdb(url.c_str()), PQfinish) {
  if (PQstatus(connection_.get()) != CONNECTION_OK) {
    throw std::runtime_error(PQerrorMessage(connection_.get()));
  }
  PQsetNoticeProcessor(connection_.get(), [](void*, const char*) {}, nullptr);
}

std::vector<Sql::Row> Sql::Run(const std::string& text, const Row& parameters) {
  std::vector<const char*> values;
  for (const std::string& parameter : parameters) values.push_back(parameter.c_str());
  const std::unique_ptr<PGresult, void (*)(PGresult*)> result(
      values.empty()
          ? PQexec(connection_.get(), text.c_str())
          : PQexecParams(connection_.get(), text.c_str(), static_cast<int>(values.size()), nullptr,
                         values.data(), nullptr, nullptr, 0),
      PQclear);
  const ExecStatusType status = PQresultStatus(result.get());
  if (status != PGRES_COMMAND_OK && status != PGRES_TUPLES_OK) {
    throw std::runtime_error(PQerrorMessage(connection_.get()) + ("in: " + text));
  }
  std::vector<Row> rows(PQntuples(result.get()));
  for (int row = 0; row < PQntuples(result.get()); ++row) {
    for (int column = 0; column < PQnfields(result.get()); ++column) {
      const bool is_null = PQgetisnull(result.get(), row, column) != 0;
      rows[row].emplace_back(is_null ? "NULL" : PQgetvalue(result.get(), row, column));
    }
  }
  return rows;
}

std::vector<std::string> Sql::Column(const std::string& text, const Row& parameters) {
  std::vector<std::string> column;
  for (const Row& row : Run(text, parameters)) column.push_back(row.at(0));
  return column;
}

std::string Sql::Text(const std::string& text, const Row& parameters) {
  const std::vector<std::string> column = Column(text, parameters);
  if (column.size() != 1) {
    throw std::runtime_error(std::to_string(column.size()) + " rows instead of one from: " + text);
  }
  return column.front();
}

int64_t Sql::Number(const std::string& text, const Row& parameters) {
  return std::stoll(Text(text, parameters));
}

bool AcceptsConnections(const std::string& url) { return PQping(url.c_str()) == PQPING_OK; }

}  // namespace detent::test
