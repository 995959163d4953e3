#include "server/node/lookout.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <utility>

#include "server/node/connection_pool.h"
#include "store/lock.h"
#include "store/nodes.h"

namespace detent::server {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds kPollInterval(500);
constexpr milliseconds kPollIntervalWithoutNotices(100);
// Polls that ignore the lanes' floors take at most one part in this many of the time.
constexpr int kDeepPollShare = 50;

}  // namespace

Lookout::Lookout(Engine& engine, store::Database& database, std::string node)
    : engine_(engine), connection_(database, kStatementPatience), node_(std::move(node)) {}

Periodic::Rest Lookout::RunOnce(const std::function<void()>& on_stops) {
  try {
    if (Clock::now() >= next_poll_) {
      Poll();
      next_poll_ =
          Clock::now() + (connection_.pooled() ? kPollIntervalWithoutNotices : kPollInterval);
    }
    const auto wait = std::chrono::ceil<milliseconds>(next_poll_ - Clock::now());
    for (const store::Notice& notice :
         store::AwaitNotices(connection_, std::max(wait, milliseconds(1)))) {
      if (notice.sender == node_) continue;
      notice.due ? engine_.NoteDue(notice.ns, *notice.due) : on_stops();
    }
    return {};
  } catch (const store::DatabaseError& error) {
    spdlog::debug("could not look for due triggers: {}", error.what());
    return kPollIntervalWithoutNotices;
  }
}

void Lookout::Poll() {
  std::vector<store::Lane> lanes = engine_.Lanes();
  if (lanes.empty()) return;
  const Clock::time_point start = Clock::now();
  const bool deep = start >= next_deep_poll_;
  if (deep) {
    for (store::Lane& lane : lanes) lane.floor = absl::UnixEpoch();
  }
  store::Transaction transaction(connection_, store::Connection::Access::kReadSnapshot);
  const ClockReading clock{.database = store::ReadClock(transaction), .steady = Clock::now()};
  const std::vector<store::Outlook> outlooks = store::LookAhead(transaction, lanes, node_);
  for (size_t i = 0; i < lanes.size(); ++i) engine_.Foresee(lanes[i], outlooks[i], clock);
  if (deep) next_deep_poll_ = start + kDeepPollShare * (Clock::now() - clock.steady);
}

}  // namespace detent::server
