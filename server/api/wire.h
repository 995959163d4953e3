// Requests as they arrive. Two bytes can stand for a message of two hundred, so a request is
// weighed before it is parsed.
#pragma once

#include <cstddef>
#include <string_view>

#include "absl/status/statusor.h"
#include "google/protobuf/message.h"

namespace detent::server {

// About how much memory `bytes` take together with the message that they make. Returns
// InvalidArgument if they make none, and ResourceExhausted as soon as that is over `limit`.
absl::StatusOr<size_t> Weigh(const google::protobuf::Descriptor& type, std::string_view bytes,
                             size_t limit);

absl::Status ParseWire(std::string_view bytes, google::protobuf::Message& message);

}  // namespace detent::server
