#include "server/node/keeper.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <utility>

#include "store/nodes.h"
#include "store/schedule/proto_time.h"

namespace detent::server {
namespace {

using store::DatabaseError;
using Pulse = Engine::Pulse;

constexpr std::chrono::milliseconds kInterval(500);
constexpr std::chrono::milliseconds kIntervalWhileDown(250);
constexpr std::chrono::seconds kPatience(4);
constexpr std::chrono::seconds kFullCheckInInterval(5);
constexpr std::chrono::minutes kReminderInterval(1);
// If no node has checked in for this long, no worker could renew its lease either.
constexpr absl::Duration kOutage = absl::Milliseconds(1500);
constexpr absl::Duration kDeadNodeGrace = absl::Milliseconds(7500);

struct Renewal {
  std::vector<Pulse> renewed;
  std::vector<WorkerPtr> ended;
};

Renewal Renew(store::Transaction& transaction, std::span<const Pulse> pulses) {
  const Clock::time_point now = Clock::now();
  std::vector<store::Claim> claims;
  std::vector<absl::Duration> ages;
  for (const Pulse& pulse : pulses) {
    if (!pulse.fresh) continue;
    claims.push_back(pulse.claim);
    ages.push_back(absl::FromChrono(now - pulse.heard));
  }
  using Claims = std::set<store::Claim>;
  const auto as_set = [](const auto& list) { return Claims(list.begin(), list.end()); };
  const Claims renewed = as_set(store::RenewLeases(transaction, claims, ages));

  Renewal renewal;
  claims.clear();
  for (const Pulse& pulse : pulses) {
    if (renewed.contains(pulse.claim)) {
      renewal.renewed.push_back(pulse);
    } else if (pulse.fresh ||
               absl::FromChrono(now - pulse.heard) > FromProto(pulse.worker->hello.lease())) {
      claims.push_back(pulse.claim);
    }
  }
  const Claims ended = as_set(store::FindEndedClaims(transaction, claims));
  for (const Pulse& pulse : pulses) {
    if (ended.contains(pulse.claim)) renewal.ended.push_back(pulse.worker);
  }
  return renewal;
}

}  // namespace

Keeper::Keeper(Engine& engine, store::Database& database, std::string node)
    : engine_(engine),
      database_(database),
      connection_(database, kPatience, store::Database::Hosts::kAny),
      node_(std::move(node)) {}

Periodic::Rest Keeper::RunOnce() {
  engine_.ShedCalls();
  // A connection that merely broke is no outage, so it gets a second try.
  for (bool last_try = down_;; last_try = true) {
    try {
      Tick();
      if (std::exchange(down_, false)) spdlog::info("the database is back");
      engine_.SetDatabaseStatus(absl::OkStatus());
      return kInterval;
    } catch (const DatabaseError& error) {
      if (error.kind() == DatabaseError::Kind::kBusy) return kIntervalWhileDown;
      if (!last_try && error.kind() == DatabaseError::Kind::kUnreachable) continue;
      if (!std::exchange(down_, true))
        spdlog::error("the database is unavailable: {}", error.what());
      engine_.SetDatabaseStatus(
          absl::UnavailableError(std::string("the database is unavailable: ") + error.what()));
      database_.PreferNextHost();
      database_.CutConnections();
      return kIntervalWhileDown;
    }
  }
}

void Keeper::Tick() {
  const std::vector<Pulse> pulses = engine_.Pulses();
  store::Transaction transaction(connection_, store::Connection::Access::kWrite);
  const store::ClusterClock clock = store::ReadClusterClock(transaction);
  const bool after_outage = clock.silence > kOutage;
  if (after_outage) {
    store::RestartAllLeases(transaction);
    store::RestartJavaDeadlines(transaction);
  }
  const std::string default_namespace = store::kDefaultNamespace;
  store::CheckIn(transaction, node_, {&default_namespace, 1}, absl::FromChrono(kInterval));
  CheckInElsewhere(transaction, pulses);
  WatchForJava(transaction);

  const Renewal renewal = Renew(transaction, pulses);
  std::vector<std::string> ids;
  std::multimap<std::string, WorkerPtr> workers;
  for (const Pulse& pulse : pulses) {
    ids.push_back(pulse.claim.worker_id);
    workers.emplace(pulse.claim.worker_id, pulse.worker);
  }
  const std::vector<store::StopOrder> stops = store::FindStopOrders(transaction, ids);
  std::vector<std::string> lapsed;
  if (!after_outage) lapsed = store::FindNamespacesWithLapsedLeases(transaction, clock.now);
  transaction.Commit();
  connection_.PreferThisHost();

  for (const store::StopOrder& order : stops) {
    const auto [first, last] = workers.equal_range(order.worker_id);
    for (auto worker = first; worker != last; ++worker) engine_.OrderStop(worker->second, order);
  }
  engine_.ConfirmRenewals(renewal.renewed);
  for (const WorkerPtr& worker : renewal.ended) engine_.EndClaim(worker);
  // By this tick's clock: if the turn comes only after an outage, those leases have a fresh term.
  for (const std::string& ns : lapsed) engine_.ExpireLeases(ns, clock.now);
}

void Keeper::CheckInElsewhere(store::Transaction& transaction, std::span<const Pulse> pulses) {
  if (Clock::now() >= next_full_check_in_) {
    next_full_check_in_ = Clock::now() + kFullCheckInInterval;
    checked_in_ = {store::kDefaultNamespace};
    for (const std::string& node : store::RemoveDeadNodes(transaction, kDeadNodeGrace)) {
      spdlog::warn("node {} has stopped checking in, and is taken for dead", node);
    }
  }
  std::vector<std::string> namespaces;
  for (const Pulse& pulse : pulses) {
    if (checked_in_.insert(pulse.claim.ns).second) namespaces.push_back(pulse.claim.ns);
  }
  store::CheckIn(transaction, node_, namespaces, absl::FromChrono(kFullCheckInInterval));
}

void Keeper::WatchForJava(store::Transaction& transaction) {
  std::vector<store::JavaCheckIn> java_nodes = store::FindUnnoticedJavaNodes(transaction);
  for (const store::JavaCheckIn& now : java_nodes) {
    const bool has_changed =
        std::ranges::any_of(java_nodes_, [&](const store::JavaCheckIn& before) {
          return before.ns == now.ns && before.node == now.node && before.time != now.time;
        });
    if (has_changed) store::YieldTo(transaction, now);
  }
  java_nodes_ = std::move(java_nodes);

  if (Clock::now() >= next_reminder_) {
    next_reminder_ = Clock::now() + kReminderInterval;
    yielded_.clear();
  }
  const std::vector<std::string> yielded = store::FindYieldedNamespaces(transaction);
  for (const std::string& ns : yielded) {
    store::Namespace db(transaction, ns);
    if (!yielded_.contains(ns)) spdlog::error("{}", store::WhyNotFiring(db));
  }
  yielded_ = {yielded.begin(), yielded.end()};
}

void Keeper::CheckOut() {
  if (down_) return;
  try {
    store::Transaction transaction(connection_, store::Connection::Access::kWrite);
    store::CheckOut(transaction, node_);
    transaction.Commit();
  } catch (const DatabaseError& error) {
    spdlog::warn("could not check out: {}", error.what());
  }
}

}  // namespace detent::server
