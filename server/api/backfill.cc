#include "server/api/backfill.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "server/api/page_token.h"
#include "server/status_macros.h"
#include "server/turn/backfill_views.h"
#include "store/backfills.h"
#include "store/jobs.h"
#include "store/workers.h"

namespace detent::server {
namespace {

constexpr int kMostParallelRuns = 100;

void CheckBackfillId(const Checker& check, const std::string& id) {
  if (!ParseBackfillId(id)) {
    check.Fail("backfill_id", Quote(id) + " is not a backfill's id; ListBackfills shows them");
  }
}

// The number in a page token, or `first` on the first page.
template <typename Request, typename Number>
absl::StatusOr<Number> NumberAfter(const Pager<Request>& pager, Number first) {
  ASSIGN_OR_RETURN(const store::Key after, pager.After());
  if (!after.name.empty() && !absl::SimpleAtoi(after.name, &first)) return BadPageToken();
  return first;
}

// Workers come and go without a turn for the backfill, so the want of one is not stored.
v1::BackfillRecord WithWorkerNote(store::Namespace& db, store::BackfillRow backfill) {
  v1::BackfillRecord& progress = backfill.progress;
  if (progress.running() == 0 || !progress.state_reason().empty()) return std::move(progress);
  const store::Key key = backfill.job();
  for (const auto& [name, stored] : store::LoadJobs(db, {&key, 1}, store::kNoInput)) {
    const std::string handler(stored.job.handler());
    if (store::FindServedHandlers(db, {&handler, 1}).empty()) {
      progress.set_state_reason(fmt::format("no worker serves handler \"{}\"", handler));
    }
  }
  return std::move(progress);
}

}  // namespace

void CheckParticulars(v1::BackfillRequest& request, const Checker& check) {
  if (!request.has_start_time()) {
    check.Fail("start_time", "it is required; give the beginning of the period");
  }
  check.Period(request);
  if (request.parallelism() == 0) request.set_parallelism(1);
  check.Number("parallelism", request.parallelism(), 1, kMostParallelRuns);
}

void CheckParticulars(v1::GetBackfillRequest& request, const Checker& check) {
  CheckBackfillId(check, request.backfill_id());
  check.Number("start_index", request.start_index(), 0, INT32_MAX);
}

void CheckParticulars(v1::CancelBackfillRequest& request, const Checker& check) {
  CheckBackfillId(check, request.backfill_id());
}

absl::StatusOr<v1::GetBackfillResponse> Read(store::Namespace& db,
                                             const v1::GetBackfillRequest& request) {
  const Pager pager(request);
  ASSIGN_OR_RETURN(const int32_t first, NumberAfter(pager, request.start_index()));
  ASSIGN_OR_RETURN(store::BackfillRow backfill, LookUpBackfill(db, request.backfill_id()));
  std::vector<v1::BackfillTime> times;
  for (const store::BackfillTimeRow& time : store::LoadBackfillTimes(
           db, backfill.serial, v1::BACKFILL_TIME_STATE_UNSPECIFIED, first, pager.limit())) {
    times.push_back(ViewOf(time, backfill.progress));
  }
  v1::GetBackfillResponse response;
  *response.mutable_backfill() = WithWorkerNote(db, std::move(backfill));
  response.set_next_page_token(
      pager.Fill(std::move(times), response.mutable_times(), [](const v1::BackfillTime& last) {
        return store::Key{.name = std::to_string(last.index() + 1)};
      }));
  return response;
}

absl::StatusOr<v1::ListBackfillsResponse> Read(store::Namespace& db,
                                               const v1::ListBackfillsRequest& request) {
  const Pager pager(request);
  ASSIGN_OR_RETURN(const int64_t before, NumberAfter(pager, int64_t{INT64_MAX}));
  std::vector<v1::BackfillRecord> backfills;
  for (store::BackfillRow& backfill :
       store::ListBackfills(db, store::JobKeyOf(request), before, pager.limit())) {
    backfills.push_back(WithWorkerNote(db, std::move(backfill)));
  }
  v1::ListBackfillsResponse response;
  response.set_next_page_token(pager.Fill(
      std::move(backfills), response.mutable_backfills(), [](const v1::BackfillRecord& last) {
        return store::Key{.name = std::string(last.backfill_id())};
      }));
  return response;
}

}  // namespace detent::server
