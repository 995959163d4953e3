#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tests/support/port.h"
#include "tests/support/process.h"

namespace detent::test {

// The URL of a database behind loopback ports: a server's, a proxy's or PgBouncer's. Given several,
// libpq tries them in order.
std::string DatabaseUrl(const std::vector<int>& ports, const std::string& database);

// A PostgreSQL server of the test's own, on a loopback port that survives restarts. Unless the
// settings say otherwise it is small and does not fsync, which a crash of its processes cannot
// show.
class Postgres {
 public:
  using Settings = std::map<std::string, std::string>;

  // Makes and starts a server. `environment` is for such as a false clock.
  explicit Postgres(Settings settings = {}, std::map<std::string, std::string> environment = {});
  ~Postgres();

  // The server that the tests of one executable share. They must not stop or reconfigure it.
  static Postgres& Shared();

  [[nodiscard]] int port() const { return port_.number(); }
  [[nodiscard]] std::string url(const std::string& database = "postgres") const;

  // Starts a stopped server and waits until it accepts connections.
  void Start();
  // A fast shutdown.
  void Stop();
  // Ends every process at once, so that the next start has to recover from the log.
  void Crash();

  // Starts a copy that follows this server, and returns once every commit here waits for it.
  [[nodiscard]] std::unique_ptr<Postgres> AddSynchronousStandby() const;
  // Makes a standby the writer.
  void Promote() const;

 private:
  explicit Postgres(const Postgres* primary);

  Settings settings_;
  ProcessOptions options_;
  TempDir folder_;
  Port port_;
  std::optional<Process> process_;
};

// A new, empty database, dropped with this object.
class Database {
 public:
  // `server_url` is a postgresql:// URL of any database of the server.
  explicit Database(std::string server_url = Postgres::Shared().url());
  Database(const Database&) = delete;
  Database& operator=(const Database&) = delete;
  ~Database();

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] std::string url() const;

 private:
  std::string server_url_;
  std::string name_;
};

// PgBouncer in transaction mode, in front of every database of one server.
class PgBouncer {
 public:
  explicit PgBouncer(int server_port);

  [[nodiscard]] int port() const { return port_.number(); }

 private:
  TempDir folder_;
  Port port_;
  std::optional<Process> process_;
};

}  // namespace detent::test
