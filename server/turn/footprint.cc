#include "server/turn/footprint.h"

#include <algorithm>
#include <vector>

#include "detent/v1/scheduler.pb.h"
#include "store/audit.h"
#include "store/events.h"
#include "store/surroundings.h"

namespace detent::server {

Footprint::Footprint(store::Namespace& snapshot)
    : surroundings_(store::DigestSurroundings(snapshot)),
      last_turn_seen_(store::LoadKeptTurns(snapshot).latest) {
  if (surroundings_.empty()) throw NeedsLock();
}

void Footprint::Check(store::Namespace& present) {
  if (store::DigestSurroundings(present) != surroundings_) throw NeedsLock();
  // Without the lock there may always be one more.
  const int64_t latest = store::LoadKeptTurns(present).latest;
  while (last_turn_seen_ < latest) {
    const std::vector<store::TurnRecord> turns = store::LoadTurns(present, last_turn_seen_ + 1);
    if (turns.empty()) throw NeedsLock();
    const std::vector<std::string> audit = store::LoadAuditOf(present, turns);
    for (size_t i = 0; i < turns.size(); ++i) {
      if (IsInEvents(turns[i].events) || IsInAudit(audit[i])) throw NeedsLock();
    }
    last_turn_seen_ = turns.back().turn;
  }
}

bool Footprint::IsInEvents(const std::string& events) const {
  const auto is_ours = [this](const auto& subject) {
    return jobs_.contains(store::JobKeyOf(subject)) ||
           triggers_.contains({subject.trigger_name(), subject.trigger_group()});
  };
  v1::WatchFiredResponse turn;
  return !turn.ParseFromString(events) ||
         std::ranges::any_of(turn.events(), [&](const v1::Event& event) {
           return event.has_fire() ? is_ours(event.fire()) : is_ours(event.trigger());
         });
}

// A change to a job alone has no event.
bool Footprint::IsInAudit(const std::string& records) const {
  v1::ListAuditRecordsResponse turn;
  if (!turn.ParseFromString(records)) return true;
  for (const v1::AuditRecord& record : turn.records()) {
    for (const v1::AuditSubject& subject : record.subjects()) {
      if (subject.kind() == v1::SUBJECT_KIND_JOB && jobs_.contains(store::KeyOf(subject)))
        return true;
    }
  }
  return false;
}

}  // namespace detent::server
