// cpp-httplib's server, reading and writing through connections that have limits.
//
// The library's own would buffer a header of any length, wait for ever on a slow sender, and take
// the unread body of a refused request for the next request.
#pragma once

#include <httplib.h>
#include <openssl/types.h>

#include <cstddef>
#include <memory>
#include <string>

#include "server/access/certificates.h"

namespace detent::server {

inline constexpr size_t kMaxHttpBodyBytes = size_t{4} << 20;

// Handlers see no ranges and no content type, and `request.ssl` is the connection's, if any.
class HttpListener : public httplib::Server {
 public:
  // Null `certificates` mean plain HTTP.
  explicit HttpListener(const Certificates* certificates);

  // Port 0 picks a free one. Returns the port, or a negative number.
  int Bind(const std::string& host, int port);

 private:
  bool process_and_close_socket(socket_t socket) override;

  // A template, because the parameters of process_request depend on the library's version.
  template <typename Self, typename Connection>
  static bool ServeRequest(Self& self, Connection& connection, bool last);

  std::unique_ptr<SSL_CTX, void (*)(SSL_CTX*)> tls_;
};

}  // namespace detent::server
