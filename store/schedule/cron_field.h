// The grammar that all cron fields share: lists of values, ranges and steps.
#pragma once

#include <bitset>
#include <cstdint>
#include <span>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace detent::schedule {

// Describes one field. Its methods take upper-case text, and their errors do not name the field.
struct CronField {
  // Bit 0 stands for `min`.
  using Values = std::bitset<256>;

  absl::string_view name;
  int min = 0;
  int max = 0;
  // Of the values from `min` on.
  std::span<const absl::string_view> value_names;
  // A range may run backwards, round the end.
  bool wraps = true;
  // `max` is another way to write `min`, as in Unix's weekdays.
  bool max_is_min = false;
  // Unix lets names stand wherever numbers can, and a step be as long as the whole field.
  bool is_unix = false;

  // Reads one number or name.
  [[nodiscard]] absl::StatusOr<int> ParseValue(absl::string_view text) const;

  // Reads `*`, a value or a range, with or without a step.
  [[nodiscard]] absl::StatusOr<Values> ParseItem(absl::string_view item) const;

  // Reads items with commas between them.
  [[nodiscard]] absl::StatusOr<Values> ParseList(absl::string_view text) const;
};

}  // namespace detent::schedule
