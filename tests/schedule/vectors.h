// Reads the files of vectors/, and respells what they hold in the API's JSON.
#pragma once

#include <functional>
#include <nlohmann/json.hpp>
#include <string>

namespace detent::schedule {

using Json = nlohmann::json;

// The test fails if there is no line, or if `check` throws.
void ForEachLine(const std::string& kind, const std::function<void(const Json&)>& check);

Json TriggerIn(const Json& line);

// Null if it has none.
Json CalendarIn(const Json& line);

}  // namespace detent::schedule
