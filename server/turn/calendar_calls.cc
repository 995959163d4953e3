// The calls that store and delete calendars.
#include <fmt/format.h>

#include "google/protobuf/util/message_differencer.h"
#include "server/turn/calls.h"
#include "server/turn/lookup.h"
#include "server/turn/trigger_rules.h"
#include "store/calendars.h"

namespace detent::server {

absl::StatusOr<v1::Calendar> Apply(Turn& turn, const v1::PutCalendarRequest& request) {
  const v1::Calendar& calendar = request.calendar();
  const std::optional<v1::Calendar> stored = store::LoadCalendar(turn.db, calendar.name());
  if (stored && google::protobuf::util::MessageDifferencer::Equals(*stored, calendar))
    return calendar;
  if (stored && !request.replace()) {
    return AlreadyExists(fmt::format("calendar \"{}\"", calendar.name()),
                         "GetCalendar shows the stored one");
  }
  store::SaveCalendar(turn.db, calendar);
  turn.calendars.Forget(calendar.name());
  if (stored) Revise(turn, {.calendar = calendar.name()});
  return calendar;
}

absl::StatusOr<Empty> Apply(Turn& turn, const v1::DeleteCalendarRequest& request) {
  for (const v1::TriggerState state : kLiveStates) {
    const auto users = store::LoadTriggers(
        turn.db, store::FindTriggers(turn.db, {.calendar = request.name(), .state = state}, {}, 1));
    if (users.empty()) continue;
    return absl::FailedPreconditionError(
        fmt::format("calendar \"{}\" is in use by trigger {}; change or remove its triggers first",
                    request.name(), users.front().key().Quoted()));
  }
  if (!store::DeleteCalendar(turn.db, request.name())) return CalendarNotFound(request.name());
  turn.calendars.Forget(request.name());
  return Empty();
}

}  // namespace detent::server
