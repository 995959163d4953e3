#include "store/calendars.h"

#include <utility>

namespace detent::store {
namespace {

constexpr char kLoad[] = R"sql(
  SELECT calendar_name, definition, CASE WHEN definition IS NULL THEN calendar END,
         (SELECT java_time_zone FROM qrtz_namespaces WHERE sched_name = $1)
    FROM qrtz_calendars
   WHERE sched_name = $1 AND calendar_name = $2)sql";

constexpr char kList[] = R"sql(
  SELECT calendar_name, definition, CASE WHEN definition IS NULL THEN calendar END,
         (SELECT java_time_zone FROM qrtz_namespaces WHERE sched_name = $1)
    FROM qrtz_calendars
   WHERE sched_name = $1 AND calendar_name > $2 ORDER BY calendar_name LIMIT $3::bigint)sql";

constexpr char kSave[] = R"sql(
  INSERT INTO qrtz_calendars (sched_name, calendar_name, calendar, definition)
  VALUES ($1::text, $2::text, $3::bytea, $4::bytea)
  ON CONFLICT (sched_name, calendar_name) DO UPDATE
     SET (calendar, definition) = (excluded.calendar, excluded.definition))sql";

constexpr char kDelete[] = R"sql(
  DELETE FROM qrtz_calendars WHERE sched_name = $1 AND calendar_name = $2)sql";

v1::Calendar ReadCalendar(Row& row) {
  const std::string name = row.Text();
  absl::StatusOr<java::DecodedCalendar> decoded = ReadCalendarForms(row);
  v1::Calendar calendar;
  if (decoded.ok()) {
    calendar = std::move(decoded->calendar);
  } else {
    calendar.set_description(std::string(decoded.status().message()));
  }
  calendar.set_name(name);
  return calendar;
}

}  // namespace

absl::StatusOr<java::DecodedCalendar> ReadCalendarForms(Row& row) {
  const bool defined = !row.NextIsNull();
  const std::string definition = row.Binary();
  const std::string serialized = row.Binary();
  if (!defined) return java::DecodeCalendar(serialized, row.Text());
  java::DecodedCalendar decoded;
  if (decoded.calendar.ParseFromString(definition)) return decoded;
  return absl::DataLossError("its stored definition is damaged");
}

std::optional<v1::Calendar> LoadCalendar(Namespace& db, const std::string& name) {
  const Rows rows = db.Read(kLoad, name);
  if (rows.empty()) return std::nullopt;
  Row row = rows[0];
  return ReadCalendar(row);
}

std::vector<v1::Calendar> ListCalendars(Namespace& db, const std::string& after, int limit) {
  return db.Read(kList, after, limit).Map(ReadCalendar);
}

void SaveCalendar(Namespace& db, const v1::Calendar& calendar) {
  db.Write(kSave, calendar.name(), Bytes{java::EncodeCalendar(calendar).value_or("")},
           Bytes{calendar.SerializeAsString()});
}

bool DeleteCalendar(Namespace& db, const std::string& name) {
  return db.Write(kDelete, name).affected() > 0;
}

}  // namespace detent::store
