// The calls that begin and cancel backfills.
#include <fmt/format.h>

#include <algorithm>
#include <tuple>
#include <utility>
#include <vector>

#include "server/status_macros.h"
#include "server/turn/backfill_views.h"
#include "server/turn/backfilling.h"
#include "server/turn/calls.h"
#include "server/turn/lookup.h"
#include "store/coming.h"
#include "store/history.h"
#include "store/schedule/preview.h"
#include "store/schedule/proto_time.h"
#include "store/trigger_encoding.h"

namespace detent::server {
namespace {

using store::BackfillTimeRow;
using store::Key;
using store::TriggerRow;

constexpr size_t kMostBackfillTimes = 50'000;
constexpr size_t kMostBackfillTriggers = 1000;
constexpr size_t kMostUnfinishedBackfills = 100;
constexpr int kTimesInReply = 100;

absl::StatusOr<std::vector<TriggerRow>> TriggersToBackfill(Turn& turn,
                                                           const v1::BackfillRequest& request) {
  const Key job = store::KeyOf(request);
  const Key named{std::string(request.trigger_name()), std::string(request.trigger_group())};
  if (!named.name.empty()) {
    absl::StatusOr<TriggerRow> trigger = LookUpTrigger(turn.db, named);
    RETURN_IF_ERROR(Prefixed("trigger_name: ", trigger.status()));
    if (trigger->job() == job) return std::vector{*std::move(trigger)};
    return absl::InvalidArgumentError(fmt::format("trigger_name: trigger {} belongs to job {}",
                                                  named.Quoted(), trigger->job().Quoted()));
  }
  const std::vector<store::RowId> rows =
      store::FindFirstTriggersOfJob(turn.db, job, kMostBackfillTriggers + 1);
  if (rows.size() > kMostBackfillTriggers) {
    return absl::FailedPreconditionError(
        fmt::format("trigger_name: job {} has over {} triggers; name the one to backfill",
                    job.Quoted(), kMostBackfillTriggers));
  }
  std::vector<TriggerRow> triggers = store::LoadTriggers(turn.db, rows);
  std::erase_if(triggers, [&](const TriggerRow& trigger) {
    return !named.group.empty() && trigger.definition.group() != named.group;
  });
  if (!triggers.empty()) return triggers;
  return absl::FailedPreconditionError(fmt::format(
      "name: job {} has no trigger whose times could be run; TriggerJob starts a single run",
      job.Quoted()));
}

// Those t with from <= t < until, in order.
absl::StatusOr<std::vector<BackfillTimeRow>> TimesToBackfill(Turn& turn,
                                                             std::span<const TriggerRow> triggers,
                                                             absl::Time from, absl::Time until) {
  std::vector<BackfillTimeRow> times;
  for (const TriggerRow& trigger : triggers) {
    const absl::StatusOr<schedule::Timeline> stored = ReadTimeline(turn.calendars, trigger);
    if (!stored.ok()) {
      return absl::FailedPreconditionError(fmt::format("trigger {} cannot be read: {}",
                                                       trigger.key().Quoted(),
                                                       std::string(stored.status().message())));
    }
    const schedule::Timeline timeline = stored->Backdated();
    // A repeat count is used up from the start.
    schedule::Progress progress =
        schedule::Begin(timeline, timeline.repeat_count() ? timeline.start() : from);
    schedule::FireThrough(timeline, from - absl::Nanoseconds(1), progress);
    for (; progress.next && *progress.next < until; schedule::Advance(timeline, progress)) {
      if (times.size() == kMostBackfillTimes) {
        return absl::InvalidArgumentError(
            fmt::format("start_time: the period holds over {} times; backfill it in shorter parts",
                        kMostBackfillTimes));
      }
      times.push_back({.time = *progress.next, .trigger = trigger.key()});
    }
  }
  if (times.empty()) {
    return absl::InvalidArgumentError(fmt::format(
        "start_time: the job has no time from {} until {}; check the period and its zone",
        Rfc3339(from), Rfc3339(until)));
  }
  std::ranges::sort(times, [](const BackfillTimeRow& a, const BackfillTimeRow& b) {
    return std::tie(a.time, a.trigger) < std::tie(b.time, b.trigger);
  });
  for (int index = 0; BackfillTimeRow& time : times) time.index = index++;
  return times;
}

// Whether the job may have had fires before `horizon`. A trigger's start is as old as its schedule,
// so what came before that shows only in the history.
bool MayHaveFiredBefore(Turn& turn, std::span<const TriggerRow> triggers, absl::Time horizon) {
  constexpr int kRecordsLookedAt = 100;
  absl::Time first_start = turn.now;
  for (const TriggerRow& trigger : triggers) {
    const absl::Time start = FromProto(store::StartTime(trigger.definition));
    if (trigger.previous && (start < horizon || *trigger.previous < start)) return true;
    first_start = std::min(first_start, start);
  }
  const store::FireFilter earlier{.job = triggers.front().job(), .before = {.fire = {first_start}}};
  return std::ranges::count(store::ListHistory(turn.db, earlier, kRecordsLookedAt),
                            v1::FIRE_ORIGIN_SCHEDULE, &store::HistoryRow::origin) > 0;
}

absl::Status SkipSucceededTimes(Turn& turn, std::span<const TriggerRow> triggers,
                                std::span<BackfillTimeRow> times, store::BackfillRow& backfill) {
  const absl::Time horizon = turn.now - turn.node.history_retention;
  const Coverage coverage(turn, backfill.job(), times);
  std::optional<absl::Time> unknown;
  for (BackfillTimeRow& time : times) {
    if (!SkipIfSucceeded(coverage, time, backfill.progress) && time.time < horizon) {
      unknown = unknown.value_or(time.time);
    }
  }
  if (!unknown || !MayHaveFiredBefore(turn, triggers, horizon)) return absl::OkStatus();
  return absl::FailedPreconditionError(fmt::format(
      "start_time: the history is kept only back to {}, so it cannot tell whether {} has already "
      "succeeded; begin later, or set rerun_succeeded to run every time of the period",
      Rfc3339(horizon), Rfc3339(*unknown)));
}

v1::BackfillRecord RecordFor(const v1::BackfillRequest& request, absl::Time until, absl::Time now,
                             int total) {
  v1::BackfillRecord progress;
  progress.set_job_name(request.name());
  progress.set_job_group(request.group());
  *progress.mutable_start_time() = request.start_time();
  *progress.mutable_end_time() = ToProto(until);
  progress.set_rerun_succeeded(request.rerun_succeeded());
  progress.set_parallelism(request.parallelism());
  progress.set_stop_on_failure(request.stop_on_failure());
  *progress.mutable_create_time() = ToProto(now);
  progress.set_total(total);
  progress.set_waiting(total);
  return progress;
}

}  // namespace

absl::StatusOr<v1::BackfillResponse> Apply(Turn& turn, const v1::BackfillRequest& request) {
  RETURN_IF_ERROR(LookUpJob(turn.db, store::KeyOf(request), store::kNoInput).status());
  const absl::Time from = FromProto(request.start_time());
  if (from >= turn.now) {
    return absl::InvalidArgumentError(fmt::format(
        "start_time: {} is in the future, and a backfill runs only past times", Rfc3339(from)));
  }
  const absl::Time until =
      request.has_end_time() ? std::min(FromProto(request.end_time()), turn.now) : turn.now;
  ASSIGN_OR_RETURN(const std::vector<TriggerRow> triggers, TriggersToBackfill(turn, request));
  ASSIGN_OR_RETURN(std::vector<BackfillTimeRow> times,
                   TimesToBackfill(turn, triggers, from, until));
  store::BackfillRow backfill{
      .progress = RecordFor(request, until, turn.now, static_cast<int>(times.size()))};
  if (!request.rerun_succeeded())
    RETURN_IF_ERROR(SkipSucceededTimes(turn, triggers, times, backfill));
  if (store::LoadUnfinishedBackfills(turn.db).size() >= kMostUnfinishedBackfills) {
    return absl::FailedPreconditionError(
        fmt::format("the namespace has {} unfinished backfills; wait for one, or cancel one",
                    kMostUnfinishedBackfills));
  }

  if (!request.dry_run()) {
    backfill.serial = store::NewBackfillSerial(turn.db.transaction());
    backfill.progress.set_backfill_id(std::to_string(backfill.serial));
    for (BackfillTimeRow& time : times) time.backfill = backfill.serial;
    store::InsertBackfillTimes(turn.db, times);
    StepBackfill(turn, backfill);
    times = store::LoadBackfillTimes(turn.db, backfill.serial, v1::BACKFILL_TIME_STATE_UNSPECIFIED,
                                     0, kTimesInReply);
  }
  v1::BackfillResponse response;
  for (const BackfillTimeRow& time : times) {
    if (response.times_size() == kTimesInReply) break;
    *response.add_times() = ViewOf(time, backfill.progress);
  }
  *response.mutable_backfill() = std::move(backfill.progress);
  return response;
}

absl::StatusOr<v1::CancelBackfillResponse> Apply(Turn& turn,
                                                 const v1::CancelBackfillRequest& request) {
  ASSIGN_OR_RETURN(store::BackfillRow backfill, LookUpBackfill(turn.db, request.backfill_id()));
  const v1::BackfillState state = backfill.progress.state();
  if (state == v1::BACKFILL_STATE_RUNNING) {
    StopBackfill(
        turn, backfill,
        request.reason().empty() ? "cancelled" : fmt::format("cancelled: {}", request.reason()));
  } else if (state != v1::BACKFILL_STATE_CANCELLED) {
    return absl::FailedPreconditionError(fmt::format(
        "backfill {} has already ended as {}", backfill.serial, v1::BackfillState_Name(state)));
  }
  v1::CancelBackfillResponse response;
  *response.mutable_backfill() = std::move(backfill.progress);
  return response;
}

}  // namespace detent::server
