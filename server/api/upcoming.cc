// ListUpcoming: merges the handlers' queues, reading each only as far as the page needs.
#include <fmt/format.h>

#include <algorithm>
#include <climits>
#include <cstddef>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "server/api/explain.h"
#include "server/api/page_token.h"
#include "server/status_macros.h"
#include "server/turn/lookup.h"
#include "server/turn/trigger_rules.h"
#include "store/coming.h"
#include "store/handler_queues.h"
#include "store/lock.h"
#include "store/schedule/describe.h"
#include "store/schedule/preview.h"
#include "store/schedule/proto_time.h"
#include "store/workers.h"

namespace detent::server {
namespace {

using store::ComingTrigger;

// A repeating trigger may have times on any page, so each page looks again at all that came before.
constexpr int kMostTriggersMerged = 20'000;
// Of one handler, in search of repeating ones with times in a period that leaves out what is
// overdue.
constexpr int kMostOverdueSearched = 400;
constexpr int kMostTimesPerTrigger = 1000;
constexpr absl::Time kLastInstant = absl::FromUnixMillis(schedule::kEndOfTime);
constexpr absl::Duration kOneTick = absl::Milliseconds(1);

// Where a time stands in the list.
struct Place {
  absl::Time due = absl::InfinitePast();
  store::Key trigger;
  absl::Time scheduled = absl::InfinitePast();

  bool operator<(const Place& other) const {
    return std::tie(due, trigger.name, trigger.group, scheduled) <
           std::tie(other.due, other.trigger.name, other.trigger.group, other.scheduled);
  }
};

store::Key TokenKeyOf(const v1::UpcomingFire& fire) {
  return {fmt::format("{} {} {}", absl::ToUnixMillis(FromProto(fire.due_time())),
                      absl::ToUnixMillis(FromProto(fire.scheduled_time())), fire.trigger_name()),
          std::string(fire.trigger_group())};
}

absl::StatusOr<Place> PlaceOf(const store::Key& token) {
  if (token.name.empty()) return Place();
  const std::vector<std::string> parts = absl::StrSplit(token.name, absl::MaxSplits(' ', 2));
  int64_t due = 0;
  int64_t scheduled = 0;
  if (parts.size() != 3 || !absl::SimpleAtoi(parts[0], &due) ||
      !absl::SimpleAtoi(parts[1], &scheduled)) {
    return BadPageToken();
  }
  return Place{absl::FromUnixMillis(due), {parts[2], token.group}, absl::FromUnixMillis(scheduled)};
}

// The earliest times after a place, among the triggers that have been offered so far.
class Earliest {
 public:
  Earliest(store::Namespace& db, const v1::ListUpcomingRequest& request, Place after, size_t wanted)
      : db_(db),
        request_(request),
        after_(std::move(after)),
        wanted_(wanted),
        now_(store::ReadClock(db.transaction())),
        from_(request.has_start_time() ? FromProto(request.start_time()) : absl::InfinitePast()),
        until_(request.has_end_time() ? FromProto(request.end_time()) : kLastInstant),
        pauses_(db),
        calendars_(db) {}

  [[nodiscard]] size_t wanted() const { return wanted_; }

  // A trigger that is due before this is overdue, and can add only times after its first.
  [[nodiscard]] absl::Time overdue_before() const { return std::min(from_, now_); }

  // A trigger that is due at this time or later can add nothing.
  [[nodiscard]] absl::Time limit() const {
    return full() ? times_.rbegin()->first.due + kOneTick : until_;
  }

  [[nodiscard]] store::ComingFilter filter() const {
    return {.until = limit(),
            .last = full() ? times_.rbegin()->first.trigger : store::Key(),
            .job_group = std::string(request_.job_group())};
  }

  void Offer(std::vector<ComingTrigger> triggers) {
    std::erase_if(triggers, [&](const ComingTrigger& trigger) {
      return !request_.job_group().empty() && trigger.job_group != request_.job_group();
    });
    std::ranges::sort(triggers, [](const ComingTrigger& a, const ComingTrigger& b) {
      return std::tie(a.due, a.key.name, a.key.group) < std::tie(b.due, b.key.name, b.key.group);
    });
    std::vector<store::RowId> rows;
    for (const ComingTrigger& trigger : triggers) {
      if (!Fits({.due = trigger.due, .trigger = trigger.key})) break;
      if (loaded_.emplace(trigger.row.block, trigger.row.offset).second)
        rows.push_back(trigger.row);
      if (rows.size() == wanted_) Load(std::exchange(rows, {}));
    }
    Load(rows);
  }

  // Those due by `horizon`, in order.
  std::vector<v1::UpcomingFire> Take(absl::Time horizon) {
    std::vector<v1::UpcomingFire> fires;
    for (auto& [place, fire] : times_) {
      if (place.due <= horizon) fires.push_back(std::move(fire));
    }
    return fires;
  }

 private:
  [[nodiscard]] bool full() const { return times_.size() == wanted_; }

  [[nodiscard]] bool Fits(const Place& place) const {
    return full() ? place < times_.rbegin()->first : place.due < until_;
  }

  void Load(std::span<const store::RowId> rows) {
    const std::vector<store::TriggerRow> triggers = store::LoadTriggers(db_, rows);
    const store::Jobs jobs = store::LoadJobs(db_, JobsOf(triggers), store::kNoInput);
    for (const store::TriggerRow& trigger : triggers) {
      const store::JobRow* job = Find(jobs, trigger.job());
      const v1::Trigger& definition = trigger.definition;
      // A pause counts before it has reached the trigger's row.
      if (job != nullptr && pauses_.Over(trigger, job->job).empty() &&
          (request_.handler().empty() || definition.handler() == request_.handler())) {
        Expand(trigger);
      }
    }
  }

  void Expand(const store::TriggerRow& trigger) {
    const absl::StatusOr<schedule::Timeline> timeline = ReadTimeline(calendars_, trigger);
    schedule::Progress progress = trigger.progress;
    if (!timeline.ok() || !progress.next) return;
    const absl::Time first = *progress.next;
    const absl::Duration jitter =
        StableShare(trigger.key(), FromProto(trigger.definition.jitter()));
    int left = request_.max_times_per_trigger() > 0 ? request_.max_times_per_trigger() : INT_MAX;

    // A changed calendar may not have reached it yet.
    const auto calendar = *calendars_.Get(std::string(trigger.definition.calendar_name()));
    if (trigger.due() >= from_ && !(calendar && calendar->Excludes(first))) {
      if (!Add(trigger, first, trigger.due())) return;
      --left;
    }
    absl::Time passed = std::max(now_, from_ - kOneTick);
    // With a cap, the times on earlier pages must be counted.
    if (request_.max_times_per_trigger() == 0) passed = std::max(passed, after_.due - kOneTick);
    schedule::FireThrough(*timeline, std::max(first, passed - jitter), progress);
    for (; progress.next && left > 0; --left, schedule::Advance(*timeline, progress)) {
      if (!Add(trigger, *progress.next, std::max(*progress.next + jitter, trigger.due()))) return;
    }
  }

  // Returns whether a later time could still fit.
  bool Add(const store::TriggerRow& trigger, absl::Time scheduled, absl::Time due) {
    Place place{.due = due, .trigger = trigger.key(), .scheduled = scheduled};
    if (!Fits(place)) return false;
    if (!(after_ < place)) return true;
    if (full()) times_.erase(std::prev(times_.end()));
    const v1::Trigger& definition = trigger.definition;
    v1::UpcomingFire& fire = times_[std::move(place)];
    *fire.mutable_scheduled_time() = ToProto(scheduled);
    *fire.mutable_due_time() = ToProto(due);
    fire.set_job_name(definition.job_name());
    fire.set_job_group(definition.job_group());
    fire.set_trigger_name(definition.name());
    fire.set_trigger_group(definition.group());
    fire.set_handler(definition.handler());
    fire.set_time_zone(schedule::ZoneNameOf(definition));
    fire.set_overdue(due < now_);
    return true;
  }

  store::Namespace& db_;
  const v1::ListUpcomingRequest& request_;
  Place after_;
  size_t wanted_;
  absl::Time now_;
  absl::Time from_;
  absl::Time until_;
  PauseBook pauses_;
  CalendarBook calendars_;
  absl::flat_hash_set<std::pair<uint32_t, uint16_t>> loaded_;
  std::map<Place, v1::UpcomingFire> times_;
};

// A list of triggers in the order of their times, of which the first `read` have been offered.
struct Source {
  std::string handler;
  // The others are due at this time or later.
  absl::Time floor = absl::UnixEpoch();
  int read = 0;
  // Those due before this are passed over.
  absl::Time from = absl::UnixEpoch();
};

// How far a page is right.
struct Reach {
  absl::Time horizon = absl::InfiniteFuture();
  bool truncated = false;
};

// Offers the sources' triggers until none can add to the page. `fetch` returns the first so many of
// some handlers' lists.
template <typename Fetch>
Reach MergeSources(std::vector<Source> sources, Earliest& earliest, Fetch fetch) {
  constexpr int kGrowth = 4;
  Reach reach;
  for (int total = 0;;) {
    std::erase_if(sources, [&](const Source& source) { return source.floor >= earliest.limit(); });
    if (sources.empty()) return reach;
    std::ranges::sort(sources, std::less(), &Source::floor);
    const std::span next = std::span(sources).first(std::min(sources.size(), earliest.wanted()));
    const int count = static_cast<int>(next.size());
    // Reading each from its start again costs a third more, and needs no place among equal times.
    const int read = std::ranges::min(next, {}, &Source::read).read;
    // If the page ends within the instant that they have reached, all of that instant is needed.
    const int wanted =
        sources.front().floor + kOneTick >= earliest.limit()
            ? kMostTriggersMerged
            : std::max(read * kGrowth, 2 + static_cast<int>(earliest.wanted()) / count);
    const int each = std::min(wanted, read + ((kMostTriggersMerged - total) / count));
    if (each <= read) return {.horizon = sources.front().floor, .truncated = true};

    std::vector<Source*> chosen;
    for (Source& source : next) {
      if (source.read < each) chosen.push_back(&source);
    }
    std::vector<std::vector<ComingTrigger>> lists = fetch(chosen, each);
    std::vector<ComingTrigger> found;
    for (size_t i = 0; i < chosen.size(); ++i) {
      const int size = lists[i].empty() ? 0 : lists[i].back().place;
      chosen[i]->floor = size < each ? absl::InfiniteFuture() : lists[i].back().floor;
      total += size - std::exchange(chosen[i]->read, size);
      std::ranges::move(lists[i], std::back_inserter(found));
      // One handler's backlog must not hide what the others have coming.
      const absl::Time skip_to = earliest.overdue_before();
      if (size >= kMostOverdueSearched && chosen[i]->floor < skip_to &&
          !chosen[i]->handler.empty()) {
        *chosen[i] = {.handler = chosen[i]->handler, .floor = skip_to, .from = skip_to};
        reach.truncated = true;
      }
    }
    earliest.Offer(std::move(found));
  }
}

Reach MergeJob(store::Namespace& db, const store::Key& job, Earliest& earliest) {
  return MergeSources({Source()}, earliest, [&](auto& /*sources*/, int limit) {
    return std::vector<std::vector<ComingTrigger>>{store::FindComingOfJob(db, job, limit)};
  });
}

// An empty `handler` stands for all.
Reach MergeHandlers(store::Namespace& db, const std::string& handler, Earliest& earliest) {
  std::vector<Source> sources;
  if (handler.empty()) {
    for (store::HandlerQueue& queue : store::ListHandlerQueues(db, INT_MAX / 2)) {
      sources.push_back({.handler = std::move(queue.handler), .floor = queue.due});
    }
  } else {
    sources.push_back({.handler = handler});
  }
  earliest.Offer(store::FindBlockedTriggers(db, kMostTriggersMerged));
  return MergeSources(std::move(sources), earliest, [&](auto& chosen, int limit) {
    std::vector<std::string> handlers;
    std::vector<absl::Time> from;
    for (const Source* source : chosen) {
      handlers.push_back(source->handler);
      from.push_back(source->from);
    }
    return store::FindComingOfHandlers(db, handlers, from, earliest.filter(), limit);
  });
}

void MarkUnserved(store::Namespace& db, std::vector<v1::UpcomingFire>& fires) {
  absl::flat_hash_set<std::string> unserved;
  for (const v1::UpcomingFire& fire : fires) unserved.emplace(fire.handler());
  for (const std::string& served :
       store::FindServedHandlers(db, std::vector(unserved.begin(), unserved.end()))) {
    unserved.erase(served);
  }
  for (v1::UpcomingFire& fire : fires) fire.set_no_worker(unserved.contains(fire.handler()));
}

}  // namespace

void CheckParticulars(v1::ListUpcomingRequest& request, const Checker& check) {
  check.OptionalName("handler", request.handler(), kMaxHandlerLength);
  check.Period(request);
  check.Number("max_times_per_trigger", request.max_times_per_trigger(), 0, kMostTimesPerTrigger);
}

absl::StatusOr<v1::ListUpcomingResponse> Read(store::Namespace& db,
                                              const v1::ListUpcomingRequest& request) {
  const Pager pager(request);
  ASSIGN_OR_RETURN(const store::Key token, pager.After());
  ASSIGN_OR_RETURN(Place after, PlaceOf(token));
  const store::Key job = store::JobKeyOf(request);
  if (!job.name.empty()) RETURN_IF_ERROR(LookUpJob(db, job, store::kNoInput).status());
  v1::ListUpcomingResponse response;
  if (PauseBook(db).Find(v1::PAUSE_SCOPE_NAMESPACE, "") != nullptr) return response;

  Earliest earliest(db, request, std::move(after), pager.limit());
  const Reach reach = job.name.empty() ? MergeHandlers(db, std::string(request.handler()), earliest)
                                       : MergeJob(db, job, earliest);
  std::vector<v1::UpcomingFire> fires = earliest.Take(reach.horizon);
  MarkUnserved(db, fires);
  response.set_truncated(reach.truncated);
  response.set_next_page_token(pager.Fill(std::move(fires), response.mutable_fires(), TokenKeyOf));
  return response;
}

}  // namespace detent::server
