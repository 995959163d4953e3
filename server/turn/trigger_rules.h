// How a stored trigger's state follows from its schedule, its calendar and the pauses over it.
// These functions change the row in memory and write to the journal; the caller saves the row.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "server/turn/turn.h"
#include "store/jobs.h"
#include "store/schedule/timeline.h"
#include "store/trigger_search.h"
#include "store/triggers.h"

namespace detent::server {

// What moving a trigger along needs.
struct Course {
  schedule::Timeline timeline;
  std::vector<store::PastPauseRow> past_pauses;
};

// Fails with the reason if the trigger cannot be read.
absl::StatusOr<schedule::Timeline> TimelineOf(Turn& turn, const store::TriggerRow& trigger);

// Brings the trigger up to date. Returns its course if it is then waiting. `job` may be null.
std::optional<Course> Refresh(Turn& turn, store::TriggerRow& trigger, const store::JobRow* job);

// Finds the trigger's next time anew, because its calendar has changed.
void Recompute(Turn& turn, store::TriggerRow& trigger);

// The present, less the delay that the trigger is meant to have.
absl::Time UndelayedNow(const Turn& turn, const store::TriggerRow& trigger, const Course& course);

// Applies the misfire rule to a due trigger. Returns whether its next time is now to be fired.
bool SettleLateness(Turn& turn, store::TriggerRow& trigger, Course& course);

// To be called once the trigger's progress has moved: it waits for its next time, or is complete.
void AwaitNextTime(Turn& turn, store::TriggerRow& trigger, const Course& course);

void PutInError(Turn& turn, store::TriggerRow& trigger, const std::string& reason);

// Refreshes and saves stored triggers.
void RefreshAndSave(Turn& turn, std::span<store::TriggerRow> triggers);

// Refreshes a batch of the triggers that match `filter`, and leaves the rest to later turns.
void Revise(Turn& turn, const store::TriggerFilter& filter, const store::Key& after = {});

std::vector<store::Key> JobsOf(std::span<const store::TriggerRow> triggers);

// Null if it is not there.
inline const store::JobRow* Find(const store::Jobs& jobs, const store::Key& key) {
  const auto found = jobs.find(key);
  return found == jobs.end() ? nullptr : &found->second;
}

}  // namespace detent::server
