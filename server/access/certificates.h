// The node's side of TLS.
#pragma once

#include <openssl/types.h>

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"

namespace detent::server {

// PEM text.
struct TlsMaterial {
  std::string chain;
  std::string key;
  // If set, every client needs a certificate from one of these authorities.
  std::optional<std::string> client_authorities;
};

// The certificate and key in use, which can be replaced while the node serves. Thread-safe.
class Certificates {
 public:
  // Changes nothing, and returns InvalidArgument, unless all of `material` is usable.
  absl::Status Replace(const TlsMaterial& material);

  // A path to what is in use, for a library that watches files itself. Unlike the user's files, it
  // is never half written. The identity has the chain and the key. Valid after the first Replace.
  [[nodiscard]] std::string identity_path() const { return identity_.path(); }
  [[nodiscard]] std::string authorities_path() const { return authorities_.path(); }

  // Makes each handshake of `context` use what is current then. This must outlive `context`.
  void Configure(SSL_CTX& context) const;

 private:
  // A file that exists only in this process's memory.
  class MemoryFile {
   public:
    MemoryFile() = default;
    MemoryFile(const MemoryFile&) = delete;
    MemoryFile& operator=(const MemoryFile&) = delete;
    ~MemoryFile();

    // All at once, and under the same path.
    absl::Status Replace(const std::string& text);
    [[nodiscard]] std::string path() const { return "/proc/self/fd/" + std::to_string(fd_); }

   private:
    int fd_ = -1;
  };

  [[nodiscard]] std::shared_ptr<SSL_CTX> current() const;

  MemoryFile identity_;
  MemoryFile authorities_;
  mutable std::mutex mutex_;
  std::shared_ptr<SSL_CTX> current_;  // Guarded by mutex_.
};

// The alternative names and then the common name in the client certificate of `connection`.
// Empty if it is null.
std::vector<std::string> CertificateNames(const SSL* connection);

}  // namespace detent::server
