// What Java Quartz's nodes leave behind.
#pragma once

#include <cstdint>
#include <string>

#include "absl/time/time.h"
#include "server/turn/turn.h"
#include "store/triggers.h"

namespace detent::server {

// Takes every Java node for dead. As in Quartz, a run whose job requests recovery gets a trigger in
// RECOVERING_JOBS. The others are recorded as lost. Returns a summary.
std::string RecoverFromJava(Turn& turn);

// A trigger that stands in for one run, and fires however late.
store::TriggerRow StandIn(const store::Key& name, const store::Key& job, absl::Time time,
                          int32_t priority);

}  // namespace detent::server
