// Every kind of trigger and calendar: its rows, as Quartz encodes them, and its times.

#include "tests/api/api_fixture.h"

namespace detent::test {
namespace {

using TablesTest = ApiTest;
using CalendarTest = ApiTest;

TEST_F(TablesTest, EachTriggerTypeIsStoredAsQuartzStoresItAndReadBack) {
  const std::string simple =
      "repeat_count, repeat_interval, times_triggered FROM qrtz_simple_triggers";
  const std::string cron = "cron_expression, c.time_zone_id FROM qrtz_cron_triggers c";
  const std::string properties = R"sql(str_prop_1, str_prop_2, str_prop_3, int_prop_1, int_prop_2,
      long_prop_1, long_prop_2, dec_prop_1, bool_prop_1, bool_prop_2 FROM qrtz_simprop_triggers)sql";
  const struct {
    std::string schedule, columns;
    Sql::Row row;
  } cases[] = {
      {"at " + Stamp(kFuture), simple, {"SIMPLE", "0", "0", "0"}},
      {"simple { interval { seconds: 1 nanos: 500000000 } }",
       simple,
       {"SIMPLE", "-1", "1500", "0"}},
      {"simple { interval { seconds: 5 } repeat_count: 3 }", simple, {"SIMPLE", "3", "5000", "0"}},
      {"cron { expression: '0 30 2 ? * MON-FRI' time_zone: 'Europe/Berlin' }",
       cron,
       {"CRON", "0 30 2 ? * MON-FRI", "Europe/Berlin"}},
      {R"(calendar_interval { interval: 2 unit: UNIT_MONTH time_zone: 'Asia/Tokyo'
                              skip_day_if_hour_does_not_exist: true })",
       properties,
       {"CAL_INT", "MONTH", "Asia/Tokyo", "NULL", "2", "0", "0", "0", "NULL", "t", "t"}},
      {R"(daily_time_interval { interval: 15 unit: UNIT_MINUTE repeat_count: 9
            time_zone: 'America/New_York' start_time_of_day: '09:00:00' end_time_of_day: '17:30:00'
            days_of_week: ['MON', 'TUE', 'WED'] })",
       properties,
       {"DAILY_I", "MINUTE", "2,3,4", "9,0,0,17,30,0", "15", "0", "9", "0", "NULL", "f", "f"}},
      {"daily_time_interval { interval: 1 unit: UNIT_HOUR }",
       properties,
       {"DAILY_I", "HOUR", "1,2,3,4,5,6,7", "0,0,0,23,59,59", "1", "0", "-1", "0", "NULL", "f",
        "f"}},
  };
  // Each replaces the one before, whose row must go.
  for (const auto& [schedule, columns, row] : cases) {
    SCOPED_TRACE(schedule);
    auto trigger = Proto<v1::Trigger>(schedule);
    if (!trigger.has_at()) *trigger.mutable_start_time() = ToProto(kFuture);
    Put(With(Schedule("job", trigger), "replace: true"));
    EXPECT_THAT(sql().Run(StrCat("SELECT trigger_type, ", columns, ", qrtz_triggers")),
                ElementsAre(row));
    EXPECT_EQ(sql().Number(R"sql(SELECT (SELECT count(*) FROM qrtz_simple_triggers) +
                                        (SELECT count(*) FROM qrtz_cron_triggers) +
                                        (SELECT count(*) FROM qrtz_simprop_triggers))sql"),
              1);
    const auto read = NodeAt(1).api().Must<v1::Trigger>(*RequestFor("GetTrigger", "name: 'job'"));
    EXPECT_THAT(read, Has(schedule));
    EXPECT_EQ(Put(Schedule("job", read)).change(), v1::CHANGE_UNCHANGED);
  }
}

TEST_F(TablesTest, TheCommonColumnsMeanWhatTheyDoInQuartz) {
  const std::string job = R"(name: 'bill' group: 'money' handler: 'work' description: 'Bills'
      durable: true overlap: OVERLAP_QUEUE data { key: 'plan' value: 'caf\303\251' } payload: 'x'
      timeout { seconds: 9 } pause_after_failures: 4
      retry { max_retries: 2 initial_backoff { seconds: 3 } max_backoff { seconds: 30 }
              multiplier: 1.5 jitter: 0 })";
  const std::string trigger = StrCat(
      R"(name: 'nightly' group: 'night' description: 'Nightly' priority: 7 calendar_name: 'days off'
         cron { expression: '0 0 1 * * ?' } misfire: MISFIRE_SKIP misfire_threshold { seconds: 5 }
         jitter { seconds: 6 } start_time )",
      Stamp(kFuture));
  Do("PutCalendar", "calendar { name: 'days off' annual { days: '12-25' } }");
  Do("ScheduleJob", StrCat("job { ", job, " } triggers { ", trigger, " }"));
  EXPECT_THAT(GetJob("bill", "money"), Has(job));
  EXPECT_THAT(GetTrigger("nightly", "night"), Has(trigger));

  EXPECT_THAT(sql().Run(R"sql(SELECT sched_name, job_name, job_group, description, job_class_name,
                  is_durable, is_nonconcurrent, requests_recovery FROM qrtz_job_details)sql"),
              ElementsAre(Sql::Row{"default", "bill", "money", "Bills", "work", "t", "t", "t"}));
  EXPECT_THAT(sql().Text("SELECT lower(convert_from(job_data, 'LATIN1')) FROM qrtz_job_details"),
              HasSubstr("plan=caf\\u00e9"));
  EXPECT_THAT(sql().Run(R"sql(SELECT trigger_state, priority, calendar_name, misfire_instr,
                  start_time, end_time, prev_fire_time, next_fire_time, length(job_data)
                  FROM qrtz_triggers)sql"),
              ElementsAre(Sql::Row{"WAITING", "7", "days off", "2", "4102444800000", "0", "-1",
                                   "4102448400000", "0"}));
}

TEST_F(TablesTest, MisfireRulesHaveQuartzsCodes) {
  const v1::Trigger simple = Every(Hours(1), kFuture);
  const v1::Trigger cron = Cron("@daily");
  const std::tuple<v1::Trigger, std::string, int> cases[] = {
      {simple, "FIRE_ALL", -1},
      {simple, "QUARTZ_SMART", 0},
      {simple, "FIRE_NOW", 1},
      {simple, "RESTART_KEEP_COUNT", 2},
      {simple, "RESTART_REDUCE_COUNT", 3},
      {simple, "SKIP", 4},
      {simple, "SKIP_KEEP_COUNT", 5},
      {cron, "FIRE_ALL", -1},
      {cron, "QUARTZ_SMART", 0},
      {cron, "FIRE_NOW", 1},
      {cron, "SKIP", 2},
  };
  for (const auto& [trigger, name, code] : cases) {
    const std::string rule = "misfire: MISFIRE_" + name;
    Put(With(Schedule("job", With(trigger, rule)), "replace: true"));
    EXPECT_EQ(sql().Number("SELECT misfire_instr FROM qrtz_triggers"), code) << name;
    EXPECT_THAT(GetTrigger("job"), Has(rule));
  }
}

TEST_F(TablesTest, EachTypeFiresUpToItsEndAndCountsItsFires) {
  const absl::Time start = absl::FromUnixSeconds(absl::ToUnixSeconds(absl::Now()) - 5);
  const std::string limits =
      StrCat(" start_time ", Stamp(start), " end_time ", Stamp(start + Seconds(3)));
  const std::tuple<std::string, std::string, int> cases[] = {
      {"simple", "simple { interval { seconds: 1 } }", 3},
      {"calendar", "calendar_interval { interval: 1 unit: UNIT_SECOND }", 3},
      {"cron", "cron { expression: '* * * * * ?' }", 4},
      {"daily", "daily_time_interval { interval: 1 unit: UNIT_SECOND }", 4},
  };
  RawWorker& worker = Worker();
  for (const auto& [name, schedule, fires] : cases) {
    Put(Schedule(name, Proto<v1::Trigger>(schedule + limits)));
    EXPECT_EQ(TimesOf(DueFires(worker)), Series(start, Seconds(1), fires)) << name;
  }
  EXPECT_EQ(sql().Number("SELECT times_triggered FROM qrtz_simple_triggers"), 3);
  EXPECT_THAT(sql().Column("SELECT int_prop_2 FROM qrtz_simprop_triggers ORDER BY trigger_name"),
              ElementsAre("3", "4"));
  EXPECT_THAT(sql().Column("SELECT trigger_state || next_fire_time FROM qrtz_triggers"),
              Each("COMPLETE-1"));
  EXPECT_THAT(sql().Column("SELECT DISTINCT state FROM qrtz_fired_triggers"),
              ElementsAre("EXECUTING"));
}

// At midnight in UTC, from Friday 1 January 2100.
v1::Trigger Nightly() { return With(Every(Hours(24), kFuture), "calendar_name: 'off'"); }

std::string CalendarOff(const std::string& rule) {
  return "replace: true calendar { name: 'off' " + rule + " }";
}

TEST_F(CalendarTest, ChangingOneRecomputesItsTriggersAndKeepsTheirPauses) {
  Do("PutCalendar", CalendarOff("annual { days: '12-25' }"));
  Put(Schedule("free", Nightly()));
  Put(Schedule("paused", Nightly()));
  Do("PauseTrigger", "name: 'paused'");
  const std::pair<std::string, int> days_excluded[] = {
      {"holiday { dates: ['2100-01-01', '2100-01-02'] }", 2},
      {"annual { days: '01-01' }", 1},
      {"monthly { days_of_month: [1, 2, 3, 4] }", 4},
      {"weekly { days_of_week: ['FRI', 'SAT'] }", 2},
      {"daily { start_time_of_day: '01:00:00.001' end_time_of_day: '02:00:00.001' }", 0},
      {"cron { expression: '* * * 1-5 * ?' }", 5},
      {"time_zone: 'America/New_York' annual { days: '12-31' } base { annual { days: '01-02' } }",
       2},
  };
  for (const auto& [rule, days] : days_excluded) {
    SCOPED_TRACE(rule);
    NodeAt(days % 2).api().Must(*RequestFor("PutCalendar", CalendarOff(rule)));
    EXPECT_THAT(Ask<v1::Calendar>("GetCalendar", "name: 'off'"), Has(rule));
    const absl::Time next = kFuture + days * Hours(24);
    EXPECT_EQ(NextTime("free"), next);
    EXPECT_THAT(GetTrigger("paused"),
                Has("state: TRIGGER_STATE_PAUSED next_fire_time " + Stamp(next)));
    EXPECT_THAT(Ask<v1::PreviewScheduleResponse>(
                    "PreviewSchedule", "count: 1 trigger { " + Nightly().ShortDebugString() + " }"),
                Has("fire_times " + Stamp(next)));
  }
}

TEST_F(CalendarTest, AChangeReachesThousandsOfTriggers) {
  Do("PutCalendar", CalendarOff("annual { days: '12-25' }"));
  Put(ScheduleMany("job", Nightly(), 2500));
  Do("PutCalendar", CalendarOff("annual { days: '01-01' }"));
  const std::string next = StrCat(absl::ToUnixMillis(kFuture + Hours(24)));
  EXPECT_TRUE(Eventually([&] {
    return sql().Number("SELECT count(*) FROM qrtz_triggers WHERE next_fire_time = $1", {next}) ==
           2500;
  }));
}

TEST_F(CalendarTest, ExcludedTimesNeitherFireNorCountAsMissedAndAChangeReachesEveryNode) {
  const auto second_of = [](const auto& item) { return absl::ToUnixSeconds(TimeOf(item)); };
  RawWorker& worker = Worker(1000, 1);
  Do("PutCalendar", CalendarOff("cron { expression: '1/2 * * * * ?' }"));
  Put(Schedule("job", With(Cron("* * * * * ?"), "calendar_name: 'off'")));
  const int64_t first = second_of(worker.NextFire());
  EXPECT_EQ(first % 2, 0);
  EXPECT_EQ(second_of(worker.NextFire()), first + 2);
  EXPECT_THAT(History("job"), Each(IsAttempt(1, v1::FIRE_STATE_RUNNING)));

  Do("PutCalendar", CalendarOff("cron { expression: '0/2 * * * * ?' }"));
  const int64_t changed = absl::ToUnixSeconds(absl::Now());
  int64_t later = first;
  while (later <= changed) later = second_of(worker.NextFire());
  EXPECT_EQ(later % 2, 1);
}

TEST_F(CalendarTest, OneInUseCanNeitherBeDeletedNorChangedByAccident) {
  const std::string christmas = "calendar { name: 'off' annual { days: '12-25' } }";
  Do("PutCalendar", christmas);
  Do("PutCalendar", christmas);
  EXPECT_THAT(Try("PutCalendar", "calendar { name: 'off' annual { days: '12-26' } }"),
              IsStatus(kAlreadyExists, "off"));
  Put(Schedule("user", Nightly()));
  EXPECT_THAT(Try("DeleteCalendar", "name: 'off'"), IsStatus(kFailedPrecondition, "user"));
  Do("PauseTrigger", "name: 'user'");
  EXPECT_THAT(Try("DeleteCalendar", "name: 'off'"), IsStatus(kFailedPrecondition, "user"));
  Do("DeleteJob", "name: 'user'");
  Do("DeleteCalendar", "name: 'off'");
  EXPECT_THAT(Try("GetCalendar", "name: 'off'"), IsStatus(kNotFound));
}

TEST_F(CalendarTest, ExcludingEverythingIsAnErrorAndNoHang) {
  for (const char* rule : {"cron { expression: '* * * * * ?' }",
                           "daily { start_time_of_day: '00:00' end_time_of_day: '23:59:59.999' }",
                           "weekly { days_of_week: ['SAT', 'SUN'] } base { cron { expression: '* * "
                           "* ? * MON-FRI' } }"}) {
    EXPECT_THAT(Try("PutCalendar", CalendarOff(rule)), IsStatus(kInvalidArgument, "calendar"))
        << rule;
  }
  Do("PutCalendar", CalendarOff("cron { expression: '* * 0 * * ?' }"));
  EXPECT_THAT(api().Call(Schedule("job", Nightly())), IsStatus(kInvalidArgument, "never"));
}

}  // namespace
}  // namespace detent::test
