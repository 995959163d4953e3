// How often the chores look for work.
#pragma once

#include <chrono>

#include "server/turn/worker.h"

namespace detent::server {

inline constexpr std::chrono::seconds kSearchInterval(5);

// A search steps over every row that has died since the oldest snapshot, so it can take long. The
// next then comes that much later, and searching takes at most a tenth of the time.
inline Clock::duration RestAfterSearch(Clock::time_point began) {
  return 10 * (Clock::now() - began);
}

}  // namespace detent::server
