#include "client/cli/icalendar.h"

#include <libical/ical.h>

#include <algorithm>
#include <map>
#include <memory>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "client/cli/dates.h"
#include "client/cli/failure.h"
#include "client/cli/files.h"
#include "client/cli/text.h"

namespace detent::cli {
namespace {

constexpr int kMaxIcalendarMebibytes = 16;
constexpr int kMaxComponentDepth = 10;
// libical drops the rest of a longer list without a word.
constexpr int kMaxValuesInAProperty = 500;
// Counts repetitions and days alike.
constexpr int64_t kMaxExpansionSteps = 500'000;
// Leaves a chain of rules room for more.
constexpr size_t kMaxEventDays = 50'000;

struct Unfolded {
  std::string text;
  // Where each VEVENT begins.
  std::vector<int> event_lines;
};

// Each with the number of its first line.
std::vector<std::pair<int, std::string>> JoinFoldedLines(const std::string& text) {
  std::vector<std::pair<int, std::string>> lines;
  int number = 0;
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    ++number;
    if (line.empty()) continue;
    if (absl::ascii_isblank(line.front()) && !lines.empty()) {
      absl::StrAppend(&lines.back().second, line.substr(1));
    } else {
      lines.emplace_back(number, line);
    }
  }
  return lines;
}

// Also refuses what libical would cut short or pass over.
Unfolded Unfold(const std::string& text, const std::string& file) {
  Unfolded unfolded;
  std::vector<std::string> open;
  for (auto& [line_number, line] : JoinFoldedLines(text)) {
    const auto fail = [&, place = line_number](const std::string& problem) {
      throw Failure(absl::StrCat(file, ":", place, ": ", problem));
    };
    absl::StripAsciiWhitespace(&line);
    if (line.empty()) continue;
    const std::string upper = absl::AsciiStrToUpper(line);
    if (open.empty() && upper != "BEGIN:VCALENDAR")
      fail("this is not iCalendar, which begins with BEGIN:VCALENDAR");
    if (upper == "BEGIN:VEVENT") {
      if (open.size() != 1) fail("an event begins before the end of " + open.back());
      unfolded.event_lines.push_back(line_number);
    }
    if (upper.starts_with("BEGIN:")) open.push_back(upper.substr(6));
    if (open.size() > kMaxComponentDepth) fail("components are nested too deep");
    if (upper.starts_with("END:")) {
      if (upper.substr(4) != open.back()) fail("END:" + open.back() + " is missing before this");
      open.pop_back();
    }
    const bool lists_dates = upper.starts_with("RDATE") || upper.starts_with("EXDATE");
    if (lists_dates && std::ranges::count(line, ',') >= kMaxValuesInAProperty)
      fail(absl::StrCat("this lists over ", kMaxValuesInAProperty, " dates; split the line"));
    // libical knows some names, and the words of a rule, only in capitals.
    const size_t capitals =
        upper.starts_with("RRULE") ? line.size() : std::min(line.find_first_of(":;"), line.size());
    absl::StrAppend(&unfolded.text, upper.substr(0, capitals), line.substr(capitals), "\n");
  }
  if (!open.empty()) throw Failure(file + " is cut short: END:" + open.back() + " is missing");
  return unfolded;
}

std::vector<icalcomponent*> PartsOf(icalcomponent* whole, icalcomponent_kind kind) {
  std::vector<icalcomponent*> parts;
  for (icalcomponent* part = icalcomponent_get_first_component(whole, kind); part != nullptr;
       part = icalcomponent_get_next_component(whole, kind)) {
    parts.push_back(part);
  }
  return parts;
}

std::vector<icalproperty*> PropertiesOf(icalcomponent* component, icalproperty_kind kind) {
  std::vector<icalproperty*> found;
  for (icalproperty* property = icalcomponent_get_first_property(component, kind);
       property != nullptr; property = icalcomponent_get_next_property(component, kind)) {
    found.push_back(property);
  }
  return found;
}

std::string OrEmpty(const char* text) { return text == nullptr ? "" : text; }

absl::CivilSecond CivilOf(const icaltimetype& time) {
  return absl::CivilSecond(time.year, time.month, time.day, time.hour, time.minute, time.second);
}

// One VEVENT. Its times are local times in the zone of its start.
class Event {
 public:
  Event(icalcomponent* component, std::string place)
      : component_(component), place_(std::move(place)) {}

  [[nodiscard]] std::string uid() const { return OrEmpty(icalcomponent_get_uid(component_)); }
  [[nodiscard]] bool cancelled() const {
    return icalcomponent_get_status(component_) == ICAL_STATUS_CANCELLED;
  }
  [[nodiscard]] std::vector<icalproperty*> All(icalproperty_kind kind) const {
    return PropertiesOf(component_, kind);
  }
  [[nodiscard]] icalproperty* First(icalproperty_kind kind) const {
    return icalcomponent_get_first_property(component_, kind);
  }

  [[noreturn]] void Fail(const std::string& problem) const {
    throw Failure(absl::StrCat(place_, ": event \"",
                               Excerpt(OrEmpty(icalcomponent_get_summary(component_))), "\" ",
                               problem));
  }

  // libical notes what it could not read and goes on.
  void CheckSyntax() const {
    for (icalproperty* error : All(ICAL_XLICERROR_PROPERTY)) {
      const std::string text = OrEmpty(icalproperty_get_xlicerror(error));
      for (const char* name : {"DTSTART", "DTEND", "DURATION", "RRULE", "RDATE", "EXDATE", "EXRULE",
                               "RECURRENCE-ID"}) {
        if (absl::StrContains(text, name))
          Fail(absl::StrCat("has a faulty ", name, "; dates look like 20301225"));
      }
    }
    if (First(ICAL_EXRULE_PROPERTY) != nullptr) Fail("has an EXRULE; list those days as EXDATE");
    if (First(ICAL_DTSTART_PROPERTY) == nullptr) Fail("has no DTSTART");
  }

  // With the zone that its TZID names.
  [[nodiscard]] icaltimetype TimeIn(icalproperty* property) const {
    const icaltimetype time = icalproperty_get_datetime_with_component(property, component_);
    const absl::CivilSecond civil = CivilOf(time);
    if (civil.month() != time.month || civil.day() != time.day) {
      Fail(absl::StrCat("has a ", icalproperty_get_property_name(property),
                        " that is not a date in the calendar"));
    }
    return time;
  }

 private:
  icalcomponent* component_;
  std::string place_;
};

// Returns `time` as a local time in the zone of `start`.
absl::CivilSecond BesideStart(icaltimetype time, const icaltimetype& start) {
  if (time.is_date == 0 && time.zone != nullptr && start.zone != nullptr)
    time = icaltime_convert_to_zone(time, const_cast<icaltimezone*>(start.zone));
  return CivilOf(time);
}

class DayFinder {
 public:
  DayFinder(const IcalendarOptions& options, absl::TimeZone zone) : options_(options) {
    found_.zone = zone;
  }

  // `replacements` are the events that stand in for single repetitions of this one.
  void Add(const Event& event, const std::vector<const Event*>& replacements) {
    if (event.cancelled()) {
      ++cancelled_;
      return;
    }
    event.CheckSyntax();
    const icaltimetype start = event.TimeIn(event.First(ICAL_DTSTART_PROPERTY));
    const int64_t seconds = Length(event, start);
    const bool whole_days = start.is_date != 0 || FillsDays(start, seconds);
    if (!whole_days && !TakesTimed(event, start)) return;
    const bool as_written = whole_days && icaltime_is_utc(start) == 0;

    for (const absl::CivilSecond begin : Starts(event, start, replacements)) {
      const absl::CivilSecond last = begin + std::max<int64_t>(seconds - 1, 0);
      const absl::CivilDay last_day = as_written ? absl::CivilDay(last) : LocalDay(last, start);
      for (absl::CivilDay day = as_written ? absl::CivilDay(begin) : LocalDay(begin, start);
           day <= last_day; ++day) {
        Step(event);
        if (day.year() >= 1970 && day.year() <= 9999) found_.days.insert(day);
        if (found_.days.size() > kMaxEventDays)
          event.Fail(
              absl::StrCat("brings the days to over ", kMaxEventDays, "; try an earlier --until"));
      }
    }
  }

  EventDays Finish() && {
    if (cancelled_ > 0)
      found_.notes.push_back("left out " + CountOf(cancelled_, "cancelled event"));
    if (ignored_ > 0) found_.notes.push_back("left out " + CountOf(ignored_, "timed event"));
    if (cut_) {
      found_.notes.push_back("events that repeat are taken up to " +
                             absl::FormatCivilTime(options_.until));
    }
    return std::move(found_);
  }

 private:
  void Step(const Event& event) {
    if (++steps_ > kMaxExpansionSteps)
      event.Fail(absl::StrCat("brings the repetitions and days to over ", kMaxExpansionSteps));
  }

  // In seconds of the clock's face.
  static int64_t Length(const Event& event, const icaltimetype& start) {
    int64_t seconds = 0;
    if (icalproperty* end = event.First(ICAL_DTEND_PROPERTY)) {
      seconds = BesideStart(event.TimeIn(end), start) - CivilOf(start);
    } else if (icalproperty* duration = event.First(ICAL_DURATION_PROPERTY)) {
      const icaldurationtype span = icalproperty_get_duration(duration);
      const int64_t hours = (((int64_t{span.weeks} * 7) + span.days) * 24) + span.hours;
      seconds = ((((hours * 60) + span.minutes) * 60) + span.seconds) * (span.is_neg != 0 ? -1 : 1);
    }
    if (seconds < 0) event.Fail("ends before it starts");
    return seconds;
  }

  // Some programs write a whole day as 00:00 to 24:00 or 23:59.
  [[nodiscard]] bool FillsDays(const icaltimetype& start, int64_t seconds) const {
    constexpr int64_t kDaySeconds = 86400;
    if (seconds == 0 || (seconds + 60) % kDaySeconds > 60) return false;
    absl::CivilSecond first = CivilOf(start);
    if (icaltime_is_utc(start) != 0)
      first = absl::ToCivilSecond(absl::FromCivil(first, absl::UTCTimeZone()), found_.zone);
    return first == absl::CivilDay(first);
  }

  bool TakesTimed(const Event& event, const icaltimetype& start) {
    if (options_.timed == TimedEvents::kRefuse) {
      event.Fail(
          "takes only part of a day, and a calendar excludes whole days; add --timed days to "
          "exclude every day that such events touch, or --timed ignore");
    }
    if (options_.timed == TimedEvents::kIgnore) {
      ++ignored_;
      return false;
    }
    if (start.zone == nullptr &&
        icalproperty_get_first_parameter(event.First(ICAL_DTSTART_PROPERTY), ICAL_TZID_PARAMETER) !=
            nullptr) {
      event.Fail("names a zone that the file does not define");
    }
    return true;
  }

  // The day in the calendar's zone of a local time in the zone of `start`.
  [[nodiscard]] absl::CivilDay LocalDay(absl::CivilSecond local, const icaltimetype& start) const {
    if (start.zone == nullptr || local.year() > 9999) return absl::CivilDay(local);
    const icaltimetype time{.year = static_cast<int>(local.year()),
                            .month = local.month(),
                            .day = local.day(),
                            .hour = local.hour(),
                            .minute = local.minute(),
                            .second = local.second(),
                            .zone = start.zone};
    const absl::CivilSecond utc =
        CivilOf(icaltime_convert_to_zone(time, icaltimezone_get_utc_timezone()));
    return absl::ToCivilDay(absl::FromCivil(utc, absl::UTCTimeZone()), found_.zone);
  }

  void Repeat(const Event& event, icalrecurrencetype rule, const icaltimetype& start,
              std::set<absl::CivilSecond>& starts) {
    const auto several = [](const short* values) { return values[1] != ICAL_RECURRENCE_ARRAY_MAX; };
    if (rule.freq < ICAL_DAILY_RECURRENCE || several(rule.by_hour) || several(rule.by_minute) ||
        several(rule.by_second))
      event.Fail("repeats more often than daily");
    // Without zones, so that a repetition keeps its local time.
    std::optional<absl::CivilSecond> end;
    if (icaltime_is_null_time(rule.until) == 0)
      end = BesideStart(rule.until, start) + (rule.until.is_date != 0 ? 86399 : 0);
    rule.until = icaltime_null_time();
    if (rule.count == 0) {
      // Or libical would search centuries for a day that never comes.
      rule.until = icaltime_from_day_of_year(1, static_cast<int>(options_.until.year()) + 2);
      cut_ = cut_ || !end;
    }
    icaltimetype floating = start;
    floating.zone = nullptr;
    const std::unique_ptr<icalrecur_iterator, decltype(&icalrecur_iterator_free)> repetitions(
        icalrecur_iterator_new(rule, floating), icalrecur_iterator_free);
    if (repetitions == nullptr) event.Fail("has an RRULE that gives no date");
    for (icaltimetype next = icalrecur_iterator_next(repetitions.get());
         icaltime_is_null_time(next) == 0; next = icalrecur_iterator_next(repetitions.get())) {
      Step(event);
      if (end && CivilOf(next) > *end) return;
      if (absl::CivilDay(CivilOf(next)) > options_.until) {
        cut_ = true;
        return;
      }
      starts.insert(CivilOf(next));
    }
  }

  std::set<absl::CivilSecond> Starts(const Event& event, const icaltimetype& start,
                                     const std::vector<const Event*>& replacements) {
    std::set<absl::CivilSecond> starts = {CivilOf(start)};
    for (icalproperty* rule : event.All(ICAL_RRULE_PROPERTY))
      Repeat(event, icalproperty_get_rrule(rule), start, starts);
    for (icalproperty* date : event.All(ICAL_RDATE_PROPERTY)) {
      if (icalvalue_isa(icalproperty_get_value(date)) == ICAL_PERIOD_VALUE)
        event.Fail("has an RDATE that is a period; make that an event of its own");
      const icaltimetype time = event.TimeIn(date);
      const int64_t time_of_day =
          CivilOf(start) - absl::CivilSecond(absl::CivilDay(CivilOf(start)));
      starts.insert(BesideStart(time, start) + (time.is_date != 0 ? time_of_day : 0));
    }
    const auto remove = [&](const icaltimetype& time) {
      const absl::CivilSecond local = BesideStart(time, start);
      const absl::CivilDay day(local);
      if (time.is_date == 0 && start.is_date == 0) {
        starts.erase(local);
      } else {
        starts.erase(starts.lower_bound(day), starts.lower_bound(day + 1));
      }
    };
    for (icalproperty* date : event.All(ICAL_EXDATE_PROPERTY)) remove(event.TimeIn(date));
    for (const Event* replacement : replacements) {
      Step(event);
      icalproperty* id = replacement->First(ICAL_RECURRENCEID_PROPERTY);
      if (icalproperty_get_first_parameter(id, ICAL_RANGE_PARAMETER) != nullptr)
        replacement->Fail("changes all later repetitions with RANGE; split the series in two");
      remove(replacement->TimeIn(id));
    }
    return starts;
  }

  const IcalendarOptions& options_;
  EventDays found_;
  int64_t steps_ = 0;
  int cancelled_ = 0;
  int ignored_ = 0;
  bool cut_ = false;
};

std::optional<absl::TimeZone> ZoneOfFile(icalcomponent* calendar, const std::string& file) {
  for (icalproperty* property : PropertiesOf(calendar, ICAL_X_PROPERTY)) {
    if (absl::EqualsIgnoreCase(OrEmpty(icalproperty_get_x_name(property)), "X-WR-TIMEZONE")) {
      return Must(ParseZone(OrEmpty(icalproperty_get_x(property))),
                  file + " needs --tz because of its X-WR-TIMEZONE");
    }
  }
  return std::nullopt;
}

}  // namespace

EventDays ReadIcalendar(const std::string& path, const IcalendarOptions& options) {
  const std::string file = FileLabel(path);
  const Unfolded unfolded = Unfold(ReadText(path, kMaxIcalendarMebibytes), file);
  if (unfolded.event_lines.empty()) throw Failure(file + " has no events");
  const std::unique_ptr<icalcomponent, decltype(&icalcomponent_free)> root(
      icalparser_parse_string(unfolded.text.c_str()), icalcomponent_free);
  if (root == nullptr) throw Failure(file + " cannot be read as iCalendar");
  const std::vector<icalcomponent*> calendars =
      icalcomponent_isa(root.get()) == ICAL_VCALENDAR_COMPONENT
          ? std::vector{root.get()}
          : PartsOf(root.get(), ICAL_VCALENDAR_COMPONENT);

  std::optional<absl::TimeZone> zone = options.zone;
  std::vector<Event> events;
  for (icalcomponent* calendar : calendars) {
    if (!zone) zone = ZoneOfFile(calendar, file);
    for (icalcomponent* event : PartsOf(calendar, ICAL_VEVENT_COMPONENT))
      events.emplace_back(event, absl::StrCat(file, ":", unfolded.event_lines.at(events.size())));
  }
  if (events.size() != unfolded.event_lines.size())
    throw Failure(file + " has events that cannot be read as iCalendar");

  std::map<std::string, std::vector<const Event*>> replacements;
  std::set<std::string> cancelled_series;
  for (const Event& event : events) {
    if (event.First(ICAL_RECURRENCEID_PROPERTY) != nullptr) {
      replacements[event.uid()].push_back(&event);
    } else if (event.cancelled()) {
      cancelled_series.insert(event.uid());
    }
  }
  DayFinder finder(options, zone.value_or(absl::UTCTimeZone()));
  for (const Event& event : events) {
    if (event.First(ICAL_RECURRENCEID_PROPERTY) == nullptr) {
      finder.Add(event, replacements[event.uid()]);
    } else if (!cancelled_series.contains(event.uid())) {
      finder.Add(event, {});
    }
  }
  EventDays found = std::move(finder).Finish();
  if (found.days.empty()) throw Failure(file + " has no event that excludes a day");
  if (!options.zone) {
    found.notes.push_back("days begin and end in " + NameOf(found.zone) +
                          "; give --tz if the schedules that use the calendar have another zone");
  }
  return found;
}

}  // namespace detent::cli
