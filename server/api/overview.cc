// GetOverview and ListNamespaces.
#include "server/api/overview.h"

#include <algorithm>
#include <cmath>
#include <tuple>
#include <utility>
#include <vector>

#include "server/api/job_standing.h"
#include "server/limits.h"
#include "server/turn/trigger_rules.h"
#include "server/turn/views.h"
#include "store/activity.h"
#include "store/handler_queues.h"
#include "store/lock.h"
#include "store/schedule/proto_time.h"
#include "store/trigger_search.h"

namespace detent::server {
namespace {

// Of each kind of trouble.
constexpr size_t kMostListed = 10;
constexpr int kMostOverdueCounted = 1000;
constexpr int kMaxNamespaces = 10'000;

constexpr int kPeriods = 60;
// Every period gets a first look. Those that remain unclear share a second one.
constexpr int kFirstLookRecords = 1000;
constexpr int kSecondLookRecords = 120'000;
constexpr int kSetbackRecords = 200;
constexpr int kTailRecords = 250;

// Returns whether it dropped any.
template <typename Item>
bool KeepFirstListed(std::vector<Item>& items) {
  if (items.size() <= kMostListed) return false;
  items.resize(kMostListed);
  return true;
}

// Returns whether there may be more.
bool ListJobs(store::Namespace& db, store::JobSample sample, absl::Time now,
              google::protobuf::RepeatedPtrField<v1::JobSummary>& list) {
  const bool more = KeepFirstListed(sample.jobs) || sample.cut_off;
  for (JobStanding& standing : LoadStandings(db, sample.jobs, now)) {
    *list.Add() = std::move(standing.summary);
  }
  return more;
}

void AddBacklogs(store::Namespace& db, absl::Time now, v1::GetOverviewResponse& response) {
  const absl::Time overdue = now - kOverdueAfter;
  std::vector<store::HandlerQueue> queues = store::ListHandlerQueues(db, kMaxSurveyedHandlers);
  const bool cut_off = queues.size() == kMaxSurveyedHandlers;
  std::erase_if(queues, [&](auto& queue) { return queue.has_worker && queue.due >= overdue; });
  std::ranges::sort(queues, {},
                    [](const auto& queue) { return std::tie(queue.due, queue.handler); });
  response.set_more_backlogs(KeepFirstListed(queues) || cut_off);
  std::vector<std::string> handlers;
  for (const store::HandlerQueue& queue : queues) handlers.push_back(queue.handler);
  const std::vector<int> counts = store::CountDue(db, handlers, overdue, kMostOverdueCounted + 1);
  for (size_t i = 0; i < queues.size(); ++i) {
    v1::HandlerBacklog& backlog = *response.add_backlogs();
    backlog.set_handler(queues[i].handler);
    backlog.set_has_worker(queues[i].has_worker);
    *backlog.mutable_due_time() = ToProto(queues[i].due);
    backlog.set_overdue(std::min(counts[i], kMostOverdueCounted));
    backlog.set_more_overdue(counts[i] > kMostOverdueCounted);
  }
}

void AddErrorTriggers(store::Namespace& db, absl::Time now, v1::GetOverviewResponse& response) {
  std::vector<store::RowId> rows =
      store::FindTriggers(db, {.state = v1::TRIGGER_STATE_ERROR}, {}, kMostListed + 1);
  response.set_more_error_triggers(KeepFirstListed(rows));
  const std::vector<store::TriggerRow> triggers = store::LoadTriggers(db, rows);
  const store::Jobs jobs = store::LoadJobs(db, JobsOf(triggers), store::kNoInput);
  PauseBook pauses(db);
  for (const store::TriggerRow& trigger : triggers) {
    const store::JobRow* job = Find(jobs, trigger.job());
    *response.add_error_triggers() = Brief(
        ViewOf(trigger, job != nullptr ? job->job : v1::Job::default_instance(), pauses), now);
  }
}

// By how much to multiply a full sample, if records come as fast at the period's end as at its
// start.
std::optional<double> EvenScale(const store::PeriodSample& sample, absl::Time start,
                                absl::Time end) {
  constexpr double kMostUneven = 1.5;
  if (sample.tail_start <= sample.reach || sample.reach == start) return std::nullopt;
  const double by_head = absl::FDivDuration(end - start, sample.reach - start);
  const double by_tail = absl::FDivDuration(end - start, end - sample.tail_start) * kTailRecords /
                         static_cast<double>(sample.records);
  if (std::max(by_head, by_tail) > kMostUneven * std::min(by_head, by_tail)) return std::nullopt;
  return by_head;
}

void Measure(store::Namespace& db, const std::vector<v1::Period*>& periods, absl::Duration length,
             absl::Time now, int limit) {
  std::vector<absl::Time> starts;
  for (const v1::Period* period : periods) starts.push_back(FromProto(period->start_time()));
  // One record more shows whether a sample is the whole.
  const auto samples = store::SamplePeriods(db, starts, length, limit + 1, kTailRecords);
  for (size_t i = 0; i < periods.size(); ++i) {
    const store::PeriodSample& sample = samples[i];
    v1::Period& period = *periods[i];
    const bool whole = sample.records <= limit;
    const std::optional<double> scale =
        whole ? std::nullopt : EvenScale(sample, starts[i], std::min(starts[i] + length, now));
    const auto scaled = [&](int64_t count) { return std::llround(count * scale.value_or(1)); };
    period.set_precision(whole   ? v1::PRECISION_EXACT
                         : scale ? v1::PRECISION_ESTIMATED
                                 : v1::PRECISION_AT_LEAST);
    period.set_succeeded(scaled(sample.succeeded));
    period.set_failed(scaled(sample.failed));
    period.set_missed(scaled(sample.missed));
    period.set_skipped(scaled(sample.skipped));
    period.set_lateness_sampled(!whole);
    if (!sample.median_lateness_ms) continue;
    *period.mutable_median_lateness() = ToProto(absl::Milliseconds(*sample.median_lateness_ms));
    *period.mutable_max_lateness() = ToProto(absl::Milliseconds(sample.max_lateness_ms));
  }
}

// A sample would miss the one failure among many successes.
void RecountSetbacks(store::Namespace& db, const std::vector<v1::Period*>& periods,
                     absl::Duration length) {
  std::vector<absl::Time> starts;
  for (const v1::Period* period : periods) starts.push_back(FromProto(period->start_time()));
  const auto setbacks = store::CountSetbacks(db, starts, length, kSetbackRecords);
  const auto best = [](store::Tally tally, int64_t sampled) {
    return tally.complete ? tally.count : std::max(tally.count, sampled);
  };
  for (size_t i = 0; i < periods.size(); ++i) {
    periods[i]->set_failed(best(setbacks[i].failed, periods[i]->failed()));
    periods[i]->set_missed(best(setbacks[i].missed, periods[i]->missed()));
    periods[i]->set_skipped(best(setbacks[i].skipped, periods[i]->skipped()));
  }
}

void AddPeriods(store::Namespace& db, absl::Duration span, absl::Time now,
                v1::GetOverviewResponse& response) {
  const absl::Duration length = absl::Ceil(span / kPeriods, absl::Milliseconds(1));
  const absl::Time last = absl::UnixEpoch() + absl::Floor(now - absl::UnixEpoch(), length);
  *response.mutable_period_length() = ToProto(length);
  std::vector<v1::Period*> periods;
  for (int back = kPeriods - 1; back >= 0; --back) {
    *periods.emplace_back(response.add_periods())->mutable_start_time() =
        ToProto(last - back * length);
  }
  Measure(db, periods, length, now, kFirstLookRecords);

  std::vector<v1::Period*> unclear = periods;
  std::erase_if(unclear,
                [](auto* period) { return period->precision() != v1::PRECISION_AT_LEAST; });
  const int share = unclear.empty() ? 0 : kSecondLookRecords / static_cast<int>(unclear.size());
  if (share > 4 * kFirstLookRecords) Measure(db, unclear, length, now, share);

  std::erase_if(periods, [](auto* period) { return period->precision() == v1::PRECISION_EXACT; });
  if (!periods.empty()) RecountSetbacks(db, periods, length);
}

template <typename Request>
void CheckShownSpan(Request& request, const Checker& check, absl::Duration standard) {
  if (!request.has_span()) *request.mutable_span() = ToProto(standard);
  check.Span("span", request.mutable_span(), absl::Minutes(1), absl::Hours(30 * 24));
}

}  // namespace

void CheckParticulars(v1::GetOverviewRequest& request, const Checker& check) {
  CheckShownSpan(request, check, absl::Hours(1));
}

void CheckParticulars(v1::GetTimelineRequest& request, const Checker& check) {
  CheckShownSpan(request, check, absl::Hours(3));
  check.Instant("center_time", request.center_time());
  check.Text("query", request.query(), kMaxNameLength);
}

absl::StatusOr<v1::GetOverviewResponse> Read(store::Namespace& db,
                                             const v1::GetOverviewRequest& request) {
  constexpr int kBlockedRows = 5000;
  const absl::Time now = store::ReadClock(db.transaction());
  v1::GetOverviewResponse response;
  *response.mutable_read_time() = ToProto(now);
  response.set_has_jobs(!store::SearchJobs(db, {}, {}, 1, 1).jobs.empty());
  response.set_more_failing_jobs(ListJobs(db, FindSuspects(db, v1::JOB_STATUS_FAILING, now), now,
                                          *response.mutable_failing_jobs()));
  response.set_more_blocked_jobs(
      ListJobs(db,
               store::FindJobsWithTriggersIn(db, v1::TRIGGER_STATE_BLOCKED, now - kBlockedAfter,
                                             kBlockedRows),
               now, *response.mutable_blocked_jobs()));
  AddBacklogs(db, now, response);
  AddErrorTriggers(db, now, response);
  AddPeriods(db, FromProto(request.span()), now, response);
  return response;
}

absl::StatusOr<v1::ListNamespacesResponse> Read(store::Namespace& db,
                                                const v1::ListNamespacesRequest& /*request*/,
                                                const Caller& caller) {
  v1::ListNamespacesResponse response;
  for (const std::string& ns : store::ListNamespaces(db.transaction())) {
    if (response.namespaces_size() == kMaxNamespaces) break;
    if (caller.May(v1::ROLE_READ, ns)) response.add_namespaces(ns);
  }
  return response;
}

}  // namespace detent::server
