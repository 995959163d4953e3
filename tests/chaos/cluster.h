// The processes of a chaos run. Nodes reach PostgreSQL, and workers reach nodes, through loopback
// proxies. Each member belongs to one thread at a time.
#pragma once

#include <deque>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "tests/chaos/checker/evidence.h"
#include "tests/chaos/notebook.h"
#include "tests/support/node.h"
#include "tests/support/postgres.h"
#include "tests/support/process.h"
#include "tests/support/proxy.h"

namespace detent::chaos {

inline constexpr int kNodes = 3;
inline constexpr int kWorkers = 4;

// What every member is given.
struct Site {
  // Receives the output of each process that has ended, and the handlers' logs.
  std::filesystem::path folder;
  Leases leases;
  Notebook& notebook;
};

class NodeMember {
 public:
  NodeMember(Site site, int number, const test::Postgres& postgres);
  ~NodeMember();

  // Replaces the process, and waits until the new one is ready.
  void Restart();
  // Notes an incident, and restarts the node, if it has ended by itself.
  void CheckAlive();
  // Notes an incident unless SIGTERM ends the process in good order.
  void Terminate();

  [[nodiscard]] const std::string& name() const { return name_; }
  test::Node& node() { return node_; }
  test::Proxy& database_link() { return database_link_; }

 private:
  void KeepOutput();

  Site site_;
  std::string name_;
  test::Proxy database_link_;
  test::Node node_;
};

class WorkerMember {
 public:
  WorkerMember(Site site, int number, std::deque<NodeMember>& nodes);
  ~WorkerMember();

  // As for a node, except that Restart waits only until the worker handles signals.
  void Restart();
  void CheckAlive();
  void Terminate();

  // Adds what the handlers of all its processes have logged.
  void ReadRuns(std::vector<Run>& runs) const;

  // The present process's.
  [[nodiscard]] const std::string& name() const { return names_.back(); }
  [[nodiscard]] const test::Process& process() const { return *process_; }
  // One for each node.
  std::deque<test::Proxy>& links() { return links_; }

 private:
  void KeepOutput();

  Site site_;
  int number_;
  std::vector<std::string> names_;
  std::deque<test::Proxy> links_;
  std::optional<test::Process> process_;
};

struct Cluster {
  // Returns once all nodes are ready.
  explicit Cluster(const Site& site);

  // Direct ones, for clients.
  std::vector<std::string> NodeAddresses();

  test::Postgres postgres;
  std::deque<NodeMember> nodes;
  std::deque<WorkerMember> workers;
};

}  // namespace detent::chaos
