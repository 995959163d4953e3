#include "tests/chaos/cluster.h"

#include <csignal>
#include <fstream>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "tests/support/attempt_log.h"
#include "tests/support/requests.h"

namespace detent::chaos {
namespace {

void AppendOutput(const Site& site, const std::string& name, const test::Process& process) {
  std::ofstream(site.folder / (name + ".log"), std::ios::app) << process.Output();
}

bool NoteIfEnded(const Site& site, const std::string& name, const test::Process& process) {
  if (process.running()) return false;
  site.notebook.AddIncident(absl::StrCat(name, " ended by itself with code ", process.Wait()));
  return true;
}

void TerminateInOrder(const Site& site, const std::string& name, const test::Process& process) {
  process.Signal(SIGTERM);
  if (!test::Eventually([&] { return !process.running(); },
                        test::kPatience + site.leases.exclusive)) {
    site.notebook.AddIncident(name + " did not end after SIGTERM");
    process.Kill();
  } else if (process.Wait() != 0) {
    site.notebook.AddIncident(absl::StrCat(name, " answered SIGTERM with code ", process.Wait()));
  }
}

}  // namespace

NodeMember::NodeMember(Site site, int number, const test::Postgres& postgres)
    : site_(std::move(site)),
      name_(absl::StrCat("node", number)),
      database_link_(postgres.port()),
      node_({.database_url = test::DatabaseUrl({database_link_.port()}, "postgres")}) {}

NodeMember::~NodeMember() { KeepOutput(); }

void NodeMember::KeepOutput() { AppendOutput(site_, name_, node_.process()); }

void NodeMember::Restart() {
  KeepOutput();
  node_.Restart();
}

void NodeMember::CheckAlive() {
  if (NoteIfEnded(site_, name_, node_.process())) Restart();
}

void NodeMember::Terminate() { TerminateInOrder(site_, name_, node_.process()); }

WorkerMember::WorkerMember(Site site, int number, std::deque<NodeMember>& nodes)
    : site_(std::move(site)), number_(number) {
  for (NodeMember& node : nodes) links_.emplace_back(node.node().port());
  Restart();
}

WorkerMember::~WorkerMember() { KeepOutput(); }

void WorkerMember::KeepOutput() {
  if (process_) AppendOutput(site_, name(), *process_);
}

void WorkerMember::Restart() {
  KeepOutput();
  names_.push_back(absl::StrCat("worker", number_, ".", names_.size() + 1));
  const std::string servers = absl::StrJoin(
      links_, ",", [](std::string* out, const test::Proxy& link) { *out += link.address(); });
  process_.emplace(std::vector<std::string>{
      CHAOS_WORKER_PATH, name(), site_.folder / (name() + ".attempts"), servers,
      absl::FormatDuration(site_.leases.plain), absl::FormatDuration(site_.leases.exclusive)});
  // Its first line says that it has connected, or that it cannot.
  process_->AwaitLog(" ");
}

void WorkerMember::CheckAlive() {
  if (NoteIfEnded(site_, name(), *process_)) Restart();
}

void WorkerMember::Terminate() { TerminateInOrder(site_, name(), *process_); }

void WorkerMember::ReadRuns(std::vector<Run>& runs) const {
  for (const std::string& process : names_) {
    for (const test::Attempt& logged :
         test::AttemptLog::Read(site_.folder / (process + ".attempts"))) {
      const v1::Fire& fire = logged.fire;
      Run run{FactsOf(fire, process)};
      run.version = std::stoi(fire.data().at("version"));
      run.start = logged.wall_start;
      if (logged.end) run.end = run.start + absl::FromChrono(*logged.end - logged.start);
      run.outcome = logged.outcome;
      runs.push_back(std::move(run));
    }
  }
}

// A small log keeps the recovery after a crash short.
Cluster::Cluster(const Site& site)
    : postgres({{"fsync", "on"}, {"shared_buffers", "256MB"}, {"max_wal_size", "128MB"}}) {
  for (int number = 1; number <= kNodes; ++number) nodes.emplace_back(site, number, postgres);
  for (NodeMember& member : nodes) member.node().AwaitReady();
  for (int number = 1; number <= kWorkers; ++number) workers.emplace_back(site, number, nodes);
}

std::vector<std::string> Cluster::NodeAddresses() {
  std::vector<std::string> addresses;
  for (NodeMember& member : nodes) addresses.push_back(member.node().address());
  return addresses;
}

}  // namespace detent::chaos
