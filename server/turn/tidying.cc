#include "server/turn/tidying.h"

#include <fmt/format.h>

#include "server/turn/endings.h"
#include "server/turn/trigger_rules.h"
#include "store/enum_text.h"
#include "store/revisions.h"
#include "store/trigger_search.h"

namespace detent::server {
namespace {

constexpr int kRepairBatch = 1000;

}  // namespace

void Repair(Turn& turn) {
  std::vector<store::FireRow> orphans =
      store::LoadFires(turn.db, store::FindOrphanedFires(turn.db));
  for (const store::FireRow& fire : orphans) {
    turn.warnings.push_back(
        fmt::format("repaired fire {}, whose worker is not registered", fire.key.fire.ToString()));
  }
  LoseAttempts(turn, std::move(orphans), "its worker's registration is missing");
  for (store::Key& job : store::FindJobsWithBlockedFires(turn.db)) {
    turn.released_jobs.insert(std::move(job));
  }

  std::vector<store::TriggerRow> stranded =
      store::LoadTriggers(turn.db, store::FindStrandedTriggers(turn.db, turn.now, kRepairBatch));
  std::vector<v1::TriggerState> before;
  before.reserve(stranded.size());
  for (const store::TriggerRow& trigger : stranded) before.push_back(trigger.state);
  RefreshAndSave(turn, stranded);
  for (size_t i = 0; i < stranded.size(); ++i) {
    turn.warnings.push_back(fmt::format(
        "repaired trigger {}, which was stranded as {} and is now {}", stranded[i].key().Quoted(),
        before[i] == v1::TRIGGER_STATE_PAUSED ? "PAUSED_BLOCKED" : store::EnumText(before[i]),
        store::EnumText(stranded[i].state)));
  }
}

void ContinueRevision(Turn& turn) {
  const std::optional<store::Revision> revision = store::TakeRevision(turn.db);
  turn.has_revisions = revision.has_value();
  if (revision) Revise(turn, revision->filter, revision->after);
}

}  // namespace detent::server
