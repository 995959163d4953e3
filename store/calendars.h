// QRTZ_CALENDARS.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "detent/v1/calendar.pb.h"
#include "store/transaction.h"

namespace detent::store {

// A calendar whose definition cannot be read comes back with its name and no rule.
std::optional<v1::Calendar> LoadCalendar(Namespace& db, const std::string& name);
std::vector<v1::Calendar> ListCalendars(Namespace& db, const std::string& after, int limit);

void SaveCalendar(Namespace& db, const v1::Calendar& calendar);

// Returns whether it existed.
bool DeleteCalendar(Namespace& db, const std::string& name);

}  // namespace detent::store
