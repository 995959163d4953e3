// Counts of the history by period, each reading a bounded number of records.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "store/transaction.h"

namespace detent::store {

struct Tally {
  int64_t count = 0;
  // Whether `count` covers the whole period.
  bool complete = false;
};

// The earliest records of a period, by scheduled time.
struct PeriodSample {
  int64_t records = 0;
  int64_t succeeded = 0;
  int64_t failed = 0;
  int64_t missed = 0;
  int64_t skipped = 0;
  std::optional<int64_t> median_lateness_ms;
  int64_t max_lateness_ms = 0;
  // Where the sample ends.
  absl::Time reach;
  // If the sample is full, where the period's latest `tail` records begin.
  absl::Time tail_start;
};

// One for each of `starts`, of up to `limit` records. `tail` may not exceed `limit`.
std::vector<PeriodSample> SamplePeriods(Namespace& db, std::span<const absl::Time> starts,
                                        absl::Duration length, int limit, int tail);

struct Setbacks {
  Tally failed;
  Tally missed;
  Tally skipped;
};

// One for each of `starts`, from up to `limit` records of each state, however many successes lie
// between them.
std::vector<Setbacks> CountSetbacks(Namespace& db, std::span<const absl::Time> starts,
                                    absl::Duration length, int limit);

}  // namespace detent::store
