// Stored rows as the API shows them.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "detent/v1/fire.pb.h"
#include "detent/v1/trigger.pb.h"
#include "server/turn/calendar_book.h"
#include "server/turn/pause_book.h"
#include "store/fires.h"
#include "store/history.h"
#include "store/triggers.h"

namespace detent::server {

v1::FireRecord ViewOf(const store::FireRow& fire);
v1::FireRecord ViewOf(const store::HistoryRow& record);

// Pauses count even if they have not reached the trigger's row yet.
v1::Trigger ViewOf(const store::TriggerRow& trigger, const v1::Job& job, PauseBook& pauses);

// The times of a stored trigger. Fails with the reason if it cannot be read.
absl::StatusOr<schedule::Timeline> ReadTimeline(CalendarBook& calendars,
                                                const store::TriggerRow& trigger);

// Says why a trigger is paused, given the first of its layers.
std::string DescribeLayer(const v1::Pause& layer, const store::Key& job);

// `kind` is "job", "trigger" or "listener". Suggests a job or trigger with a similar name.
absl::Status NotFound(std::string_view kind, const store::Key& key, store::Namespace& db);

// Puts `prefix` before the message of an error.
absl::Status Prefixed(std::string_view prefix, const absl::Status& status);

std::string Rfc3339(absl::Time time);

}  // namespace detent::server
