#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "server/api/api.h"

namespace detent::server {

// The Scheduler and Dispatch services, with reflection and health.
class GrpcServer {
 public:
  static absl::StatusOr<std::unique_ptr<GrpcServer>> Start(const std::string& address, Api& api,
                                                           Engine& engine);

  // Ends the calls that are still open. The node must have shut down.
  virtual ~GrpcServer() = default;

  [[nodiscard]] virtual int port() const = 0;

  // The health of the two services. That of the server as a whole, "", is its liveness.
  virtual void SetReady(bool ready) = 0;
};

}  // namespace detent::server
