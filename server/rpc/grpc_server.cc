#include "server/rpc/grpc_server.h"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/grpcpp.h>
#include <grpcpp/health_check_service_interface.h>

#include "grpc/health/v1/health.pb.h"
#include "server/limits.h"
#include "server/rpc/dispatch_service.h"
#include "server/rpc/scheduler_service.h"

namespace detent::server {
namespace {

constexpr int kShortestPingIntervalMillis = 1000;
constexpr int kKeepaliveMillis = 60'000;
constexpr std::chrono::milliseconds kShutdownWait(300);

class RunningServer : public GrpcServer {
 public:
  RunningServer(const std::string& address, Api& api, Engine& engine)
      : scheduler_(MakeSchedulerService(api)), dispatch_(MakeDispatchService(engine)) {
    // Reflection can describe the built-in health service only if its messages are linked in.
    grpc::health::v1::HealthCheckRequest::descriptor();
    grpc::EnableDefaultHealthCheckService(true);
    grpc::reflection::InitProtoReflectionServerBuilderPlugin();
    grpc::ServerBuilder builder;
    // Otherwise two nodes silently share a port.
    builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
    builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
    builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS,
                               kShortestPingIntervalMillis);
    builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, kKeepaliveMillis);
    builder.SetMaxReceiveMessageSize(kMaxMessageBytes);
    builder.AddListeningPort(address, grpc::InsecureServerCredentials(), &port_);
    builder.RegisterService(scheduler_.get());
    builder.RegisterService(dispatch_.get());
    server_ = builder.BuildAndStart();
  }
  RunningServer(const RunningServer&) = delete;
  RunningServer& operator=(const RunningServer&) = delete;

  ~RunningServer() override {
    if (server_) server_->Shutdown(std::chrono::system_clock::now() + kShutdownWait);
  }

  [[nodiscard]] int port() const override { return server_ ? port_ : 0; }

  void SetReady(bool ready) override {
    for (const char* service : {"detent.v1.Scheduler", "detent.v1.Dispatch"}) {
      server_->GetHealthCheckService()->SetServingStatus(service, ready);
    }
  }

 private:
  std::unique_ptr<grpc::Service> scheduler_;
  std::unique_ptr<grpc::Service> dispatch_;
  int port_ = 0;
  std::unique_ptr<grpc::Server> server_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<GrpcServer>> GrpcServer::Start(const std::string& address, Api& api,
                                                              Engine& engine) {
  auto server = std::make_unique<RunningServer>(address, api, engine);
  if (server->port() == 0) {
    return absl::UnavailableError("--listen: cannot listen on " + address +
                                  "; another program may be using it, so choose another port");
  }
  return server;
}

}  // namespace detent::server
