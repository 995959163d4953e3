#pragma once

#include <grpcpp/impl/service_type.h>

#include <memory>

#include "server/api/api.h"

namespace detent::server {

// Serves every method of the Scheduler service through `api`, with no code for any one of them.
// While `max_unsent_bytes` of answers wait for their callers, large answers to queries are shed.
std::unique_ptr<grpc::Service> MakeSchedulerService(Api& api, const Guard& guard,
                                                    size_t max_unsent_bytes);

}  // namespace detent::server
