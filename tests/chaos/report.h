#pragma once

#include <filesystem>
#include <string>

#include "absl/time/time.h"
#include "tests/chaos/checker/checker.h"
#include "tests/chaos/checker/evidence.h"

namespace detent::chaos {

// The run's figures, and the first cases of each violation.
std::string Report(const Evidence& evidence, const Findings& findings, absl::Duration length);

// What the run lacked to prove anything, or the empty string.
std::string Idleness(const Evidence& evidence, absl::Duration length, int rate);

// Writes the evidence and all violations as text, one file for each kind.
void WriteOut(const Evidence& evidence, const Findings& findings,
              const std::filesystem::path& folder);

}  // namespace detent::chaos
