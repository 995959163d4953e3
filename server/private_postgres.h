#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "absl/status/statusor.h"

namespace detent::server {

// A PostgreSQL server that lives in one folder and ends with this process, however that ends.
// It listens only on a Unix socket that the machine's other users cannot reach. Linux only.
//
//   DIR/detent.lock    marks the folder as ours, and is locked while it is in use
//   DIR/postgres/      PostgreSQL's data and its socket
//   DIR/postgres.log   its log since the last start, and as postgres.log.old before a restart
class PrivatePostgres {
 public:
  // Creates the database on first use, starts it and waits until it accepts connections. Fails if
  // `dir` is in use or holds something else. Under root, PostgreSQL runs as `postgres` or `nobody`.
  // Call it on the main thread before any other starts.
  static absl::StatusOr<std::unique_ptr<PrivatePostgres>> Start(const std::filesystem::path& dir);

  PrivatePostgres(const PrivatePostgres&) = delete;
  PrivatePostgres& operator=(const PrivatePostgres&) = delete;

  // Disconnects any clients and waits for PostgreSQL to shut down.
  ~PrivatePostgres();

  // Call it often, on the main thread. Logs a failure, and tries again at a later call.
  void RestartIfEnded();

  // For libpq. Valid while this object lives.
  [[nodiscard]] const std::string& url() const { return url_; }

 private:
  class Server;

  explicit PrivatePostgres(std::unique_ptr<Server> server);

  std::unique_ptr<Server> server_;
  std::string url_;
};

}  // namespace detent::server
