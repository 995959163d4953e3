// The node's side of TLS.
#pragma once

#include <openssl/types.h>

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/status/status.h"

namespace detent::server {

// PEM text.
struct TlsMaterial {
  std::string chain;
  std::string key;
  // If there are any, every client needs a certificate from one of these authorities.
  std::string client_authorities;
};

// The certificate and key in use, which can be replaced while the node serves. Thread-safe.
class Certificates {
 public:
  // Changes nothing, and returns InvalidArgument, unless all of `material` is usable.
  absl::Status Replace(const TlsMaterial& material);

  // Makes each handshake of `context` use what is current then. This must outlive `context`.
  void Configure(SSL_CTX& context) const;

 private:
  [[nodiscard]] std::shared_ptr<SSL_CTX> current() const;

  mutable std::mutex mutex_;
  std::shared_ptr<SSL_CTX> current_;  // Guarded by mutex_.
};

// The names in the client certificate of `connection`, for Credentials. Empty if it is null.
std::vector<std::string> CertificateNames(const SSL* connection);

}  // namespace detent::server
