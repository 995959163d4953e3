#pragma once

#include <grpcpp/impl/service_type.h>

#include <memory>

#include "absl/time/time.h"
#include "server/access/guard.h"
#include "server/node/engine.h"

namespace detent::server {

// Connects workers' streams to the engine.
class DispatchService {
 public:
  // A `max_age` of zero means none.
  static std::unique_ptr<DispatchService> Make(Engine& engine, const Guard& guard,
                                               absl::Duration max_age);
  virtual ~DispatchService() = default;

  virtual grpc::Service& service() = 0;

  // Ends the streams that the guard would no longer let in, those that never said hello, and old
  // ones of workers that can resume, so that they spread over new nodes. Call it often.
  virtual void ReviewStreams() = 0;
};

}  // namespace detent::server
