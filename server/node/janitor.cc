#include "server/node/janitor.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <functional>
#include <utility>

#include "server/node/connection_pool.h"
#include "store/backfills.h"
#include "store/fires.h"
#include "store/lock.h"
#include "store/trigger_search.h"
#include "store/upkeep.h"

namespace detent::server {
namespace {

constexpr std::chrono::seconds kJanitorInterval(5);
constexpr std::chrono::minutes kPauseReviewInterval(1);
constexpr int kMostToSweep = 100'000;

bool IsTimeFor(Clock::time_point& next, Clock::duration interval) {
  if (Clock::now() < next) return false;
  next = Clock::now() + interval;
  return true;
}

// These searches step over every row that has died since the oldest snapshot, which can take long.
// So they run here, without the lock, and a turn looks only at what they found.
void SeekChores(Engine& engine, store::Transaction& transaction,
                const store::UntidyNamespace& untidy) {
  store::Namespace db(transaction, untidy.name);
  std::vector<store::RowId> finished;
  if (untidy.ours_to_sweep) finished = store::FindFinishedTriggers(db, kMostToSweep);
  std::ranges::sort(finished, std::greater());
  const bool repair = store::HasIdleBackfill(db) || !store::FindOrphanedFires(db).empty() ||
                      !store::FindJobsWithBlockedFires(db).empty() ||
                      !store::FindStrandedTriggers(db, store::ReadClock(transaction), 1).empty();
  if (repair || untidy.has_revisions || !finished.empty()) {
    engine.Tidy(untidy.name, std::move(finished), repair);
  }
}

}  // namespace

Janitor::Janitor(Engine& engine, store::Database& database, const NodeSettings& node)
    : engine_(engine), connection_(database, kStatementPatience), node_(node) {}

Periodic::Rest Janitor::RunOnce() {
  const Clock::time_point start = Clock::now();
  try {
    store::Transaction transaction(connection_, store::Connection::Access::kWrite);
    if (IsTimeFor(next_tidying_, kJanitorInterval)) {
      for (const auto& untidy : store::FindUntidyNamespaces(transaction, node_.id)) {
        SeekChores(engine_, transaction, untidy);
      }
    }
    if (IsTimeFor(next_pause_review_, kPauseReviewInterval))
      store::DeleteOutlivedPauses(transaction);
    const bool more = store::DeleteExpiredRows(transaction, node_.history_retention);
    transaction.Commit();
    // A backlog gets half of one backend's time.
    if (more) return Clock::now() - start;
  } catch (const store::DatabaseError& error) {
    spdlog::log(error.transient() ? spdlog::level::debug : spdlog::level::err,
                "could not delete expired rows: {}", error.what());
  }
  return kJanitorInterval;
}

}  // namespace detent::server
