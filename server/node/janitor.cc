#include "server/node/janitor.h"

#include <spdlog/spdlog.h>

#include "server/node/connection_pool.h"
#include "store/upkeep.h"

namespace detent::server {
namespace {

constexpr std::chrono::seconds kInterval(5);
constexpr std::chrono::minutes kPauseReviewInterval(1);

bool IsTimeFor(Clock::time_point& next, Clock::duration interval) {
  if (Clock::now() < next) return false;
  next = Clock::now() + interval;
  return true;
}

}  // namespace

Janitor::Janitor(Engine& engine, store::Database& database, absl::Duration history_retention)
    : engine_(engine),
      connection_(database, kStatementPatience),
      history_retention_(history_retention) {}

Periodic::Rest Janitor::RunOnce() {
  const Clock::time_point start = Clock::now();
  try {
    store::Transaction transaction(connection_, store::Connection::Access::kWrite);
    if (IsTimeFor(next_tidying_, kInterval)) {
      for (const std::string& ns : store::FindUntidyNamespaces(transaction)) engine_.Tidy(ns);
    }
    if (IsTimeFor(next_pause_review_, kPauseReviewInterval))
      store::DeleteOutlivedPauses(transaction);
    const bool more = store::DeleteExpiredRows(transaction, history_retention_);
    transaction.Commit();
    // A backlog gets half of one backend's time.
    if (more) return Clock::now() - start;
  } catch (const store::DatabaseError& error) {
    spdlog::log(error.transient() ? spdlog::level::debug : spdlog::level::err,
                "could not delete expired rows: {}", error.what());
  }
  return kInterval;
}

}  // namespace detent::server
