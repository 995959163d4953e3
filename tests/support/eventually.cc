#include "tests/support/eventually.h"

#include <algorithm>
#include <stdexcept>

#include "absl/time/clock.h"

namespace detent::test {

bool Eventually(const std::function<bool()>& condition, absl::Duration timeout) {
  constexpr absl::Duration kLongestPause = absl::Milliseconds(100);
  const absl::Time deadline = absl::Now() + timeout;
  for (absl::Duration pause = absl::Milliseconds(2); !condition();
       pause = std::min(pause * 1.5, kLongestPause)) {
    if (absl::Now() > deadline) return false;
    absl::SleepFor(pause);
  }
  return true;
}

void Await(const std::string& what, const std::function<bool()>& condition,
           absl::Duration timeout) {
  if (!Eventually(condition, timeout)) {
    throw std::runtime_error("waited " + absl::FormatDuration(timeout) + " in vain for " + what);
  }
}

}  // namespace detent::test
