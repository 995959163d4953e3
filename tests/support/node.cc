#include "tests/support/node.h"

#include <utility>

#include "tests/support/eventually.h"
#include "tests/support/programs.h"

namespace detent::test {

Node::Node(NodeOptions options) : options_(std::move(options)), api_(address()) { Launch(); }

void Node::AwaitReady() {
  process_->AwaitLog("listening on ");
  Await("the node at " + address() + " to be ready", [this] { return api_.IsServing(); });
}

void Node::Restart() {
  process_.reset();
  Launch();
  AwaitReady();
}

void Node::Launch() {
  std::vector<std::string> command = {DetentdProgram(), "--listen", address(), "--http-listen",
                                      http_port_.address()};
  if (!options_.database_url.empty()) {
    command.insert(command.end(), {"--database-url", options_.database_url});
  }
  command.insert(command.end(), options_.flags.begin(), options_.flags.end());
  process_ =
      std::make_unique<Process>(command, ProcessOptions{.environment = options_.environment});
}

}  // namespace detent::test
