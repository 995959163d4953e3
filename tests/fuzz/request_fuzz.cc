// Any request: the name of its type, a space, and its bytes or its text format.
#include <algorithm>
#include <cstdint>
#include <functional>

#include "absl/strings/str_split.h"
#include "google/protobuf/text_format.h"
#include "server/api/requests.h"
#include "server/api/wire.h"
#include "store/schedule/preview.h"
#include "store/schedule/proto_time.h"
#include "tests/fuzz/require.h"

namespace detent::test {
namespace {

template <typename Request>
absl::Status ValidateAny(Request& request) {
  if constexpr (std::is_same_v<Request, v1::WorkRequest>) {
    return server::ValidateWork(request, request.has_hello());
  } else {
    return server::Validate(request);
  }
}

void CheckPreview(const v1::PreviewScheduleRequest& request) {
  const auto times = schedule::Preview(request.trigger(), nullptr, FromProto(request.after()),
                                       std::min(request.count(), 20));
  if (!times.ok()) return;
  Require(std::ranges::adjacent_find(*times, std::greater_equal()) == times->end(), "rising times");
}

template <typename Request>
void CheckAs(const std::string& type, std::string bytes) {
  if (type + "Request" != Request::descriptor()->name()) return;
  Request request;
  if (google::protobuf::TextFormat::ParseFromString(bytes, &request)) {
    bytes = request.SerializeAsString();
    Require(server::Weigh(*Request::descriptor(), bytes, server::kDefaultQueuedBytes).ok(),
            "a sound request to have a weight");
  }
  absl::Status status =
      server::Weigh(*Request::descriptor(), bytes, server::kDefaultQueuedBytes).status();
  if (status.ok()) status = server::ParseWire(bytes, request);
  if (status.ok()) status = ValidateAny(request);
  if (!status.ok()) {
    RequireReadableRefusal(status);
    return;
  }
  const absl::Status again = ValidateAny(request);
  Require(again.ok(), "a request with its defaults to stay valid, not " + again.ToString());
  if constexpr (std::is_same_v<Request, v1::PreviewScheduleRequest>) CheckPreview(request);
}

template <typename... Requests>
void CheckInput(server::RequestList<Requests...> /*all*/, const std::string& input) {
  const std::pair<std::string, std::string> parts = absl::StrSplit(input, absl::MaxSplits(' ', 1));
  (CheckAs<Requests>(parts.first, parts.second), ...);
  CheckAs<v1::WorkRequest>(parts.first, parts.second);
}

}  // namespace
}  // namespace detent::test

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  detent::test::CheckInput(detent::server::AllRequests(), {data, data + size});
  return 0;
}
