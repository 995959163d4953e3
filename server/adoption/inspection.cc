#include "server/adoption/inspection.h"

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include <utility>

#include "store/lock.h"
#include "store/quartz/cron_dialect.h"
#include "store/schedule/compile.h"

namespace detent::server::adoption {

Inspection::Inspection(store::Namespace& db, store::ScanOptions options)
    : db_(db), options_(std::move(options)), now_(store::ReadClock(db.transaction())) {
  for (const auto& [name, has_java_form, decoded] : store::ScanCalendars(db, options_)) {
    CalendarVerdict& verdict = calendars_[name];
    verdict.has_java_form = has_java_form;
    const auto compiled = decoded.ok() ? schedule::CompileCalendar(decoded->calendar,
                                                                   schedule::TotalExclusion::kAllow)
                                       : decoded.status();
    if (compiled.ok()) {
      verdict.calendar = {.definition = decoded->calendar, .compiled = *compiled};
      verdict.oddities = decoded->oddities;
    } else {
      verdict.fault = std::string(compiled.status().message());
    }
  }
}

void Inspection::Run(
    const std::function<void(const store::ScannedJob&)>& on_job,
    const std::function<void(const store::ScannedTrigger&, const TriggerVerdict&)>& on_trigger) {
  constexpr int64_t kRowsPerNote = 100'000;
  const int64_t total = store::CountJobsAndTriggers(db_);
  int64_t done = 0;
  const auto count = [&] {
    ++done;
    if (done % kRowsPerNote == 0 || done == total) {
      spdlog::info("read {} of {} jobs and triggers ({}%)", done, total, 100 * done / total);
    }
  };
  store::ScanJobs(db_, options_, [&](const store::ScannedJob& scanned) {
    const store::JobRow& job = scanned.stored;
    if (!job.unreadable.empty()) unreadable_jobs_[store::KeyOf(job.job)] = job.unreadable;
    on_job(scanned);
    count();
  });
  store::ScanTriggers(db_, options_, [&](const store::ScannedTrigger& scanned) {
    on_trigger(scanned, Judge(scanned));
    count();
  });
}

TriggerVerdict Inspection::Judge(const store::ScannedTrigger& scanned) const {
  static const CalendarVerdict kNoCalendar;
  const store::TriggerRow& stored = scanned.stored;
  const v1::Trigger& trigger = stored.definition;
  if (!stored.unreadable.empty()) return {.fault = stored.unreadable};
  if (const auto job = unreadable_jobs_.find(stored.job()); job != unreadable_jobs_.end()) {
    return {.fault = fmt::format("in job {}, {}", job->first.Quoted(), job->second)};
  }
  const CalendarVerdict* calendar = &kNoCalendar;
  if (const std::string name(trigger.calendar_name()); !name.empty()) {
    const auto found = calendars_.find(name);
    if (found == calendars_.end())
      return {.fault = fmt::format("there is no calendar \"{}\"", name)};
    calendar = &found->second;
    if (!calendar->fault.empty()) {
      return {.fault = fmt::format("calendar \"{}\" cannot be read: {}", name, calendar->fault)};
    }
  }
  auto differences = store::java::FindDifferences(trigger, stored.progress, scanned.keeps_hour,
                                                  calendar->calendar, now_);
  if (!differences.ok()) return {.fault = std::string(differences.status().message())};

  TriggerVerdict verdict;
  if (trigger.has_cron() && trigger.cron().expression() != scanned.cron_expression) {
    verdict.differences.push_back(store::java::DescribeMisreading(scanned.cron_expression));
  }
  for (auto& difference : *differences) verdict.differences.push_back(std::move(difference.reason));
  return verdict;
}

}  // namespace detent::server::adoption
