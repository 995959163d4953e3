#include "tests/chaos/jobs.h"

#include <cmath>

namespace detent::chaos {

using absl::Milliseconds;
using absl::Seconds;

std::vector<Profile> VariedJobs(const Leases& leases) {
  const std::vector<absl::Duration> often = {Milliseconds(500), Seconds(1)};
  const std::vector<absl::Duration> seldom = {Milliseconds(1500), Seconds(2), Seconds(3)};
  return {
      {"queue", 2, 3, seldom, {.overlap = v1::OVERLAP_QUEUE}, {{"sleep", "100ms"}}},
      {"queue-long",
       3,
       1,
       seldom,
       {.overlap = v1::OVERLAP_QUEUE, .misfire_threshold = Seconds(2)},
       {{"sleep", "1500ms"}, {"linger", "200ms"}}},
      {"queue-once",
       1,
       1,
       seldom,
       {.overlap = v1::OVERLAP_QUEUE, .at_most_once = true, .misfire_threshold = Seconds(2)},
       {{"sleep", "1s"}}},
      // Only a stop ends these, so a worker that is cut off has to end them by itself.
      {"queue-hung",
       3,
       1,
       seldom,
       {.overlap = v1::OVERLAP_QUEUE,
        .max_retries = 1,
        .timeout = Seconds(2),
        .misfire_threshold = Seconds(2)},
       {{"first_sleep", "inf"}, {"linger", "300ms"}}},
      {"skip", 2, 1, often, {.overlap = v1::OVERLAP_SKIP}, {{"sleep", "1200ms"}}},
      {"replace",
       2,
       1,
       seldom,
       {.overlap = v1::OVERLAP_REPLACE, .misfire_threshold = Seconds(2)},
       {{"sleep", "2500ms"}, {"linger", "200ms"}}},
      {"capped",
       1,
       3,
       seldom,
       {.max_concurrent_runs = 2, .misfire_threshold = Seconds(2)},
       {{"sleep", "800ms"}}},
      {"slow", 2, 1, seldom, {}, {{"sleep", absl::FormatDuration(leases.plain * 1.3)}}},
      {"once", 2, 1, often, {.at_most_once = true}, {{"sleep", "1500ms"}}},
      {"flaky", 2, 1, often, {.max_retries = 3}, {{"failures", "2"}}},
      {"failing", 1, 1, seldom, {.max_retries = 2}, {{"failures", "1000"}, {"sleep", "200ms"}}},
      // The result of the attempt that timed out arrives while the next one runs.
      {"deaf",
       1,
       1,
       seldom,
       {.max_retries = 1, .timeout = Seconds(1)},
       {{"first_sleep", "1500ms"}, {"sleep", "800ms"}, {"deaf", "yes"}}},
      {"quitter", 1, 1, {Seconds(5)}, {}, {{"give_up", "yes"}}},
  };
}

std::vector<Profile> QuickJobs(double rate) {
  const std::vector<absl::Duration> periods = {Milliseconds(100), Milliseconds(200),
                                               Milliseconds(300), Seconds(1)};
  double rate_of_one = 0;
  for (const absl::Duration period : periods) {
    rate_of_one += absl::FDivDuration(Seconds(1), period) / static_cast<double>(periods.size());
  }
  const auto copies = [&](double share) {
    return static_cast<int>(std::ceil(rate * share / rate_of_one));
  };
  return {
      {"quick", copies(0.7), 1, periods},
      {"quick-all",
       copies(0.2),
       1,
       periods,
       {.misfire = v1::MISFIRE_FIRE_ALL, .misfire_threshold = Seconds(1)}},
      {"quick-latest", copies(0.05), 1, periods, {.misfire_threshold = Seconds(1)}},
      {"quick-skip",
       copies(0.05),
       1,
       periods,
       {.misfire = v1::MISFIRE_SKIP, .misfire_threshold = Seconds(1)}},
  };
}

}  // namespace detent::chaos
