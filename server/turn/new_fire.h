// Making attempts.
#pragma once

#include <span>

#include "detent/v1/fire.pb.h"
#include "server/turn/turn.h"
#include "store/fire_input.pb.h"
#include "store/fires.h"
#include "store/job_data.h"

namespace detent::server {

inline constexpr int kDefaultPriority = 5;

// `data` overrides entries of the job's.
store::FireInput InputFor(const v1::Job& job, const store::JobData& data);
store::FireInput InputForTrigger(const v1::Job& job, const v1::Trigger& trigger);

// Stores `input` in `fire`, with the flags that follow from it.
void SetInput(store::FireRow& fire, const store::FireInput& input);

// What cannot be read comes back without a handler.
store::FireInput ReadInput(const store::Attempt& attempt);

// The waiting first attempt of a new fire.
store::FireRow NewFire(Turn& turn, const store::Key& job, v1::FireOrigin origin,
                       absl::Time scheduled, const store::FireInput& input);

// Stores and announces attempts that wait.
void Enqueue(Turn& turn, std::span<const store::FireRow> fires);

v1::Fire MessageFor(const store::FireRow& fire, store::FireInput input);

}  // namespace detent::server
