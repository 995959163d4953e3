// The times of day that the second, minute and hour fields of a cron expression match.
#pragma once

#include <cstdint>

#include "store/schedule/millis.h"

namespace detent::schedule {

// A set of whole seconds of the day. Times are counted from midnight.
struct ClockSet {
  // Bit n stands for the value n. None is empty.
  uint64_t hours = 1;
  uint64_t minutes = 1;
  uint64_t seconds = 1;

  [[nodiscard]] bool has_every_hour() const;

  // Returns how many members are earlier than `time`, which is from 0 to kDay.
  [[nodiscard]] int64_t CountBefore(Millis time) const;

  // Returns the member with `index` members before it, or kDay if there are too few.
  [[nodiscard]] Millis At(int64_t index) const;

  // Here a member covers its whole second. These return the first time from `time` on that is
  // covered, or is not, or kDay if the day has none.
  [[nodiscard]] Millis NextInside(Millis time) const;
  [[nodiscard]] Millis NextOutside(Millis time) const;
};

}  // namespace detent::schedule
