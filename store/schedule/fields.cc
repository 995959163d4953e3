#include "store/schedule/fields.h"

#include <cstdint>

#include "absl/time/time.h"
#include "store/schedule/proto_time.h"
#include "store/schedule/text.h"

namespace detent::schedule {
namespace {

constexpr int32_t kMaxNanos = 999'999'999;

absl::Status ReadWholeSecond(absl::string_view field, absl::string_view text, Millis& time) {
  if (Tidy(text).empty()) {
    return absl::OkStatus();
  }
  const absl::StatusOr<Millis> parsed = ParseTimeOfDay(text);
  if (!parsed.ok()) {
    return InField(field, parsed.status());
  }
  if (*parsed % kSecond != 0) {
    return Invalid(field, ": ", Quote(text), " has a fraction of a second; write HH:MM:SS");
  }
  time = *parsed;
  return absl::OkStatus();
}

}  // namespace

std::string FormatInstant(const google::protobuf::Timestamp& time) {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%E*SZ", FromProto(time), absl::UTCTimeZone());
}

absl::StatusOr<Millis> ReadInstant(absl::string_view field,
                                   const google::protobuf::Timestamp& time) {
  if (time.nanos() < 0 || time.nanos() > kMaxNanos) {
    return Invalid(field, ": nanos is ", time.nanos(), "; give 0 to ", kMaxNanos);
  }
  const Millis instant = CeilMillis(FromProto(time));
  if (instant <= 0 || instant >= kEndOfTime) {
    return Invalid(field, ": ", FormatInstant(time),
                   " is out of range; give a time after 1970-01-01T00:00:00Z and before the year ",
                   "10000", instant > 0 ? " (were milliseconds given as seconds?)" : "");
  }
  return instant;
}

absl::StatusOr<Millis> ReadSpan(absl::string_view field, const google::protobuf::Duration& span,
                                Millis longest) {
  const absl::Duration given = FromProto(span);
  if (given < absl::ZeroDuration()) {
    return Invalid(field, ": ", absl::FormatDuration(given), " is negative; give a positive span");
  }
  if (span.nanos() < 0 || span.nanos() > kMaxNanos) {
    return Invalid(field, ": nanos is ", span.nanos(), "; give 0 to ", kMaxNanos);
  }
  if (given > absl::Milliseconds(longest)) {
    return Invalid(field, ": ", absl::FormatDuration(given), " is too long; give at most ",
                   absl::FormatDuration(absl::Milliseconds(longest)));
  }
  return CeilMillis(absl::UnixEpoch() + given);
}

absl::StatusOr<DailyWindow> ReadWindow(const v1::DailyTimeIntervalSchedule& schedule) {
  DailyWindow window{.opens = 0, .closes = kDay - kSecond};
  absl::Status status =
      ReadWholeSecond("start_time_of_day", schedule.start_time_of_day(), window.opens);
  status.Update(ReadWholeSecond("end_time_of_day", schedule.end_time_of_day(), window.closes));
  if (!status.ok()) {
    return status;
  }
  if (window.closes < window.opens) {
    return Invalid("end_time_of_day: ", Quote(schedule.end_time_of_day()), " is before the start, ",
                   Quote(schedule.start_time_of_day()),
                   "; for hours across midnight, use one trigger on each side of it");
  }
  if (!schedule.days_of_week().empty()) {
    window.days = 0;
  }
  for (int index = 0; index < schedule.days_of_week_size(); ++index) {
    const absl::StatusOr<unsigned> day = ParseWeekday(schedule.days_of_week(index));
    if (!day.ok()) {
      return InField(absl::StrCat("days_of_week[", index, "]"), day.status());
    }
    window.days |= Weekdays{1} << *day;
  }
  return window;
}

}  // namespace detent::schedule
