#include "store/schedule/zone.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <numeric>
#include <optional>
#include <string>
#include <system_error>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "absl/time/civil_time.h"
#include "store/schedule/text.h"

namespace detent::schedule {
namespace {

constexpr size_t kMaxNameBytes = 80;
constexpr size_t kMaxTypos = 2;

// java.time.ZoneId.SHORT_IDS, less those that IANA has too.
constexpr auto kJavaAbbreviations = std::to_array<std::pair<absl::string_view, absl::string_view>>({
    {"ACT", "Australia/Darwin"},
    {"AET", "Australia/Sydney"},
    {"AGT", "America/Argentina/Buenos_Aires"},
    {"ART", "Africa/Cairo"},
    {"AST", "America/Anchorage"},
    {"BET", "America/Sao_Paulo"},
    {"BST", "Asia/Dhaka"},
    {"CAT", "Africa/Harare"},
    {"CNT", "America/St_Johns"},
    {"CST", "America/Chicago"},
    {"CTT", "Asia/Shanghai"},
    {"EAT", "Africa/Addis_Ababa"},
    {"ECT", "Europe/Paris"},
    {"IET", "America/Indiana/Indianapolis"},
    {"IST", "Asia/Kolkata"},
    {"JST", "Asia/Tokyo"},
    {"MIT", "Pacific/Apia"},
    {"NET", "Asia/Yerevan"},
    {"NST", "Pacific/Auckland"},
    {"PLT", "Asia/Karachi"},
    {"PNT", "America/Phoenix"},
    {"PRT", "America/Puerto_Rico"},
    {"PST", "America/Los_Angeles"},
    {"SST", "Pacific/Guadalcanal"},
    {"VST", "Asia/Ho_Chi_Minh"},
});

// From the name in upper case to the proper one.
using ZoneNames = std::map<std::string, std::string>;

// Lists the directory that Abseil loads zones from. Only zones begin with a capital there, which
// leaves out `localtime`, `posix/` and the tables.
ZoneNames ListZones() {
  namespace fs = std::filesystem;
  const char* const configured = std::getenv("TZDIR");  // NOLINT(concurrency-mt-unsafe)
  const fs::path root =
      configured != nullptr && *configured != '\0' ? configured : "/usr/share/zoneinfo";
  ZoneNames names;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(root, error), end; entry != end;
       entry.increment(error)) {
    const std::string name = entry->path().lexically_relative(root).generic_string();
    if (!absl::ascii_isupper(name.front()) || name == "Factory") {
      entry.disable_recursion_pending();
    } else if (entry->is_regular_file(error)) {
      names.emplace(absl::AsciiStrToUpper(name), name);
    }
  }
  return names;
}

const ZoneNames& InstalledZones() {
  // Never destroyed, since other threads may still be running at exit.
  static const ZoneNames* const kNames = new ZoneNames(ListZones());
  return *kNames;
}

// Reads `GMT+2`, `GMT+0200` or `UTC+02:00`, all of which Java calls `GMT+02:00`.
std::optional<NamedZone> FixedOffset(absl::string_view name) {
  if (!absl::ConsumePrefix(&name, "GMT") && !absl::ConsumePrefix(&name, "UTC")) {
    return std::nullopt;
  }
  const bool west = absl::ConsumePrefix(&name, "-");
  if (!west && !absl::ConsumePrefix(&name, "+")) {
    return std::nullopt;
  }
  absl::string_view minutes_text = "00";
  if (name.size() > 2) {
    minutes_text = name.substr(name.size() - 2);
    name = absl::StripSuffix(name.substr(0, name.size() - 2), ":");
  }
  const std::optional<int> hours = ParseDigits(name);
  const std::optional<int> minutes = ParseDigits(minutes_text);
  if (!hours || !minutes || *hours > 23 || *minutes > 59) {
    return std::nullopt;
  }
  const int seconds = (*hours * 3600) + (*minutes * 60);
  return NamedZone{.name = absl::StrFormat("GMT%c%02d:%02d", west ? '-' : '+', *hours, *minutes),
                   .zone = absl::FixedTimeZone(west ? -seconds : seconds)};
}

absl::string_view City(absl::string_view name) { return name.substr(name.rfind('/') + 1); }

std::string Advice(absl::string_view name) {
  if (InstalledZones().empty()) {
    return "this server has no time zone database, so install tzdata";
  }
  std::string advice = "use an IANA name such as \"Europe/Berlin\"";
  if (name.size() > kMaxNameBytes) {
    return advice;
  }
  // A short name is a few letters away from many others.
  const size_t allowed = std::min(kMaxTypos, City(name).size() / 4);
  std::pair<size_t, size_t> best(allowed + 1, 0);
  for (const auto& [upper, proper] : InstalledZones()) {
    const size_t city_typos = EditDistance(City(name), City(upper));
    if (city_typos > allowed) {
      continue;
    }
    if (const std::pair typos(city_typos, EditDistance(name, upper)); typos < best) {
      best = typos;
      advice = absl::StrCat("did you mean \"", proper, "\"?");
    }
  }
  return advice;
}

}  // namespace

absl::StatusOr<NamedZone> FindZone(absl::string_view name, JavaAbbreviations abbreviations) {
  std::string key = Tidy(name);
  if (key.empty() || key == "UTC") {
    return NamedZone{.name = "UTC", .zone = absl::UTCTimeZone()};
  }
  for (const auto& [abbreviation, meaning] : kJavaAbbreviations) {
    if (key != abbreviation) {
      continue;
    }
    if (abbreviations == JavaAbbreviations::kRefuse) {
      return Invalid(Quote(name), " is an abbreviation, and those are ambiguous; use an IANA name ",
                     "(Java reads this one as \"", meaning, "\")");
    }
    key = absl::AsciiStrToUpper(meaning);
  }
  if (const auto found = InstalledZones().find(key); found != InstalledZones().end()) {
    if (absl::TimeZone zone; absl::LoadTimeZone(found->second, &zone)) {
      return NamedZone{.name = found->second, .zone = zone};
    }
  }
  if (std::optional<NamedZone> fixed = FixedOffset(key)) {
    return *std::move(fixed);
  }
  return Invalid(Quote(name), " is not a known time zone; ", Advice(key));
}

Millis OffsetAt(absl::TimeZone zone, Millis instant) {
  return zone.At(absl::FromUnixMillis(instant)).offset * kSecond;
}

Millis SteadyUntil(absl::TimeZone zone, Millis from, Millis limit) {
  const Millis offset = OffsetAt(zone, from);
  Millis changed = limit - 1;
  if (OffsetAt(zone, changed) == offset) {
    return limit;
  }
  // Bisection, since Abseil lists transitions for only four centuries.
  while (changed - from > 1) {
    const Millis middle = std::midpoint(from, changed);
    (OffsetAt(zone, middle) == offset ? from : changed) = middle;
  }
  return changed;
}

Placement Place(absl::TimeZone zone, Millis local) {
  const Millis time = TimeOfDay(local);
  const std::chrono::year_month_day date(DayOf(local));
  const absl::TimeZone::TimeInfo info =
      zone.At(absl::CivilSecond(int{date.year()}, unsigned{date.month()}, unsigned{date.day()},
                                time / kHour, time / kMinute % 60, time / kSecond % 60));
  Placement placement{.kind = Placement::Kind::kUnique,
                      .instant = absl::ToUnixMillis(info.pre) + (time % kSecond),
                      .change = absl::ToUnixMillis(info.trans)};
  if (info.kind == absl::TimeZone::TimeInfo::SKIPPED) {
    placement.kind = Placement::Kind::kSkipped;
  } else if (info.kind == absl::TimeZone::TimeInfo::REPEATED) {
    placement.kind = Placement::Kind::kRepeated;
  }
  return placement;
}

}  // namespace detent::schedule
