#include "server/rpc/http_server.h"

#include <fmt/format.h>
#include <httplib.h>

namespace detent::server {

HttpServer::HttpServer(const std::function<absl::Status()>& check)
    : server_(std::make_unique<httplib::Server>()) {
  constexpr int kUnavailable = 503;
  constexpr size_t kThreads = 4;
  server_->new_task_queue = [] { return new httplib::ThreadPool(kThreads); };
  server_->set_payload_max_length(0);
  server_->set_keep_alive_max_count(1);
  server_->set_keep_alive_timeout(1);
  // The library's default would let two nodes share a port.
  server_->set_socket_options([](socket_t socket) {
    const int yes = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  });
  server_->Get("/healthz", [](const auto& /*request*/, httplib::Response& response) {
    response.set_content("ok\n", "text/plain");
  });
  server_->Get("/readyz", [check](const auto& /*request*/, httplib::Response& response) {
    const absl::Status readiness = check();
    if (!readiness.ok()) response.status = kUnavailable;
    response.set_content(readiness.ok() ? "ok\n" : "not ready; see the log\n", "text/plain");
  });
}

absl::StatusOr<std::unique_ptr<HttpServer>> HttpServer::Start(const std::string& host, int port,
                                                              Engine& engine) {
  return Listen(host, port, [&engine] { return engine.Readiness(); });
}

absl::StatusOr<std::unique_ptr<HttpServer>> HttpServer::Start(Setup setup) {
  return Listen(setup.host, setup.port, setup.readiness);
}

absl::StatusOr<std::unique_ptr<HttpServer>> HttpServer::Listen(
    const std::string& host, int port, const std::function<absl::Status()>& check) {
  auto http = std::make_unique<HttpServer>(check);
  httplib::Server& server = *http->server_;
  http->port_ = port == 0                         ? server.bind_to_any_port(host)
                : server.bind_to_port(host, port) ? port
                                                  : -1;
  if (http->port_ < 0) {
    return absl::UnavailableError(
        fmt::format("--http-listen: cannot listen on {}:{}; another program may be using it, so "
                    "choose another port",
                    host, port));
  }
  http->thread_ = std::jthread([&server] { server.listen_after_bind(); });
  // A server that is not running yet would ignore being stopped.
  while (!server.is_running()) std::this_thread::yield();
  return http;
}

HttpServer::~HttpServer() { server_->stop(); }

}  // namespace detent::server
