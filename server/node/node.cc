#include "server/node/node.h"

#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <random>

#include "absl/strings/str_replace.h"

namespace detent::server {
namespace {

std::string NewNodeId() {
  std::array<char, 128> host{};
  gethostname(host.data(), host.size() - 1);
  std::random_device random;
  return fmt::format("{}-{}-{:08x}", absl::StrReplaceAll(host.data(), {{" ", "-"}}), getpid(),
                     random());
}

}  // namespace

Node::Threads::Threads(Node& node)
    : keeper([&node] { return node.keeper_.RunOnce(); }),
      lookout([this, &node] { return node.lookout_.RunOnce([this] { keeper.Poke(); }); }),
      janitor([&node] { return node.janitor_.RunOnce(); }),
      turns(node.engine_, node.database_, node.settings_, node.metrics_,
            [this] { keeper.Poke(); }) {}

Node::Node(store::Database& database, absl::Duration history_retention)
    : database_(database),
      settings_{.id = NewNodeId(), .history_retention = history_retention},
      metrics_(engine_, database),
      readers_(engine_, database),
      keeper_(engine_, database, settings_.id),
      lookout_(engine_, database, settings_.id),
      janitor_(engine_, database, settings_) {
  keeper_.RunOnce();
  threads_ = std::make_unique<Threads>(*this);
}

Node::~Node() { Shutdown({}); }

void Node::Shutdown(Clock::duration grace) {
  if (!threads_) return;
  engine_.Drain(grace);
  for (Periodic* chore : {&threads_->keeper, &threads_->lookout, &threads_->janitor}) {
    chore->RequestStop();
  }
  threads_->turns.RequestStop();
  database_.CutConnections();
  threads_.reset();
  engine_.SetDatabaseStatus(absl::UnavailableError("the node has shut down; use another"));
  keeper_.CheckOut();
}

}  // namespace detent::server
