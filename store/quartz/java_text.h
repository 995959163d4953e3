// Java's strings, numbers and booleans as text.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "store/quartz/java_stream.h"

namespace detent::store::java {

// `text` must be UTF-8.
std::string ToModifiedUtf8(std::string_view text);

// What toString() gives for a String, a boxed primitive, a BigInteger or a BigDecimal, in UTF-8.
// Empty for anything else, and for a string that is not Unicode, such as half of a pair.
std::optional<std::string> TextOf(const Node& node);

// The bytes that give the boxed primitive `box` exactly the text `text`, if any do.
std::optional<std::string> PrimitiveFor(const Node& box, std::string_view text);

}  // namespace detent::store::java
