#include "store/schedule/words.h"

#include <cstddef>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "store/schedule/zone.h"

namespace detent::schedule {

std::string ListOf(const std::vector<std::string>& items) {
  if (items.size() < 2) {
    return absl::StrJoin(items, "");
  }
  return absl::StrCat(absl::StrJoin(items.begin(), items.end() - 1, ", "), " and ", items.back());
}

std::string RangesOf(const std::vector<int>& values, const std::function<std::string(int)>& name) {
  std::vector<std::string> items;
  for (size_t first = 0; first < values.size(); ++first) {
    size_t last = first;
    while (last + 1 < values.size() && values[last + 1] == values[last] + 1) {
      ++last;
    }
    items.push_back(name(values[first]));
    if (last - first >= 2) {
      absl::StrAppend(&items.back(), " to ", name(values[last]));
      first = last;
    }
  }
  return ListOf(items);
}

std::string CountOf(int64_t count, absl::string_view unit) {
  return absl::StrCat(count, " ", unit, count == 1 ? "" : "s");
}

std::string Ordinal(int number) {
  constexpr const char* kEndings[] = {"th", "st", "nd", "rd"};
  const int units = number % 10;
  return absl::StrCat(number, kEndings[units > 3 || number % 100 / 10 == 1 ? 0 : units]);
}

std::string SpanText(absl::Duration span) {
  constexpr std::pair<Millis, const char*> kUnits[] = {
      {kDay, "day"}, {kHour, "hour"}, {kMinute, "minute"}, {kSecond, "second"}, {1, "millisecond"}};
  Millis rest = absl::ToInt64Milliseconds(span);
  std::vector<std::string> parts;
  for (const auto& [length, unit] : kUnits) {
    if (rest >= length) {
      parts.push_back(CountOf(rest / length, unit));
    }
    rest %= length;
  }
  return parts.empty() ? "0 seconds" : absl::StrJoin(parts, " ");
}

std::string ClockText(Millis time_of_day) {
  return absl::FormatTime(time_of_day % kMinute == 0 ? "%H:%M" : "%H:%M:%E*S",
                          absl::FromUnixMillis(time_of_day), absl::UTCTimeZone());
}

std::string LocalText(absl::Time time, absl::TimeZone zone) {
  const Millis instant = absl::ToUnixMillis(time);
  return absl::FormatTime("%a %Y-%m-%d ", time, zone) +
         ClockText(TimeOfDay(instant + OffsetAt(zone, instant)));
}

std::string InstantText(absl::Time time, absl::TimeZone zone) {
  return LocalText(time, zone) + absl::FormatTime(" %Z", time, zone);
}

std::string Abridged(std::string text, size_t bytes) {
  if (text.size() <= bytes) {
    return text;
  }
  while (bytes > 0 && (static_cast<unsigned char>(text[bytes]) & 0xC0U) == 0x80U) {
    --bytes;
  }
  return text.replace(bytes, std::string::npos, "...");
}

std::string Capitalized(std::string text) {
  if (!text.empty()) {
    text.front() = absl::ascii_toupper(text.front());
  }
  return text;
}

}  // namespace detent::schedule
