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

namespace detent::server {

class HttpListener;

// Serves the console, the unary methods of Scheduler as JSON, /metrics, /healthz and /readyz.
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

  explicit HttpServer(Setup setup);
  HttpServer(const HttpServer&) = delete;
  HttpServer& operator=(const HttpServer&) = delete;
  ~HttpServer();

  [[nodiscard]] int port() const { return port_; }

 private:
  Setup setup_;
  std::unique_ptr<HttpListener> listener_;
  int port_ = 0;
  std::jthread thread_;
};

}  // namespace detent::server
