// What the client and the worker share of gRPC.
#pragma once

#include <grpcpp/channel.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>

#include <memory>
#include <string>

#include "absl/status/status.h"

namespace detent::internal {

// Returns a channel with a connection of its own to a numeric HOST:PORT. Callers replace a channel
// that failed, so neither gRPC's backoff nor a black-holed socket outlasts the failure.
inline std::shared_ptr<grpc::Channel> OpenChannel(const std::string& address) {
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
  return grpc::CreateCustomChannel((address.starts_with('[') ? "ipv6:" : "ipv4:") + address,
                                   grpc::InsecureChannelCredentials(), arguments);
}

inline absl::Status FromGrpc(const grpc::Status& status) {
  return {static_cast<absl::StatusCode>(status.error_code()), status.error_message()};
}

}  // namespace detent::internal
