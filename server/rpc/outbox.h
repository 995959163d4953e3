#pragma once

#include <cstddef>
#include <deque>
#include <optional>
#include <utility>

#include "detent/v1/dispatch.pb.h"
#include "server/limits.h"

namespace detent::server {

// The messages that wait to be written to one worker, each small enough for it to accept. Not
// thread-safe.
class Outbox {
 public:
  void Add(v1::WorkResponse response) {
    const size_t size = response.ByteSizeLong();
    if (size <= kSoftReplyBytes) {
      Push(std::move(response), size);
      return;
    }
    v1::WorkResponse lists;
    lists.mutable_fires()->Swap(response.mutable_fires());
    lists.mutable_receipts()->Swap(response.mutable_receipts());
    lists.mutable_stops()->Swap(response.mutable_stops());
    Push(response, response.ByteSizeLong());
    Split(lists, &v1::WorkResponse::mutable_receipts);
    Split(lists, &v1::WorkResponse::mutable_fires);
    Split(lists, &v1::WorkResponse::mutable_stops);
  }

  std::optional<v1::WorkResponse> Take() {
    if (messages_.empty()) return std::nullopt;
    auto [message, size] = std::move(messages_.front());
    messages_.pop_front();
    bytes_ -= size;
    return std::move(message);
  }

  [[nodiscard]] size_t bytes() const { return bytes_; }

 private:
  void Push(v1::WorkResponse message, size_t size) {
    if (size == 0) return;
    bytes_ += size;
    messages_.emplace_back(std::move(message), size);
  }

  template <typename List>
  void Split(v1::WorkResponse& lists, List* (v1::WorkResponse::*list)()) {
    v1::WorkResponse part;
    size_t size = 0;
    for (auto& item : *(lists.*list)()) {
      size += item.ByteSizeLong();
      *(part.*list)()->Add() = std::move(item);
      if (size > kSoftReplyBytes) Push(std::exchange(part, {}), std::exchange(size, 0));
    }
    Push(std::move(part), size);
  }

  std::deque<std::pair<v1::WorkResponse, size_t>> messages_;
  size_t bytes_ = 0;
};

}  // namespace detent::server
