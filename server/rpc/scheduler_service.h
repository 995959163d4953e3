#pragma once

#include <grpcpp/impl/service_type.h>

#include <memory>

#include "server/api/api.h"

namespace detent::server {

// Serves every method of the Scheduler service through `api`, with no code for any one of them.
std::unique_ptr<grpc::Service> MakeSchedulerService(Api& api);

}  // namespace detent::server
