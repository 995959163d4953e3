#include "tests/schedule/vectors.h"

#include <gtest/gtest.h>

#include <cstdlib>
#include <fstream>

#include "absl/strings/str_cat.h"
#include "store/schedule/text.h"

namespace detent::schedule {
namespace {

void NameWeekdays(Json& fields) {
  if (fields.contains("days_of_week")) {
    for (Json& day : fields["days_of_week"]) {
      day = std::string(kWeekdayNames.at(day.get<size_t>() - 1));
    }
  }
}

// Removes a field and returns it, or null.
Json Take(Json& fields, const std::string& key) {
  Json value = fields[key];
  fields.erase(key);
  return value;
}

Json ToCalendar(Json fields) {
  if (fields.is_null()) {
    return fields;
  }
  Json calendar;
  calendar["time_zone"] = Take(fields, "time_zone");
  calendar["base"] = ToCalendar(Take(fields, "base"));
  const std::string type = Take(fields, "type");
  if (type == "daily") {
    const Json start = Take(fields, "range_start");
    const Json end = Take(fields, "range_end");
    fields.update({{"start_time_of_day", start}, {"end_time_of_day", end}});
  }
  NameWeekdays(fields);
  calendar[type] = fields;
  return calendar;
}

}  // namespace

void ForEachLine(const std::string& kind, const std::function<void(const Json&)>& check) {
  const char* const other = std::getenv("DETENT_VECTORS");
  std::ifstream file(absl::StrCat(other != nullptr ? other : VECTORS_PATH, "/", kind, ".jsonl"));
  int lines = 0;
  for (std::string line; std::getline(file, line); ++lines) {
    SCOPED_TRACE(line);
    EXPECT_NO_THROW(check(Json::parse(line)));
  }
  EXPECT_GT(lines, 0);
}

Json TriggerIn(const Json& line) {
  Json fields = line["trigger"];
  Json trigger;
  trigger["start_time"] = Take(fields, "start_time");
  trigger["end_time"] = Take(fields, "end_time");
  const std::string type = Take(fields, "type");
  if (fields.value("repeat_count", 0) == -1) {
    fields.erase("repeat_count");
  }
  if (const Json interval = Take(fields, "repeat_interval_ms"); !interval.is_null()) {
    fields["interval"] = std::to_string(interval.get<double>() / 1000) + "s";
  }
  if (fields.contains("unit")) {
    fields["unit"] = "UNIT_" + fields["unit"].get<std::string>();
  }
  if (Take(fields, "preserve_hour_of_day") == false) {
    fields.erase("skip_day_if_hour_does_not_exist");
  }
  NameWeekdays(fields);
  trigger[type] = fields;
  return trigger;
}

Json CalendarIn(const Json& line) { return ToCalendar(line.value("calendar", Json())); }

}  // namespace detent::schedule
