#include "tests/chaos/faults.h"

#include <algorithm>
#include <thread>

namespace detent::chaos {
namespace {

using Effect = Fault::Effect;
using absl::Milliseconds;
using absl::Seconds;
using test::Trap;

// One fault in the making.
struct Strike {
  Cluster& cluster;
  Dice& dice;
  Fault& fault;
  absl::Duration length;
  // One of these is the victim, unless the whole cluster is.
  NodeMember* node = nullptr;
  WorkerMember* worker = nullptr;

  [[nodiscard]] const test::Process& process() const {
    return worker != nullptr ? worker->process() : node->node().process();
  }
  [[nodiscard]] std::vector<test::Proxy*> links() const {
    std::vector<test::Proxy*> links;
    if (worker != nullptr) {
      for (test::Proxy& link : worker->links()) links.push_back(&link);
    } else if (node != nullptr) {
      links.push_back(&node->database_link());
    } else {
      for (NodeMember& member : cluster.nodes) links.push_back(&member.database_link());
    }
    return links;
  }
  void Restart() const { worker != nullptr ? worker->Restart() : node->Restart(); }
};

void Kill(const Strike& strike) {
  strike.process().Kill();
  strike.fault.begin = Now();
  strike.dice.Wait(Seconds(0), Seconds(3));
  strike.Restart();
}

void Terminate(const Strike& strike) {
  strike.worker != nullptr ? strike.worker->Terminate() : strike.node->Terminate();
  strike.Restart();
}

void Freeze(const Strike& strike) {
  strike.process().Freeze();
  strike.fault.begin = Now();
  strike.dice.Wait(strike.length);
  strike.fault.end = Now();
  strike.process().Thaw();
}

void Reset(const Strike& strike) {
  for (test::Proxy* link : strike.links()) link->Cut();
}

template <void (test::Proxy::*Block)()>
void CutOff(const Strike& strike) {
  for (test::Proxy* link : strike.links()) (link->*Block)();
  strike.dice.Wait(strike.length);
  for (test::Proxy* link : strike.links()) link->Restore();
}

// Breaks the connection again and again, just before or just after the commit of a turn.
void BreakCommits(const Strike& strike) {
  test::Proxy& link = strike.node->database_link();
  do {
    link.Set({.pattern = "COMMIT",
              .when = strike.dice.Chance(0.5) ? Trap::When::kBefore : Trap::When::kAfter,
              .preceded_by = "TRIGGER_ACCESS"});
  } while (strike.dice.Wait(Milliseconds(50), Milliseconds(300)) &&
           Now() < strike.fault.begin + strike.length);
  link.Restore();
}

// Leaves the node holding the lock with its commit half sent, and delivers the rest late.
void StallCommit(const Strike& strike) {
  test::Proxy& link = strike.node->database_link();
  link.Set({.pattern = "COMMIT",
            .when = Trap::When::kWithin,
            .action = Trap::Action::kHold,
            .preceded_by = "TRIGGER_ACCESS"});
  strike.dice.Wait(strike.length);
  link.Restore();
}

void KillAllNodes(const Strike& strike) {
  for (NodeMember& member : strike.cluster.nodes) member.node().process().Kill();
  strike.dice.Wait(strike.length);
  for (NodeMember& member : strike.cluster.nodes) member.Restart();
}

void CrashDatabase(const Strike& strike) {
  strike.cluster.postgres.Crash();
  strike.dice.Wait(strike.length);
  strike.cluster.postgres.Start();
}

struct FaultKind {
  const char* name;
  Effect effect;
  // Causes the fault, and heals it.
  void (*cause)(const Strike&);
};

constexpr FaultKind kKinds[] = {
    {"kill-node", Effect::kOneNode, Kill},
    {"terminate-node", Effect::kOneNode, Terminate},
    {"freeze-node", Effect::kOneNode, Freeze},
    {"reset-node", Effect::kOneNode, Reset},
    {"black-hole-node", Effect::kOneNode, CutOff<&test::Proxy::BlackHole>},
    {"break-commits", Effect::kOneNode, BreakCommits},
    {"stall-commit", Effect::kOneNode, StallCommit},
    {"kill-all-nodes", Effect::kWholeCluster, KillAllNodes},
    {"black-hole-all-nodes", Effect::kWholeCluster, CutOff<&test::Proxy::BlackHole>},
    {"crash-database", Effect::kWholeCluster, CrashDatabase},
    {"kill-worker", Effect::kWorkerKilled, Kill},
    {"terminate-worker", Effect::kWorkerTerminated, Terminate},
    {"freeze-worker", Effect::kWorkerFrozen, Freeze},
    {"reset-worker", Effect::kWorkerReset, Reset},
    {"refuse-worker", Effect::kWorkerCutOff, CutOff<&test::Proxy::Refuse>},
    {"black-hole-worker", Effect::kWorkerCutOff, CutOff<&test::Proxy::BlackHole>},
};

// Dealing from a deck, unlike throwing dice, brings every kind up even in a short run.
using Deck = std::vector<FaultKind>;

void Cause(const FaultKind& kind, const Strike& strike, Notebook& notebook) {
  strike.fault = {.name = kind.name,
                  .effect = kind.effect,
                  .target = strike.worker != nullptr ? strike.worker->name()
                            : strike.node != nullptr ? strike.node->name()
                                                     : "",
                  .begin = Now()};
  kind.cause(strike);
  if (strike.fault.end < strike.fault.begin) strike.fault.end = Now();
  notebook.Add(strike.fault);
}

void TroubleNodes(Deck deck, Cluster& cluster, const Site& site, Dice dice) {
  const absl::Duration lease = site.leases.plain;
  for (size_t turn = 0; !deck.empty() && dice.Wait(Seconds(3), Seconds(5)); ++turn) {
    if (turn % deck.size() == 0) dice.Shuffle(deck);
    const FaultKind& kind = deck[turn % deck.size()];
    for (NodeMember& member : cluster.nodes) member.CheckAlive();
    // A fault longer than the lease shows whether the workers of that node keep their fires.
    const absl::Duration length = kind.effect == Effect::kOneNode && dice.Chance(0.15)
                                      ? lease * 1.6
                                      : dice.Between(lease * 0.05, lease * 0.5);
    Fault fault;
    Cause(kind,
          {.cluster = cluster,
           .dice = dice,
           .fault = fault,
           .length = length,
           .node = kind.effect == Effect::kOneNode ? &dice.Pick(cluster.nodes) : nullptr},
          site.notebook);
  }
}

void TroubleWorker(const Deck& deck, size_t first, WorkerMember& worker, Cluster& cluster,
                   const Site& site, Dice dice) {
  const absl::Duration lease = site.leases.plain;
  absl::Duration rest = dice.Between(lease * 0.3, lease * 2);
  for (size_t turn = first; !deck.empty() && dice.Wait(rest); ++turn) {
    worker.CheckAlive();
    // Within the lease, beyond it, or beyond the exclusive lease too.
    const absl::Duration length = dice.Chance(0.3)    ? dice.Between(lease * 0.1, lease * 0.5)
                                  : dice.Chance(0.75) ? dice.Between(lease * 1.1, lease * 1.8)
                                                      : site.leases.exclusive + lease * 0.7;
    Fault fault;
    Cause(deck[turn % deck.size()],
          {.cluster = cluster, .dice = dice, .fault = fault, .length = length, .worker = &worker},
          site.notebook);
    rest = dice.Between(lease * 2, lease * 3.5);
  }
}

}  // namespace

std::vector<std::string> FaultNames() {
  std::vector<std::string> names;
  for (const FaultKind& kind : kKinds) names.emplace_back(kind.name);
  return names;
}

void CauseFaults(const std::vector<std::string>& names, Cluster& cluster, const Site& site,
                 Dice dice) {
  Deck for_nodes;
  Deck for_workers;
  for (const FaultKind& kind : kKinds) {
    if (std::ranges::find(names, kind.name) == names.end()) continue;
    (IsOfWorker(kind.effect) ? for_workers : for_nodes).push_back(kind);
  }
  dice.Shuffle(for_workers);

  std::vector<std::jthread> threads;
  threads.push_back(site.notebook.Spawn(
      [&, own = dice.Split()] { TroubleNodes(for_nodes, cluster, site, own); }));
  for (size_t i = 0; i < cluster.workers.size(); ++i) {
    threads.push_back(site.notebook.Spawn([&, i, own = dice.Split()] {
      TroubleWorker(for_workers, i * for_workers.size() / cluster.workers.size(),
                    cluster.workers[i], cluster, site, own);
    }));
  }
}

}  // namespace detent::chaos
