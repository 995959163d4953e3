#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>

#include <csignal>
#include <cstdlib>
#include <memory>
#include <utility>

#include "absl/synchronization/mutex.h"
#include "server/api/api.h"
#include "server/node/node.h"
#include "server/options.h"
#include "server/private_postgres.h"
#include "server/rpc/grpc_server.h"
#include "server/rpc/http_server.h"
#include "server/status_macros.h"
#include "store/migrations.h"

namespace detent::server {
namespace {

// A database that starts beside the node gets this long.
constexpr std::chrono::seconds kStartupPatience(10);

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

absl::Status Serve(const Options& options, store::Database& database, const StopSignals& signals) {
  Node node(database, options.history_retention);
  Api api(node);
  absl::StatusOr<std::unique_ptr<HttpServer>> http =
      HttpServer::Start(options.http_listen.host, options.http_listen.port, node.engine());
  if (options.http_listen_given) RETURN_IF_ERROR(http.status());
  ASSIGN_OR_RETURN(
      const std::unique_ptr<GrpcServer> grpc,
      GrpcServer::Start(options.listen.WithPort(options.listen.port), api, node.engine()));
  if (http.ok()) {
    spdlog::info("HTTP on {}", options.http_listen.WithPort((*http)->port()));
  } else {
    // Several nodes on one machine should need no more than their own --listen.
    spdlog::warn("going on without HTTP: {}", std::string(http.status().message()));
  }

  bool ready = node.engine().Readiness().ok();
  grpc->SetReady(ready);
  spdlog::info("node {} is listening on {}", node.id(), options.listen.WithPort(grpc->port()));
  while (!signals.Await(absl::Milliseconds(250))) {
    const bool was_ready = std::exchange(ready, node.engine().Readiness().ok());
    if (ready != was_ready) grpc->SetReady(ready);
  }
  spdlog::info("shutting down");
  grpc->SetReady(false);
  node.Shutdown(absl::ToChronoMilliseconds(options.shutdown_grace));
  return absl::OkStatus();
}

absl::Status Run(const Options& options) {
  const StopSignals signals;
  std::unique_ptr<PrivatePostgres> postgres;
  if (!options.data_dir.empty()) {
    ASSIGN_OR_RETURN(postgres, PrivatePostgres::Start(options.data_dir));
  }
  ASSIGN_OR_RETURN(const std::unique_ptr<store::Database> database,
                   store::Database::Open(postgres ? postgres->url() : options.database_url));
  RETURN_IF_ERROR(MigrateWhenReachable(*database, signals));
  if (!options.migrate_only) return Serve(options, *database, signals);
  spdlog::info("the schema is up to date");
  return absl::OkStatus();
}

}  // namespace
}  // namespace detent::server

int main(int argc, char** argv) try {
  const auto parsed = detent::server::ParseOptions(argc, argv);
  if (const int* exit_code = std::get_if<int>(&parsed)) return *exit_code;
  const auto& options = std::get<detent::server::Options>(parsed);
  spdlog::set_default_logger(spdlog::stderr_color_mt("detentd"));
  spdlog::set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %^%l%$ %v", spdlog::pattern_time_type::utc);
  spdlog::set_level(spdlog::level::from_str(options.log_level));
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
