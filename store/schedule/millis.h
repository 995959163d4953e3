// Instants and dates as plain numbers, which the searches do their arithmetic on.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>

#include "absl/time/time.h"

namespace detent::schedule {

// Milliseconds: a span, an instant since the epoch, or a local time since the local epoch.
using Millis = int64_t;

// A local date.
using Day = std::chrono::sys_days;

inline constexpr Millis kSecond = 1000;
inline constexpr Millis kMinute = 60 * kSecond;
inline constexpr Millis kHour = 60 * kMinute;
inline constexpr Millis kDay = 24 * kHour;

constexpr Day DayOf(Millis local) {
  return std::chrono::floor<std::chrono::days>(
      std::chrono::sys_time<std::chrono::milliseconds>(std::chrono::milliseconds(local)));
}

constexpr Millis MidnightOf(Day day) { return day.time_since_epoch().count() * kDay; }

constexpr Millis TimeOfDay(Millis local) { return local - MidnightOf(DayOf(local)); }

// Sunday is 0.
constexpr unsigned WeekdayOf(Day day) { return std::chrono::weekday(day).c_encoding(); }

// Nothing fires from here on.
inline constexpr Millis kEndOfTime = MidnightOf(std::chrono::year(10'000) / 1 / 1);

// `divisor` must be positive.
constexpr int64_t CeilDiv(int64_t value, int64_t divisor) {
  return (value / divisor) + (value % divisor > 0 ? 1 : 0);
}

// Both saturate just outside the times that can fire.
inline Millis FloorMillis(absl::Time time) {
  return std::clamp<Millis>(absl::ToUnixMillis(time), -1, kEndOfTime);
}
inline Millis CeilMillis(absl::Time time) {
  return FloorMillis(time + absl::Milliseconds(1) - absl::Nanoseconds(1));
}

}  // namespace detent::schedule
