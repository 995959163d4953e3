// ListJobSummaries and GetTimeline.
#include <algorithm>
#include <array>
#include <iterator>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "server/api/job_standing.h"
#include "server/api/overview.h"
#include "server/api/page_token.h"
#include "server/status_macros.h"
#include "server/turn/calendar_book.h"
#include "server/turn/views.h"
#include "store/handler_queues.h"
#include "store/jobs.h"
#include "store/lock.h"
#include "store/schedule/preview.h"
#include "store/schedule/proto_time.h"

namespace detent::server {
namespace {

using store::JobMatches;
using store::Key;

constexpr int kMaxSummaries = 100;
// How many names one call reads in search of a text.
constexpr int kSearchReach = 20'000;
constexpr int kTimelineRows = 40;
constexpr int kTimelineSteps = 120;
constexpr int kTimelineTriggers = 20;

// Where a search stands. Names that begin with the text come first, because an index finds them in
// any number of jobs; the others need a walk through all names.
struct SearchPlace {
  bool walking = false;
  Key after;

  // For a page token, whose key has room for no more than a name and a group.
  [[nodiscard]] Key Packed() const { return {after.name, (walking ? "w" : "p") + after.group}; }
  static SearchPlace Unpack(const Key& key) {
    if (key.group.empty()) return {};
    return {.walking = key.group.front() == 'w', .after = {key.name, key.group.substr(1)}};
  }
};

struct SearchPage {
  std::vector<Key> jobs;
  std::optional<SearchPlace> next;
  bool incomplete = false;
};

SearchPage SearchByName(store::Namespace& db, const store::JobSearch& search, SearchPlace place,
                        int limit) {
  SearchPage page;
  if (!place.walking) {
    auto [jobs, last] = store::PageJobs(
        db, {.group = search.group, .handler = search.handler, .name_prefix = search.text},
        place.after, limit + 1);
    if (std::ssize(jobs) > limit) {
      jobs.pop_back();
      last = jobs.back();
    }
    page.jobs = std::move(jobs);
    if (last) page.next = {.after = *last};
    if (last || search.text.empty()) return page;
    if (std::ssize(page.jobs) == limit) return {.jobs = page.jobs, .next = {{.walking = true}}};
    place = {};
  }
  const JobMatches rest = store::SearchJobs(
      db, search, place.after, limit - static_cast<int>(page.jobs.size()), kSearchReach);
  std::ranges::copy_if(rest.jobs, std::back_inserter(page.jobs),
                       [&](const Key& job) { return !job.name.starts_with(search.text); });
  if (rest.last) page.next = {.walking = true, .after = *rest.last};
  return page;
}

SearchPage SearchByStatus(store::Namespace& db, const store::JobSearch& search,
                          v1::JobStatus status, const Key& after, absl::Time now, int limit) {
  store::JobSample suspects = FindSuspects(db, status, now);
  std::erase_if(suspects.jobs, [&](const Key& job) { return job <= after; });
  std::ranges::sort(suspects.jobs);
  SearchPage page{.jobs = store::KeepMatchingJobs(db, suspects.jobs, search, limit),
                  .incomplete = suspects.cut_off};
  if (std::ssize(page.jobs) == limit) page.next = {.after = page.jobs.back()};
  return page;
}

// Some jobs of each kind that an operator looks for, and then any. There may be too many.
std::vector<Key> NotableJobs(store::Namespace& db, absl::Time from, absl::Time to, absl::Time now) {
  constexpr size_t kOfEachKind = 8;
  constexpr int kRowsRead = 500;
  constexpr std::array kTroubles = {v1::FIRE_STATE_FAILED, v1::FIRE_STATE_TIMED_OUT,
                                    v1::FIRE_STATE_LOST, v1::FIRE_STATE_MISSED};
  const std::vector<Key> first =
      store::SearchJobs(db, {}, {}, kTimelineRows + 1, kSearchReach).jobs;
  std::vector<std::string> handlers;
  for (auto& queue : store::ListHandlerQueues(db, kMaxSurveyedHandlers)) {
    if (queue.due < to) handlers.push_back(std::move(queue.handler));
  }
  const std::vector<std::vector<Key>> kinds = {
      store::FindJobsWithRecords(db, kTroubles, from, to, kRowsRead).jobs,
      FindSuspects(db, v1::JOB_STATUS_STUCK, now).jobs, store::FindRunningJobs(db, kRowsRead).jobs,
      store::FindDueJobs(db, handlers, std::max(from, now), to, kRowsRead).jobs,
      store::FindJobsWithRecords(db, from, to, kRowsRead).jobs};
  // A small namespace shows all its jobs, however many finished ones have left records.
  std::vector<Key> jobs = first.size() + kOfEachKind <= kTimelineRows ? first : std::vector<Key>();
  for (const std::vector<Key>& kind : kinds) {
    std::copy_n(kind.begin(), std::min(kind.size(), kOfEachKind), std::back_inserter(jobs));
  }
  for (const std::vector<Key>& kind : kinds) jobs.insert(jobs.end(), kind.begin(), kind.end());
  jobs.insert(jobs.end(), first.begin(), first.end());
  return store::Distinct(jobs);
}

SearchPage TimelineJobs(store::Namespace& db, const v1::GetTimelineRequest& request,
                        absl::Time from, absl::Time to, absl::Time now) {
  if (!request.job_name().empty()) return {.jobs = {store::JobKeyOf(request)}};
  if (request.query().empty() && request.job_group().empty()) {
    return {.jobs = NotableJobs(db, from, to, now)};
  }
  return SearchByName(db, {.text = request.query(), .group = request.job_group()}, {},
                      kTimelineRows + 1);
}

// The first time in each step, over all of `triggers`.
void AddComingTimes(CalendarBook& calendars, std::span<const store::TriggerRow> triggers,
                    absl::Time from, absl::Time to, absl::Duration step, v1::TimelineRow& row) {
  std::map<absl::Time, absl::Time> first_in_step;
  for (const store::TriggerRow& trigger : triggers) {
    const absl::StatusOr<schedule::Timeline> timeline = ReadTimeline(calendars, trigger);
    if (!timeline.ok()) continue;
    schedule::Progress progress = trigger.progress;
    for (absl::Time passed = from;;) {
      schedule::FireThrough(*timeline, passed, progress);
      if (!progress.next || *progress.next >= to) break;
      const absl::Time step_start = to + absl::Floor(*progress.next - to, step);
      absl::Time& first = first_in_step.try_emplace(step_start, *progress.next).first->second;
      first = std::min(first, *progress.next);
      passed = step_start + step - absl::Milliseconds(1);
    }
  }
  for (const auto& [start, time] : first_in_step) *row.add_coming_times() = ToProto(time);
}

int Urgency(const v1::TimelineRow& row) {
  const v1::JobSummary& job = row.job();
  if (job.status() == v1::JOB_STATUS_FAILING || job.status() == v1::JOB_STATUS_STUCK) return 2;
  return job.status() == v1::JOB_STATUS_GONE && job.status_reason().empty() ? 0 : 1;
}

}  // namespace

void CheckParticulars(v1::ListJobSummariesRequest& request, const Checker& check) {
  check.Text("query", request.query(), kMaxNameLength);
  check.OptionalName("group", request.group(), kMaxNameLength);
  check.OptionalName("handler", request.handler(), kMaxHandlerLength);
  check.Enum("status", request.status(), v1::JobStatus_IsValid);
  if (request.status() == v1::JOB_STATUS_GONE) {
    check.Fail("status", "jobs that are gone cannot be listed; ListFired has their history");
  }
  request.set_page_size(std::min(request.page_size(), kMaxSummaries));
}

absl::StatusOr<v1::ListJobSummariesResponse> Read(store::Namespace& db,
                                                  const v1::ListJobSummariesRequest& request) {
  const Pager pager(request);
  ASSIGN_OR_RETURN(const Key packed, pager.After());
  const SearchPlace place = SearchPlace::Unpack(packed);
  const absl::Time now = store::ReadClock(db.transaction());
  const store::JobSearch search{
      .text = request.query(), .group = request.group(), .handler = request.handler()};
  const v1::JobStatus status = request.status();
  const bool is_common = status == v1::JOB_STATUS_UNSPECIFIED || status == v1::JOB_STATUS_IDLE;
  const SearchPage page =
      is_common ? SearchByName(db, search, place, request.page_size())
                : SearchByStatus(db, search, status, place.after, now, request.page_size());

  v1::ListJobSummariesResponse response;
  *response.mutable_read_time() = ToProto(now);
  response.set_incomplete(page.incomplete);
  if (page.next) response.set_next_page_token(pager.TokenAfter(page.next->Packed()));
  for (JobStanding& standing : LoadStandings(db, page.jobs, now)) {
    if (status == v1::JOB_STATUS_UNSPECIFIED || standing.summary.status() == status) {
      *response.add_jobs() = std::move(standing.summary);
    }
  }
  return response;
}

absl::StatusOr<v1::GetTimelineResponse> Read(store::Namespace& db,
                                             const v1::GetTimelineRequest& request) {
  const absl::Time now = store::ReadClock(db.transaction());
  const absl::Duration step =
      absl::Ceil(2 * FromProto(request.span()) / kTimelineSteps, absl::Milliseconds(1));
  const absl::Time center = request.has_center_time() ? FromProto(request.center_time()) : now;
  // On whole steps, so that the same records stand for them from one call to the next.
  const absl::Time from = absl::UnixEpoch() + absl::Floor(center - absl::UnixEpoch(), step) -
                          step * (kTimelineSteps / 2);
  const absl::Time to = from + step * kTimelineSteps;
  SearchPage page = TimelineJobs(db, request, from, to, now);

  v1::GetTimelineResponse response;
  *response.mutable_read_time() = ToProto(now);
  *response.mutable_start_time() = ToProto(from);
  *response.mutable_end_time() = ToProto(to);
  *response.mutable_step() = ToProto(step);
  response.set_more_rows(page.next || page.jobs.size() > kTimelineRows);
  page.jobs.resize(std::min<size_t>(page.jobs.size(), kTimelineRows));

  std::vector<JobStanding> standings = LoadStandings(db, page.jobs, now, kTimelineTriggers);
  store::MarksByJob marks = store::LoadSpacedMarks(db, page.jobs, from, to, step);
  CalendarBook calendars(db);
  std::vector<v1::TimelineRow> rows(standings.size());
  for (size_t i = 0; i < rows.size(); ++i) {
    *rows[i].mutable_job() = std::move(standings[i].summary);
    rows[i].mutable_job()->clear_recent();
    std::ranges::copy_if(standings[i].live_marks, std::back_inserter(marks[i]),
                         [&](const auto& mark) { return mark.fire.scheduled < to && from < now; });
    std::ranges::sort(marks[i], {}, [](const auto& mark) { return mark.fire.scheduled; });
    for (const store::MarkRow& mark : marks[i]) *rows[i].add_marks() = ViewOf(mark);
    AddComingTimes(calendars, standings[i].active_triggers, std::max(from, now), to, step, rows[i]);
  }
  std::ranges::sort(rows, {}, [](const v1::TimelineRow& row) {
    return std::pair(-Urgency(row), store::KeyOf(row.job()));
  });
  for (v1::TimelineRow& row : rows) *response.add_rows() = std::move(row);
  return response;
}

}  // namespace detent::server
