// QRTZ_CALENDARS.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "detent/v1/calendar.pb.h"
#include "store/quartz/java_calendar.h"
#include "store/transaction.h"

namespace detent::store {

// A calendar that cannot be read comes back without a rule, and with the reason as its description.
std::optional<v1::Calendar> LoadCalendar(Namespace& db, const std::string& name);
std::vector<v1::Calendar> ListCalendars(Namespace& db, const std::string& after, int limit);

// Writes Java's form too, if Quartz can express it.
void SaveCalendar(Namespace& db, const v1::Calendar& calendar);

// Returns whether it existed.
bool DeleteCalendar(Namespace& db, const std::string& name);

// Reads `definition`, `calendar` and the JVM's zone. The first counts unless it is NULL.
absl::StatusOr<java::DecodedCalendar> ReadCalendarForms(Row& row);

}  // namespace detent::store
