#include "server/api/queries.h"

#include <algorithm>
#include <utility>

#include "absl/strings/numbers.h"
#include "server/api/page_token.h"
#include "server/status_macros.h"
#include "server/turn/calendar_book.h"
#include "server/turn/lookup.h"
#include "server/turn/trigger_rules.h"
#include "store/calendars.h"
#include "store/history.h"
#include "store/listeners.h"
#include "store/lock.h"
#include "store/quartz/ownership.h"
#include "store/schedule/describe.h"
#include "store/schedule/proto_time.h"
#include "store/workers.h"

namespace detent::server {
namespace {

using store::Key;

constexpr auto kKeyOf = [](const auto& item) { return store::KeyOf(item); };

// Why something that could fire at `due` has not; empty if nothing holds it up.
class WaitReasons {
 public:
  WaitReasons(store::Namespace& db, std::vector<std::string> handlers) {
    if (handlers.empty()) return;
    std::ranges::sort(handlers);
    handlers.erase(std::ranges::unique(handlers).begin(), handlers.end());
    for (const std::string& handler : store::FindServedHandlers(db, handlers))
      served_.insert(handler);
    now_ = store::ReadClock(db.transaction());
    hold_ = store::WhyNotFiring(db);
  }

  [[nodiscard]] std::string For(const std::string& handler, absl::Time due) const {
    if (!hold_.empty()) return hold_;
    if (!served_.contains(handler)) return fmt::format("no worker serves handler \"{}\"", handler);
    if (now_ - due < absl::Seconds(1)) return "";
    return fmt::format("it is due, and waits for a free slot of a worker for handler \"{}\"",
                       handler);
  }

 private:
  absl::flat_hash_set<std::string> served_;
  absl::Time now_;
  std::string hold_;
};

std::vector<v1::Trigger> ViewsOf(store::Namespace& db,
                                 const std::vector<store::TriggerRow>& triggers) {
  const store::Jobs jobs = store::LoadJobs(db, JobsOf(triggers), store::kNoInput);
  const absl::Time now = store::ReadClock(db.transaction());
  PauseBook pauses(db);
  std::vector<v1::Trigger> views;
  std::vector<std::string> handlers;
  for (const store::TriggerRow& trigger : triggers) {
    const store::JobRow* job = Find(jobs, trigger.job());
    views.push_back(
        ViewOf(trigger, job != nullptr ? job->job : v1::Job::default_instance(), pauses));
    views.back().set_schedule_text(schedule::Describe(trigger.definition, now));
    handlers.push_back(views.back().handler());
  }
  const WaitReasons reasons(db, std::move(handlers));
  for (size_t i = 0; i < views.size(); ++i) {
    if (views[i].state() != v1::TRIGGER_STATE_WAITING) continue;
    views[i].set_state_reason(reasons.For(views[i].handler(), triggers[i].due()));
  }
  return views;
}

absl::StatusOr<store::FireFilter> FilterOf(const v1::ListFiredRequest& request, const Key& after) {
  const auto bound = [](const google::protobuf::Timestamp& time) {
    const absl::Time rounded =
        absl::UnixEpoch() + absl::Ceil(FromProto(time) - absl::UnixEpoch(), absl::Milliseconds(1));
    return store::AttemptKey{.fire = {.scheduled = rounded}};
  };
  store::FireFilter filter{.job = store::JobKeyOf(request),
                           .trigger = {request.trigger_name(), request.trigger_group()},
                           .state = request.state(),
                           .from = bound(request.start_time()),
                           .before = {.fire = {.scheduled = absl::FromUnixMillis(INT64_MAX)}}};
  if (request.has_end_time()) filter.before = bound(request.end_time());
  if (const auto fire = store::FireId::Parse(request.fire_id())) {
    filter.from = std::max(filter.from, {*fire, 0});
    filter.before = std::min(filter.before, {*fire, INT32_MAX});
  }
  if (!after.name.empty()) {
    const auto fire = store::FireId::Parse(after.name);
    int32_t attempt = 0;
    if (!fire || !absl::SimpleAtoi(after.group, &attempt)) return BadPageToken();
    filter.before = std::min(filter.before, {*fire, attempt});
  }
  return filter;
}

using Records = std::vector<std::pair<store::AttemptKey, v1::FireRecord>>;

void AddLiveAttempts(store::Namespace& db, const store::FireFilter& filter, int limit,
                     Records& records) {
  const std::vector<store::FireRow> fires =
      store::LoadFires(db, store::FindLiveAttempts(db, filter, limit));
  std::vector<std::string> handlers;
  for (const store::FireRow& fire : fires) {
    if (fire.stage == store::Stage::kWaiting) handlers.push_back(fire.handler);
  }
  const WaitReasons reasons(db, std::move(handlers));
  for (const store::FireRow& fire : fires) {
    v1::FireRecord& view = records.emplace_back(fire.key, ViewOf(fire)).second;
    if (fire.stage != store::Stage::kWaiting) continue;
    const std::string wait = reasons.For(fire.handler, fire.start.value_or(absl::InfiniteFuture()));
    if (!wait.empty()) view.set_reason(fire.reason.empty() ? wait : fire.reason + "; " + wait);
  }
}

}  // namespace

absl::StatusOr<v1::Job> Read(store::Namespace& db, const v1::GetJobRequest& request) {
  ASSIGN_OR_RETURN(store::JobRow stored, LookUpJob(db, store::KeyOf(request)));
  return std::move(stored.job);
}

absl::StatusOr<v1::ListJobsResponse> Read(store::Namespace& db,
                                          const v1::ListJobsRequest& request) {
  const Pager pager(request);
  ASSIGN_OR_RETURN(const Key after, pager.After());
  const auto [keys, stopped_at] = store::PageJobs(db,
                                                  {.group = request.group(),
                                                   .handler = request.handler(),
                                                   .name_prefix = request.name_prefix()},
                                                  after, pager.limit());
  store::Jobs stored = store::LoadJobs(db, keys, kSoftReplyBytes);
  std::vector<v1::Job> jobs;
  for (const Key& key : keys) {
    if (!stored.at(key).has_input) break;
    jobs.push_back(std::move(stored.at(key).job));
  }
  const bool more = jobs.size() < keys.size();
  v1::ListJobsResponse response;
  response.set_next_page_token(
      pager.Fill(std::move(jobs), response.mutable_jobs(), kKeyOf, more, stopped_at));
  return response;
}

absl::StatusOr<v1::Trigger> Read(store::Namespace& db, const v1::GetTriggerRequest& request) {
  ASSIGN_OR_RETURN(store::TriggerRow trigger, LookUpTrigger(db, store::KeyOf(request)));
  return std::move(ViewsOf(db, {std::move(trigger)}).front());
}

absl::StatusOr<v1::ListTriggersResponse> Read(store::Namespace& db,
                                              const v1::ListTriggersRequest& request) {
  const Pager pager(request);
  ASSIGN_OR_RETURN(const Key after, pager.After());
  const store::TriggerFilter filter{
      .group = request.group(), .job = store::JobKeyOf(request), .state = request.state()};
  const auto [rows, stopped_at] = store::PageTriggers(db, filter, after, pager.limit());
  v1::ListTriggersResponse response;
  response.set_next_page_token(pager.Fill(ViewsOf(db, store::LoadTriggers(db, rows)),
                                          response.mutable_triggers(), kKeyOf, /*more=*/false,
                                          stopped_at));
  return response;
}

absl::StatusOr<v1::ListPausesResponse> Read(store::Namespace& db,
                                            const v1::ListPausesRequest& /*request*/) {
  v1::ListPausesResponse response;
  for (v1::Pause& pause : store::LoadGroupPauses(db)) *response.add_pauses() = std::move(pause);
  return response;
}

absl::StatusOr<v1::ListFiredResponse> Read(store::Namespace& db,
                                           const v1::ListFiredRequest& request) {
  const Pager pager(request);
  ASSIGN_OR_RETURN(const Key after, pager.After());
  ASSIGN_OR_RETURN(store::FireFilter filter, FilterOf(request, after));
  const bool only_live =
      filter.state == v1::FIRE_STATE_PENDING || filter.state == v1::FIRE_STATE_RUNNING;
  Records records;
  std::optional<Key> stopped_at;
  if (!only_live) {
    const auto page = store::PageHistory(db, filter, pager.limit());
    for (const store::HistoryRow& record : page.items)
      records.emplace_back(record.key, ViewOf(record));
    if (page.stopped_at) {
      filter.from = *page.stopped_at;
      stopped_at = {filter.from.fire.ToString(), std::to_string(filter.from.number)};
    }
  }
  if (only_live || filter.state == v1::FIRE_STATE_UNSPECIFIED) {
    AddLiveAttempts(db, filter, pager.limit(), records);
  }
  std::ranges::sort(records, std::greater(), &Records::value_type::first);
  std::vector<v1::FireRecord> views;
  views.reserve(records.size());
  for (auto& [key, view] : records) views.push_back(std::move(view));
  v1::ListFiredResponse response;
  response.set_next_page_token(pager.Fill(
      std::move(views), response.mutable_fires(),
      [](const v1::FireRecord& last) {
        return Key{last.fire_id(), std::to_string(last.attempt())};
      },
      /*more=*/false, stopped_at));
  return response;
}

absl::StatusOr<v1::Calendar> Read(store::Namespace& db, const v1::GetCalendarRequest& request) {
  std::optional<v1::Calendar> calendar = store::LoadCalendar(db, request.name());
  if (!calendar) return CalendarNotFound(request.name());
  return *std::move(calendar);
}

absl::StatusOr<v1::ListCalendarsResponse> Read(store::Namespace& db,
                                               const v1::ListCalendarsRequest& request) {
  const Pager pager(request);
  ASSIGN_OR_RETURN(const Key after, pager.After());
  v1::ListCalendarsResponse response;
  response.set_next_page_token(
      pager.Fill(store::ListCalendars(db, after.name, pager.limit()), response.mutable_calendars(),
                 [](const v1::Calendar& last) { return Key{.name = last.name()}; }));
  return response;
}

absl::StatusOr<v1::ListJobListenersResponse> Read(store::Namespace& db,
                                                  const v1::ListJobListenersRequest& request) {
  const Pager pager(request);
  ASSIGN_OR_RETURN(const Key after, pager.After());
  v1::ListJobListenersResponse response;
  response.set_next_page_token(pager.Fill(store::ListListeners(db, after, pager.limit()),
                                          response.mutable_listeners(), kKeyOf));
  return response;
}

}  // namespace detent::server
