#pragma once

#include <string>
#include <string_view>

namespace detent::server {

// Returns a W3C `traceparent` header in the form of version 00. A malformed one gives an empty
// string, since the standard has a receiver go on without it.
std::string ParseTraceparent(std::string_view header);

}  // namespace detent::server
