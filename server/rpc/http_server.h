#pragma once

#include <functional>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "absl/status/statusor.h"
#include "server/access/certificates.h"
#include "server/access/guard.h"
#include "server/api/api.h"
#include "server/node/engine.h"

namespace httplib {
class Server;
}

namespace detent::server {

// /healthz answers while the process lives, and /readyz while it can serve calls.
class HttpServer {
 public:
  struct Setup {
    std::string host;
    // 0 picks a free one.
    int port = 0;
    // Further names under which a node without authentication answers.
    std::vector<std::string> allowed_hosts;
    Api& api;
    const Guard& guard;
    // Null for plain HTTP.
    const Certificates* certificates = nullptr;
    std::function<absl::Status()> readiness;
    // In Prometheus's text format.
    std::function<std::string()> metrics;
  };

  static absl::StatusOr<std::unique_ptr<HttpServer>> Start(Setup setup);

  // Port 0 picks a free one.
  static absl::StatusOr<std::unique_ptr<HttpServer>> Start(const std::string& host, int port,
                                                           Engine& engine);

  explicit HttpServer(const std::function<absl::Status()>& check);
  HttpServer(const HttpServer&) = delete;
  HttpServer& operator=(const HttpServer&) = delete;
  ~HttpServer();

  [[nodiscard]] int port() const { return port_; }

 private:
  static absl::StatusOr<std::unique_ptr<HttpServer>> Listen(
      const std::string& host, int port, const std::function<absl::Status()>& check);

  std::unique_ptr<httplib::Server> server_;
  int port_ = 0;
  std::jthread thread_;
};

}  // namespace detent::server
