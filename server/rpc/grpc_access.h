// The guard and TLS, in gRPC's terms.
#pragma once

#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server_context.h>
#include <grpcpp/support/server_interceptor.h>

#include <memory>
#include <string>

#include "server/access/certificates.h"
#include "server/access/guard.h"

namespace detent::server {

// Empty if the call has none of this name, or several.
std::string HeaderOf(const grpc::ServerContextBase& context, const char* name);

Credentials CredentialsOf(const grpc::ServerContextBase& context);

// The caller's IP address.
std::string PeerOf(const grpc::ServerContextBase& context);

// Follows `certificates` as they change. Without any, there is no TLS.
std::shared_ptr<grpc::ServerCredentials> MakeServerCredentials(const Certificates* certificates,
                                                               bool verifies_clients);

// Puts the guard before every service other than Scheduler and Dispatch, which ask it themselves.
std::unique_ptr<grpc::experimental::ServerInterceptorFactoryInterface> GuardOtherServices(
    const Guard& guard);

}  // namespace detent::server
