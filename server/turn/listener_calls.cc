// The calls that store and delete job listeners.
#include <fmt/format.h>

#include "server/status_macros.h"
#include "server/turn/calls.h"
#include "server/turn/fingerprint.h"
#include "server/turn/lookup.h"
#include "store/listeners.h"

namespace detent::server {
namespace {

using store::Key;

// Follows the other listeners from the target of `added`, a level at a time.
absl::Status RefuseCycle(store::Namespace& db, const v1::JobListener& added) {
  const Key watched = store::JobKeyOf(added);
  absl::flat_hash_map<Key, Key> started_by = {{store::TargetOf(added), watched}};
  std::vector<Key> level = {store::TargetOf(added)};
  while (!level.empty() && !started_by.contains(watched)) {
    for (const v1::JobListener& next : store::LoadListenersOfJobs(db, std::exchange(level, {}))) {
      if (store::KeyOf(next) == store::KeyOf(added)) continue;
      if (started_by.emplace(store::TargetOf(next), store::JobKeyOf(next)).second) {
        level.push_back(store::TargetOf(next));
      }
    }
  }
  if (!started_by.contains(watched)) return absl::OkStatus();

  constexpr size_t kLongestShown = 1000;
  std::string cycle = watched.Quoted();
  Key job = watched;
  do {
    job = started_by.at(job);
    cycle = fmt::format("{} -> {}", job.Quoted(), cycle);
  } while (job != watched && cycle.size() < kLongestShown);
  return absl::FailedPreconditionError(fmt::format(
      "listener.target_job_name: the jobs would run each other in a cycle, {}; remove one of "
      "its listeners",
      cycle));
}

void Remove(Turn& turn, const v1::JobListener& listener, const v1::JobListener* successor) {
  store::DeleteListener(turn.db, store::KeyOf(listener));
  if (successor != nullptr) store::InsertListener(turn.db, *successor);
  const Key target = store::TargetOf(listener);
  store::DeleteUnusedJobs(turn.db, {&target, 1});
}

}  // namespace

absl::StatusOr<v1::JobListener> Apply(Turn& turn, const v1::PutJobListenerRequest& request) {
  const v1::JobListener& listener = request.listener();
  const Key key = store::KeyOf(listener);
  const std::optional<v1::JobListener> stored = store::LoadListener(turn.db, key);
  if (stored) {
    const std::string differences = Differences(*stored, listener);
    if (differences.empty()) return listener;
    if (!request.replace()) return AlreadyExists("listener " + key.Quoted(), differences);
  }
  RETURN_IF_ERROR(
      Prefixed("listener.job_name: ",
               LookUpJob(turn.db, store::JobKeyOf(listener), store::kNoInput).status()));
  RETURN_IF_ERROR(
      Prefixed("listener.target_job_name: ",
               LookUpJob(turn.db, store::TargetOf(listener), store::kNoInput).status()));
  RETURN_IF_ERROR(RefuseCycle(turn.db, listener));
  if (stored) {
    Remove(turn, *stored, &listener);
  } else {
    store::InsertListener(turn.db, listener);
  }
  turn.has_listeners = true;
  return listener;
}

absl::StatusOr<Empty> Apply(Turn& turn, const v1::DeleteJobListenerRequest& request) {
  const Key key = store::KeyOf(request);
  const std::optional<v1::JobListener> stored = store::LoadListener(turn.db, key);
  if (!stored) return NotFound("listener", key, turn.db);
  Remove(turn, *stored, nullptr);
  return Empty();
}

}  // namespace detent::server
