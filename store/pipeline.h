#pragma once

#include <cstddef>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "store/database_error.h"
#include "store/sql.h"

struct pg_conn;

namespace detent::store {

// `message` is the server's. An empty `state` means that the connection failed.
DatabaseError ErrorFor(std::string_view state, std::string_view message);

// Sends statements without waiting for the answers to earlier ones, so that they share round trips
// and the node works while the database does. libpqxx has no such mode for binary parameters, so
// this drives the libpq connection beneath it. Every method throws DatabaseError.
class Pipeline {
 public:
  // Empty until the answer has been read.
  using Reply = std::optional<Rows>;

  struct Statement {
    const char* sql;
    // Then `sql` must be a constant.
    bool prepared = false;
    // If the statement affects another number of rows, it counts as failed.
    std::optional<size_t> affects;
  };

  explicit Pipeline(pg_conn* connection) : connection_(connection) {}

  std::shared_ptr<Reply> Send(const Statement& statement, const std::vector<Param>& params = {});

  // These read answers in order, and throw at the first that is a failure.
  void Await(const Reply& reply);
  void AwaitCounts();
  // Afterwards libpqxx may use the connection.
  void Finish();

  // Reads all answers, and throws only if the connection is lost.
  void Discard();

 private:
  // An answer to a statement or a preparation, or with neither the end of a batch.
  struct Expected {
    std::shared_ptr<Reply> reply;
    const char* preparing = nullptr;
    std::optional<size_t> affects;
  };

  const std::string& NameOf(const char* sql);
  void EndBatch();
  void ReadNext();
  void Check(bool succeeded) const;

  pg_conn* connection_;
  std::deque<Expected> expected_;
  bool batch_open_ = false;
  std::unordered_map<const char*, std::string> names_;
  int names_used_ = 0;
};

}  // namespace detent::store
