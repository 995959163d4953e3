// Reads a whole namespace in one pass, also from tables that have only Quartz's columns.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "store/jobs.h"
#include "store/quartz/java_calendar.h"
#include "store/transaction.h"
#include "store/triggers.h"

namespace detent::store {

struct ScanOptions {
  // Whether Detent's columns exist and are up to date.
  bool detent_columns = false;
  std::string jvm_zone;
};

struct ScannedJob {
  // With its names, handler and data only.
  JobRow stored;
  // What it has that Quartz lacks, such as "its timeout, its retries".
  std::string extras;
  bool made_by_detent = false;
  bool no_overlap = false;
};

struct ScannedTrigger {
  // Without priority, description, state and pause.
  TriggerRow stored;
  std::string state;
  std::string type;
  // As it is stored.
  std::string cron_expression;
  bool keeps_hour = false;
  std::string extras;
};

struct ScannedCalendar {
  std::string name;
  bool has_java_form = false;
  absl::StatusOr<java::DecodedCalendar> decoded;
};

// Calls `visit` for each row of `select`, whose only parameter is the namespace.
void ScanRows(Namespace& db, const std::string& select, const std::function<void(Row&)>& visit);

int64_t CountJobsAndTriggers(Namespace& db);
void ScanJobs(Namespace& db, const ScanOptions& options,
              const std::function<void(const ScannedJob&)>& visit);
void ScanTriggers(Namespace& db, const ScanOptions& options,
                  const std::function<void(const ScannedTrigger&)>& visit);
std::vector<ScannedCalendar> ScanCalendars(Namespace& db, const ScanOptions& options);
std::vector<std::string> ScanPausedGroups(Namespace& db);

}  // namespace detent::store
