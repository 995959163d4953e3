#include "server/turn/calendar_book.h"

#include <fmt/format.h>

#include "store/calendars.h"
#include "store/schedule/compile.h"

namespace detent::server {
namespace {

CalendarBook::Compiled Load(store::Namespace& db, const std::string& name) {
  const std::optional<v1::Calendar> stored = store::LoadCalendar(db, name);
  if (!stored) return CalendarNotFound(name);
  CalendarBook::Compiled compiled =
      schedule::CompileCalendar(*stored, schedule::TotalExclusion::kAllow);
  if (compiled.ok()) return compiled;
  const bool says_why =
      stored->rule_case() == v1::Calendar::RULE_NOT_SET && !stored->description().empty();
  return absl::DataLossError(fmt::format(
      "calendar \"{}\" cannot be read: {}", name,
      says_why ? std::string(stored->description()) : std::string(compiled.status().message())));
}

}  // namespace

CalendarBook::Compiled CalendarBook::Get(const std::string& name) {
  if (name.empty()) return nullptr;
  auto known = calendars_.find(name);
  if (known == calendars_.end()) known = calendars_.emplace(name, Load(db_, name)).first;
  return known->second;
}

absl::Status CalendarNotFound(const std::string& name) {
  return absl::NotFoundError(
      fmt::format("there is no calendar \"{}\"; store it first with PutCalendar", name));
}

}  // namespace detent::server
