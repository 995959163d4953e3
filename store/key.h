#pragma once

#include <fmt/format.h>

#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "store/sql.h"

namespace detent::store {

inline constexpr std::string_view kDefaultGroup = "DEFAULT";

// Names a job, a trigger or a listener within its namespace.
struct Key {
  std::string name;
  std::string group;

  auto operator<=>(const Key&) const = default;

  template <typename H>
  friend H AbslHashValue(H hash, const Key& key) {
    return H::combine(std::move(hash), key.name, key.group);
  }

  // For messages: `"billing"`, or `"billing" in group "finance"`.
  [[nodiscard]] std::string Quoted() const {
    return group == kDefaultGroup ? fmt::format("\"{}\"", name)
                                  : fmt::format(R"("{}" in group "{}")", name, group);
  }
};

inline Key ReadKey(Row& row) { return {.name = row.Text(), .group = row.Text()}; }

// Keeps the first of each key, in order.
inline std::vector<Key> Distinct(std::span<const Key> keys) {
  absl::flat_hash_set<std::pair<std::string_view, std::string_view>> seen;
  seen.reserve(keys.size());
  std::vector<Key> distinct;
  distinct.reserve(keys.size());
  for (const Key& key : keys) {
    if (seen.emplace(key.name, key.group).second) distinct.push_back(key);
  }
  return distinct;
}

template <typename Message>
Key KeyOf(const Message& message) {
  return {std::string(message.name()), std::string(message.group())};
}

template <typename Message>
Key JobKeyOf(const Message& message) {
  return {std::string(message.job_name()), std::string(message.job_group())};
}

}  // namespace detent::store
