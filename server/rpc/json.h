// Requests, answers and errors as Protobuf JSON.
#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "google/protobuf/descriptor.h"

namespace detent::server {

// Returns a serialized message of `type`. An empty body is an empty request, and an unknown field
// is InvalidArgument.
absl::StatusOr<std::string> RequestFromJson(const google::protobuf::Descriptor& type,
                                            std::string_view body);

// `answer` is a serialized message of `type`.
absl::StatusOr<std::string> AnswerAsJson(const google::protobuf::Descriptor& type,
                                         const std::string& answer);

// Like {"code": "NOT_FOUND", "message": "..."}.
std::string ErrorAsJson(const absl::Status& error);

int HttpStatusOf(absl::StatusCode code);

}  // namespace detent::server
