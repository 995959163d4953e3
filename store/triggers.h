// QRTZ_TRIGGERS and its detail tables: reading and writing whole triggers.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "detent/v1/trigger.pb.h"
#include "store/key.h"
#include "store/schedule/progress.h"
#include "store/transaction.h"

namespace detent::store {

struct TriggerRow {
  // Empty until it is stored.
  std::optional<RowId> row;
  // With its job, handler and start time, and without the other output fields.
  v1::Trigger definition;
  std::optional<int64_t> schedule_hash;
  std::optional<int64_t> definition_hash;
  // Of the call that made it. No part of its definition.
  std::string traceparent;

  v1::TriggerState state = v1::TRIGGER_STATE_WAITING;
  schedule::Progress progress;
  std::optional<absl::Time> previous;
  // The next time is due this much later.
  absl::Duration delay;
  std::optional<v1::Pause> own_pause;
  std::string error_reason;
  // The node that has reserved it.
  std::string acquired_by;

  // The stored data, if it is Java-serialized. Writing keeps its types.
  std::string java_data;
  // Why the stored rows make no trigger, if so.
  std::string unreadable;
  // Set when a misfire rule has changed the start time or repeat count in `definition`.
  bool restarted = false;

  [[nodiscard]] Key key() const { return KeyOf(definition); }
  [[nodiscard]] Key job() const { return JobKeyOf(definition); }
  [[nodiscard]] absl::Time due() const {
    return progress.next.value_or(absl::InfiniteFuture()) + delay;
  }
};

// In the order of `rows`.
std::vector<TriggerRow> LoadTriggers(Namespace& db, std::span<const RowId> rows);
Later<std::vector<TriggerRow>> RequestTriggers(Namespace& db, std::span<const RowId> rows);

void InsertTriggers(Namespace& db, std::span<const TriggerRow* const> triggers);

// Writes state, progress and pause. The rows' ids are then stale.
void SaveTriggers(Namespace& db, std::span<const TriggerRow> triggers);

void DeleteTriggers(Namespace& db, std::span<const RowId> rows);

}  // namespace detent::store
