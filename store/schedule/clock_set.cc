#include "store/schedule/clock_set.h"

#include <algorithm>
#include <bit>
#include <cstdint>

#include "store/schedule/millis.h"

namespace detent::schedule {
namespace {

bool Has(uint64_t bits, int64_t value) { return ((bits >> value) & 1U) != 0; }

int64_t Size(uint64_t bits) { return std::popcount(bits); }

int64_t CountBelow(uint64_t bits, int64_t value) {
  return Size(bits & ((uint64_t{1} << value) - 1));
}

int64_t Select(uint64_t bits, int64_t index) {
  for (; index > 0; --index) {
    bits &= bits - 1;
  }
  return std::countr_zero(bits);
}

}  // namespace

bool ClockSet::has_every_hour() const { return Size(hours) == 24; }

int64_t ClockSet::CountBefore(Millis time) const {
  const int64_t whole = CeilDiv(time, kSecond);
  const int64_t hour = whole / 3600;
  const int64_t minute = whole / 60 % 60;
  int64_t whole_minutes = CountBelow(hours, hour) * Size(minutes);
  int64_t in_this_minute = 0;
  if (Has(hours, hour)) {
    whole_minutes += CountBelow(minutes, minute);
    in_this_minute = Has(minutes, minute) ? CountBelow(seconds, whole % 60) : 0;
  }
  return (whole_minutes * Size(seconds)) + in_this_minute;
}

Millis ClockSet::At(int64_t index) const {
  const int64_t per_minute = Size(seconds);
  const int64_t per_hour = per_minute * Size(minutes);
  if (index >= per_hour * Size(hours)) {
    return kDay;
  }
  return (Select(hours, index / per_hour) * kHour) +
         (Select(minutes, index % per_hour / per_minute) * kMinute) +
         (Select(seconds, index % per_minute) * kSecond);
}

Millis ClockSet::NextInside(Millis time) const {
  return std::max(time, At(CountBefore(time - (time % kSecond))));
}

Millis ClockSet::NextOutside(Millis time) const {
  while (time < kDay) {
    const int64_t hour = time / kHour;
    const int64_t minute = time / kMinute % 60;
    const int64_t second = time / kSecond % 60;
    if (!Has(hours, hour) || !Has(minutes, minute) || !Has(seconds, second)) {
      break;
    }
    if (Size(seconds) < 60) {
      time = ((time / kSecond) + std::countr_one(seconds >> second)) * kSecond;
    } else {
      time = ((time / kMinute) + std::countr_one(minutes >> minute)) * kMinute;
    }
  }
  return time;
}

}  // namespace detent::schedule
