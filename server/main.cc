#include <spdlog/spdlog.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <future>
#include <iostream>
#include <memory>
#include <utility>

#include "absl/synchronization/mutex.h"
#include "server/allocator.h"
#include "server/api/api.h"
#include "server/metrics/library_log.h"
#include "server/metrics/log.h"
#include "server/node/node.h"
#include "server/node/periodic.h"
#include "server/options.h"
#include "server/private_postgres.h"
#include "server/rpc/grpc_server.h"
#include "server/rpc/http_server.h"
#include "server/secret_files.h"
#include "server/status_macros.h"
#include "store/migrations.h"

namespace detent::server {
namespace {

// A database that starts beside the node gets this long.
constexpr std::chrono::seconds kStartupPatience(10);
// How often the secret files, the workers' streams and the memory are looked at.
constexpr std::chrono::milliseconds kReviewInterval(500);

// Blocks SIGTERM and SIGINT in this thread and all that it starts, so that it can wait for them.
class StopSignals {
 public:
  StopSignals() {
    sigemptyset(&signals_);
    sigaddset(&signals_, SIGTERM);
    sigaddset(&signals_, SIGINT);
    pthread_sigmask(SIG_BLOCK, &signals_, nullptr);
  }

  // Returns whether one came.
  [[nodiscard]] bool Await(absl::Duration timeout) const {
    const timespec wait = absl::ToTimespec(timeout);
    return sigtimedwait(&signals_, nullptr, &wait) > 0;
  }

 private:
  sigset_t signals_{};
};

absl::Status MigrateWhenReachable(store::Database& database, const StopSignals& signals) {
  const Clock::time_point deadline = Clock::now() + kStartupPatience;
  for (bool first = true;; first = false) {
    const absl::StatusOr<store::SchemaVersions> versions = store::Migrate(database);
    if (versions.ok() && versions->before < versions->after) {
      spdlog::info("migrated the schema from version {} to {}", versions->before, versions->after);
    }
    if (!absl::IsUnavailable(versions.status()) || Clock::now() > deadline)
      return versions.status();
    if (first) spdlog::warn("{}; trying again", std::string(versions.status().message()));
    if (signals.Await(absl::Milliseconds(250))) return versions.status();
  }
}

void WarnIfExposed(const Options& options, const SecretFiles& secrets) {
  if (options.listen.IsLoopback() && options.http_listen.IsLoopback()) return;
  if (!secrets.guard().authenticates()) {
    spdlog::warn("--insecure: anyone who reaches this node can read, change and run its jobs");
  } else if (secrets.certificates() == nullptr) {
    spdlog::warn("--insecure: tokens and job data travel without TLS");
  }
}

// gRPC 1.51 can wait for ever for a call that it has itself ended for want of memory. The node has
// checked out by now, so nothing is lost by leaving.
void StopOrExit(std::unique_ptr<GrpcServer> grpc) {
  constexpr std::chrono::seconds kPatience(3);
  const auto stopped = std::async(std::launch::async, [&grpc] { grpc.reset(); });
  if (stopped.wait_for(kPatience) == std::future_status::ready) return;
  spdlog::warn("gRPC did not stop in time; exiting all the same");
  std::_Exit(EXIT_SUCCESS);
}

// `postgres` may be null.
absl::Status Serve(const Options& options, SecretFiles& secrets, store::Database& database,
                   PrivatePostgres* postgres, const StopSignals& signals) {
  Node node(database, options.history_retention);
  Api api(node, options.max_queued_bytes);
  std::atomic<bool> leaving = false;
  const auto readiness = [&] {
    return leaving ? absl::UnavailableError("the node is shutting down")
                   : node.engine().Readiness();
  };
  absl::StatusOr<std::unique_ptr<HttpServer>> http =
      HttpServer::Start({.host = options.http_listen.host,
                         .port = options.http_listen.port,
                         .allowed_hosts = options.http_hosts,
                         .api = api,
                         .guard = secrets.guard(),
                         .certificates = secrets.certificates(),
                         .readiness = readiness,
                         .metrics = [&node] { return node.metrics().Scrape(); }});
  if (options.http_listen_given) RETURN_IF_ERROR(http.status());
  ASSIGN_OR_RETURN(
      std::unique_ptr<GrpcServer> grpc,
      GrpcServer::Start(options, api, node.engine(), secrets.guard(), secrets.certificates()));
  WarnIfExposed(options, secrets);
  if (http.ok()) {
    spdlog::info("HTTP on {}", options.http_listen.WithPort((*http)->port()));
  } else {
    // Several nodes on one machine should need no more than their own --listen.
    spdlog::warn("going on without HTTP: {}", std::string(http.status().message()));
  }
  if (options.probe_listen) {
    spdlog::info("probes on {}", options.probe_listen->WithPort(grpc->probe_port()));
  }

  bool ready = readiness().ok();
  grpc->SetReady(ready);
  spdlog::info("node {} is listening on {}", node.id(), options.listen.WithPort(grpc->port()));
  {
    // Apart from this thread, which may have to wait for PostgreSQL.
    const Periodic reviews([&] {
      secrets.Reload();
      grpc->ReviewStreams();
      ReturnSpareMemory();
      return kReviewInterval;
    });
    while (!signals.Await(absl::Milliseconds(250))) {
      const bool was_ready = std::exchange(ready, readiness().ok());
      if (ready != was_ready) grpc->SetReady(ready);
      if (postgres != nullptr) postgres->RestartIfEnded();
    }
    spdlog::info("shutting down");
    leaving = true;
    grpc->SetReady(false);
    // Load balancers take a moment to notice. A second signal cuts it short.
    static_cast<void>(signals.Await(options.shutdown_delay));
  }
  node.Shutdown(absl::ToChronoMilliseconds(options.shutdown_grace));
  StopOrExit(std::move(grpc));
  return absl::OkStatus();
}

absl::Status PrintNewToken(const Options& options) {
  ASSIGN_OR_RETURN(const std::string token, AddToken(options.access_file, options.grant));
  std::cout << token << '\n' << std::flush;
  return std::cout ? absl::OkStatus() : absl::InternalError("cannot print the token");
}

absl::Status Run(const Options& options) {
  using Command = Options::Command;
  if (options.command == Command::kToken) return PrintNewToken(options);
  const StopSignals signals;
  SecretFiles secrets(options);
  if (options.command == Command::kServe) RETURN_IF_ERROR(secrets.Load());
  std::unique_ptr<PrivatePostgres> postgres;
  if (!options.data_dir.empty()) {
    ASSIGN_OR_RETURN(postgres, PrivatePostgres::Start(options.data_dir));
  }
  ASSIGN_OR_RETURN(const std::string url, postgres ? postgres->url() : ReadDatabaseUrl(options));
  ASSIGN_OR_RETURN(const std::unique_ptr<store::Database> database, store::Database::Open(url));
  if (options.command == Command::kHandOver) return options.handover(*database);
  RETURN_IF_ERROR(MigrateWhenReachable(*database, signals));
  if (options.command == Command::kServe) {
    return Serve(options, secrets, *database, postgres.get(), signals);
  }
  spdlog::info("the schema is up to date");
  return absl::OkStatus();
}

}  // namespace
}  // namespace detent::server

int main(int argc, char** argv) try {
  const auto parsed = detent::server::ParseOptions(argc, argv);
  if (const int* exit_code = std::get_if<int>(&parsed)) return *exit_code;
  const auto& options = std::get<detent::server::Options>(parsed);
  detent::server::StartLog(options.log_level, options.log_format);
  detent::server::AdoptLibraryLogs();
  // Debian's Abseil checks the order of all gRPC's locks unless told not to.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  const absl::Status status = detent::server::Run(options);
  if (!status.ok()) spdlog::error("{}", std::string(status.message()));
  return status.ok() ? EXIT_SUCCESS : EXIT_FAILURE;
} catch (const std::exception& error) {
  spdlog::critical("{}", error.what());
  return EXIT_FAILURE;
}
