// Stored backfills as the API names and shows them.
#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/numbers.h"
#include "store/backfills.h"
#include "store/schedule/proto_time.h"

namespace detent::server {

inline std::optional<int64_t> ParseBackfillId(const std::string& id) {
  int64_t serial = 0;
  const bool valid = absl::SimpleAtoi(id, &serial) && serial > 0 && serial < INT64_MAX;
  return store::If(valid, serial);
}

inline absl::StatusOr<store::BackfillRow> LookUpBackfill(store::Namespace& db,
                                                         const std::string& id) {
  const int64_t serial = ParseBackfillId(id).value_or(0);
  if (auto backfill = store::LoadBackfill(db, serial)) return *std::move(backfill);
  return absl::NotFoundError(
      fmt::format("backfill_id: there is no backfill {} in namespace \"{}\"", serial, db.name()));
}

inline v1::BackfillTime ViewOf(const store::BackfillTimeRow& time,
                               const v1::BackfillRecord& backfill) {
  v1::BackfillTime view;
  view.set_index(time.index);
  *view.mutable_scheduled_time() = ToProto(time.time);
  view.set_trigger_name(time.trigger.name);
  view.set_trigger_group(time.trigger.group);
  view.set_state(time.state);
  view.set_reason(time.reason);
  if (const auto serial = time.fire_serial ? time.fire_serial : time.covering_serial) {
    view.set_fire_id(store::FireId{time.time, *serial}.ToString());
  }
  if (time.state == v1::BACKFILL_TIME_STATE_WAITING && backfill.waiting() == 0) {
    view.set_state(v1::BACKFILL_TIME_STATE_CANCELLED);
    view.set_reason("the backfill stopped before it");
  }
  return view;
}

}  // namespace detent::server
