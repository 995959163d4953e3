// Builds schedules from JSON, as a caller of the API would write them. Bad input throws.
#pragma once

#include <cstddef>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "detent/v1/calendar.pb.h"
#include "detent/v1/trigger.pb.h"
#include "store/schedule/calendar.h"
#include "store/schedule/progress.h"
#include "store/schedule/timeline.h"

namespace detent::schedule {

using Times = std::vector<absl::Time>;

template <typename T>
T Must(absl::StatusOr<T> result) {
  if (!result.ok()) {
    throw std::invalid_argument(result.status().ToString());
  }
  return *std::move(result);
}

// Reads RFC 3339, or a date, or a date and `HH:MM` in UTC.
absl::Time At(const std::string& text);
Times AtEach(const std::vector<std::string>& texts);

// These take JSON in which single quotes may stand for double ones.
v1::Trigger TriggerOf(const std::string& json);
v1::Calendar CalendarOf(const std::string& json);

v1::Trigger CronTrigger(const std::string& expression, const std::string& zone = "");

v1::Trigger Normalized(v1::Trigger trigger);

// Null for an empty text.
std::shared_ptr<const Calendar> CompiledCalendar(const std::string& json);

Timeline TimelineOf(const v1::Trigger& trigger, absl::Time default_start,
                    const std::string& calendar = "");

// Fires up to `most` times.
Times Fire(const Timeline& timeline, Progress progress, size_t most);

}  // namespace detent::schedule
