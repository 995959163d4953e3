// Single rows by name, or NotFound.
#pragma once

#include <fmt/format.h>

#include <array>
#include <utility>

#include "absl/status/statusor.h"
#include "server/turn/views.h"
#include "store/jobs.h"
#include "store/trigger_search.h"
#include "store/triggers.h"

namespace detent::server {

// All but that of finished triggers, which only wait to be swept.
inline constexpr std::array kLiveStates = {v1::TRIGGER_STATE_WAITING, v1::TRIGGER_STATE_ACQUIRED,
                                           v1::TRIGGER_STATE_PAUSED, v1::TRIGGER_STATE_BLOCKED,
                                           v1::TRIGGER_STATE_ERROR};

inline absl::StatusOr<store::JobRow> LookUpJob(store::Namespace& db, const store::Key& key,
                                               size_t input_bytes = store::kAllInput) {
  store::Jobs jobs = store::LoadJobs(db, {&key, 1}, input_bytes);
  if (jobs.empty()) return NotFound("job", key, db);
  return std::move(jobs.begin()->second);
}

inline absl::StatusOr<store::TriggerRow> LookUpTrigger(store::Namespace& db,
                                                       const store::Key& key) {
  auto triggers = store::LoadTriggers(db, store::FindTriggersByKey(db, {&key, 1}));
  if (triggers.empty()) return NotFound("trigger", key, db);
  return std::move(triggers.front());
}

// `what` is like `job "billing"`.
inline absl::Status AlreadyExists(const std::string& what, const std::string& differences) {
  return absl::AlreadyExistsError(fmt::format(
      "{} already exists, and differs: {}; set replace to change it", what, differences));
}

}  // namespace detent::server
