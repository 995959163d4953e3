// DecodeCalendar.
#include <fmt/format.h>

#include <cstdlib>
#include <set>
#include <stdexcept>

#include "store/quartz/cron_dialect.h"
#include "store/quartz/java_calendar.h"
#include "store/quartz/java_clock.h"
#include "store/quartz/java_stream.h"
#include "store/quartz/java_text.h"
#include "store/schedule/text.h"
#include "store/schedule/zone.h"

namespace detent::store::java {
namespace {

using schedule::NamedZone;

// More than a chain may hold, and an end to one that loops.
constexpr int kMaxLinks = 20;

// Its methods throw std::runtime_error.
class CalendarReader {
 public:
  CalendarReader(const std::string& jvm_zone, std::vector<std::string>& oddities)
      : jvm_zone_(jvm_zone), oddities_(oddities) {}

  void ReadChain(const Node& root, v1::Calendar& first) {
    v1::Calendar* calendar = &first;
    const Node* node = &root;
    for (int links = 1;; ++links) {
      ReadLink(*node, *calendar);
      node = &node->Object("baseCalendar");
      if (node->is_null()) return;
      if (links == kMaxLinks) throw std::runtime_error("its chain of base calendars is too long");
      calendar = calendar->mutable_base();
    }
  }

 private:
  void ReadLink(const Node& node, v1::Calendar& calendar) {
    constexpr std::string_view kPackage = "org.quartz.impl.calendar.";
    const std::string_view name = node.class_name();
    const std::string_view kind = name.starts_with(kPackage) ? name.substr(kPackage.size()) : "";
    const Node& cron = node.Object("cronExpression");
    const NamedZone zone = ZoneOf((cron.is_null() ? node : cron).Object("timeZone"));
    calendar.set_time_zone(zone.name);
    calendar.set_description(TextOf(node.Object("description")).value_or(""));
    // A BaseCalendar excludes nothing, and has no dates.
    if (kind == "HolidayCalendar" || kind == "BaseCalendar") {
      ReadHolidays(node.Object("dates"), zone, *calendar.mutable_holiday());
    } else if (kind == "AnnualCalendar") {
      ReadAnnualDays(node.Object("excludeDays"), *calendar.mutable_annual());
    } else if (kind == "MonthlyCalendar") {
      auto& days = *calendar.mutable_monthly()->mutable_days_of_month();
      for (const int index : ExcludedIn(node, 0, 30)) days.Add(index + 1);
    } else if (kind == "WeeklyCalendar") {
      auto& days = *calendar.mutable_weekly()->mutable_days_of_week();
      for (const int day : ExcludedIn(node, 1, 7)) {
        days.Add(std::string(schedule::kWeekdayNames.at(day - 1)));
      }
    } else if (kind == "DailyCalendar") {
      calendar.mutable_daily()->set_start_time_of_day(RangeEnd(node, "rangeStarting"));
      calendar.mutable_daily()->set_end_time_of_day(RangeEnd(node, "rangeEnding"));
      calendar.mutable_daily()->set_inverted(node.Integer("invertTimeRange") != 0);
    } else if (kind == "CronCalendar") {
      const std::string stored = TextOf(cron.Object("cronExpression")).value_or("");
      calendar.mutable_cron()->set_expression(AsQuartzReads(stored));
      if (calendar.cron().expression() != stored) oddities_.push_back(DescribeMisreading(stored));
    } else {
      throw std::runtime_error(fmt::format("its class, {}, is none of Quartz's six",
                                           schedule::Quote({name.data(), name.size()})));
    }
  }

  [[nodiscard]] NamedZone ZoneOf(const Node& zone) const {
    constexpr auto kAccept = schedule::JavaAbbreviations::kAccept;
    const std::string id = zone.is_null() ? jvm_zone_ : TextOf(zone.Object("ID")).value_or("?");
    absl::StatusOr<NamedZone> found = schedule::FindZone(id, kAccept);
    // An application may give a SimpleTimeZone any name.
    if (!found.ok() && zone.class_name() == "java.util.SimpleTimeZone" &&
        zone.Integer("useDaylight") == 0) {
      const int64_t minutes = zone.Integer("rawOffset") / schedule::kMinute;
      found = schedule::FindZone(fmt::format("GMT{}{:02}:{:02}", minutes < 0 ? '-' : '+',
                                             std::abs(minutes) / 60, std::abs(minutes) % 60));
    }
    if (!found.ok()) throw std::runtime_error(std::string(found.status().message()));
    return *std::move(found);
  }

  void ReadHolidays(const Node& dates, const NamedZone& zone, v1::HolidayRule& rule) {
    std::vector<std::string> ignored;
    for (const Node* date : dates.Items()) {
      if (date->FirstBlock().empty()) continue;  // The set's comparator.
      const Millis instant = Bounded(SignedOf(date->FirstBlock()));
      const Millis midnight = schedule::MidnightOf(schedule::DayOf(LocalTime(zone.zone, instant)));
      if (instant == InstantOf(zone.zone, midnight)) {
        rule.add_dates(Format("%E4Y-%m-%d", instant, zone));
      } else {
        ignored.push_back(Format("%E4Y-%m-%d %H:%M", instant, zone));
      }
    }
    if (ignored.empty()) return;
    oddities_.push_back(fmt::format(
        "{} of its holidays, such as {}, are not at midnight in its zone, {}, so Quartz ignores "
        "them, and so does Detent; if they should count, check --java-time-zone",
        ignored.size(), ignored.front(), zone.name));
  }

  void ReadAnnualDays(const Node& days, v1::AnnualRule& rule) const {
    std::set<std::string> texts;
    for (const Node* day : days.Items()) {
      texts.insert(Format("%m-%d", Bounded(day->Integer("time")), ZoneOf(day->Object("zone"))));
    }
    rule.mutable_days()->Add(texts.begin(), texts.end());
  }

  static std::vector<int> ExcludedIn(const Node& node, int first, int last) {
    const std::string_view flags = node.Object("excludeDays").content;
    std::vector<int> excluded;
    for (int index = first; index <= last && index < std::ssize(flags); ++index) {
      if (flags[index] != 0) excluded.push_back(index);
    }
    return excluded;
  }

  static std::string RangeEnd(const Node& node, const std::string& prefix) {
    return fmt::format("{:02}:{:02}:{:02}.{:03}", node.Integer(prefix + "HourOfDay"),
                       node.Integer(prefix + "Minute"), node.Integer(prefix + "Second"),
                       node.Integer(prefix + "Millis"));
  }

  static Millis Bounded(Millis instant) {
    return std::clamp(instant, -schedule::kEndOfTime, schedule::kEndOfTime);
  }

  static std::string Format(const char* format, Millis instant, const NamedZone& zone) {
    return absl::FormatTime(format, absl::FromUnixMillis(instant), zone.zone);
  }

  const std::string& jvm_zone_;
  std::vector<std::string>& oddities_;
};

}  // namespace

absl::StatusOr<DecodedCalendar> DecodeCalendar(std::string_view bytes,
                                               const std::string& jvm_zone) {
  const absl::StatusOr<Stream> stream = Stream::Parse(bytes);
  if (!stream.ok()) return stream.status();
  DecodedCalendar decoded;
  try {
    CalendarReader(jvm_zone, decoded.oddities).ReadChain(stream->root(), decoded.calendar);
  } catch (const std::runtime_error& fault) {
    return absl::DataLossError(fault.what());
  }
  return decoded;
}

}  // namespace detent::store::java
