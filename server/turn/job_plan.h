// Decides what a requested job means for the holder of its name, and ends a job's fires.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "server/turn/turn.h"
#include "store/jobs.h"

namespace detent::server {

// Without its output fields.
v1::Job DefinitionOf(const store::JobRow& stored);

// Empty if the stored job is the one requested. Data that results have changed is no difference.
std::string JobDifferences(const store::JobRow& stored, const v1::Job& requested, int64_t hash);

// The row for `requested` in the place of `stored`, which may be null. `in_use` says that that is
// durable or has a trigger with a time left.
store::JobRow Redefined(Turn& turn, const store::JobRow* stored, bool in_use,
                        const v1::Job& requested, int64_t hash);

inline constexpr char kJobDeleted[] = "the job was deleted";

// Stops the backfills of jobs that are being deleted, and cancels their pending fires. Running
// attempts finish, and are not repeated.
void WindDown(Turn& turn, std::span<const store::Key> jobs);

}  // namespace detent::server
