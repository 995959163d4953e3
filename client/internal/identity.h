#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "client/credentials.h"
#include "client/internal/wait.h"

namespace detent::internal {

// What one connection needs for TLS. All but the name is PEM text, and may be empty.
struct TlsSettings {
  std::string server_name;
  std::string authorities;
  std::string chain;
  std::string key;
};

// Credentials, completed from the environment. Thread-safe.
class Identity {
 public:
  // Returns InvalidArgument for fields that contradict each other, or a file that cannot be read.
  static absl::StatusOr<std::shared_ptr<Identity>> Create(Credentials credentials);

  explicit Identity(Credentials complete) : credentials_(std::move(complete)) {}

  // For a connection to the numeric `address`, which `host` stands for; empty without TLS. Returns
  // FailedPrecondition if a token would travel in the clear.
  [[nodiscard]] absl::StatusOr<std::optional<TlsSettings>> TlsFor(const std::string& host,
                                                                  const std::string& address) const;

  // The value of the `authorization` header; empty without a token.
  std::string Authorization();

  // What to check when no node can be reached.
  [[nodiscard]] const char* Advice() const;

 private:
  [[nodiscard]] absl::StatusOr<TlsSettings> ReadTls() const;
  absl::Status ReadToken();

  const Credentials credentials_;
  std::mutex mutex_;
  // Guarded by mutex_.
  std::string authorization_;
  Clock::time_point next_reading_;
};

}  // namespace detent::internal
