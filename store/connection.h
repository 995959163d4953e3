#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "store/database.h"
#include "store/database_error.h"
#include "store/sql.h"

namespace detent::store {

// The application name of Detent's own transactions. No other backend is ever evicted.
inline constexpr std::string_view kApplicationName = "detentd";

// An answer that has been asked for. Call it once, within the transaction, to wait for it.
template <typename T>
using Later = std::function<T()>;

// One connection, made when first needed and again after it broke. For one thread at a time.
// Statements run in the order in which they are sent. The failure of one is thrown, as a
// DatabaseError, by the first call that waits for it or for anything after it.
class Connection {
 public:
  enum class Access : uint8_t { kWrite, kReadSnapshot, kWriteSnapshot };
  enum class Plan : uint8_t {
    kOnce,      // The same plan suits all values.
    kEachTime,  // For optional filters, which must be folded away.
  };

  // A statement that takes longer than `patience` breaks the connection.
  Connection(Database& database, std::chrono::milliseconds patience,
             Database::Hosts hosts = Database::Hosts::kPreferred);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  void Begin(Access access);
  // If this loses the connection, the transaction may or may not have committed.
  void Commit();
  void Rollback() noexcept;

  // Only within a transaction. With Plan::kOnce, `sql` must be a constant. If the statement affects
  // other than `affects` rows, it fails as kBusy.
  Later<Rows> Send(const char* sql, const std::vector<Param>& params, Plan plan,
                   std::optional<size_t> affects = std::nullopt);
  void RunScript(const std::string& sql);

  // Returns the payloads sent to `channel`, waiting up to `timeout` for the first.
  std::vector<std::string> AwaitNotifications(const std::string& channel,
                                              std::chrono::milliseconds timeout);

  // Sends the other connections to the host that this one has reached.
  void PreferThisHost();

  // Whether a pooler stands in between, as last seen. Notifications do not arrive through one.
  [[nodiscard]] bool pooled() const { return pooled_; }

 private:
  struct Link;

  void Connect();
  template <typename Action>
  void Guarded(Action action);

  Database& database_;
  std::chrono::milliseconds patience_;
  Database::Hosts hosts_;
  std::unique_ptr<Link> link_;
  bool pooled_ = false;
};

}  // namespace detent::store
