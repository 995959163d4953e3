// PreviewSchedule.
#include "store/schedule/preview.h"

#include <string>
#include <utility>

#include "server/api/explain.h"
#include "server/status_macros.h"
#include "server/turn/calendar_book.h"
#include "server/turn/views.h"
#include "store/lock.h"
#include "store/schedule/compile.h"
#include "store/schedule/describe.h"
#include "store/schedule/proto_time.h"

namespace detent::server {

absl::StatusOr<v1::PreviewScheduleResponse> Read(store::Namespace& db,
                                                 const v1::PreviewScheduleRequest& request) {
  const v1::Trigger& trigger = request.trigger();
  const CalendarBook::Compiled calendar =
      request.has_calendar()
          ? schedule::CompileCalendar(request.calendar(), schedule::TotalExclusion::kAllow)
          : CalendarBook(db).Get(std::string(trigger.calendar_name()));
  RETURN_IF_ERROR(Prefixed("trigger.calendar_name: ", calendar.status()));
  const absl::Time after =
      request.has_after() ? FromProto(request.after()) : store::ReadClock(db.transaction());
  const auto times = schedule::Preview(trigger, *calendar, after, request.count());
  RETURN_IF_ERROR(Prefixed("trigger.", times.status()));

  v1::PreviewScheduleResponse response;
  for (const absl::Time time : *times) *response.add_fire_times() = ToProto(time);
  response.set_schedule_text(schedule::Describe(trigger, after));
  response.set_dialect(schedule::DialectOf(trigger));
  response.set_time_zone(schedule::ZoneNameOf(trigger));
  for (std::string& note : schedule::NotesOn(trigger, after)) response.add_notes(std::move(note));
  if (times->empty()) return response;
  for (schedule::ClockChange& found :
       schedule::FindClockChanges(trigger, calendar->get(), after, times->front())) {
    v1::ClockChange& change = *response.add_clock_changes();
    *change.mutable_change_time() = ToProto(found.time);
    *change.mutable_shift() = ToProto(found.shift);
    change.set_text(std::move(found.text));
  }
  return response;
}

}  // namespace detent::server
