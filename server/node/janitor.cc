#include "server/node/janitor.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <string>
#include <vector>

#include "server/node/connection_pool.h"
#include "server/node/search_pace.h"
#include "store/backfills.h"
#include "store/eras.h"
#include "store/fires.h"
#include "store/lock.h"
#include "store/trigger_search.h"
#include "store/upkeep.h"

namespace detent::server {
namespace {

constexpr std::chrono::minutes kReviewInterval(1);
// A search by name probes each.
constexpr int kErasKept = 30;

void LogFailure(std::string_view what, const store::DatabaseError& error) {
  spdlog::log(error.transient() ? spdlog::level::debug : spdlog::level::err, "could not {}: {}",
              what, error.what());
}

bool NeedsRepair(store::Namespace& db) {
  return store::HasIdleBackfill(db) || !store::FindOrphanedFires(db).empty() ||
         !store::FindJobsWithBlockedFires(db).empty() ||
         !store::FindStrandedTriggers(db, store::ReadClock(db.transaction()), 1).empty();
}

}  // namespace

Janitor::Janitor(Engine& engine, store::Database& database, const NodeSettings& node)
    : engine_(engine),
      connection_(database, kStatementPatience),
      node_(node),
      sweeper_(engine, connection_, node) {}

Periodic::Rest Janitor::RunOnce() {
  if (Clock::now() >= next_search_) next_search_ = SeekUntidy();
  if (Clock::now() >= next_review_) next_review_ = Review();
  if (Clock::now() >= next_expiry_) next_expiry_ = Expire();
  try {
    if (Clock::now() >= next_sweep_) next_sweep_ = sweeper_.RunOnce();
  } catch (const store::DatabaseError& error) {
    LogFailure("sweep finished triggers", error);
    next_sweep_ = Clock::now() + kSearchInterval;
  }
  return std::min({next_search_, next_review_, next_expiry_, next_sweep_}) - Clock::now();
}

void Janitor::Commit(std::string_view what, const std::function<void(store::Transaction&)>& chore) {
  try {
    store::Transaction transaction(connection_, store::Connection::Access::kWrite);
    chore(transaction);
    transaction.Commit();
  } catch (const store::DatabaseError& error) {
    LogFailure(what, error);
  }
}

// The searches can take long, so they run here, and a turn repeats them only if they find
// something.
Clock::time_point Janitor::SeekUntidy() {
  const Clock::time_point began = Clock::now();
  std::vector<store::UntidyNamespace> untidy;
  Commit("look for chores", [&](auto& transaction) { untidy = FindUntidyNamespaces(transaction); });
  for (const store::UntidyNamespace& ns : untidy) {
    if (!engine_.Readiness().ok()) break;
    Commit("look for stranded rows", [&](store::Transaction& transaction) {
      store::Namespace db(transaction, ns.name);
      const bool repair = NeedsRepair(db);
      if (repair || ns.has_revisions) engine_.Tidy(ns.name, repair);
    });
  }
  return began + kSearchInterval + RestAfterSearch(began);
}

Clock::time_point Janitor::Expire() {
  const Clock::time_point began = Clock::now();
  bool more = false;
  Commit("delete expired rows", [&](store::Transaction& transaction) {
    more = store::DeleteExpiredRows(transaction, node_.history_retention);
  });
  // A backlog gets half of one backend's time.
  return Clock::now() + (more ? Clock::now() - began : kSearchInterval);
}

Clock::time_point Janitor::Review() {
  Commit("delete past pauses", store::DeleteOutlivedPauses);
  Commit("drop retired indexes", store::DropRetiredIndexes);
  const absl::Duration length = node_.history_retention / kErasKept;
  std::vector<std::string> namespaces;
  Commit("look at the history's eras",
         [&](auto& transaction) { namespaces = store::FindLongEras(transaction, length); });
  for (const std::string& ns : namespaces) {
    if (!engine_.Readiness().ok()) break;
    Commit("begin an era of the history", [&](store::Transaction& transaction) {
      store::Namespace db(transaction, ns);
      store::BeginEra(db, length);
    });
  }
  return Clock::now() + kReviewInterval;
}

}  // namespace detent::server
