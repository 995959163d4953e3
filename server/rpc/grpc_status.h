#pragma once

#include <grpcpp/support/status.h>

#include <string>

#include "absl/status/status.h"

namespace detent::server {

inline grpc::Status ToGrpc(const absl::Status& status) {
  // The message travels percent-encoded in a header, and clients take 8 KiB of those.
  constexpr size_t kLongestMessage = 2000;
  std::string message(status.message());
  if (message.size() > kLongestMessage) message.resize(message.rfind(' ', kLongestMessage) + 1);
  return {static_cast<grpc::StatusCode>(status.code()), message};
}

}  // namespace detent::server
