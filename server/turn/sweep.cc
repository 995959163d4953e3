#include "server/turn/sweep.h"

#include <utility>

#include "server/turn/catalog.h"

namespace detent::server {

Sweep::Sweep(Turn& turn, std::vector<store::FinishedTrigger> found) {
  store::EraseThoseWithFires(turn.db, found);
  const std::vector<store::RowId> rows = store::LockFinishedTriggers(turn.db, found);
  // One may have finished since the draft began, and its last time must count as past.
  turn.now = InWholeMillis(store::ReadClock(turn.db.transaction()));
  Catalog catalog(turn);
  for (store::Key& key : catalog.LoadTriggers(rows)) {
    store::Key job = catalog.trigger(key)->job();
    catalog.Retire(key);
    swept_.push_back({.key = std::move(key), .job = std::move(job)});
  }
  spared_jobs_ = catalog.Save().spared;
}

// A turn that needs any row of the sweep's waits for it, and the sweep then gives way. That leaves
// new fires, and jobs whose other triggers a turn has deleted.
bool Sweep::Confirm(store::Namespace& db) {
  if (store::EraseThoseWithFires(db, swept_) > 0) return false;
  store::DeleteUnusedJobs(db, spared_jobs_);
  return true;
}

}  // namespace detent::server
