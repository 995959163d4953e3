// What the parts of the checker share.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "tests/chaos/checker/checker.h"
#include "tests/chaos/checker/evidence.h"

namespace detent::chaos {

// The history keeps whole milliseconds, so its times are compared with others to within this.
inline constexpr absl::Duration kTick = absl::Milliseconds(1);

// The evidence about one job name.
struct JobCase {
  Rules rules;
  // Those that returned OK, in order.
  std::vector<const Call*> calls;
  // By fire, then attempt.
  std::vector<const Record*> attempts;
  // The records of missed and skipped times.
  std::vector<const Record*> passed;
  // By start.
  std::vector<const Run*> runs;

  // Null if the history lacks the attempt.
  [[nodiscard]] const Record* Find(const std::string& fire_id, int attempt) const;
  // Whether a call of this kind can have taken effect from `from` to `to`.
  [[nodiscard]] bool HadCall(Call::Kind kind, absl::Time from, absl::Time to) const;
};

// Whether the history took the worker's word for how the attempt ended.
inline bool IsResult(const Record& record) {
  return record.state == v1::FIRE_STATE_SUCCEEDED || record.state == v1::FIRE_STATE_FAILED ||
         record.state == v1::FIRE_STATE_DECLINED;
}

// G1: new data, deletions, manual runs and cancellations.
void CheckCalls(const JobCase& job, Findings& findings);
// G2 and G3, and what G1 and G8 say of triggers.
void CheckTimes(const JobCase& job, const Evidence& evidence, Findings& findings);
// G4 to G6.
void CheckAttempts(const JobCase& job, const Evidence& evidence, Findings& findings);
// G7.
void CheckOverlap(const JobCase& job, const Evidence& evidence, Findings& findings);

}  // namespace detent::chaos
