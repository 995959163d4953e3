#include "server/adoption/handover.h"

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include <chrono>
#include <thread>

#include "absl/strings/str_join.h"
#include "server/status_macros.h"
#include "store/nodes.h"
#include "store/quartz/handover.h"
#include "store/quartz/scan.h"

namespace detent::server::adoption {
namespace {

using store::Custody;
using store::DataEncoding;

DataEncoding ChooseEncoding(store::Namespace& db, const store::Ownership& ownership) {
  if (ownership.custody == Custody::kAdopted) return ownership.encoding;
  if (const auto own = store::FindJavaEncoding(db, /*anywhere=*/false)) return *own;
  if (!ownership.java_time_zone.empty()) return ownership.encoding;
  if (const auto other = store::FindJavaEncoding(db, /*anywhere=*/true)) return *other;
  // Detent's own, or else Quartz's default.
  return store::CountJobsAndTriggers(db) > 0 ? DataEncoding::kProperties
                                             : DataEncoding::kSerialized;
}

}  // namespace

absl::StatusOr<Findings> LookAround(store::Namespace& db, const HandoverOptions& options) {
  Findings found;
  ASSIGN_OR_RETURN(found.tables, store::InspectTables(db.transaction()));
  found.neighbours = store::ListSchedulerNames(db.transaction(), found.tables);
  if (std::erase(found.neighbours, db.name()) == 0) {
    return absl::NotFoundError(fmt::format(
        "--namespace: the qrtz_ tables have no SCHED_NAME \"{}\" ({}){}; nothing was changed",
        db.name(),
        found.neighbours.empty() ? "they are empty"
                                 : "they have \"" + absl::StrJoin(found.neighbours, "\", \"") + '"',
        store::DescribeLookalikes(found.tables)));
  }
  if (store::HasDotNetRows(db)) {
    return absl::FailedPreconditionError(fmt::format(
        "namespace \"{}\" was written by Quartz.NET, and Detent reads only Java Quartz's; nothing "
        "was changed",
        db.name()));
  }
  if (found.tables.migrated && !found.tables.has_custody) {
    return absl::FailedPreconditionError(
        "the tables are those of an older Detent; upgrade its nodes, or run `detentd migrate`");
  }
  found.ownership = {.custody = Custody::kJava};
  if (found.tables.migrated) {
    found.ownership = store::LoadOwnership(db);
    if (const auto nodes = store::FindOutdatedNodes(db.transaction());
        !nodes.empty() && !options.dry_run) {
      return absl::FailedPreconditionError(
          fmt::format("node {} is an older Detent, which would fire beside Java; upgrade it first",
                      nodes.front()));
    }
  }
  found.encoding = options.encoding ? *options.encoding : ChooseEncoding(db, found.ownership);
  return found;
}

std::string DescribeEncoding(DataEncoding encoding) {
  return encoding == DataEncoding::kSerialized ? "Java-serialized (useProperties=false)"
                                               : "properties (useProperties=true)";
}

void InTurn(store::BulkTransaction& transaction, store::Namespace& db,
            const std::function<void(Turn&)>& work) {
  const NodeSettings settings{.id = "detentd-adoption"};
  transaction.PlanForBulk(false);
  const store::TurnStart start = store::LockNamespace(db, /*recovering=*/true);
  Turn turn(db, start, settings);
  work(turn);
  turn.journal.Close(start.turn, turn.now, settings.id);
  if (turn.earliest_due <= turn.now) {
    store::SendNotice(transaction,
                      {.sender = settings.id, .ns = db.name(), .due = turn.earliest_due});
  }
  transaction.PlanForBulk(true);
}

absl::Status RepeatWhileBusy(const std::function<absl::Status()>& attempt) {
  constexpr int kAttempts = 60;
  constexpr std::chrono::milliseconds kRest(700);
  for (int attempts = 1; attempts <= kAttempts; ++attempts) {
    try {
      return attempt();
    } catch (const store::DatabaseError& error) {
      if (error.kind() != store::DatabaseError::Kind::kBusy) throw;
      if (attempts == 1) spdlog::info("waiting for other transactions on Quartz's tables to end");
      std::this_thread::sleep_for(kRest);
    }
  }
  return absl::UnavailableError(
      "other transactions keep Quartz's tables locked; look for a long one in pg_stat_activity, "
      "and try again. Nothing was changed");
}

}  // namespace detent::server::adoption
