// Values as people type them, and text for terminals.

#include "client/cli/values.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <set>
#include <sstream>

#include "absl/strings/str_join.h"
#include "client/cli/dates.h"
#include "client/cli/terminal.h"
#include "client/cli/text.h"
#include "client/internal/servers.h"
#include "detent/v1/fire.pb.h"

namespace detent::cli {
namespace {

using Cases = std::vector<std::pair<std::string, std::string>>;

// Each case is a text and what it reads as, or "!" and a part of the error.
template <typename Parse, typename Spell>
void Check(Parse parse, Spell spell, const Cases& cases) {
  for (const auto& [text, expected] : cases) {
    SCOPED_TRACE(text.substr(0, 80));
    const auto value = parse(text);
    if (expected.starts_with('!')) {
      EXPECT_EQ(value.status().code(), absl::StatusCode::kInvalidArgument);
      EXPECT_THAT(std::string(value.status().message()), testing::HasSubstr(expected.substr(1)));
    } else {
      EXPECT_EQ(value.ok() ? spell(*value) : value.status().ToString(), expected);
    }
  }
}

TEST(ValuesTest, Durations) {
  Check(ParseDuration, FormatSpan,
        {{"90s", "1m30s"},
         {" 1H30M\r\n", "1h30m"},
         {"1.5 hours", "1h30m"},
         {"1 hour and 5 min", "1h5m"},
         {"PT5M", "5m"},
         {"2w", "14d"},
         {"250MS", "250ms"},
         {"0", "0s"},
         {"5 MIN", "5m"},
         {"hour", "1h"},
         {"5", "!no unit"},
         {"5M", "!minutes or months"},
         {"1mo", "!no fixed length"},
         {"-5s", "!like 90s"},
         {"1,5h", "!like 90s"},
         {"1:30", "!like 90s"},
         {"1h30", "!like 90s"},
         {"", "!like 90s"},
         {"0.1ms", "!too short"},
         {"99999999999999999999d", "!too long"},
         {std::string(1 << 20, '9') + "s", "!like 90s"}});
}

TEST(ValuesTest, IntervalsOfWholeDaysAndLongerFollowTheCalendar) {
  const auto spell = [](const Interval& interval) {
    return interval.unit == v1::UNIT_UNSPECIFIED
               ? FormatSpan(*interval.elapsed)
               : std::to_string(interval.count) + " " + EnumWord(interval.unit);
  };
  Check(ParseInterval, spell,
        {{"24h", "1d"},
         {"1d", "1 day"},
         {"Week", "1 week"},
         {"3 months", "3 month"},
         {"1y", "1 year"},
         {"1.5d", "1d12h"},
         {"1.5mo", "!no fixed length"},
         {"1mo 2d", "!no fixed length"}});
}

TEST(ValuesTest, Instants) {
  const absl::TimeZone berlin = *ParseZone("Europe/Berlin");
  const absl::Time now = absl::FromCivil(absl::CivilMinute(2030, 2, 28, 0, 30), berlin);
  const auto parse = [&](const std::string& text) { return ParseInstant(text, berlin, now); };
  const auto spell = [&](absl::Time time) { return FormatInstant(time, berlin); };
  const std::string nine = "2030-03-01 09:00:00 +01:00";
  Check(parse, spell,
        {{nine, nine},
         {"2030-03-01 09:00", nine},
         {"\uFEFF 2030/3/1  9:00\r\n", nine},
         {"2030-03-01T08:00:00Z", nine},
         {"2030-03-01 08:00:00 UTC", nine},
         {"2030-03-01t03:00-0500", nine},
         {"1 March 2030 9am", nine},
         {"Mar 1st, 2030 at 9:00 AM", nine},
         {"Tomorrow 9am", nine},
         {"in 32h30m", nine},
         {"2030-03-01 12:00:00.25 am", "2030-03-01 00:00:00.250 +01:00"},
         {"2030-03-01", "2030-03-01 00:00:00 +01:00"},
         {"25.12.2030 5pm", "2030-12-25 17:00:00 +01:00"},
         {"12/25/2030", "2030-12-25 00:00:00 +01:00"},
         {"now", "2030-02-28 00:30:00 +01:00"},
         {"1h AGO", "2030-02-27 23:30:00 +01:00"},
         {"2030-10-27 02:30 +02:00", "2030-10-27 02:30:00 +02:00"},
         {"2030-03-31 02:30", "!clock change skips"},
         {"2030-10-27 02:30", "!'2030-10-27 02:30:00 +01:00'"},
         {"03/01/2030", "!day or the month first"},
         {"2030-02-30 09:00", "!not in the calendar"},
         {"09:00", "!has no date"},
         {"20m", "!past or future"},
         {"in 5M", "!minutes or months"},
         {"2030-03-01 24:00", "!time of day"},
         {"2030-03-01 13pm", "!time of day"},
         {"2030-03-01 09:00 EST", "!cannot be read"},
         {"soon", "!cannot be read"}});
}

TEST(ValuesTest, Zones) {
  Check(ParseZone, NameOf,
        {{" europe/BERLIN ", "Europe/Berlin"},
         {"America/New York", "America/New_York"},
         {"utc", "UTC"},
         {"gmt-3:30", "GMT-03:30"},
         {"Berlin", "!did you mean \"Europe/Berlin\""},
         {"Europe/Berln", "!did you mean \"Europe/Berlin\""},
         {"Europe", "!not a known time zone"},
         {"localtime", "!IANA"},
         {"/usr/share/zoneinfo/UTC", "!not a known time zone"},
         {"../zoneinfo/UTC", "!not a known time zone"}});
}

TEST(ValuesTest, DaysAndWindows) {
  Check(ParseWeekdays,
        [](const std::vector<std::string>& days) { return absl::StrJoin(days, " "); },
        {{"mon-wed", "MON TUE WED"},
         {"Sunday, sat", "SAT SUN"},
         {"Fri to Mon", "MON FRI SAT SUN"},
         {"weekend", "SAT SUN"},
         {"1-5", "!name them"},
         {"t", "!name them"},
         {",", "!name them"}});
  Check(ParseWindow, [](const Window& window) { return window.start + " " + window.end; },
        {{"9:00-17:30", "09:00:00 17:30:00"},
         {"9 AM to 5:30pm", "09:00:00 17:30:00"},
         {"00:00 \u2013 07:59:59.999", "00:00:00 07:59:59.999"},
         {"9-5", "!like 09:00"},
         {"09:00", "!like 09:00"}});
  Check(ParseDayOfYear, std::identity(),
        {{"12-25", "12-25"},
         {"feb 29", "02-29"},
         {"1 May", "05-01"},
         {"02-30", "!like 12-25"},
         {"3/4", "!like 12-25"}});
}

TEST(ValuesTest, WordsNumbersAndPairs) {
  const auto number = [](auto value) { return testing::PrintToString(value); };
  Check([](const std::string& text) { return ParseEnum(*v1::FireState_descriptor(), text); },
        [](int state) { return EnumWord(static_cast<v1::FireState>(state)); },
        {{"TIMED_OUT", "timed-out"},
         {"Canceled", "cancelled"},
         {"unspecified", "!pending, running"}});
  Check([](const std::string& text) { return ParseInteger(text, 1, 31); }, number,
        {{" 08", "8"}, {"32", "!from 1 to 31"}, {"1.0", "!whole"}});
  Check(ParseNumber, number, {{"1.5", "1.5"}, {"20%", "0.2"}, {"nan", "!not a number"}});
  Check(ParseKeyValue, [](const auto& pair) { return pair.first + "|" + pair.second; },
        {{"url= a=b,c ", "url| a=b,c "},
         {"empty=", "empty|"},
         {"=x", "!KEY=VALUE"},
         {"plan", "!KEY=VALUE"}});
}

TEST(ValuesTest, Servers) {
  Check([](const std::string& text) { return internal::Servers::Parse({text}); },
        [](const internal::Servers& servers) { return servers.ToString(); },
        {{" a:1, [::1]:2,", "a:1, [::1]:2"},
         {"node", "node:7070"},
         {"a:0", "!HOST:PORT"},
         {"a:65536", "!HOST:PORT"},
         {"http://a:1", "!HOST:PORT"},
         {",", "!empty"}});
}

TEST(ServersTest, EachRoundVisitsEveryAddressAndClientsBeginAtDifferentOnes) {
  std::set<std::string> firsts;
  for (int client = 0; client < 100; ++client) {
    internal::Servers servers =
        *internal::Servers::Parse({"127.0.0.1:1,127.0.0.1:2", "127.0.0.1:3"});
    const std::vector<std::string> round = {*servers.Next(), *servers.Next(), *servers.Next()};
    EXPECT_THAT(round, testing::UnorderedElementsAre("127.0.0.1:1", "127.0.0.1:2", "127.0.0.1:3"));
    EXPECT_EQ(*servers.Next(), round.front());
    firsts.insert(round.front());
  }
  EXPECT_GT(firsts.size(), 1);
}

TEST(TextTest, TablesLineUpWideCharactersAndEscapeControls) {
  Table table;
  table.Add({"日本", "\x1b[2J\xFF"});
  table.Add({"é", "a\nb\u009B"});
  std::ostringstream out;
  table.Print(out);
  EXPECT_EQ(out.str(), "日本  \\x1b[2J\\xff\né     a\\nb\\xc2\\x9b\n");
}

TEST(TextTest, AnExcerptIsTheLastLine) {
  EXPECT_EQ(Excerpt("first\nlast\r\n\n"), "last");
  EXPECT_EQ(Excerpt(std::string(79, 'x') + "éé"), std::string(79, 'x') + "é...");
}

}  // namespace
}  // namespace detent::cli
