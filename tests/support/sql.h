#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

struct pg_conn;

namespace detent::test {

// One connection to PostgreSQL, in autocommit until it is sent BEGIN. It does not reconnect.
// Values go both ways as text, and NULL comes back as "NULL". Not thread-safe.
class Sql {
 public:
  using Row = std::vector<std::string>;

  explicit Sql(const std::string& url);

  // Without parameters ($1, ...), `text` may hold several statements; the last gives the rows.
  std::vector<Row> Run(const std::string& text, const Row& parameters = {});

  // The first value of every row.
  std::vector<std::string> Column(const std::string& text, const Row& parameters = {});

  // The first value of the only row.
  std::string Text(const std::string& text, const Row& parameters = {});
  int64_t Number(const std::string& text, const Row& parameters = {});

 private:
  std::unique_ptr<pg_conn, void (*)(pg_conn*)> connection_;
};

// Whether a server accepts connections at `url`.
bool AcceptsConnections(const std::string& url);

}  // namespace detent::test
