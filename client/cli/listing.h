// What the commands that list things share.
#pragma once

#include <algorithm>
#include <limits>
#include <string>
#include <utility>

#include "client/cli/command.h"

namespace detent::cli {

inline constexpr int kNoLimit = std::numeric_limits<int>::max();

inline Flag LimitFlag(int otherwise) {
  return {"--limit", "N",
          "Show at most this many; 0 is all (default: " + std::to_string(otherwise) + ")"};
}

inline Flag DisplayZoneFlag() {
  return {"--tz", "ZONE", "For times that have no zone of their own (default: UTC)"};
}

inline int Limit(const Invocation& call, int otherwise) {
  const int limit = call.Has("--limit") ? call.Integer("--limit") : otherwise;
  return limit == 0 ? kNoLimit : limit;
}

// Joins pages until there are `limit` items. The result has a page token if there are more.
template <typename Request, typename Response>
Response ListUpTo(int limit, const Client& client,
                  absl::StatusOr<Response> (Client::*list)(Request) const, Request request) {
  // Every list answers with its items in field 1.
  const google::protobuf::FieldDescriptor* items = Response::descriptor()->FindFieldByNumber(1);
  Response all;
  for (int count = 0; count < limit; count = Response::GetReflection()->FieldSize(all, items)) {
    request.set_page_size(std::min(limit - count, 1000));
    const Response page = Must((client.*list)(request));
    all.MergeFrom(page);
    all.set_next_page_token(page.next_page_token());
    if (page.next_page_token().empty()) break;
    request.set_page_token(page.next_page_token());
  }
  return all;
}

template <typename Response>
void NoteIfCutShort(const Response& response) {
  if (!response.next_page_token().empty()) Note("there are more; raise --limit, or use 0 for all");
}

}  // namespace detent::cli
