// Pauses of groups and of the namespace, and pauses of any scope that have ended.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "detent/v1/job.pb.h"
#include "store/key.h"
#include "store/schedule/progress.h"
#include "store/transaction.h"

namespace detent::store {

// Quartz's row of QRTZ_PAUSED_TRIGGER_GRPS for a paused namespace.
inline constexpr char kAllGroups[] = "_$_ALL_GROUPS_PAUSED_$_";

v1::Pause MakePause(v1::PauseScope scope, absl::Time since, const std::string& reason);

// Reads paused_time and pause_reason.
std::optional<v1::Pause> ReadPause(Row& row, v1::PauseScope scope);

// Those of trigger groups, job groups and the namespace.
std::vector<v1::Pause> LoadGroupPauses(Namespace& db);
void InsertGroupPause(Namespace& db, const v1::Pause& pause);
void DeleteGroupPause(Namespace& db, const v1::Pause& pause);

struct PastPauseRow {
  v1::PauseScope scope = v1::PAUSE_SCOPE_UNSPECIFIED;
  // A group has no name, and the namespace neither name nor group.
  Key subject;
  schedule::PastPause window;
  std::string reason;
  absl::Duration spread;

  // The times that queue behind a full catch-up are spared from misfiring for as long again.
  [[nodiscard]] absl::Time LastTimeAffected() const {
    const bool catches_up = window.times == schedule::PausedTimes::kAll;
    return window.until + (catches_up ? window.until - window.from : absl::ZeroDuration());
  }
};

// Those whose subject has one of `names`.
std::vector<PastPauseRow> LoadPastPauses(Namespace& db, std::span<const std::string> names);
void InsertPastPause(Namespace& db, const PastPauseRow& pause);

}  // namespace detent::store
