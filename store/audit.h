// QRTZ_AUDIT: one row for each turn in which calls changed something.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "store/events.h"
#include "store/transaction.h"

namespace detent::store {

struct AuditRow {
  absl::Time time;
  int64_t turn = 0;
  // A serialized ListAuditRecordsResponse.
  std::string records;
};

void InsertAudit(Namespace& db, const AuditRow& row);

// The rows from `time` and `turn` back to `earliest`, newest first: at most `limit` and about a
// megabyte of them, but at least one if there is any.
std::vector<AuditRow> LoadAudit(Namespace& db, absl::Time time, int64_t turn, absl::Time earliest,
                                int limit);

// The records of each turn; empty where it has none.
std::vector<std::string> LoadAuditOf(Namespace& db, std::span<const TurnRecord> turns);

// Deletes up to `limit` rows from before `time`, in all namespaces, and returns how many.
size_t DeleteAuditBefore(Transaction& transaction, absl::Time time, size_t limit);

}  // namespace detent::store
