#pragma once

#include <functional>
#include <string>

#include "absl/time/time.h"

namespace detent::test {

// How long a test waits for something that is bound to happen. It is long so that a busy machine
// fails no test.
inline constexpr absl::Duration kPatience = absl::Seconds(60);

// Polls until `condition` holds. Returns false if it did not within `timeout`.
[[nodiscard]] bool Eventually(const std::function<bool()>& condition,
                              absl::Duration timeout = kPatience);

// The same, but throws std::runtime_error, naming `what`, on a timeout.
void Await(const std::string& what, const std::function<bool()>& condition,
           absl::Duration timeout = kPatience);

}  // namespace detent::test
