#pragma once

#include <grpcpp/impl/service_type.h>

#include <memory>

#include "server/node/engine.h"

namespace detent::server {

// Connects workers' streams to `engine`.
std::unique_ptr<grpc::Service> MakeDispatchService(Engine& engine);

}  // namespace detent::server
