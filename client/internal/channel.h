// What the client and the worker share of gRPC.
#pragma once

#include <grpcpp/channel.h>
#include <grpcpp/client_context.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>

#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "client/internal/identity.h"
#include "client/internal/servers.h"

namespace detent::internal {

struct Link {
  // A numeric HOST:PORT.
  std::string address;
  std::shared_ptr<grpc::Channel> channel;
};

// Returns a channel with a connection of its own to the next of `servers`. Callers replace a
// channel that failed, so neither gRPC's backoff nor a black-holed socket outlasts the failure.
inline absl::StatusOr<Link> OpenLink(Servers& servers, const Identity& identity) {
  const absl::StatusOr<std::string> address = servers.Next();
  if (!address.ok()) return address.status();
  const absl::StatusOr<std::optional<TlsSettings>> tls = identity.TlsFor(servers.host(), *address);
  if (!tls.ok()) return tls.status();

  constexpr int kMaxMessageBytes = 64 * 1024 * 1024;
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(kMaxMessageBytes);
  arguments.SetMaxSendMessageSize(kMaxMessageBytes);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 500);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  // A proxy meant for the web would get these calls too, since no_proxy lists names.
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  std::shared_ptr<grpc::ChannelCredentials> credentials = grpc::InsecureChannelCredentials();
  if (const std::optional<TlsSettings>& settings = *tls) {
    // The certificate is checked against this name, and not the number that it resolved to.
    arguments.SetSslTargetNameOverride(settings->server_name);
    credentials = grpc::SslCredentials({.pem_root_certs = settings->authorities,
                                        .pem_private_key = settings->key,
                                        .pem_cert_chain = settings->chain});
  }
  const std::string target = (address->starts_with('[') ? "ipv6:" : "ipv4:") + *address;
  return Link{*address, grpc::CreateCustomChannel(target, credentials, arguments)};
}

inline void AddToken(Identity& identity, grpc::ClientContext& context) {
  const std::string authorization = identity.Authorization();
  if (!authorization.empty()) context.AddMetadata("authorization", authorization);
}

inline absl::Status FromGrpc(const grpc::Status& status) {
  return {static_cast<absl::StatusCode>(status.error_code()), status.error_message()};
}

}  // namespace detent::internal
