#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "tests/support/api.h"
#include "tests/support/port.h"
#include "tests/support/process.h"

namespace detent::test {

struct NodeOptions {
  // Left out of the command line if empty, for --data-dir.
  std::string database_url;
  std::vector<std::string> flags;
  std::map<std::string, std::string> environment;
};

// A real detentd, on loopback ports that it keeps across restarts.
class Node {
 public:
  // Starts the process and does not wait for it.
  explicit Node(NodeOptions options);

  // Waits until the node says that it can serve.
  void AwaitReady();

  // Kills the process if it still runs, starts another and waits until that is ready.
  void Restart();

  [[nodiscard]] int port() const { return port_.number(); }
  [[nodiscard]] int http_port() const { return http_port_.number(); }
  [[nodiscard]] std::string address() const { return port_.address(); }
  [[nodiscard]] const Api& api() const { return api_; }
  [[nodiscard]] const Process& process() const { return *process_; }

 private:
  void Launch();

  NodeOptions options_;
  Port port_;
  Port http_port_;
  Api api_;
  std::unique_ptr<Process> process_;
};

}  // namespace detent::test
