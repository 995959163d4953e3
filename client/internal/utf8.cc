#include "client/internal/utf8.h"

#include <nlohmann/json.hpp>

namespace detent::internal {
namespace {

// Returns at most the last kMaxReportedText bytes, without beginning inside a character.
std::string_view Tail(std::string_view text) {
  if (text.size() <= kMaxReportedText) return text;
  text.remove_prefix(text.size() - kMaxReportedText);
  for (int i = 0; i < 3 && (static_cast<unsigned char>(text.front()) & 0xC0U) == 0x80U; ++i) {
    text.remove_prefix(1);
  }
  return text;
}

}  // namespace

std::string ToUtf8(std::string_view bytes) {
  using nlohmann::json;
  return json::parse(json(bytes).dump(-1, ' ', false, json::error_handler_t::replace));
}

std::string ReportedText(std::string_view bytes) {
  // Cut twice, since U+FFFD is longer than the byte that it replaces.
  return std::string(Tail(ToUtf8(Tail(bytes))));
}

}  // namespace detent::internal
