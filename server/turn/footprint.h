#pragma once

#include <cstdint>
#include <exception>
#include <span>
#include <string>

#include "absl/container/flat_hash_set.h"
#include "store/key.h"
#include "store/transaction.h"

namespace detent::server {

// Thrown where a call turns out to be unfit for a draft.
struct NeedsLock : std::exception {};

// What a drafted call rests on. The draft sees one snapshot, and may commit only if the turns since
// then have left all this alone. The call then has the effect that it would have had after them.
class Footprint {
 public:
  // Throws NeedsLock if the namespace allows no drafts.
  explicit Footprint(store::Namespace& snapshot);

  // The call changes these jobs or their triggers.
  void AddJobs(std::span<const store::Key> jobs) { jobs_.insert(jobs.begin(), jobs.end()); }
  // It takes these names or gives them up.
  void AddTrigger(const store::Key& trigger) { triggers_.insert(trigger); }

  // Reads the turns that it has not yet seen, and throws NeedsLock if one has come between.
  // Conclusive only under the lock.
  void Check(store::Namespace& present);

 private:
  [[nodiscard]] bool IsInEvents(const std::string& events) const;
  [[nodiscard]] bool IsInAudit(const std::string& records) const;

  std::string surroundings_;
  int64_t last_turn_seen_;
  absl::flat_hash_set<store::Key> jobs_;
  absl::flat_hash_set<store::Key> triggers_;
};

}  // namespace detent::server
