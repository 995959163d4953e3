#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

#include "absl/status/status.h"

namespace detent::store {

// Thrown by every function of the store when a statement fails. The transaction is then over.
class DatabaseError : public std::runtime_error {
 public:
  enum class Kind : uint8_t {
    kUnreachable,  // The connection broke, or the server cannot take writes.
    kTimedOut,     // The server did not answer in time.
    kBusy,         // A lock was not granted in time. Trying again is right.
    kBadValue,     // The database cannot hold a value.
    kFault,        // Trying again would fail again.
  };

  DatabaseError(Kind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}

  [[nodiscard]] Kind kind() const { return kind_; }
  [[nodiscard]] bool lost_connection() const {
    return kind_ == Kind::kUnreachable || kind_ == Kind::kTimedOut;
  }
  [[nodiscard]] bool transient() const { return lost_connection() || kind_ == Kind::kBusy; }

  [[nodiscard]] absl::Status ToStatus() const {
    const std::string cause = what();
    if (transient()) return absl::UnavailableError("the database is unavailable: " + cause);
    if (kind_ == Kind::kBadValue) {
      return absl::InvalidArgumentError("the database cannot store a value: " + cause);
    }
    return absl::InternalError("the database refused a statement: " + cause);
  }

 private:
  Kind kind_;
};

}  // namespace detent::store
