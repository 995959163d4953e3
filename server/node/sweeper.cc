#include "server/node/sweeper.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <utility>

#include "server/node/search_pace.h"
#include "server/turn/sweep.h"

namespace detent::server {
namespace {

constexpr int kLargestSlice = 1000;
constexpr std::chrono::milliseconds kYield(50);
// A burst goes first, but a lasting backlog must not stop the sweep.
constexpr std::chrono::seconds kLongestYield(10);

// Returns false if a turn has come between.
bool CommitSweep(Turn& draft, std::vector<store::FinishedTrigger> found) {
  Sweep sweep(draft, std::move(found));
  if (sweep.empty()) return true;
  if (store::LockForDraft(draft.db).has_hold || !sweep.Confirm(draft.db)) return false;
  draft.db.transaction().Commit();
  return true;
}

}  // namespace

Sweeper::Sweeper(Engine& engine, store::Connection& connection, const NodeSettings& node)
    : engine_(engine), connection_(connection), node_(node) {}

Clock::time_point Sweeper::RunOnce() {
  if (Clock::now() >= next_round_) BeginPasses();
  if (passes_.empty()) return next_round_;
  const auto ready = std::ranges::find_if(passes_, [&](Pass& pass) { return !ShouldYield(pass); });
  if (ready == passes_.end()) return Clock::now() + kYield;
  Pass pass = std::move(*ready);
  passes_.erase(ready);
  if (Advance(pass)) passes_.push_back(std::move(pass));
  return Clock::now();
}

void Sweeper::BeginPasses() {
  const Clock::time_point began = Clock::now();
  next_round_ = began + kSearchInterval;
  store::Transaction transaction(connection_, store::Connection::Access::kReadSnapshot);
  for (std::string& ns : store::FindNamespacesToSweep(transaction, node_.id)) {
    if (std::ranges::count(passes_, ns, &Pass::ns) == 0) {
      passes_.push_back({.ns = std::move(ns), .slice = kLargestSlice});
    }
  }
  CountSearch(began);
}

void Sweeper::CountSearch(Clock::time_point began) { next_round_ += RestAfterSearch(began); }

bool Sweeper::ShouldYield(Pass& pass) {
  if (!engine_.FiresAreWaiting(pass.ns)) {
    pass.yielding_since.reset();
    return false;
  }
  if (!pass.yielding_since) pass.yielding_since = Clock::now();
  return Clock::now() < *pass.yielding_since + kLongestYield;
}

bool Sweeper::Advance(Pass& pass) {
  store::Transaction transaction(connection_, store::Connection::Access::kWrite);
  store::Namespace db(transaction, pass.ns);
  const std::optional<store::TurnStart> start = store::BeginDraft(db);
  if (!start) return false;
  const Clock::time_point began = Clock::now();
  std::vector<store::FinishedTrigger> found =
      store::FindFinishedTriggers(db, pass.after, pass.slice);
  CountSearch(began);
  if (found.empty()) return false;
  const store::Key last = found.back().key;
  const int count = static_cast<int>(found.size());

  bool swept = false;
  try {
    Turn draft(db, *start, node_);
    swept = CommitSweep(draft, std::move(found));
  } catch (const store::DatabaseError& error) {
    if (error.lost_connection()) throw;
    if (count == 1 && !error.transient()) {
      spdlog::error("namespace \"{}\": could not delete finished trigger {}: {}", pass.ns,
                    last.Quoted(), error.what());
    }
  }
  // Smaller slices meet fewer turns, and single out a trigger that cannot be deleted.
  if (!swept && count > 1) {
    pass.slice = count / 2;
    return true;
  }
  pass.after = last;
  return count == std::exchange(pass.slice, std::min(2 * pass.slice, kLargestSlice));
}

}  // namespace detent::server
