// Checks the guarantees G1 to G8 against the evidence of a run. It uses no code of the server.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "tests/chaos/checker/evidence.h"

namespace detent::chaos {

struct Findings {
  // For each rule that was broken, such as "G2 fired twice", the cases.
  std::map<std::string, std::vector<std::string>> violations;
  // A handler that is frozen past its exclusive lease runs on when it is thawed, until its worker
  // has told it to stop. No scheduler can prevent that. These are the lengths of such overlaps.
  std::vector<absl::Duration> overlaps_on_waking;

  void Add(const std::string& rule, std::string what) {
    violations[rule].push_back(std::move(what));
  }
};

// How long a thawed handler may take to stop before its overlap is a violation.
inline constexpr absl::Duration kWakingTime = absl::Seconds(2);

Findings Check(const Evidence& evidence);

}  // namespace detent::chaos
