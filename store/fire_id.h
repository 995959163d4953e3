#pragma once

#include <fmt/format.h>

#include <charconv>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>

#include "absl/time/time.h"

namespace detent::store {

// Identifies a fire within its namespace. It holds the scheduled time, so that the index which
// orders the history also finds a fire by its id.
struct FireId {
  absl::Time scheduled;
  int64_t serial = 0;

  [[nodiscard]] std::string ToString() const {
    return fmt::format("{:x}-{:x}", absl::ToUnixMillis(scheduled), serial);
  }

  static std::optional<FireId> Parse(std::string_view text) {
    const char* const begin = std::to_address(text.begin());
    const char* const end = begin + text.size();
    int64_t millis = 0;
    int64_t serial = 0;
    const auto first = std::from_chars(begin, end, millis, 16);
    if (first.ec != std::errc() || first.ptr == end || *first.ptr != '-') return std::nullopt;
    const auto second = std::from_chars(first.ptr + 1, end, serial, 16);
    if (second.ec != std::errc() || second.ptr != end) return std::nullopt;
    return FireId{.scheduled = absl::FromUnixMillis(millis), .serial = serial};
  }
};

// Identifies an attempt. They sort by scheduled time, then fire, then number.
struct AttemptKey {
  FireId fire;
  int32_t number = 0;

  [[nodiscard]] auto Fields() const {
    return std::tuple(absl::ToUnixMillis(fire.scheduled), fire.serial, number);
  }
  bool operator==(const AttemptKey& other) const { return Fields() == other.Fields(); }
  auto operator<=>(const AttemptKey& other) const { return Fields() <=> other.Fields(); }

  template <typename H>
  friend H AbslHashValue(H hash, const AttemptKey& key) {
    return H::combine(std::move(hash), key.fire.serial, key.number);
  }

  // QRTZ_FIRED_TRIGGERS.ENTRY_ID.
  [[nodiscard]] std::string EntryId() const {
    return fmt::format("{}/{}", fire.ToString(), number);
  }

  // From a message with `fire_id` and `attempt`.
  template <typename Message>
  static std::optional<AttemptKey> Of(const Message& message) {
    const std::optional<FireId> fire = FireId::Parse(message.fire_id());
    if (!fire) return std::nullopt;
    return AttemptKey{.fire = *fire, .number = message.attempt()};
  }
};

}  // namespace detent::store
