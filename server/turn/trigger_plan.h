// Decides what a requested trigger means for the holder of its name, past or present.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "server/turn/catalog.h"

namespace detent::server {

struct TriggerPlan {
  enum class Kind : uint8_t {
    kKeep,      // It is there as requested.
    kAdjust,    // Its schedule is the same, so it keeps its progress.
    kBegin,     // It is new, or has a new schedule.
    kFinished,  // It has already had all its times.
  };

  Kind kind = Kind::kBegin;
  store::TriggerRow trigger;
  // How a live trigger of that name differs.
  std::string differences;
  // A trigger of that name has finished.
  bool name_was_used = false;
  // It takes over the one time that its predecessor owes.
  bool continues = false;
  // For kFinished: the spent time that shows it.
  absl::Time spent;
};

// What the catalog must load for `requested`.
store::SpentQuery NameOf(const v1::Trigger& requested);

// Those of `live` that are not among `requested`.
std::vector<store::Key> Omitted(std::vector<store::Key> live,
                                const google::protobuf::RepeatedPtrField<v1::Trigger>& requested);

// Null if the name is free, or its holder is complete.
const store::TriggerRow* LiveTrigger(const Catalog& catalog, const store::Key& key);

// `requested` is validated and names its job. Changes nothing. Errors begin with a field's path.
// With `replace`, a finished trigger with the same schedule counts as the same trigger.
absl::StatusOr<TriggerPlan> PlanTrigger(Turn& turn, const Catalog& catalog,
                                        const v1::Trigger& requested, int64_t job_hash,
                                        bool replace);

// The same for a trigger of a manifest, which is applied again and again and may be an export. The
// start time may be spelt out or left out, and a schedule that has run its course stays finished.
// `listed_since` is set if the manifest's set has listed this schedule before. A kKeep or kFinished
// plan need not be applied.
absl::StatusOr<TriggerPlan> PlanListedTrigger(Turn& turn, const Catalog& catalog,
                                              const v1::Trigger& requested, int64_t job_hash,
                                              std::optional<absl::Time> listed_since);

// Returns the trigger as it then is. Unless it is finished, its job must be in the catalog.
v1::Trigger ApplyPlan(Turn& turn, Catalog& catalog, TriggerPlan plan, const v1::Job& job);

}  // namespace detent::server
