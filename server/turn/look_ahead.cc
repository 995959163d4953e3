#include "server/turn/look_ahead.h"

#include <algorithm>

#include "absl/random/random.h"
#include "server/turn/firing.h"

namespace detent::server {
namespace {

// A trigger is reserved once it is this near, together with all that is up to twice as far.
constexpr absl::Duration kLead = absl::Milliseconds(80);

// Other nodes make triggers due "now" all the time, and their notices may be slow to arrive.
constexpr absl::Duration kFloorMargin = absl::Seconds(1);

}  // namespace

absl::Time WakeForWaiting(absl::Time due, absl::Time now) {
  thread_local absl::BitGen random;
  return due <= now + kLead ? due : due - kLead * absl::Uniform(random, 0.5, 1.0);
}

absl::Time WakeFor(const store::Outlook& outlook, absl::Time now) {
  return std::min({outlook.first + store::kTakeOverAfter, outlook.mine, outlook.fire,
                   WakeForWaiting(outlook.waiting, now)});
}

void LookAhead(Turn& turn, Outcome& outcome, bool reserve) {
  const std::vector<store::Outlook> outlooks =
      store::LookAhead(turn.db.transaction(), outcome.lanes, turn.node.id);
  std::vector<store::Lane> imminent;
  for (size_t i = 0; i < outlooks.size(); ++i) {
    const store::Outlook& outlook = outlooks[i];
    store::Lane& lane = outcome.lanes[i];
    lane.floor = std::min(outlook.first, turn.now - kFloorMargin);
    outcome.floors[lane.handler] = lane.floor;
    outcome.wake = std::min(outcome.wake, WakeFor(outlook, turn.now));
    outcome.next_due = std::min({outcome.next_due, outlook.first, outlook.fire});
    if (outlook.waiting > turn.now && outlook.waiting <= turn.now + kLead) imminent.push_back(lane);
  }
  if (!reserve || imminent.empty()) return;
  store::Reserve(turn.db, imminent, turn.node.id, turn.now + 2 * kLead, kFiringBatch);
}

}  // namespace detent::server
