// QRTZ_BACKFILLS and QRTZ_BACKFILL_TIMES.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "detent/v1/backfill.pb.h"
#include "detent/v1/fire.pb.h"
#include "store/fire_id.h"
#include "store/key.h"
#include "store/transaction.h"

namespace detent::store {

struct BackfillRow {
  // Its id is this number in decimal. Later backfills have higher ones.
  int64_t serial = 0;
  // No time before this one is waiting.
  int32_t next_index = 0;
  v1::BackfillRecord progress;

  [[nodiscard]] Key job() const { return JobKeyOf(progress); }
};

struct BackfillTimeRow {
  int64_t backfill = 0;
  int32_t index = 0;
  absl::Time time;
  Key trigger;
  // One that is waiting when its backfill stops is left so.
  v1::BackfillTimeState state = v1::BACKFILL_TIME_STATE_WAITING;
  // Of the fire that the backfill made, and of the one that made that needless.
  std::optional<int64_t> fire_serial;
  std::optional<int64_t> covering_serial;
  std::string reason;
};

int64_t NewBackfillSerial(Transaction& transaction);

std::optional<BackfillRow> LoadBackfill(Namespace& db, int64_t serial);

// Those with a serial below `before`, newest first. Empty parts of `job` match everything.
std::vector<BackfillRow> ListBackfills(Namespace& db, const Key& job, int64_t before, int limit);

std::vector<BackfillRow> LoadUnfinishedBackfills(Namespace& db);

// Whether an unfinished backfill has no fire under way, whose end would move it on.
bool HasIdleBackfill(Namespace& db);

// These insert or overwrite.
void SaveBackfill(Namespace& db, const BackfillRow& backfill);
void SaveBackfillTimes(Namespace& db, std::span<const BackfillTimeRow> times);

// The same, faster, for times that are known to be new.
void InsertBackfillTimes(Namespace& db, std::span<const BackfillTimeRow> times);

// From `first_index` on, in order. An unspecified `state` matches all.
std::vector<BackfillTimeRow> LoadBackfillTimes(Namespace& db, int64_t backfill,
                                               v1::BackfillTimeState state, int32_t first_index,
                                               int limit);

// The times of all backfills whose fires are thought to be under way.
std::vector<BackfillTimeRow> LoadRunningBackfillTimes(Namespace& db);

std::vector<BackfillTimeRow> LoadBackfillTimesOfFires(Namespace& db,
                                                      std::span<const int64_t> fire_serials);

// How a fire stands.
struct FireStanding {
  FireId fire;
  // For a backfill's fire, the trigger whose time it has; empty if that is forgotten.
  Key trigger;
  // That of its latest attempt, with FIRE_STATE_RUNNING for one that has not ended.
  v1::FireState state = v1::FIRE_STATE_UNSPECIFIED;
  // The start of its error, or else the scheduler's account.
  std::string reason;
};

// The fires that triggers and backfills have made for the job at `times`, which rise.
std::vector<FireStanding> FindFiresAt(Namespace& db, const Key& job,
                                      std::span<const absl::Time> times);

// Deletes a few of the backfills that finished before `before`. Returns whether more may be left.
bool DeleteExpiredBackfills(Transaction& transaction, absl::Time before);

}  // namespace detent::store
