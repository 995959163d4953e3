// Finds time zones by name, and relates instants to local times.
#pragma once

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "store/schedule/millis.h"

namespace detent::schedule {

struct NamedZone {
  // In its proper spelling.
  std::string name;
  absl::TimeZone zone;
};

// Java knows some zones by three letters, and its `BST` is Bangladesh. They are a trap in a new
// schedule, but a database that Quartz wrote may hold them.
enum class JavaAbbreviations : uint8_t { kRefuse, kAccept };

// Takes an IANA name in any letter case, or an offset such as `GMT+02:00`. Empty is UTC. Anything
// else, such as a file path, is InvalidArgument. Safe from any thread.
absl::StatusOr<NamedZone> FindZone(absl::string_view name,
                                   JavaAbbreviations abbreviations = JavaAbbreviations::kRefuse);

// Returns local time less UTC.
Millis OffsetAt(absl::TimeZone zone, Millis instant);

// Returns the first instant after `from` that has another offset, or `limit` if that is earlier.
// `limit` is at most a day later, since it is assumed that no zone changes twice in a day.
Millis SteadyUntil(absl::TimeZone zone, Millis from, Millis limit);

// Where a local time lies among the instants.
struct Placement {
  enum class Kind : uint8_t { kUnique, kSkipped, kRepeated };

  Kind kind;
  // Its first occurrence. A skipped time moves later by the gap.
  Millis instant;
  // The instant of the clock change that skips or repeats it.
  Millis change;
};

Placement Place(absl::TimeZone zone, Millis local);

}  // namespace detent::schedule
