// Reads the events after a cursor.
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "server/api/checker.h"
#include "server/api/queries.h"
#include "server/limits.h"
#include "store/events.h"
#include "store/schedule/proto_time.h"

namespace detent::server {
namespace {

// The next event to read.
struct Cursor {
  int64_t turn = 0;
  int index = 0;

  [[nodiscard]] std::string ToString() const { return fmt::format("{}.{}", turn, index); }
};

std::optional<Cursor> ParseCursor(const std::string& text) {
  const std::pair<std::string, std::string> parts = absl::StrSplit(text, absl::MaxSplits('.', 1));
  Cursor cursor;
  if (!absl::SimpleAtoi(parts.first, &cursor.turn) ||
      !absl::SimpleAtoi(parts.second, &cursor.index) || cursor.index < 0) {
    return std::nullopt;
  }
  return cursor;
}

template <typename Subject>
bool NamesMatch(const v1::WatchFiredRequest& filter, const Subject& subject) {
  const auto match = [](const std::string& wanted, const std::string& actual) {
    return wanted.empty() || wanted == actual;
  };
  return match(filter.job_name(), subject.job_name()) &&
         match(filter.job_group(), subject.job_group()) &&
         match(filter.trigger_name(), subject.trigger_name()) &&
         match(filter.trigger_group(), subject.trigger_group());
}

bool Matches(const v1::WatchFiredRequest& filter, const v1::Event& event) {
  if (event.has_trigger()) return filter.states().empty() && NamesMatch(filter, event.trigger());
  return NamesMatch(filter, event.fire()) &&
         (filter.states().empty() || std::ranges::count(filter.states(), event.fire().state()) > 0);
}

// Moves `cursor` through the turn, until its end or until the reply is full.
void AddEvents(const store::TurnRecord& turn, const v1::WatchFiredRequest& filter, Cursor& cursor,
               size_t& bytes, v1::WatchFiredResponse& response) {
  v1::WatchFiredResponse stored;
  stored.ParseFromString(turn.events);
  if (cursor.turn != turn.turn) cursor = {.turn = turn.turn};
  while (cursor.index < stored.events_size() && bytes < kSoftReplyBytes) {
    v1::Event& event = *stored.mutable_events(cursor.index++);
    if (!Matches(filter, event)) continue;
    event.set_cursor(
        (cursor.index < stored.events_size() ? cursor : Cursor{turn.turn + 1}).ToString());
    *event.mutable_event_time() = ToProto(turn.time);
    bytes += event.ByteSizeLong();
    *response.add_events() = std::move(event);
  }
  if (cursor.index >= stored.events_size()) cursor = {.turn = turn.turn + 1};
}

}  // namespace

absl::StatusOr<v1::WatchFiredResponse> Read(store::Namespace& db,
                                            const v1::WatchFiredRequest& request) {
  const store::KeptTurns kept = store::LoadKeptTurns(db);
  std::optional<Cursor> cursor =
      request.cursor().empty() ? Cursor{.turn = kept.latest + 1} : ParseCursor(request.cursor());
  if (!cursor || cursor->turn < 1 || cursor->turn > kept.latest + 1) {
    return absl::InvalidArgumentError(fmt::format(
        "cursor: {} is not a cursor of this namespace; pass one from an earlier response, or none",
        Quote(request.cursor())));
  }
  if (cursor->turn <= kept.expired_through) {
    return absl::OutOfRangeError(
        "cursor: the events after it are over 24 hours old and have been deleted; catch up with "
        "ListFired, and watch again without a cursor");
  }
  v1::WatchFiredResponse response;
  size_t bytes = 0;
  if (cursor->turn <= kept.latest) {
    for (const store::TurnRecord& turn : store::LoadTurns(db, cursor->turn)) {
      if (bytes < kSoftReplyBytes) AddEvents(turn, request, *cursor, bytes, response);
    }
  }
  response.set_cursor(cursor->ToString());
  return response;
}

}  // namespace detent::server
