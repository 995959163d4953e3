#include "server/adoption/hold.h"

#include <fmt/format.h>

#include "server/adoption/recovery.h"
#include "store/quartz/ownership.h"

namespace detent::server {

Hold ReviewHold(Turn& turn) {
  store::Ownership ownership = store::LoadOwnership(turn.db);
  if (ownership.java_node_until && store::EndYield(turn.db)) {
    turn.warnings.push_back(
        fmt::format("Java Quartz node \"{}\" has stopped checking in, so Detent fires again; {}",
                    ownership.java_node, RecoverFromJava(turn)));
    ownership.java_node.clear();
  }
  const std::string why = store::WhyNotFiring(turn.db.name(), ownership);
  if (ownership.custody != store::Custody::kJava) return {.halts = !why.empty()};
  return {.halts = true, .refusal = absl::FailedPreconditionError(why)};
}

}  // namespace detent::server
