// A page token holds the key of the last item, so that pages are stable while rows come and go.
#pragma once

#include <fmt/format.h>

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_split.h"
#include "server/limits.h"
#include "server/turn/fingerprint.h"
#include "store/key.h"

namespace detent::server {

inline absl::Status BadPageToken() {
  return absl::InvalidArgumentError(
      "page_token: it is not from a page of this list; pass next_page_token with the same filters");
}

template <typename Request>
class Pager {
 public:
  explicit Pager(const Request& request) : request_(request) {
    Request filters = request;
    filters.clear_page_size();
    filters.clear_page_token();
    filters_ = fmt::format("{:x}", static_cast<uint32_t>(TypedFingerprint(filters)));
  }

  // The key of the previous page's last item; empty for the first page.
  [[nodiscard]] absl::StatusOr<store::Key> After() const {
    if (request_.page_token().empty()) return store::Key();
    std::string text;
    if (!absl::WebSafeBase64Unescape(request_.page_token(), &text)) return BadPageToken();
    const std::vector<std::string> parts = absl::StrSplit(text, '\0');
    if (parts.size() != 3 || parts[0] != filters_) return BadPageToken();
    return store::Key{parts[1], parts[2]};
  }

  // One more than a page, to learn whether another follows.
  [[nodiscard]] int limit() const { return request_.page_size() + 1; }

  // Moves as many of `items` into `page` as fit, and returns the token for the rest. `more` says
  // that there are further items beyond them, and `stopped_at` where the search for them ended.
  template <typename Item, typename Page, typename KeyOf>
  std::string Fill(std::vector<Item> items, Page* page, KeyOf key_of, bool more = false,
                   const std::optional<store::Key>& stopped_at = std::nullopt) const {
    size_t bytes = 0;
    for (Item& item : items) {
      if (page->size() == request_.page_size() || bytes > kSoftReplyBytes) {
        more = true;
        break;
      }
      bytes += item.ByteSizeLong();
      *page->Add() = std::move(item);
    }
    if (!more || page->empty()) return stopped_at ? TokenAfter(*stopped_at) : "";
    return TokenAfter(key_of(*page->rbegin()));
  }

  [[nodiscard]] std::string TokenAfter(const store::Key& last) const {
    return absl::WebSafeBase64Escape(filters_ + '\0' + last.name + '\0' + last.group);
  }

 private:
  const Request& request_;
  std::string filters_;
};

}  // namespace detent::server
