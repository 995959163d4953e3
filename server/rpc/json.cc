#include "server/rpc/json.h"

#include <fmt/format.h>
#include <utf8.h>

#include <memory>

#include "google/protobuf/util/json_util.h"
#include "google/protobuf/util/type_resolver.h"
#include "google/protobuf/util/type_resolver_util.h"
#include "google/protobuf/wrappers.pb.h"

namespace detent::server {
namespace {

constexpr int kMaxJsonDepth = 64;
constexpr char kTypePrefix[] = "type.googleapis.com";

google::protobuf::util::TypeResolver* Types() {
  static const std::unique_ptr<google::protobuf::util::TypeResolver> types(
      google::protobuf::util::NewTypeResolverForDescriptorPool(
          kTypePrefix, google::protobuf::DescriptorPool::generated_pool()));
  return types.get();
}

std::string UrlOf(const google::protobuf::Descriptor& type) {
  return fmt::format("{}/{}", kTypePrefix, type.full_name());
}

// Protobuf's own limit leaves out arrays.
bool NestsTooDeep(std::string_view json) {
  int depth = 0;
  char quote = 0;  // Protobuf also takes single quotes.
  for (size_t i = 0; i < json.size() && depth <= kMaxJsonDepth; ++i) {
    const char c = json[i];
    if (quote != 0) {
      if (c == '\\') ++i;
      if (c == quote) quote = 0;
    } else if (c == '"' || c == '\'') {
      quote = c;
    } else if (c == '{' || c == '[') {
      ++depth;
    } else if (c == '}' || c == ']') {
      --depth;
    }
  }
  return depth > kMaxJsonDepth;
}

}  // namespace

absl::StatusOr<std::string> RequestFromJson(const google::protobuf::Descriptor& type,
                                            std::string_view body) {
  if (utf8::starts_with_bom(body.begin(), body.end())) body.remove_prefix(sizeof utf8::bom);
  const size_t start = body.find_first_not_of(" \t\r\n");
  if (start == std::string_view::npos) return "";
  if (!utf8::is_valid(body.begin(), body.end())) {
    return absl::InvalidArgumentError("the body is not UTF-8");
  }
  if (body[start] != '{') return absl::InvalidArgumentError("the body is not a JSON object");
  if (NestsTooDeep(body)) {
    return absl::InvalidArgumentError(
        fmt::format("the body is nested more than {} deep", kMaxJsonDepth));
  }
  std::string request;
  const auto status = google::protobuf::util::JsonToBinaryString(
      Types(), UrlOf(type), {body.data(), body.size()}, &request);
  if (status.ok()) return request;
  return absl::InvalidArgumentError(fmt::format("the body is not the JSON of a {}: {}", type.name(),
                                                std::string(status.message())));
}

absl::StatusOr<std::string> AnswerAsJson(const google::protobuf::Descriptor& type,
                                         const std::string& answer) {
  std::string json;
  if (google::protobuf::util::BinaryToJsonString(Types(), UrlOf(type), answer, &json).ok()) {
    return json;
  }
  return absl::InternalError("the answer holds a value that JSON cannot; call over gRPC");
}

std::string ErrorAsJson(const absl::Status& error) {
  constexpr size_t kLongestError = 4000;
  const std::string cut(error.message().substr(0, kLongestError));
  google::protobuf::StringValue message;
  message.set_value(utf8::replace_invalid(cut));
  std::string quoted;
  static_cast<void>(google::protobuf::util::MessageToJsonString(message, &quoted));
  return fmt::format(R"({{"code":"{}","message":{}}})", absl::StatusCodeToString(error.code()),
                     quoted);
}

int HttpStatusOf(absl::StatusCode code) {
  using enum absl::StatusCode;
  switch (code) {
    case kInvalidArgument:
    case kFailedPrecondition:
    case kOutOfRange:
      return 400;
    case kUnauthenticated:
      return 401;
    case kPermissionDenied:
      return 403;
    case kNotFound:
      return 404;
    case kAlreadyExists:
    case kAborted:
      return 409;
    case kResourceExhausted:
      return 429;
    case kUnimplemented:
      return 501;
    case kUnavailable:
      return 503;
    case kDeadlineExceeded:
      return 504;
    default:
      return 500;
  }
}

}  // namespace detent::server
