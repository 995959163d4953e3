// How a command fails.
#pragma once

#include <stdexcept>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace detent::cli {

// Ends the command. Its code picks the exit code.
class Failure : public std::runtime_error {
 public:
  explicit Failure(const absl::Status& status)
      : std::runtime_error(std::string(status.message())), code_(status.code()) {}
  // For a wrong command line.
  explicit Failure(const std::string& message) : Failure(absl::InvalidArgumentError(message)) {}
  // For a bad value of `flag`.
  Failure(const std::string& flag, const absl::Status& status)
      : Failure(flag + ": " + std::string(status.message())) {}

  [[nodiscard]] absl::StatusCode code() const { return code_; }

 private:
  absl::StatusCode code_;
};

inline void Must(const absl::Status& status) {
  if (!status.ok()) throw Failure(status);
}

// Returns the value, or throws its error, after `subject` if there is one.
template <typename T>
T Must(absl::StatusOr<T> value, const std::string& subject = "") {
  if (!value.ok() && !subject.empty()) throw Failure(subject, value.status());
  Must(value.status());
  return *std::move(value);
}

}  // namespace detent::cli
