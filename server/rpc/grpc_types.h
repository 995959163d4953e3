// Conversions to and from gRPC's types.
#pragma once

#include <grpcpp/support/byte_buffer.h>
#include <grpcpp/support/slice.h>
#include <grpcpp/support/status.h>

#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace detent::server {

inline grpc::Status ToGrpc(const absl::Status& status) {
  // The message travels percent-encoded in a header, and clients take 8 KiB of those.
  constexpr size_t kLongestMessage = 2000;
  std::string message(status.message());
  if (message.size() > kLongestMessage) message.resize(message.rfind(' ', kLongestMessage) + 1);
  return {static_cast<grpc::StatusCode>(status.code()), message};
}

// A message's bytes in one piece.
class FlatBytes {
 public:
  explicit FlatBytes(const grpc::ByteBuffer& buffer) {
    if (!buffer.TrySingleSlice(&slice_).ok()) static_cast<void>(buffer.DumpToSingleSlice(&slice_));
  }

  [[nodiscard]] std::string_view view() const {
    return {reinterpret_cast<const char*>(slice_.begin()), slice_.size()};
  }

 private:
  grpc::Slice slice_;
};

}  // namespace detent::server
