#pragma once

#include <utf8.h>

#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/ascii.h"

namespace detent::test {

inline void Require(bool holds, const std::string& what) {
  if (holds) return;
  std::cerr << "expected: " << what << '\n';
  std::abort();
}

// Whatever the input, a refusal is one short line of text.
inline void RequireReadableRefusal(const absl::Status& status) {
  constexpr size_t kLongestMessage = 2000;
  const std::string message(status.message());
  Require(absl::IsInvalidArgument(status) && !message.empty() && message.size() < kLongestMessage &&
              utf8::is_valid(message.begin(), message.end()) &&
              std::ranges::none_of(message, absl::ascii_iscntrl),
          "a readable refusal, not " + status.ToString());
}

}  // namespace detent::test
