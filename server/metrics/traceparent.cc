#include "server/metrics/traceparent.h"

#include <algorithm>

namespace detent::server {
namespace {

// Version, trace id, parent id and flags.
constexpr std::string_view kShape = "xx-xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx-xxxxxxxxxxxxxxxx-xx";

bool Fits(char given, char wanted) {
  if (wanted == '-') return given == '-';
  return (given >= '0' && given <= '9') || (given >= 'a' && given <= 'f');
}

bool IsZero(std::string_view id) { return id.find_first_not_of('0') == std::string_view::npos; }

}  // namespace

std::string ParseTraceparent(std::string_view header) {
  const std::string_view known = header.substr(0, kShape.size());
  if (!std::ranges::equal(known, kShape, Fits)) return "";
  if (known.starts_with("ff") || IsZero(known.substr(3, 32)) || IsZero(known.substr(36, 16)))
    return "";
  // Later versions may add fields.
  const std::string_view rest = header.substr(kShape.size());
  if (!rest.empty() && (known.starts_with("00") || !rest.starts_with('-'))) return "";
  return "00" + std::string(known.substr(2));
}

}  // namespace detent::server
