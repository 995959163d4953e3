#include "server/rpc/grpc_server.h"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/generic/async_generic_service.h>
#include <grpcpp/grpcpp.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/impl/server_builder_option.h>
#include <grpcpp/resource_quota.h>

#include <utility>
#include <vector>

#include "grpc/health/v1/health.pb.h"
#include "server/limits.h"
#include "server/rpc/dispatch_service.h"
#include "server/rpc/grpc_access.h"
#include "server/rpc/scheduler_service.h"
#include "server/status_macros.h"

namespace detent::server {
namespace {

constexpr int kShortestPingIntervalMillis = 1000;
constexpr int kKeepaliveMillis = 60'000;
constexpr std::chrono::milliseconds kShutdownWait(300);
// Each open reflection stream takes one.
constexpr int kMostBlockingThreads = 64;

// Reflection adds itself to every server of the process.
class WithoutPlugins : public grpc::ServerBuilderOption {
 public:
  void UpdateArguments(grpc::ChannelArguments* /*arguments*/) override {}
  void UpdatePlugins(std::vector<std::unique_ptr<grpc::ServerBuilderPlugin>>* plugins) override {
    plugins->clear();
  }
};

// One port, with the health service.
class Listener {
 public:
  Listener() {
    // Otherwise two nodes silently share a port.
    builder_.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
    builder_.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, kKeepaliveMillis);
    // gRPC inflates a message wholly before it looks at the size, so a megabyte could take a
    // gigabyte.
    builder_.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_DEFLATE, false);
    builder_.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_GZIP, false);
  }
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  ~Listener() {
    if (server_) server_->Shutdown(std::chrono::system_clock::now() + kShutdownWait);
  }

  grpc::ServerBuilder& builder() { return builder_; }
  [[nodiscard]] int port() const { return port_; }

  // Past `buffer_bytes` of messages on their way in, gRPC ends calls with RESOURCE_EXHAUSTED.
  void Limit(size_t message_bytes, size_t buffer_bytes) {
    builder_.SetMaxReceiveMessageSize(static_cast<int>(message_bytes));
    builder_.SetResourceQuota(
        grpc::ResourceQuota().Resize(buffer_bytes).SetMaxThreads(kMostBlockingThreads));
  }

  absl::Status Start(const std::string& flag, const Address& address,
                     std::shared_ptr<grpc::ServerCredentials> credentials) {
    const std::string text = address.WithPort(address.port);
    server_ = builder_.AddListeningPort(text, std::move(credentials), &port_).BuildAndStart();
    if (server_) return absl::OkStatus();
    return absl::UnavailableError(flag + ": cannot listen on " + text +
                                  "; another program may be using it, so choose another port");
  }

  void SetReady(bool ready) {
    if (!server_) return;
    for (const char* service : {"detent.v1.Scheduler", "detent.v1.Dispatch"}) {
      server_->GetHealthCheckService()->SetServingStatus(service, ready);
    }
  }

 private:
  grpc::ServerBuilder builder_;
  int port_ = 0;
  std::unique_ptr<grpc::Server> server_;
};

class RunningServer : public GrpcServer {
 public:
  RunningServer(const Options& options, Api& api, Engine& engine, const Guard& guard)
      : scheduler_(MakeSchedulerService(api, guard, options.max_queued_bytes / 2)),
        dispatch_(DispatchService::Make(engine, guard, options.max_connection_age)) {}

  absl::Status Listen(const Options& options, const Guard& guard,
                      const Certificates* certificates) {
    grpc::ServerBuilder& builder = main_.builder();
    builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
    builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS,
                               kShortestPingIntervalMillis);
    // Only new calls move to a new connection. Those under way have no time limit.
    if (options.max_connection_age > absl::ZeroDuration()) {
      builder.AddChannelArgument(
          GRPC_ARG_MAX_CONNECTION_AGE_MS,
          static_cast<int>(absl::ToInt64Milliseconds(options.max_connection_age)));
    }
    main_.Limit(kMaxMessageBytes, options.max_queued_bytes);
    if (guard.authenticates()) {
      std::vector<std::unique_ptr<grpc::experimental::ServerInterceptorFactoryInterface>> guards;
      guards.push_back(GuardOtherServices(guard));
      builder.experimental().SetInterceptorCreators(std::move(guards));
    }
    builder.RegisterService(scheduler_.get());
    builder.RegisterService(&dispatch_->service());
    return main_.Start("--listen", options.listen,
                       MakeServerCredentials(certificates, !options.tls_client_ca_file.empty()));
  }

  absl::Status ListenForProbes(const Address& address) {
    probes_.Limit(kKiB, 32 * kMiB);
    probes_.builder().SetOption(std::make_unique<WithoutPlugins>());
    probes_.builder().RegisterCallbackGenericService(&unimplemented_);
    return probes_.Start("--probe-listen", address, grpc::InsecureServerCredentials());
  }

  [[nodiscard]] int port() const override { return main_.port(); }
  [[nodiscard]] int probe_port() const override { return probes_.port(); }

  void SetReady(bool ready) override {
    main_.SetReady(ready);
    probes_.SetReady(ready);
  }

  void ReviewStreams() override { dispatch_->ReviewStreams(); }

 private:
  std::unique_ptr<grpc::Service> scheduler_;
  std::unique_ptr<DispatchService> dispatch_;
  // gRPC starts no server that has only the health service.
  grpc::CallbackGenericService unimplemented_;
  Listener main_;
  Listener probes_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<GrpcServer>> GrpcServer::Start(const Options& options, Api& api,
                                                              Engine& engine, const Guard& guard,
                                                              const Certificates* certificates) {
  // Reflection can describe the built-in health service only if its messages are linked in.
  grpc::health::v1::HealthCheckRequest::descriptor();
  grpc::EnableDefaultHealthCheckService(true);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  auto server = std::make_unique<RunningServer>(options, api, engine, guard);
  // First, since a server that has taken workers cannot end before the node does.
  if (options.probe_listen) RETURN_IF_ERROR(server->ListenForProbes(*options.probe_listen));
  RETURN_IF_ERROR(server->Listen(options, guard, certificates));
  return server;
}

}  // namespace detent::server
