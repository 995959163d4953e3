// The changes to a whole namespace's rows when it passes between Java Quartz and Detent.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "store/job_data.h"
#include "store/key.h"
#include "store/transaction.h"

namespace detent::store {

// The error reason of a trigger that was in that state already. It is in migration 005 too.
inline constexpr char kErrorInJava[] = "Java Quartz put it in this state";

// How Java has written job data in this namespace or, with `anywhere`, in any.
std::optional<DataEncoding> FindJavaEncoding(Namespace& db, bool anywhere);

// Sets all of Detent's columns from Quartz's.
void TakeOverRows(Namespace& db, const std::string& jvm_zone);

// For the triggers that Java wrote.
void ChangeJvmZone(Namespace& db, const std::string& from, const std::string& to);

// Puts job data into `encoding`, as far as it can be read, and gives calendars their Java form.
void MakeReadableByJava(Namespace& db, DataEncoding encoding);

// What is to become of one trigger. Empty fields change nothing.
struct Amendment {
  Key trigger;
  // Puts it in the error state.
  std::string error;
  bool lift_error = false;
  std::string cron_expression;
  std::optional<absl::Time> next;
};

void Amend(Namespace& db, std::span<const Amendment> amendments);

// Detent's attempts that a worker has, and those that wait.
std::vector<RowId> FindRunningAttempts(Namespace& db);
std::vector<RowId> FindWaitingAttempts(Namespace& db);

int64_t CountUnfinishedBackfills(Namespace& db);

// Removes what Quartz would not understand. Triggers that a pause of a job covers stay paused.
void HandBackRows(Namespace& db);

}  // namespace detent::store
