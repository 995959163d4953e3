#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "server/access/certificates.h"
#include "server/api/api.h"
#include "server/options.h"

namespace detent::server {

// The Scheduler and Dispatch services, with reflection and health, and any port for probes.
class GrpcServer {
 public:
  // `certificates` is null without TLS.
  static absl::StatusOr<std::unique_ptr<GrpcServer>> Start(const Options& options, Api& api,
                                                           Engine& engine, const Guard& guard,
                                                           const Certificates* certificates);

  // Ends the calls that are still open. The node must have shut down.
  virtual ~GrpcServer() = default;

  [[nodiscard]] virtual int port() const = 0;
  // 0 if there is none.
  [[nodiscard]] virtual int probe_port() const = 0;

  // The health of the two services. That of the server as a whole, "", is its liveness.
  virtual void SetReady(bool ready) = 0;

  // As DispatchService::ReviewStreams.
  virtual void ReviewStreams() = 0;
};

}  // namespace detent::server
