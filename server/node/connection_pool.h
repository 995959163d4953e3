#pragma once

#include <chrono>
#include <memory>
#include <mutex>
#include <vector>

#include "store/connection.h"

namespace detent::server {

// How long an ordinary statement may take before its connection counts as dead.
inline constexpr std::chrono::seconds kStatementPatience(15);

// Lends the connection that was used last, so that a quiet node keeps few open and their plans stay
// warm. There are never more than threads that borrow. Thread-safe.
class ConnectionPool {
 public:
  explicit ConnectionPool(store::Database& database,
                          std::chrono::milliseconds patience = kStatementPatience)
      : database_(database), patience_(patience) {}

  // It returns to the pool when the pointer is dropped.
  std::shared_ptr<store::Connection> Borrow() {
    const std::scoped_lock lock(mutex_);
    if (idle_.empty()) {
      all_.push_back(std::make_unique<store::Connection>(database_, patience_));
      idle_.push_back(all_.back().get());
    }
    store::Connection* connection = idle_.back();
    idle_.pop_back();
    return {connection, [this](store::Connection* returned) {
              const std::scoped_lock return_lock(mutex_);
              idle_.push_back(returned);
            }};
  }

 private:
  store::Database& database_;
  std::chrono::milliseconds patience_;
  std::mutex mutex_;
  // Guarded by mutex_.
  std::vector<std::unique_ptr<store::Connection>> all_;
  std::vector<store::Connection*> idle_;
};

}  // namespace detent::server
