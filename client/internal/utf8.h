// Protobuf refuses a whole message for one string that is not UTF-8.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace detent::internal {

// How much of an attempt's output and error the history keeps.
inline constexpr size_t kMaxReportedText = size_t{16} * 1024;

// Returns `bytes` with U+FFFD in place of whatever is not UTF-8.
std::string ToUtf8(std::string_view bytes);

inline bool IsUtf8(std::string_view bytes) { return ToUtf8(bytes) == bytes; }

// Returns the end of `bytes` as UTF-8 of at most kMaxReportedText bytes.
std::string ReportedText(std::string_view bytes);

}  // namespace detent::internal
