// import crontab and calendar import.

#include <csignal>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "tests/client/cli_fixture.h"

namespace detent::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;

class CliCrontabTest : public CliTest {
 protected:
  Finished Import(const std::string& crontab, const std::string& flags = "--tz UTC") {
    WriteFile("my.cron", crontab);
    return RunCommand(InShell("detent import crontab my.cron --replace " + flags));
  }

  // Imports one command, runs it, and returns its output.
  std::string OutputOfLine(const std::string& crontab) {
    EXPECT_EQ(Import(crontab).exit_code, 0);
    Sh("detent apply -f my.jobs.yaml");
    const Process worker(InShell("OUTER=leaked exec detent worker -f my.worker.yaml"));
    Detent({"run", std::string(Json<v1::ListJobsResponse>({"list"}).jobs(0).name())});
    return std::string(api().AwaitHistory(1, v1::FIRE_STATE_SUCCEEDED).front().output());
  }
};

TEST_F(CliCrontabTest, EachLineKeepsItsTimes) {
  // 1 January 2040 is a Sunday.
  const struct {
    std::string line, first_times;
  } cases[] = {
      {"0 9 * * 0", "01-01 08:00, 01-08 08:00"},
      {"0 9 * * 7", "01-01 08:00, 01-08 08:00"},
      {"\t0  9\t* * 5-7", "01-01 08:00, 01-06 08:00"},
      {"0 9 3 * fri", "01-03 08:00, 01-06 08:00"},
      {"0 9 */2 * 1", "01-09 08:00, 01-23 08:00"},
      {"0 9 * February Monday-tuesday", "02-06 08:00, 02-07 08:00"},
      {"*/90 9 * * *", "01-01 08:00, 01-02 08:00"},
      {"@weekly", "01-07 23:00, 01-14 23:00"},
      {"CRON_TZ=Asia/Tokyo\n0 10 * * *", "01-01 01:00, 01-02 01:00"},
      {"CRON_TZ=\"\"\nTZ=Asia/Tokyo\n0 10 * * *", "01-01 09:00, 01-02 09:00"},
  };
  std::string crontab = "# m h dom mon dow\n\n";
  for (const auto& [line, times] : cases)
    crontab += line + " /bin/case" + std::to_string(crontab.size() + 1000) + "\n";
  ASSERT_EQ(Import(crontab, "--tz Europe/Berlin").exit_code, 0);
  Sh("detent apply -f my.jobs.yaml");
  const auto stored = Json<v1::ListTriggersResponse>({"trigger", "list"});
  ASSERT_EQ(stored.triggers_size(), std::ssize(cases));
  for (int i = 0; i < stored.triggers_size(); ++i) {
    auto request = Proto<v1::PreviewScheduleRequest>("after { seconds: 2208988800 } count: 2");
    *request.mutable_trigger() = stored.triggers(i);
    const auto spell = [](std::string* out, const google::protobuf::Timestamp& time) {
      *out += absl::FormatTime("%m-%d %H:%M", FromProto(time), absl::UTCTimeZone());
    };
    EXPECT_EQ(
        absl::StrJoin(api().Must<v1::PreviewScheduleResponse>(request).fire_times(), ", ", spell),
        cases[i].first_times)
        << cases[i].line;
    EXPECT_EQ(stored.triggers(i).misfire(), v1::MISFIRE_SKIP);
  }
}

TEST_F(CliCrontabTest, ACommandGetsItsShellVariablesFolderAndInput) {
  WriteFile("home/here", "");
  EXPECT_EQ(
      OutputOfLine(
          "SHELL=/bin/bash\r\nHOME=" + (folder() / "home").string() +
          "\nA = ' a '\nB=$A # b\n"
          R"cron(@yearly echo "[$A][$B][$OUTER][$LATER] ${BASH:+bash} $PATH $(ls) 5\% x=y"; cat%one%t\%wo)cron"
          "\nLATER=set"),
      "[ a ][$A # b][][] bash /usr/bin:/bin here 5% x=y\none\nt%wo\n");
  EXPECT_EQ(Sh("stat -c %a my.worker.yaml"), "600\n");
  EXPECT_THAT(ReadFile(folder() / "my.jobs.yaml"), testing::Not(HasSubstr("cat")));
}

TEST_F(CliCrontabTest, WhatACommandLeavesInTheBackgroundLivesOn) {
  const std::string output =
      OutputOfLine("@yearly sleep 60 >/dev/null 2>&1 & echo $!; (sleep 0.1; echo late) &");
  EXPECT_THAT(output, HasSubstr("late"));
  const pid_t daemon = std::stoi(output);
  EXPECT_THAT(ReadFile("/proc/" + std::to_string(daemon) + "/stat"),
              ContainsRegex(R"(\(sleep\) [RS])"));
  kill(daemon, SIGKILL);
}

TEST_F(CliCrontabTest, TheUserColumnIsRecognised) {
  const std::string system =
      "17 * * * * root cd / && run-parts /etc/cron.hourly\n@daily deploy-7 /opt/tidy\n";
  EXPECT_THAT(Import(system).output, AllOf(ContainsRegex("run-parts-[0-9a-f]{6} .* root +cd /"),
                                           ContainsRegex("tidy-.* deploy-7 +/opt/tidy")));
  EXPECT_THAT(Import(system + "@daily echo hello").output,
              HasSubstr("my.cron:3: not carried over"));
  EXPECT_THAT(Import("@daily deploy-7 /opt/tidy").output,
              HasSubstr("if it is a user, import with --system"));
  EXPECT_THAT(Import("@daily nobody /opt/tidy").output, HasSubstr("could be a user or a command"));
  EXPECT_THAT(Import("@daily mail -s hello joe").output, HasSubstr("-     mail -s hello joe"));
  Import("@daily deploy-7 /opt/tidy", "--tz UTC --system");
  EXPECT_THAT(ReadFile(folder() / "my.worker.yaml"),
              HasSubstr("command: /opt/tidy\n    user: deploy-7"));
}

TEST_F(CliCrontabTest, EachLineThatIsNotCarriedOverIsNamed) {
  const struct {
    std::string line, reason;
  } cases[] = {{"@reboot x", "one machine"},
               {"0 0 30 2 * x", "never comes"},
               {"0 22-2 * * * x", "runs backwards"},
               {"0 0 * * sat-sun x", "runs backwards"},
               {"0~30 * * * * x", "random"},
               {"61 * * * * x", "minute"},
               {"0 0 9 * * ? x", "more than five"},
               {"0 0 * * * -n x", "option for cron"},
               {"0 0 * * *", "neither"},
               {"@daily\u00A0x", "no-break space"},
               {"export A=b", "neither"}};
  std::string crontab;
  for (const auto& [line, reason] : cases) crontab += line + "\n";
  const Finished finished = Import(crontab + "MAILTO=ops\n@daily kept\nCRON_TZ=Mars\n@daily x");
  EXPECT_EQ(finished.exit_code, 1);
  for (size_t i = 0; i < std::size(cases); ++i) {
    EXPECT_THAT(finished.output, ContainsRegex("my.cron:" + std::to_string(i + 1) +
                                               ": not carried over: [^\n]*" + cases[i].reason));
  }
  EXPECT_THAT(finished.output, AllOf(HasSubstr("Line 12: no mail"),
                                     HasSubstr("my.cron:15: not carried over: CRON_TZ")));
  EXPECT_THAT(Sh("detent apply -f my.jobs.yaml"), ContainsRegex("job kept-.*\nApplied: 1 created"));
  EXPECT_EQ(RunCommand(InShell("detent import crontab my.cron --tz UTC")).exit_code, 4);
}

TEST_F(CliCrontabTest, AZoneThatIsInDoubtIsAskedFor) {
  const Finished finished =
      RunCommand(InShell("echo '@daily x' | TZ=Pacific/Chatham detent import crontab -"));
  EXPECT_EQ(finished.exit_code, 2);
  EXPECT_THAT(finished.output, HasSubstr("name the zone with --tz"));
}

class CliIcalendarTest : public CliTest {
 protected:
  // In `events`, a space ends a line and a bar ends an event.
  Words Import(const std::string& events, const Words& flags = {}) {
    const std::string text =
        "BEGIN:VCALENDAR VERSION:2.0 x-wr-timezone:Europe/Berlin BEGIN:VEVENT " +
        absl::StrReplaceAll(events, {{"|", " END:VEVENT BEGIN:VEVENT "}}) +
        " END:VEVENT END:VCALENDAR ";
    Words words = {"calendar", "import", "days",
                   WriteFile("days.ics", absl::StrReplaceAll(text, {{" ", "\r\n"}})), "--replace"};
    words.insert(words.end(), flags.begin(), flags.end());
    return words;
  }
};

TEST_F(CliIcalendarTest, EventsBecomeTheirDays) {
  const std::string day = "DTSTART;VALUE=DATE:20300101 ";
  const struct {
    std::string events, dates;
    Words flags;
  } cases[] = {
      {day + "DTEND;VALUE=DATE:20300102 DESCRIPTION:", "2030-01-01"},
      {"dtstart;value=date:20300101 rrule:freq=daily;count=2", "2030-01-01 2030-01-02"},
      {"DTSTART:203\r\t00101", "2030-01-01"},
      {day + "DTEND;VALUE=DATE:20300103", "2030-01-01 2030-01-02"},
      {day + "DURATION:P2D RRULE:FREQ=YEARLY;COUNT=2",
       "2030-01-01 2030-01-02 2031-01-01 2031-01-02"},
      {day + "RRULE:FREQ=WEEKLY;UNTIL=20300122 EXDATE;VALUE=DATE:20300108,20300115 "
             "RDATE;VALUE=DATE:20300301",
       "2030-01-01 2030-01-22 2030-03-01"},
      {"DTSTART;VALUE=DATE:20301128 RRULE:FREQ=YEARLY;BYMONTH=11;BYDAY=4TH",
       "2030-11-28 2031-11-27",
       {"--until", "2032-01-01"}},
      {day + "|DTSTART;VALUE=DATE:20300505 STATUS:CANCELLED", "2030-01-01"},
      {day + "UID:a RRULE:FREQ=DAILY;COUNT=3|UID:a RECURRENCE-ID;VALUE=DATE:20300102 "
             "DTSTART;VALUE=DATE:20300109"
             "|UID:a RECURRENCE-ID;VALUE=DATE:20300103 STATUS:CANCELLED",
       "2030-01-01 2030-01-09"},
      {"DTSTART;TZID=America/New_York:20300101T000000 DTEND;TZID=America/New_York:20300102T000000",
       "2030-01-01"},
      {"DTSTART:20291231T230000Z DTEND:20300101T230000Z", "2030-01-01"},
      {"DTSTART;TZID=America/New_York:20300101T200000 DURATION:PT1H "
       "RRULE:FREQ=DAILY;UNTIL=20300104T010000Z EXDATE:20300103T010000Z",
       "2030-01-02 2030-01-04",
       {"--timed", "days"}},
      {day + "|DTSTART:20300505T100000Z", "2030-01-01", {"--timed", "ignore"}},
  };
  for (const auto& [events, dates, flags] : cases) {
    const auto calendar = Json<v1::Calendar>(Import(events, flags));
    EXPECT_EQ(absl::StrJoin(calendar.holiday().dates(), " "), dates) << events;
    EXPECT_EQ(calendar.time_zone(), "Europe/Berlin");
  }
  Detent(Import(day, {"--tz", "Asia/Tokyo"}));
  EXPECT_THAT(Detent({"preview", "0 0 * * *", "--tz", "Asia/Tokyo", "--except", "days", "--after",
                      "2029-12-31 12:00", "--count", "1"}),
              HasSubstr("2030-01-02 00:00:00"));
}

TEST_F(CliIcalendarTest, ALongSeriesFillsSeveralRulesAndSaysWhereItEnds) {
  EXPECT_THAT(Detent(Import("DTSTART;VALUE=DATE:20300105 RRULE:FREQ=WEEKLY;BYDAY=SA,SU",
                            {"--until", "2130-01-01"})),
              AllOf(HasSubstr("10000 dates from 2030-01-05"), HasSubstr("taken up to 2130-01-01")));
}

TEST_F(CliIcalendarTest, WhatCannotBeKeptIsRefusedWithItsLine) {
  const std::string good = "DTSTART;VALUE=DATE:20300101|SUMMARY:Bad ";
  const struct {
    std::string event, message;
  } cases[] = {
      {"DTSTART:20300505T100000Z", ":7: event \"Bad\" takes only part of a day"},
      {"DTSTART;VALUE=DATE:20300230", "not a date in the calendar"},
      {"DTSTART;VALUE=DATE:soon", "faulty DTSTART"},
      {"UID:x", "has no DTSTART"},
      {"DTSTART;VALUE=DATE:20300505 DTEND;VALUE=DATE:20300504", "ends before it starts"},
      {"DTSTART;VALUE=DATE:20300505 RRULE:FREQ=SOMETIMES", "faulty RRULE"},
      {"DTSTART;VALUE=DATE:20300505 RRULE:FREQ=SECONDLY", "more often than daily"},
      {"DTSTART;VALUE=DATE:20300505 DTEND;VALUE=DATE:29000101", "over 50000"},
      {"BEGIN:VALARM", ":10: END:VALARM is missing"},
  };
  for (const auto& [event, message] : cases) ExpectFailure(Import(good + event), 2, message);
  ExpectFailure({"calendar", "import", "days", WriteFile("page.ics", "<html>")}, 2,
                "not iCalendar");
  ExpectFailure({"calendar", "show", "days"}, 3, "days");
}

}  // namespace
}  // namespace detent::test
