// Release.
#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include <chrono>
#include <thread>
#include <utility>

#include "server/adoption/handover.h"
#include "server/adoption/recovery.h"
#include "server/adoption/report.h"
#include "server/adoption/return_plan.h"
#include "server/status_macros.h"
#include "server/turn/catalog.h"
#include "server/turn/endings.h"
#include "server/turn/membership.h"
#include "server/turn/new_fire.h"
#include "server/turn/sweep.h"
#include "server/turn/tidying.h"
#include "store/nodes.h"
#include "store/quartz/handover.h"
#include "store/trigger_search.h"

namespace detent::server::adoption {
namespace {

using store::Key;

// The group of the triggers that take the place of retries and manual runs that have not begun.
constexpr char kWaitingGroup[] = "DETENT_PENDING";
// If `release` dies, the nodes fire again after this long.
constexpr absl::Duration kDrainLease = absl::Seconds(5);

absl::Status CheckBackfills(store::Namespace& db) {
  if (store::CountUnfinishedBackfills(db) == 0) return absl::OkStatus();
  return absl::FailedPreconditionError(
      "a backfill is under way, and Quartz cannot go on with it; wait for it or cancel it. Nothing "
      "was changed");
}

// Stops the firing, and waits for the runs that workers have.
absl::Status Drain(store::Connection& connection, const HandoverOptions& options) {
  using std::chrono::steady_clock;
  const auto deadline = steady_clock::now() + absl::ToChronoMilliseconds(options.drain_timeout);
  for (size_t reported = 0;; std::this_thread::sleep_for(std::chrono::milliseconds(200))) {
    store::BulkTransaction transaction(connection, store::Connection::Access::kWrite);
    store::Namespace db(transaction, options.ns);
    size_t running = 0;
    const bool late = steady_clock::now() > deadline;
    InTurn(transaction, db, [&](Turn& turn) {
      // Without a node, nothing else would end the leases.
      if (store::ReadClusterClock(transaction).silence > kDrainLease) ExpireWorkers(turn, turn.now);
      running = store::FindRunningAttempts(db).size();
      store::SetDrain(db, store::If(running == 0 || !late, turn.now + kDrainLease));
    });
    transaction.Commit();
    if (running == 0) return absl::OkStatus();
    if (late) {
      return absl::DeadlineExceededError(fmt::format(
          "runs still going after {}: {}. Detent keeps the namespace and fires again; cancel them, "
          "or give a longer --drain-timeout",
          absl::FormatDuration(options.drain_timeout), running));
    }
    if (std::exchange(reported, running) != running)
      spdlog::info("draining; runs still going: {}", running);
  }
}

// The job's own entries are left out, so that they keep their Java types.
void AddOverrides(const store::JobData& wanted, const store::JobData& jobs,
                  store::JobData& overrides) {
  for (const auto& [key, value] : wanted) {
    if (const auto same = jobs.find(key); same == jobs.end() || same->second != value)
      overrides[key] = value;
  }
}

// Quartz knows no waiting attempts, so each becomes a trigger. Returns how many.
int HandOverWaitingFires(Turn& turn) {
  std::vector<store::FireRow> fires =
      store::LoadFires(turn.db, store::FindWaitingAttempts(turn.db));
  std::vector<store::FireRow*> pointers;
  std::vector<Key> jobs;
  for (store::FireRow& fire : fires) {
    pointers.push_back(&fire);
    jobs.push_back(fire.job);
  }
  store::LoadInputs(turn.db, pointers);
  Catalog catalog(turn);
  catalog.LoadJobs(jobs, store::kAllInput);
  std::vector<Ending> endings;
  int handed_over = 0;
  for (store::FireRow& fire : fires) {
    std::string reason = "the namespace went to Java Quartz, and the fire's job is gone";
    if (const store::JobRow* job = catalog.job(fire.job)) {
      const Key name{fmt::format("{}-{}", fire.key.fire.ToString(), fire.key.number),
                     fire.recovering ? store::kRecoveryGroup : kWaitingGroup};
      store::TriggerRow trigger =
          StandIn(name, fire.job, fire.start.value_or(turn.now), fire.priority);
      const store::FireInput input = ReadInput(fire);
      AddOverrides(input.job().data(), job->job.data(), *trigger.definition.mutable_data());
      AddOverrides(input.job().raw_data(), job->job.raw_data(),
                   *trigger.definition.mutable_raw_data());
      catalog.PutTrigger(std::move(trigger));
      reason = "handed to Java Quartz as trigger " + name.Quoted();
      ++handed_over;
    }
    endings.push_back(
        {.fire = std::move(fire), .state = v1::FIRE_STATE_CANCELLED, .reason = std::move(reason)});
  }
  EndAttempts(turn, endings);
  catalog.Save();
  return handed_over;
}

absl::Status HandBack(store::Connection& connection, const HandoverOptions& options,
                      store::Ownership ownership, const Report& printed) {
  store::BulkTransaction transaction(connection, store::Connection::Access::kWrite);
  store::Namespace db(transaction, options.ns);
  transaction.LockQuartzTables();
  if (store::LoadOwnership(db).custody == store::Custody::kJava) return absl::OkStatus();
  RETURN_IF_ERROR(CheckBackfills(db));
  if (!store::FindRunningAttempts(db).empty()) {
    throw store::DatabaseError(store::DatabaseError::Kind::kBusy, "the drain has lapsed");
  }
  int handed_over = 0;
  InTurn(transaction, db, [&](Turn& turn) {
    constexpr int kSweptAtOnce = 5000;
    handed_over = HandOverWaitingFires(turn);
    while (turn.has_revisions) ContinueRevision(turn);
    for (store::Key after;;) {
      auto finished = store::FindFinishedTriggers(turn.db, after, kSweptAtOnce);
      if (finished.empty()) break;
      after = finished.back().key;
      const Sweep sweep(turn, std::move(finished));
    }
  });
  const ReturnPlan plan = PlanReturn(db, ownership);
  spdlog::info("handing the rows back");
  store::Amend(db, plan.amendments);
  store::HandBackRows(db);
  store::MakeReadableByJava(db, ownership.encoding);
  ownership.custody = store::Custody::kJava;
  store::SaveOwnership(db, ownership);
  transaction.FitToCustody();
  transaction.Commit();
  plan.report.Print(printed);
  if (handed_over > 0)
    PrintLine(fmt::format("Waiting fires that became one-off triggers: {}.", handed_over));
  return absl::OkStatus();
}

}  // namespace

absl::Status Release(store::Connection& connection, const HandoverOptions& options) {
  std::optional<store::BulkTransaction> snapshot(std::in_place, connection,
                                                 store::Connection::Access::kReadSnapshot);
  store::Namespace db(*snapshot, options.ns);
  ASSIGN_OR_RETURN(const Findings found, LookAround(db, options));
  store::Ownership ownership = found.ownership;
  if (ownership.custody == store::Custody::kJava) {
    PrintLine(fmt::format("Namespace \"{}\" already belongs to Java Quartz.", options.ns));
    return absl::OkStatus();
  }
  ownership.encoding = found.encoding;
  if (!options.java_time_zone.empty()) ownership.java_time_zone = options.java_time_zone;
  const ReturnPlan plan = PlanReturn(db, ownership);
  PrintLine(fmt::format("Namespace \"{}\" goes to Java Quartz. Job data: {}.", options.ns,
                        DescribeEncoding(ownership.encoding)));
  plan.report.Print();
  PrintLine("");
  RETURN_IF_ERROR(CheckBackfills(db));
  snapshot.reset();
  if (options.dry_run) {
    PrintLine("This was a dry run; nothing was changed.");
    return absl::OkStatus();
  }
  RETURN_IF_ERROR(RepeatWhileBusy([&] {
    RETURN_IF_ERROR(Drain(connection, options));
    return HandBack(connection, options, ownership, plan.report);
  }));
  PrintLine(fmt::format("Namespace \"{}\" is released; Java Quartz may start.", options.ns));
  return absl::OkStatus();
}

}  // namespace detent::server::adoption
