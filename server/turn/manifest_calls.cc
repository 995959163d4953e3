// The call that applies a manifest. It does the work for real, and takes it back after an error or
// a dry run, so that a dry run finds whatever the real one would.
#include <fmt/format.h>

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/strip.h"
#include "server/status_macros.h"
#include "server/turn/calls.h"
#include "server/turn/field_changes.h"
#include "server/turn/fingerprint.h"
#include "server/turn/job_plan.h"
#include "server/turn/manifest_jobs.h"
#include "server/turn/trigger_rules.h"
#include "server/turn/views.h"
#include "store/calendars.h"
#include "store/listeners.h"
#include "store/savepoint.h"

namespace detent::server {
namespace {

using store::ItemKey;
using store::Key;

// Compares a calendar or listener with the stored one.
template <typename Item>
v1::ItemChange CompareItem(const ItemKey& key, const std::optional<Item>& stored,
                           const Item& listed) {
  if (!stored) return ChangeOf(key, v1::ITEM_ACTION_CREATED);
  if (Fingerprint(*stored) == Fingerprint(listed)) return {};
  v1::ItemChange change = ChangeOf(key, v1::ITEM_ACTION_UPDATED);
  AddFieldChanges(*stored, listed, change);
  return change;
}

class ManifestApplier {
 public:
  ManifestApplier(Turn& turn, const v1::ApplyRequest& request)
      : turn_(turn), request_(request), ledger_(turn.db, request) {}

  // All that a savepoint and the journal can take back.
  absl::Status Try() {
    PutCalendars();
    // Out of the way first, since they may hold a job that is pruned or close a cycle.
    std::vector<v1::ItemChange> listener_changes = RemoveListeners();
    ASSIGN_OR_RETURN(jobs_, ApplyJobs(turn_, request_, ledger_));
    RETURN_IF_ERROR(PutListeners(std::move(listener_changes)));
    store::DeleteUnusedJobs(turn_.db, store::Distinct(former_targets_));
    PruneCalendars();
    if (request_.has_max_deletions() && ledger_.deletions() > request_.max_deletions()) {
      return absl::FailedPreconditionError(fmt::format(
          "max_deletions: {} items would be pruned, and the limit is {}; look at a dry run",
          ledger_.deletions(), request_.max_deletions()));
    }
    return absl::OkStatus();
  }

  void Finish() {
    ledger_.Save();
    for (const std::string& name : redefined_calendars_) Revise(turn_, {.calendar = name});
    WindDown(turn_, jobs_.pruned);
  }

  void ForgetCalendars() {
    for (const std::string& name : written_calendars_) turn_.calendars.Forget(name);
  }

  v1::ApplyResponse TakeResponse() { return ledger_.TakeResponse(); }

 private:
  void PutCalendars() {
    for (const v1::Calendar& calendar : request_.calendars()) {
      const ItemKey key(v1::ITEM_KIND_CALENDAR, Key{.name = std::string(calendar.name())});
      const std::string& name = key.second.name;
      v1::ItemChange change = CompareItem(key, store::LoadCalendar(turn_.db, name), calendar);
      if (change.action() == v1::ITEM_ACTION_UPDATED) {
        turn_.RequireLock();
        redefined_calendars_.push_back(name);
      }
      if (change.action() != v1::ITEM_ACTION_UNSPECIFIED) {
        store::SaveCalendar(turn_.db, calendar);
        turn_.calendars.Forget(written_calendars_.emplace_back(name));
      }
      ledger_.List({.key = key, .definition_hash = Fingerprint(calendar)}, std::move(change));
    }
  }

  // Returns whether the calendar or listener is to be deleted, and otherwise settles its account.
  template <typename Item>
  bool MayPrune(const ManifestLedger::Dropped& dropped, const std::optional<Item>& stored) {
    const ItemKey& key = dropped.item->key;
    if (!stored) {
      ledger_.Forget(key);
    } else if (!dropped.kept_because.empty()) {
      ledger_.Keep(key, dropped.kept_because);
    } else if (Fingerprint(*stored) != dropped.item->definition_hash) {
      ledger_.Keep(key, kRedefinedElsewhere);
    } else {
      return true;
    }
    return false;
  }

  void PruneCalendars() {
    for (const ManifestLedger::Dropped& dropped : ledger_.DroppedOf(v1::ITEM_KIND_CALENDAR)) {
      const ItemKey& key = dropped.item->key;
      if (!MayPrune(dropped, store::LoadCalendar(turn_.db, key.second.name))) continue;
      turn_.RequireLock();
      v1::DeleteCalendarRequest deletion;
      deletion.set_name(written_calendars_.emplace_back(key.second.name));
      const absl::Status status = Apply(turn_, deletion).status();
      status.ok() ? ledger_.Prune(key) : ledger_.Keep(key, std::string(status.message()));
    }
  }

  void RemoveListener(const v1::JobListener& stored) {
    turn_.RequireLock();
    store::DeleteListener(turn_.db, store::KeyOf(stored));
    former_targets_.push_back(store::TargetOf(stored));
  }

  // Those that are pruned or redefined. Returns the change of each listed one.
  std::vector<v1::ItemChange> RemoveListeners() {
    for (const ManifestLedger::Dropped& dropped : ledger_.DroppedOf(v1::ITEM_KIND_LISTENER)) {
      const auto stored = store::LoadListener(turn_.db, dropped.item->key.second);
      if (!MayPrune(dropped, stored)) continue;
      RemoveListener(*stored);
      ledger_.Prune(dropped.item->key);
    }
    std::vector<v1::ItemChange> changes;
    for (const v1::JobListener& listener : request_.listeners()) {
      const auto stored = store::LoadListener(turn_.db, store::KeyOf(listener));
      changes.push_back(
          CompareItem({v1::ITEM_KIND_LISTENER, store::KeyOf(listener)}, stored, listener));
      if (changes.back().action() == v1::ITEM_ACTION_UPDATED) RemoveListener(*stored);
    }
    return changes;
  }

  absl::Status PutListeners(std::vector<v1::ItemChange> changes) {
    for (int i = 0; i < request_.listeners_size(); ++i) {
      const v1::JobListener& listener = request_.listeners(i);
      v1::PutJobListenerRequest put;
      *put.mutable_listener() = listener;
      const bool unchanged = changes[i].action() == v1::ITEM_ACTION_UNSPECIFIED;
      const absl::Status status = unchanged ? absl::OkStatus() : Apply(turn_, put).status();
      if (absl::IsNotFound(status) && (jobs_.finished.contains(store::JobKeyOf(listener)) ||
                                       jobs_.finished.contains(store::TargetOf(listener)))) {
        // It went with its job.
        if (changes[i].action() == v1::ITEM_ACTION_CREATED) changes[i].Clear();
      } else if (!status.ok()) {
        return {status.code(),
                fmt::format("listeners[{}]{}", i,
                            std::string(absl::StripPrefix(status.message(), "listener")))};
      }
      ledger_.List({.key = {v1::ITEM_KIND_LISTENER, store::KeyOf(listener)},
                    .definition_hash = Fingerprint(listener)},
                   std::move(changes[i]));
    }
    return absl::OkStatus();
  }

  Turn& turn_;
  const v1::ApplyRequest& request_;
  ManifestLedger ledger_;
  AppliedJobs jobs_;
  std::vector<std::string> written_calendars_;
  std::vector<std::string> redefined_calendars_;
  std::vector<Key> former_targets_;
};

}  // namespace

absl::StatusOr<v1::ApplyResponse> Apply(Turn& turn, const v1::ApplyRequest& request) {
  ManifestApplier applier(turn, request);
  const Journal::Mark mark = turn.journal.mark();
  const size_t warnings = turn.warnings.size();
  store::Savepoint savepoint(turn.db.transaction());
  const absl::Status status = applier.Try();
  if (status.ok() && !request.dry_run()) {
    applier.Finish();
  } else {
    savepoint.Undo();
    turn.journal.Rewind(mark);
    turn.warnings.resize(warnings);
    applier.ForgetCalendars();
  }
  RETURN_IF_ERROR(status);
  return applier.TakeResponse();
}

}  // namespace detent::server
