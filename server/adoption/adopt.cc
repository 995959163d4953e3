// Adopt.
#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include <utility>

#include "server/adoption/handover.h"
#include "server/adoption/inspection.h"
#include "server/adoption/java_watch.h"
#include "server/adoption/recovery.h"
#include "server/adoption/report.h"
#include "server/status_macros.h"
#include "server/turn/views.h"
#include "store/pauses.h"
#include "store/quartz/handover.h"
#include "store/quartz/serialized_data.h"

namespace detent::server::adoption {
namespace {

using store::Custody;

// Whether Java has written there without Detent's columns following.
bool NeedsTakingOver(const store::Ownership& ownership) {
  return ownership.custody == Custody::kJava ||
         (ownership.custody == Custody::kNative && !ownership.java_node.empty());
}

std::string DescribeChain(const v1::Calendar& calendar) {
  const auto* rule = v1::Calendar::descriptor()->FindFieldByNumber(calendar.rule_case());
  return fmt::format("{} in {}{}", rule->name(), calendar.time_zone(),
                     calendar.has_base() ? ", and " + DescribeChain(calendar.base()) : "");
}

// What the namespace holds, as the report tells it.
class Inventory {
 public:
  Inventory(store::Namespace& db, const Findings& found, const std::string& jvm_zone,
            const JavaWatch& watch) {
    Inspection inspection(
        db, {.detent_columns = !NeedsTakingOver(found.ownership), .jvm_zone = jvm_zone});
    for (const auto& [name, verdict] : inspection.calendars()) AddCalendar(name, verdict);
    inspection.Run([&](const auto& job) { AddJob(job); },
                   [&](const auto& trigger, const auto& verdict) { AddTrigger(trigger, verdict); });
    classes_ = LinesOf(by_class_);
    types_ = LinesOf(by_type_);
    states_ = LinesOf(by_state_);
    for (const std::string& group : store::ScanPausedGroups(db)) {
      groups_.push_back(group == store::kAllGroups ? "the whole namespace" : '"' + group + '"');
    }
    for (const store::JavaRun& run : watch.runs()) {
      if (!run.executing) continue;
      runs_.push_back(fmt::format(
          "job {} for {} on node \"{}\": {}", run.job.Quoted(), Rfc3339(run.scheduled), run.node,
          run.requests_recovery ? "to be recovered" : "to be recorded as lost"));
    }
    java_ = watch.Describe();
    for (const std::string& name : found.neighbours) neighbours_.push_back('"' + name + '"');
    summary_ = fmt::format(
        "Namespace \"{}\" has {} jobs, {} triggers and {} calendars. Job data: {}. Java's zone: "
        "{}.",
        db.name(), jobs_, triggers_, inspection.calendars().size(),
        DescribeEncoding(found.encoding), jvm_zone);
  }

  void Print() const {
    PrintLine(summary_);
    report_.Print();
    PrintLine("");
    PrintLine(fmt::format("Triggers that cannot be read: {}. With differences from Quartz: {}.",
                          unreadable_triggers_, differing_triggers_));
  }

  [[nodiscard]] const std::vector<store::Amendment>& errors() const { return errors_; }

 private:
  void AddCalendar(const std::string& name, const CalendarVerdict& verdict) {
    const std::string subject = fmt::format("calendar \"{}\": ", name);
    if (verdict.fault.empty()) {
      calendars_.push_back(
          fmt::format("\"{}\": {}", name, DescribeChain(verdict.calendar.definition)));
    } else {
      unreadable_.push_back(subject + verdict.fault);
    }
    for (const std::string& oddity : verdict.oddities) differences_.push_back(subject + oddity);
  }

  template <typename Owner>
  void AddObjects(std::string_view kind, const Owner& owner) {
    for (const auto& [key, stream] : owner.raw_data()) {
      objects_.push_back(fmt::format("{} {}, key \"{}\": {}", kind, store::KeyOf(owner).Quoted(),
                                     key, store::java::ClassIn(stream)));
    }
  }

  void AddJob(const store::ScannedJob& scanned) {
    const store::JobRow& stored = scanned.stored;
    ++jobs_;
    ++by_class_[std::string(stored.job.handler())];
    AddObjects("job", stored.job);
    if (stored.unreadable.empty()) return;
    unreadable_.push_back(
        fmt::format("job {}: {}", store::KeyOf(stored.job).Quoted(), stored.unreadable));
  }

  void AddTrigger(const store::ScannedTrigger& scanned, const TriggerVerdict& verdict) {
    const store::TriggerRow& stored = scanned.stored;
    ++triggers_;
    ++by_type_[scanned.type];
    ++by_state_[scanned.state];
    AddObjects("trigger", stored.definition);
    if (!verdict.differences.empty()) ++differing_triggers_;
    for (const std::string& difference : verdict.differences) {
      differences_.push_back(fmt::format("trigger {}: {}", stored.key().Quoted(), difference));
    }
    if (verdict.fault.empty()) return;
    ++unreadable_triggers_;
    unreadable_.push_back(fmt::format("trigger {}: {}", stored.key().Quoted(), verdict.fault));
    if (stored.progress.next && scanned.state != "ERROR" && !scanned.state.starts_with("PAUSED")) {
      errors_.push_back({.trigger = stored.key(), .error = verdict.fault});
    }
  }

  Report report_;
  Report::Lines& classes_ = report_.Section("Jobs by class, which is their handler");
  Report::Lines& types_ = report_.Section("Triggers by type");
  Report::Lines& states_ = report_.Section("Triggers by state");
  Report::Lines& calendars_ = report_.Section("Calendars");
  Report::Lines& groups_ = report_.Section("Paused trigger groups");
  Report::Lines& unreadable_ = report_.Section("Cannot be read; kept as it is, and will not fire");
  Report::Lines& objects_ =
      report_.Section("Java objects; kept, and handed to workers in raw_data");
  Report::Lines& differences_ =
      report_.Section("Times that differ from Quartz's, or that it misreads");
  Report::Lines& runs_ = report_.Section("Runs that Java nodes have not finished");
  Report::Lines& java_ = report_.Section("Java Quartz");
  Report::Lines& neighbours_ = report_.Section("Other namespaces, which stay as they are");

  std::string summary_;
  Counts by_class_;
  Counts by_type_;
  Counts by_state_;
  int64_t jobs_ = 0;
  int64_t triggers_ = 0;
  int64_t unreadable_triggers_ = 0;
  int64_t differing_triggers_ = 0;
  std::vector<store::Amendment> errors_;
};

absl::Status TakeOver(store::Connection& connection, const HandoverOptions& options,
                      const Findings& found, const JavaWatch& watch, const Inventory& inventory) {
  store::BulkTransaction transaction(connection, store::Connection::Access::kWrite);
  store::Namespace db(transaction, options.ns);
  const store::Ownership& before = found.ownership;
  const bool changes_custody = before.custody != Custody::kAdopted;
  if (changes_custody) {
    transaction.LockQuartzTables();
    RETURN_IF_ERROR(watch.Confirm(db));
    spdlog::info("preparing the tables");
  }
  RETURN_IF_ERROR(transaction.Migrate());
  if (!changes_custody) {
    store::LockNamespace(db, /*recovering=*/true);
    RETURN_IF_ERROR(watch.Confirm(db));
  }
  if (const Custody now = store::LoadOwnership(db).custody;
      now != before.custody && (found.tables.migrated || now == Custody::kAdopted)) {
    return absl::AbortedError("another `adopt` or `release` came in between; try again");
  }
  store::SaveOwnership(db, {.custody = Custody::kAdopted,
                            .java_time_zone = options.java_time_zone,
                            .encoding = found.encoding});
  if (NeedsTakingOver(before)) {
    spdlog::info("taking the triggers over");
    transaction.SuspendIndexes(options.ns);
    store::TakeOverRows(db, options.java_time_zone);
    store::Amend(db, inventory.errors());
    spdlog::info("indexing the triggers");
    transaction.RestoreIndexes();
  } else {
    store::ChangeJvmZone(db, before.java_time_zone, options.java_time_zone);
  }
  if (before.custody == Custody::kNative ||
      (!changes_custody && found.encoding != before.encoding)) {
    store::MakeReadableByJava(db, found.encoding);
  }
  std::string recovery;
  if (changes_custody || !before.java_node.empty()) {
    InTurn(transaction, db, [&](Turn& turn) { recovery = "; " + RecoverFromJava(turn); });
  }
  if (changes_custody) {
    spdlog::info("fitting the tables for Java");
    transaction.FitToCustody();
  }
  transaction.Commit();
  PrintLine(fmt::format("Namespace \"{}\" is {}adopted{}.", options.ns,
                        recovery.empty() ? "already " : "", recovery));
  return absl::OkStatus();
}

}  // namespace

absl::Status Adopt(store::Connection& connection, const HandoverOptions& options) {
  std::optional<store::BulkTransaction> snapshot(std::in_place, connection,
                                                 store::Connection::Access::kReadSnapshot);
  store::Namespace db(*snapshot, options.ns);
  ASSIGN_OR_RETURN(const Findings found, LookAround(db, options));
  const store::Ownership& ownership = found.ownership;
  const bool halted_until_adopt = !ownership.java_node.empty() && !ownership.java_node_until;
  const JavaWatch watch(db, /*javas=*/ownership.custody == Custody::kJava || halted_until_adopt);
  const Inventory inventory(db, found, options.java_time_zone, watch);
  snapshot.reset();

  inventory.Print();
  if (options.dry_run) {
    PrintLine("This was a dry run; nothing was changed.");
    return absl::OkStatus();
  }
  RETURN_IF_ERROR(watch.Await(connection));
  if (!options.java_is_stopped) RETURN_IF_ERROR(watch.CheckForUnclustered());
  return RepeatWhileBusy([&] { return TakeOver(connection, options, found, watch, inventory); });
}

}  // namespace detent::server::adoption
