#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "server/turn/audit_trail.h"
#include "server/turn/calendar_book.h"
#include "server/turn/footprint.h"
#include "server/turn/journal.h"
#include "server/turn/pause_book.h"
#include "server/turn/request_memory.h"
#include "store/lock.h"

namespace detent::server {

struct NodeSettings {
  // New at each start.
  std::string id;
  absl::Duration history_retention;
};

inline absl::Time InWholeMillis(absl::Time time) {
  return absl::FromUnixMillis(absl::ToUnixMillis(time));
}

// One holding of a namespace's lock, or a draft: what the steps of its transaction share. Nothing
// that a step decides leaves the node before the commit.
struct Turn {
  Turn(store::Namespace& locked, const store::TurnStart& start, const NodeSettings& settings)
      : db(locked),
        node(settings),
        now(InWholeMillis(start.now)),
        journal(db, start.turn, now),
        pauses(db, start.has_group_pauses, start.has_past_pauses),
        calendars(db),
        requests(db),
        has_listeners(start.has_listeners),
        has_revisions(start.has_revisions) {}

  void NoteDue(absl::Time due) { earliest_due = std::min(earliest_due, due); }

  // For a step that reaches beyond what a footprint covers.
  void RequireLock() const {
    if (footprint) throw NeedsLock();
  }

  store::Namespace& db;
  const NodeSettings& node;
  // The database's clock.
  absl::Time now;
  Journal journal;
  PauseBook pauses;
  CalendarBook calendars;
  RequestMemory requests;
  AuditTrail audit;
  bool has_listeners;
  bool has_revisions;
  // Set while a call is drafted.
  std::optional<Footprint> footprint;
  // Of the call that is being applied.
  std::string_view traceparent;
  // That call has done a part of its work, and is to be applied again in the next turn.
  bool call_unfinished = false;

  // The earliest time at which this turn made something due.
  absl::Time earliest_due = absl::InfiniteFuture();
  // Jobs that may now have room for something that is blocked.
  absl::flat_hash_set<store::Key> released_jobs;
  // The serials of backfills' fires of which an attempt has ended.
  std::vector<int64_t> ended_backfill_fires;
  bool ordered_stops = false;
  // Logged after the commit.
  std::vector<std::string> warnings;
};

}  // namespace detent::server
