// Awkward input comes back unchanged, and bad input is refused and harms nothing else.

#include <future>

#include "absl/strings/escaping.h"
#include "absl/strings/str_replace.h"
#include "tests/api/api_fixture.h"

namespace detent::test {
namespace {

using InputTest = ApiTest;

constexpr size_t kMiB = 1024 * 1024;

std::string Repeat(const std::string& text, size_t count) {
  std::string repeated;
  while (count-- > 0) repeated += text;
  return repeated;
}

std::string Literal(const std::string& text) { return "'" + absl::CEscape(text) + "'"; }

TEST_F(InputTest, DataAndPayloadReachTheWorkerAndItsRetryUnchanged) {
  Data data;
  for (const std::string& text :
       {std::string("a\0b", 3), std::string(1, '\0'), std::string("\U0001F600\uFFFF\uFEFF"),
        std::string(R"('"\ \u0041 \\n)"), std::string(" #!=: \t\r\n\f "), std::string("#comment"),
        std::string("{NULL,\"\"}"), std::string("\x7f\u0080\u00ff\\"), std::string("__proto__")}) {
    data[text] = text;
  }
  data["empty"] = "";
  std::string payload;
  for (int byte = 0; byte < 256; ++byte) payload += static_cast<char>(byte);
  auto in_job = With(Schedule("in job", At(FromNow()), kHandler, data), "job { durable: true }");
  in_job.mutable_job()->set_payload(payload);
  auto in_trigger = Schedule("in trigger", At(FromNow()));
  *in_trigger.mutable_triggers(0)->mutable_data() = in_job.job().data();
  Put(in_job);
  Put(in_trigger);
  EXPECT_EQ(DataOf(GetJob("in job")), data);
  EXPECT_EQ(DataOf(GetTrigger("in trigger")), data);

  RawWorker& worker = Worker(10, 1);
  for (const v1::Fire& fire : worker.NextFires(2)) {
    Fail(worker, fire);
    Do("RetryFire", "fire_id: " + Literal(fire.fire_id()));
    for (const v1::Fire& attempt : {fire, worker.NextFire()}) {
      EXPECT_EQ(DataOf(attempt), data);
      EXPECT_EQ(attempt.payload(), fire.job_name() == "in job" ? payload : "");
    }
  }
}

TEST_F(InputTest, JobsOfAMebibyteReachADefaultClientTogether) {
  auto binary = Schedule("binary", At(FromNow()));
  binary.mutable_job()->set_payload(Repeat(std::string("\0\xff\\x", 4), kMiB / 4));
  const Data data = {{"text", Repeat("\U0001F600", kMiB / 4 - 16)}};
  api().Must(Batch(binary, 5));
  api().Must(Batch(Schedule("text", At(FromNow()), kHandler, data), 5));
  for (const v1::Fire& fire : Worker().NextFires(10)) {
    EXPECT_TRUE(fire.data().empty() ? fire.payload() == binary.job().payload()
                                    : DataOf(fire) == data)
        << fire.job_name();
  }
  binary.mutable_job()->mutable_payload()->push_back('x');
  EXPECT_THAT(api().Call(binary), IsStatus(kInvalidArgument, "payload"));
}

TEST_F(InputTest, AnyPrintableNameIsOnlyAName) {
  const Texts names = {"'; DROP TABLE qrtz_triggers; --",
                       R"(a"b\c\)",
                       "NULL",
                       "{a,b}",
                       "%s {} $1 %_",
                       "../a/b.c:d",
                       "\u65e5\u672c\u8a9e e\u0301",
                       Repeat("\U0001F600", 120)};
  for (const std::string& name : names) {
    SCOPED_TRACE(name);
    const auto everywhere = [&](const std::string& text) {
      return absl::StrReplaceAll(text, {{"@", Literal(name)}});
    };
    const auto call = [&](const std::string& method, const std::string& request) {
      Do(method, everywhere("namespace: @ " + request));
    };
    call("PutCalendar", "calendar { name: @ holiday { dates: '2001-01-01' } } request_id: @");
    call("ScheduleJob", R"(job { name: @ group: @ handler: @ description: @ }
        triggers { name: @ group: @ calendar_name: @ simple { interval { seconds: 3600 } } })");
    call("PauseGroup", "group: @ reason: @");
    EXPECT_THAT(Ask<v1::ListTriggersResponse>("ListTriggers", everywhere("namespace: @ group: @")),
                Has(everywhere("triggers { name: @ job_name: @ pauses { group: @ reason: @ } }")));
    call("ResumeGroup", "group: @");

    RawWorker& worker = Register(
        node(),
        Proto<v1::WorkRequest>(everywhere("namespace: @ hello { handlers: @ slots: 1 name: @ }")));
    const v1::Fire fire = worker.NextFire();
    const std::string keys =
        everywhere("job_name: @ job_group: @ trigger_name: @ trigger_group: @");
    EXPECT_THAT(fire, Has(keys));
    Succeed(worker, fire);
    call("DeleteJob", "name: @ group: @");
    EXPECT_THAT(api().History(Proto<v1::ListFiredRequest>(everywhere("namespace: @ ") + keys)),
                ElementsAre(Has(keys + " state: FIRE_STATE_SUCCEEDED")));
  }
}

TEST_F(InputTest, NamesAreComparedExactlyAndMayFillTheirColumns) {
  const std::string widest = Repeat("\U0001F600", 200);
  for (const std::string& name : Texts{"job", "JOB", "\u00e9", "e\u0301"}) {
    EXPECT_EQ(Put(Schedule(name, At(kFuture))).change(), v1::CHANGE_CREATED);
  }
  auto request = Schedule(widest, At(FromNow()), Repeat("\U0001F600", 250));
  request.mutable_job()->set_group(widest);
  Put(request);
  RawWorker& worker = Worker(1, 0, request.job().handler());
  Succeed(worker, worker.NextFire());
  EXPECT_THAT(JobsOf(api().History()), ElementsAre(widest));
}

struct BadRequest {
  std::string method;
  std::string request;
  std::string named;
  absl::StatusCode code = kInvalidArgument;
};

BadRequest BadJob(const std::string& fields, const std::string& named) {
  return {"ScheduleJob", "job { " + fields + " } triggers { cron { expression: '@daily' } }",
          named};
}

BadRequest BadPolicy(const std::string& fields, const std::string& named) {
  return BadJob("name: 'new' handler: 'work' " + fields, "job." + named);
}

BadRequest BadTrigger(const std::string& fields, const std::string& named) {
  return {"ScheduleJob", "job { name: 'new' handler: 'work' } triggers { " + fields + " }", named};
}

BadRequest BadOption(const std::string& fields, const std::string& named) {
  return BadTrigger("cron { expression: '@daily' } " + fields, "triggers[0]." + named);
}

BadRequest BadCalendar(const std::string& fields, const std::string& named) {
  return {"PutCalendar", "calendar { name: 'new' " + fields + " }", named};
}

BadRequest BadListener(const std::string& fields, const std::string& named,
                       absl::StatusCode code = kInvalidArgument) {
  return {"PutJobListener", "listener { name: 'new' " + fields + " }", "listener." + named, code};
}

std::string Long(size_t length) { return Literal(std::string(length, 'x')); }

std::vector<BadRequest> BadDefinitions() {
  const std::string daily = "cron { expression: '@daily' }";
  return {
      {"ScheduleJob", "", "job"},
      {"ScheduleJob", "job { name: 'new' handler: 'work' }", "triggers"},
      BadJob("handler: 'work'", "job.name"),
      BadJob("handler: 'work' name: " + Long(201), "job.name"),
      BadJob(R"(handler: 'work' name: 'a\0b')", "job.name"),
      BadJob(R"(handler: 'work' name: 'a\nb')", "job.name"),
      BadJob(R"(handler: 'work' name: '\033[2J')", "job.name"),
      BadJob("name: 'new'", "job.handler"),
      BadJob("name: 'new' handler: " + Long(251), "job.handler"),
      BadPolicy("group: " + Long(201), "group"),
      BadPolicy("description: " + Long(251), "description"),
      BadPolicy(R"(description: 'a\0b')", "description"),
      BadPolicy("overlap: 99", "overlap"),
      BadPolicy("max_concurrent_runs: -1", "max_concurrent_runs"),
      BadPolicy("max_concurrent_runs: 2 overlap: OVERLAP_SKIP", "max_concurrent_runs"),
      BadPolicy("timeout { seconds: -1 }", "timeout"),
      BadPolicy("timeout { seconds: 9223372036854775807 }", "timeout"),
      BadPolicy("pause_after_failures: -1", "pause_after_failures"),
      BadPolicy("retry { max_retries: -1 }", "retry.max_retries"),
      BadPolicy("retry { max_retries: 1001 }", "retry.max_retries"),
      BadPolicy("retry { max_retries: 1 multiplier: 0.5 }", "retry.multiplier"),
      BadPolicy("retry { max_retries: 1 multiplier: nan }", "retry.multiplier"),
      BadPolicy("retry { max_retries: 1 jitter: 1.5 }", "retry.jitter"),
      BadPolicy("retry { max_retries: 1 jitter: nan }", "retry.jitter"),
      BadPolicy("retry { max_retries: 1 initial_backoff { seconds: -1 } }",
                "retry.initial_backoff"),
      BadPolicy(
          "retry { max_retries: 1 initial_backoff { seconds: 9 } max_backoff { seconds: 1 } }",
          "retry.max_backoff"),
      BadTrigger("name: 'no schedule'", "triggers[0]"),
      BadTrigger(daily + " } triggers { " + daily, "triggers[1].name"),
      BadTrigger("at { seconds: 1893456000000 }", "triggers[0].at"),
      BadTrigger("at { seconds: 1893456000 nanos: -1 }", "triggers[0].at"),
      BadTrigger("at {}", "triggers[0].at"),
      BadTrigger("simple {}", "triggers[0].simple.interval"),
      BadTrigger("simple { interval { seconds: -5 } }", "simple.interval"),
      BadTrigger("simple { interval { nanos: 1000 } }", "simple.interval"),
      BadTrigger("simple { interval { seconds: 1 } repeat_count: -2 }", "simple.repeat_count"),
      BadTrigger("cron {}", "triggers[0].cron.expression"),
      BadTrigger("cron { expression: '0 61 * * * ?' }", "minute \"61\""),
      BadTrigger("cron { expression: " + Long(100'000) + " }", "cron.expression"),
      BadTrigger("cron { expression: '@daily' time_zone: 'Mars/Olympus' }", "Mars/Olympus"),
      BadTrigger("cron { expression: '@daily' time_zone: '../UTC' }", "cron.time_zone"),
      BadTrigger("calendar_interval { unit: UNIT_DAY }", "calendar_interval.interval"),
      BadTrigger("calendar_interval { interval: 1 }", "calendar_interval.unit"),
      BadTrigger("daily_time_interval { interval: 1 unit: UNIT_WEEK }", "daily_time_interval.unit"),
      BadTrigger("daily_time_interval { interval: 1 unit: UNIT_HOUR days_of_week: 'FUNDAY' }",
                 "days_of_week"),
      BadTrigger("daily_time_interval { interval: 1 unit: UNIT_HOUR start_time_of_day: '25:00' }",
                 "start_time_of_day"),
      BadOption("name: " + Long(201), "name"),
      BadOption("name: 't' group: '_$_ALL_GROUPS_PAUSED_$_'", "group"),
      BadOption("description: " + Long(251), "description"),
      BadOption("data { key: 'k' value: " + Long(64 * 1024) + " }", "data"),
      BadOption("start_time { seconds: 1893456001 } end_time { seconds: 1893456000 }", "end_time"),
      BadOption("misfire: 99", "misfire"),
      BadOption("misfire: MISFIRE_RESTART_KEEP_COUNT", "misfire"),
      BadOption("misfire_threshold { seconds: -1 }", "misfire_threshold"),
      BadOption("jitter { seconds: 86401 }", "jitter"),
      {"AddJob", "job { name: 'new' handler: 'work' }", "job.durable"},
      {"AddTrigger", "trigger { name: 'new' " + daily + " }", "trigger.job_name"},
      {"AddTrigger", "trigger { job_name: 'none' " + daily + " }", "none", kNotFound},
      {"AddTrigger", "trigger { job_name: 'job' name: 'new' calendar_name: 'none' " + daily + " }",
       "trigger.calendar_name", kNotFound},
      {"RescheduleTrigger", "name: 'job'", "trigger"},
      {"RescheduleTrigger", "name: 'job' trigger { name: 'other' " + daily + " }", "trigger.name"},
      {"RescheduleTrigger", "name: 'none' trigger { " + daily + " }", "none", kNotFound},
      {"PutCalendar", "calendar { annual { days: '12-25' } }", "calendar.name"},
      BadCalendar("", "calendar"),
      BadCalendar("holiday { dates: '2030-02-30' }", "calendar.holiday.dates"),
      BadCalendar("monthly { days_of_month: 32 }", "calendar.monthly.days_of_month"),
      BadCalendar("annual { days: '12-25' } base { weekly { days_of_week: '8' } }", "base.weekly"),
      BadCalendar("annual { days: '12-25' } time_zone: 'Nowhere'", "calendar.time_zone"),
      BadCalendar(Repeat("annual { days: '12-25' } base { ", 16) + "annual { days: '12-25' }" +
                      Repeat("}", 16),
                  "base"),
      BadListener("job_name: 'job' target_job_name: 'other'", "condition"),
      BadListener("job_name: 'job' condition: 1", "target_job_name"),
      BadListener("job_name: 'job' target_job_name: 'none' condition: 1", "target_job_name",
                  kNotFound),
      BadListener("job_name: 'none' target_job_name: 'job' condition: 1", "job_name", kNotFound),
  };
}

std::vector<BadRequest> BadCalls() {
  std::vector<BadRequest> cases = {
      {"PauseNamespace", "namespace: " + Long(121), "namespace"},
      {"PauseNamespace", R"(namespace: 'a\0b')", "namespace"},
      {"PauseNamespace", R"(request_id: 'a\0b')", "request_id"},
      {"PauseNamespace", "request_id: " + Long(10'000), "request_id"},
      {"PauseNamespace", "reason: " + Long(1001), "reason"},
      {"PauseTrigger", R"(name: 'job' reason: 'a\0b')", "reason"},
      {"PauseGroup", "group: '_$_ALL_GROUPS_PAUSED_$_'", "group"},
      {"ResumeJob", "name: 'job' missed: 9", "missed"},
      {"ResumeNamespace", "spread { seconds: -1 }", "spread"},
      {"TriggerJob", "name: 'job' data { key: 'k' value: " + Long(kMiB) + " }", "data"},
      {"CancelFire", "", "fire_id"},
      {"RetryFire", "fire_id: 'nonsense'", "fire_id"},
      {"ListFired", "fire_id: 'nonsense'", "fire_id"},
      {"ListFired", "state: 99", "state"},
      {"ListFired", R"(job_name: 'job\0')", "job_name"},
      {"ListFired", "start_time { seconds: 9223372036854775807 }", "start_time"},
      {"ListTriggers", "state: 99", "state"},
      {"ListJobs", R"(name_prefix: '\0')", "name_prefix"},
      {"PreviewSchedule", "", "trigger"},
      {"PreviewSchedule", "trigger { cron { expression: '@daily' } } count: -1", "count"},
      {"PreviewSchedule", "trigger { cron { expression: '@daily' } } count: 1001", "count"},
      {"PreviewSchedule", "trigger { cron { expression: '@daily' } } after { nanos: -1 }", "after"},
      {"PreviewSchedule", "trigger { cron { expression: '@daily' } calendar_name: 'none' }", "none",
       kNotFound},
      {"Explain", "name: 'job' time " + Stamp(kFuture), "time"},
      {"Explain", "name: 'job' time { seconds: 9223372036854775807 }", "time"},
      {"Explain", "name: 'job' time_zone: 'Europe/Berln'", "did you mean \"Europe/Berlin\""},
      {"ListUpcoming", "job_name: 'none'", "none", kNotFound},
      {"ListUpcoming", "max_times_per_trigger: -1", "max_times_per_trigger"},
      {"ListUpcoming", "start_time { seconds: 9 } end_time { seconds: 8 }", "end_time"},
      {"ListWorkers", R"(handler: 'a\0b')", "handler"},
      {"Backfill", "name: 'job'", "start_time"},
      {"Backfill", "name: 'job' start_time {}", "has no time"},
      {"Backfill", "name: 'job' start_time " + Stamp(kFuture), "future"},
      {"Backfill", "name: 'job' start_time {} parallelism: 101", "parallelism"},
      {"Backfill", "name: 'none' start_time {}", "none", kNotFound},
      {"Backfill", "name: 'other' start_time {}", "no trigger", kFailedPrecondition},
      {"Backfill", "name: 'other' start_time {} trigger_name: 'job'", "belongs to job"},
      {"GetBackfill", "backfill_id: 'nonsense'", "backfill_id"},
      {"GetBackfill", "backfill_id: '7' start_index: -1", "start_index"},
      {"CancelBackfill", "backfill_id: '7'", "backfill_id", kNotFound},
      {"Apply", "prune: true", "manifest_set"},
      {"Apply", "jobs {}", "jobs[0].job.name"},
      {"Apply", "calendars { name: 'c' holiday { dates: '2030-02-30' } }", "calendars[0].holiday"},
      {"Apply", "listeners { name: 'l' job_name: 'job' }", "listeners[0].target_job_name"},
      {"Apply", Repeat("calendars { name: 'c' annual { days: '12-25' } } ", 2),
       "calendars[1].name"},
      {"Apply", Repeat("jobs { job { name: 'j' handler: 'h' durable: true } } ", 2),
       "jobs[1].job.name"},
      {"Apply", Repeat("jobs {} ", 20'001), "the limit is 20000"},
  };
  for (const char* method :
       {"Explain", "GetJob", "DeleteJob", "TriggerJob", "PauseJob", "ResumeJob", "GetTrigger",
        "ResetTrigger", "UnscheduleTrigger", "PauseTrigger", "ResumeTrigger", "GetCalendar",
        "DeleteCalendar", "DeleteJobListener"}) {
    cases.push_back({method, "", "name"});
    cases.push_back({method, R"(name: 'job\0')", "name"});
    cases.push_back({method, "name: 'none'", "none", kNotFound});
    cases.push_back({method, "name: 'job' namespace: 'unused'", "job", kNotFound});
  }
  for (const char* method : {"ListJobs", "ListTriggers", "ListFired", "ListCalendars",
                             "ListJobListeners", "ListUpcoming", "ListBackfills", "ListWorkers"}) {
    cases.push_back({method, "page_size: -1", "page_size"});
    cases.push_back({method, "page_token: 'nonsense'", "page_token"});
  }
  return cases;
}

TEST_F(InputTest, ABadRequestIsToldItsFieldAndStoresNothing) {
  Put(Schedule("job", At(kFuture)));
  AddJob("other");
  const Texts before = Snapshot();
  for (const std::vector<BadRequest>& cases : {BadDefinitions(), BadCalls()}) {
    for (const auto& [method, request, named, code] : cases) {
      SCOPED_TRACE(StrCat(method, " ", request.substr(0, 300)));
      const absl::Status status = Try(method, request);
      EXPECT_THAT(status, IsStatus(code, named));
      EXPECT_LT(status.message().size(), 1000);
      EXPECT_THAT(std::string(status.message()),
                  Each(testing::Not(testing::AnyOf('\0', '\n', '\033'))));
    }
  }
  EXPECT_EQ(Snapshot(), before);
}

TEST_F(InputTest, CallsThatFailUnderTheLockHarmNoneThatShareTheirTurn) {
  constexpr int kCalls = 60;
  Put(Schedule("taken", At(kFuture)));
  sql().Run("BEGIN; SELECT FROM qrtz_locks WHERE lock_name = 'TRIGGER_ACCESS' FOR UPDATE");
  std::vector<std::future<absl::Status>> calls;
  for (int i = 0; i < kCalls; ++i) {
    auto batch = Batch(Schedule(StrCat("job ", i), At(kFuture)), 1);
    if (i % 3 == 1) *batch.add_requests() = Schedule("taken", Cron("@daily"));
    const auto never = Schedule(StrCat("never ", i), Cron("0 0 0 1 1 ? 2001"));
    calls.push_back(std::async(std::launch::async, [&api = api(), batch, never, i] {
      return i % 3 == 2 ? api.Call(never) : api.Call(batch);
    }));
  }
  Await("the node to wait for the lock",
        [&] { return sql().Number("SELECT count(*) FROM pg_locks WHERE NOT granted") > 0; });
  sql().Run("COMMIT");

  const absl::StatusCode codes[] = {absl::StatusCode::kOk, kAlreadyExists, kInvalidArgument};
  for (int i = 0; i < kCalls; ++i) EXPECT_THAT(calls[i].get(), IsStatus(codes[i % 3]));
  EXPECT_EQ(sql().Number("SELECT count(*) FROM qrtz_job_details"), 1 + kCalls / 3);
  EXPECT_EQ(sql().Number("SELECT count(*) FROM qrtz_triggers"), 1 + kCalls / 3);
}

}  // namespace
}  // namespace detent::test
