// Decides what a requested trigger means for the holder of its name, past or present.
#pragma once

#include <cstdint>
#include <string>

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

// `requested` is validated and names its job. Changes nothing. Errors begin with a field's path.
// With `replace`, a finished trigger with the same schedule counts as the same trigger.
absl::StatusOr<TriggerPlan> PlanTrigger(Turn& turn, const Catalog& catalog,
                                        const v1::Trigger& requested, int64_t job_hash,
                                        bool replace);

// Returns the trigger as it then is. Unless it is finished, its job must be in the catalog.
v1::Trigger ApplyPlan(Turn& turn, Catalog& catalog, TriggerPlan plan, const v1::Job& job);

}  // namespace detent::server
