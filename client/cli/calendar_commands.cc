// calendar put, import, list, show and delete.

#include <algorithm>
#include <iostream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "client/cli/command.h"
#include "client/cli/dates.h"
#include "client/cli/files.h"
#include "client/cli/icalendar.h"
#include "client/cli/listing.h"
#include "client/cli/text.h"
#include "google/protobuf/empty.pb.h"

namespace detent::cli {
namespace {

constexpr int kDefaultCalendars = 100;

v1::HolidayRule ReadHolidays(const Invocation& call) {
  v1::HolidayRule rule;
  for (const std::string& date : call.Items("--dates"))
    rule.add_dates(absl::FormatCivilTime(Must(ParseDate(date), "--dates")));
  if (!call.Has("--dates-file")) return rule;
  const std::vector<std::string> lines =
      absl::StrSplit(ReadText(call.Path("--dates-file"), 1), '\n');
  for (size_t i = 0; i < lines.size(); ++i) {
    const std::string date = Normalize(lines[i].substr(0, lines[i].find('#')));
    if (date.empty()) continue;
    rule.add_dates(
        absl::FormatCivilTime(Must(ParseDate(date), absl::StrCat("--dates-file, line ", i + 1))));
  }
  return rule;
}

v1::Calendar Get(const Client& client, const std::string& name) {
  v1::GetCalendarRequest request;
  request.set_name(name);
  return Must(client.GetCalendar(request));
}

// Each kind of rule that was given becomes one link of a chain of bases.
v1::Calendar ReadCalendar(const Invocation& call, const Client& client) {
  v1::Calendar head;
  v1::Calendar* last = nullptr;
  const auto link = [&]() -> v1::Calendar& {
    last = last == nullptr ? &head : last->mutable_base();
    if (call.Has("--tz")) last->set_time_zone(NameOf(call.Zone()));
    return *last;
  };
  if (call.Has("--dates") || call.Has("--dates-file"))
    *link().mutable_holiday() = ReadHolidays(call);
  if (call.Has("--annual")) {
    v1::AnnualRule& rule = *link().mutable_annual();
    for (const std::string& day : call.Items("--annual"))
      rule.add_days(Must(ParseDayOfYear(day), "--annual"));
  }
  if (call.Has("--monthly")) {
    v1::MonthlyRule& rule = *link().mutable_monthly();
    for (const std::string& day : call.Items("--monthly"))
      rule.add_days_of_month(Must(ParseInteger(day, 1, 31), "--monthly"));
  }
  if (call.Has("--weekly")) {
    v1::WeeklyRule& rule = *link().mutable_weekly();
    for (const std::string& day : Must(ParseWeekdays(call.Text("--weekly")), "--weekly"))
      rule.add_days_of_week(day);
  }
  for (const std::string flag : {"--between", "--outside"}) {
    for (const std::string& range : call.Each(flag)) {
      const Window window = Must(ParseWindow(range), flag);
      v1::DailyRule& rule = *link().mutable_daily();
      rule.set_start_time_of_day(window.start);
      rule.set_end_time_of_day(window.end);
      rule.set_inverted(flag == "--outside");
    }
  }
  for (const std::string& expression : call.Each("--cron"))
    link().mutable_cron()->set_expression(expression);
  if (last == nullptr) {
    throw Failure(
        "there is no rule; give one of --dates, --dates-file, --annual, --monthly, --weekly, "
        "--between, --outside and --cron");
  }
  if (call.Has("--base")) *last->mutable_base() = Get(client, call.Text("--base"));
  head.set_name(call.Text("NAME"));
  head.set_description(call.Text("--description"));
  return head;
}

std::string DescribeDates(const v1::HolidayRule& rule) {
  constexpr int kListedDates = 100;
  if (rule.dates_size() <= kListedDates) return "the dates " + absl::StrJoin(rule.dates(), ", ");
  const auto [first, last] = std::ranges::minmax_element(rule.dates());
  return absl::StrCat(rule.dates_size(), " dates from ", *first, " to ", *last);
}

std::string DescribeRule(const v1::Calendar& link) {
  switch (link.rule_case()) {
    case v1::Calendar::kHoliday:
      return DescribeDates(link.holiday());
    case v1::Calendar::kAnnual:
      return "each year " + absl::StrJoin(link.annual().days(), ", ");
    case v1::Calendar::kMonthly:
      return "each month on day " + absl::StrJoin(link.monthly().days_of_month(), ", ");
    case v1::Calendar::kWeekly:
      return "each " + absl::StrJoin(link.weekly().days_of_week(), ", ");
    case v1::Calendar::kDaily:
      return absl::StrCat("each day ", link.daily().inverted() ? "outside " : "",
                          link.daily().start_time_of_day(), "-", link.daily().end_time_of_day());
    case v1::Calendar::kCron:
      return absl::StrCat("cron '", link.cron().expression(), "'");
    default:
      return "unreadable";
  }
}

std::vector<std::string> DescribeRules(const v1::Calendar& calendar) {
  std::vector<std::string> rules;
  for (const v1::Calendar* link = &calendar; link != nullptr;
       link = link->has_base() ? &link->base() : nullptr) {
    rules.push_back(absl::StrCat(DescribeRule(*link), " in ",
                                 link->time_zone().empty() ? "UTC" : link->time_zone()));
  }
  return rules;
}

void Print(const Invocation& call, const v1::Calendar& calendar) {
  if (call.PrintJson(calendar)) return;
  Table table;
  table.Add({"Calendar:", std::string(calendar.name())});
  if (!calendar.description().empty())
    table.Add({"Description:", std::string(calendar.description())});
  for (const std::string& rule : DescribeRules(calendar)) table.Add({"Excludes:", rule});
  table.Print(std::cout);
}

void Put(const Invocation& call) {
  const Client client = call.Connect();
  v1::PutCalendarRequest request;
  *request.mutable_calendar() = ReadCalendar(call, client);
  request.set_replace(call.Has("--replace"));
  Print(call, Must(client.PutCalendar(request)));
}

void ImportCalendar(const Invocation& call) {
  constexpr int kYearsAhead = 50;
  constexpr int kDatesPerRule = 10'000;
  IcalendarOptions options;
  if (call.Has("--tz")) options.zone = call.Zone();
  if (call.Has("--timed")) {
    const std::string rule = Normalize(call.Text("--timed"));
    if (rule != "days" && rule != "ignore")
      throw Failure("--timed", BadValue(call.Text("--timed"), "is not one of days, ignore"));
    options.timed = rule == "days" ? TimedEvents::kWholeDays : TimedEvents::kIgnore;
  }
  const absl::CivilYear year = absl::ToCivilYear(call.now(), absl::UTCTimeZone());
  options.until = call.Has("--until") ? Must(ParseDate(call.Text("--until")), "--until")
                                      : absl::CivilDay(year + kYearsAhead + 1) - 1;
  const EventDays found = ReadIcalendar(call.Path("FILE"), options);

  v1::PutCalendarRequest request;
  v1::Calendar* link = request.mutable_calendar();
  link->set_name(call.Text("NAME"));
  link->set_description(call.Text("--description"));
  for (const absl::CivilDay day : found.days) {
    if (link->holiday().dates_size() == kDatesPerRule) link = link->mutable_base();
    link->set_time_zone(NameOf(found.zone));
    link->mutable_holiday()->add_dates(absl::FormatCivilTime(day));
  }
  request.set_replace(call.Has("--replace"));
  Print(call,
        call.Has("--dry-run") ? request.calendar() : Must(call.Connect().PutCalendar(request)));
  for (const std::string& note : found.notes) Note(note);
}

void ShowCalendar(const Invocation& call) { Print(call, Get(call.Connect(), call.Text("NAME"))); }

void ListCalendars(const Invocation& call) {
  const v1::ListCalendarsResponse response =
      ListUpTo(Limit(call, kDefaultCalendars), call.Connect(), &Client::ListCalendars, {});
  if (call.PrintJson(response)) return;
  Table table({"CALENDAR", "EXCLUDES", "DESCRIPTION"});
  for (const v1::Calendar& calendar : response.calendars()) {
    table.Add({std::string(calendar.name()), Excerpt(absl::StrJoin(DescribeRules(calendar), "; ")),
               Excerpt(calendar.description())});
  }
  table.Print(std::cout);
  NoteIfCutShort(response);
}

void DeleteCalendar(const Invocation& call) {
  v1::DeleteCalendarRequest request;
  request.set_name(call.Text("NAME"));
  Must(call.Connect().DeleteCalendar(request));
  call.Report(google::protobuf::Empty(), "Deleted calendar " + call.Text("NAME") + ".");
}

}  // namespace

Commands CalendarCommands() {
  constexpr Flag::Count kRepeated = Flag::Count::kRepeated;
  const Flag name = {"NAME", "", "The calendar", Flag::Count::kRequired, Flag::Names::kCalendar};
  return {
      {"calendar", "Manage the calendars that --except names", {"calendar list"}},
      {"calendar put",
       "Store a calendar, which excludes the times of all the rules given",
       {"calendar put holidays --dates 2030-04-19,2030-04-22 --annual 12-25 --tz Europe/Berlin",
        "calendar put closed --weekly SAT,SUN --outside 09:00-17:00"},
       {name,
        {"--dates", "DATES", "Whole dates, with commas", kRepeated},
        {"--dates-file", "FILE",
         "Whole dates, one a line, with # for comments; - is standard input"},
        {"--annual", "DAYS", "Days of every year, like 12-25,01-01", kRepeated},
        {"--monthly", "DAYS", "Days of every month, like 1,15", kRepeated},
        {"--weekly", "WEEKDAYS", "Days of every week, like SAT,SUN"},
        {"--between", "FROM-TO", "This part of every day, like 12:00-13:00", kRepeated},
        {"--outside", "FROM-TO", "All but this part of every day", kRepeated},
        {"--cron", "EXPRESSION", "Whatever the expression matches", kRepeated},
        {"--base", "CALENDAR", "Also a copy of this stored calendar, as it is now"},
        {"--tz", "ZONE", "The zone in which the rules are read (default: UTC)"},
        {"--description", "TEXT", "A note for people"},
        {"--replace", "", "Redefine the calendar if it exists"}},
       Put},
      {"calendar import",
       "Store the days of the events in an iCalendar file as a calendar",
       {"calendar import holidays holidays.ics --tz Europe/Berlin",
        "calendar import holidays holidays.ics --timed ignore --replace"},
       {name,
        {"FILE", "", "An .ics file; - is standard input", Flag::Count::kRequired},
        {"--tz", "ZONE", "The zone in which days begin and end (default: the file's, or UTC)"},
        ChoiceFlag("--timed", "RULE", "For events that take part of a day", "days, ignore"),
        {"--until", "DATE", "The last day for events that repeat (default: 50 years ahead)"},
        {"--description", "TEXT", "A note for people"},
        {"--replace", "", "Redefine the calendar if it exists"},
        {"--dry-run", "", "Only show the calendar"}},
       ImportCalendar},
      {"calendar list",
       "List calendars",
       {"calendar list"},
       {LimitFlag(kDefaultCalendars)},
       ListCalendars},
      {"calendar show", "Show a calendar", {"calendar show holidays"}, {name}, ShowCalendar},
      {"calendar delete",
       "Delete a calendar that no trigger uses",
       {"calendar delete holidays"},
       {name},
       DeleteCalendar},
  };
}

}  // namespace detent::cli
