// Adopting and releasing, with SQL in Java's part.
#include <future>

#include "tests/quartz/quartz_fixture.h"
#include "tests/support/programs.h"

namespace detent::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

class HandoverTest : public QuartzTest {
 protected:
  // A durable job and its trigger, without the detail row.
  void InsertTrigger(const std::string& name, const std::string& type, const std::string& state,
                     absl::Time start, absl::Time next, const std::string& group = "DEFAULT") {
    sql().Run(
        "INSERT INTO qrtz_job_details VALUES ('default', $1, 'DEFAULT', NULL, $2, true, false, "
        "false, false, '')",
        {name, kHandler});
    sql().Run(
        "INSERT INTO qrtz_triggers VALUES ('default', $1, $2, $1, 'DEFAULT', NULL, $3, -1, 5, $4, "
        "$5, $6, 0, NULL, 0, '')",
        {name, group, std::to_string(absl::ToUnixMillis(next)), state, type,
         std::to_string(absl::ToUnixMillis(start))});
  }

  void InsertCron(const std::string& name, const std::string& expression,
                  const std::string& zone = "UTC", const std::string& state = "WAITING",
                  const std::string& group = "DEFAULT") {
    InsertTrigger(name, "CRON", state, FromNow(), FromNow(), group);
    sql().Run("INSERT INTO qrtz_cron_triggers VALUES ('default', $1, $2, $3, nullif($4, ''))",
              {name, group, expression, zone});
  }

  std::string StateOf(const std::string& name) {
    return sql().Text("SELECT trigger_state FROM qrtz_triggers WHERE trigger_name = $1", {name});
  }
};

TEST_F(HandoverTest, OtherKindsOfDatabaseAreNamedAndLeftUnchanged) {
  const struct {
    std::string change, message;
  } cases[] = {
      {"ALTER TABLE qrtz_simprop_triggers ADD time_zone_id text", "Quartz.NET"},
      {"UPDATE qrtz_triggers SET start_time = 638000000000000000", "Quartz.NET"},
      {"ALTER TABLE qrtz_job_details RENAME TO sched_job_details", "public.sched_job_details"},
      {"ALTER TABLE qrtz_job_details RENAME TO qrtz_app_job_details", "table prefix"},
      {"ALTER TABLE qrtz_job_details ADD is_volatile boolean", "Quartz 1"},
      {"ALTER TABLE qrtz_job_details ALTER is_durable TYPE text", "is_durable is of type text"},
      {"DROP TABLE qrtz_locks", "qrtz_locks.sched_name is missing"},
      {"DELETE FROM qrtz_cron_triggers; DELETE FROM qrtz_triggers; UPDATE qrtz_job_details SET "
       "sched_name = 'other'",
       "they have \"other\""},
  };
  for (const auto& [change, message] : cases) {
    SCOPED_TRACE(change);
    sql().Run("DROP SCHEMA public CASCADE; CREATE SCHEMA public");
    CreateQuartzTables();
    InsertCron("nightly", "0 0 1 * * ?");
    sql().Run(change);
    const std::vector<std::string> before = Dump();
    EXPECT_THAT(Adopt("default"), Fails(message));
    EXPECT_EQ(Dump(), before);
  }
  EXPECT_THAT(Adopt("other", {"--java-time-zone", "Europe/Berlinn"}), Fails("Europe/Berlin"));
}

TEST_F(HandoverTest, ANodeIsJudgedByItsRowChangingAndNotByItsClock) {
  CreateQuartzTables();
  InsertCron("nightly", "0 0 1 * * ?");
  sql().Run("INSERT INTO qrtz_scheduler_state VALUES ('default', 'slow-clock', 1000, 60000)");
  auto adopting = std::async(std::launch::async, [&] { return Adopt("default"); });
  while (adopting.wait_for(std::chrono::milliseconds(50)) != std::future_status::ready) {
    sql().Run("UPDATE qrtz_scheduler_state SET last_checkin_time = last_checkin_time + 1");
  }
  EXPECT_THAT(adopting.get(), Fails("\"slow-clock\" is checking in"));
  EXPECT_EQ(sql().Text("SELECT to_regclass('qrtz_migrations')"), "NULL");

  sql().Run("UPDATE qrtz_scheduler_state SET last_checkin_time = 9e12, checkin_interval = 100");
  EXPECT_THAT(Adopt("default"), Succeeds("is adopted"));
}

TEST_F(HandoverTest, OdditiesAreReportedAndKeepTheirMeaning) {
  CreateQuartzTables();
  sql().Run(R"sql(
    ALTER TABLE qrtz_fired_triggers DROP sched_time;
    ALTER TABLE qrtz_triggers ALTER description TYPE varchar;
    CREATE TABLE qrtz_own_log (line varchar);
    INSERT INTO qrtz_paused_trigger_grps VALUES ('default', 'season'))sql");
  InsertCron("misread", "0 0 9 ? * MONDAY-FRIDAY");
  InsertCron("skipped", "0 30 2 * * ?", "");
  InsertCron("damaged", "0 0 9 * * ?");
  sql().Run("UPDATE qrtz_job_details SET job_data = '\\xaced000573' WHERE job_name = 'damaged'");
  InsertCron("resumed", "* * * * * ?", "UTC", "WAITING", "season");
  InsertCron("resting", "* * * * * ?", "UTC", "PAUSED", "season");
  InsertTrigger("custom", "BLOB", "WAITING", FromNow(), FromNow());
  sql().Run("INSERT INTO qrtz_blob_triggers VALUES ('default', 'custom', 'DEFAULT', 'anything')");
  const auto noon = [](int month, int day) {
    return absl::FromCivil(absl::CivilHour(2090, month, day, 12), absl::UTCTimeZone());
  };
  InsertTrigger("monthly", "CAL_INT", "WAITING", noon(1, 31), noon(3, 28));
  sql().Run(
      "INSERT INTO qrtz_simprop_triggers VALUES ('default', 'monthly', 'DEFAULT', 'MONTH', 'UTC', "
      "NULL, 1, 2)");

  const Finished adoption = Adopt("default", {"--java-time-zone", "europe/berlin"});
  ASSERT_THAT(adoption, Succeeds());
  EXPECT_THAT(adoption.output,
              AllOf(HasSubstr(R"("misread": Quartz misreads)"),
                    HasSubstr(R"("skipped": clock change)"), HasSubstr(R"("monthly": month end)"),
                    HasSubstr(R"(job "damaged": its data cannot be read)"),
                    HasSubstr(R"("custom": it is a custom trigger)"), Not(HasSubstr("resumed"))));
  EXPECT_EQ(GetTrigger("misread").cron().expression(), "0 0 9 ? * MON");
  EXPECT_EQ(GetTrigger("skipped").cron().time_zone(), "Europe/Berlin");
  EXPECT_EQ(FromProto(GetTrigger("monthly").next_fire_time()), noon(3, 31));
  EXPECT_EQ(GetTrigger("damaged").state(), v1::TRIGGER_STATE_ERROR);
  EXPECT_EQ(GetTrigger("custom").state(), v1::TRIGGER_STATE_ERROR);
  EXPECT_EQ(sql().Text(
                "SELECT collation_name FROM information_schema.columns WHERE column_name = 'line'"),
            "NULL");

  WorkerProcess& worker = StartWorker();
  EXPECT_TRUE(Eventually([&] { return CountOf(DetentRuns(), "resumed") > 0; }));
  EXPECT_EQ(CountOf(DetentRuns(), "resting"), 0);
  api().Must(Proto<v1::PauseGroupRequest>("group: 'season'"));
  EXPECT_EQ(GetTrigger("resumed", "season").state(), v1::TRIGGER_STATE_PAUSED);
  api().Must(Proto<v1::ResumeGroupRequest>("group: 'season'"));
  EXPECT_TRUE(Eventually([&] { return CountOf(DetentRuns(), "resting") > 0; }));

  worker.process().Terminate();
  ASSERT_THAT(Release("default"), Succeeds("go back as Java left them"));
  EXPECT_EQ(StateOf("custom"), "WAITING");
  EXPECT_EQ(sql().Text("SELECT encode(blob_data, 'escape') FROM qrtz_blob_triggers"), "anything");
  EXPECT_THAT(sql().Column("SELECT tgname FROM pg_trigger WHERE NOT tgisinternal AND tgrelid <> "
                           "'qrtz_fire_history'::regclass"),
              IsEmpty());
}

TEST_F(HandoverTest, ANamespaceThatIsJavasIsLeftAlone) {
  LoadExample("serialized");
  const std::vector<std::string> before = Dump("billing");
  ASSERT_THAT(Adopt("archive"), Succeeds());
  EXPECT_THAT(sql().Text("SELECT indexdef FROM pg_indexes WHERE indexname = 'idx_qrtz_t_g'"),
              HasSubstr("<> 'archive'"));

  v1::WorkRequest hello = Hello(8, {"com.example.jobs.LedgerJob", "com.example.jobs.ReportJob"});
  hello.set_namespace_("billing");
  RawWorker& worker = Register(node(), hello, RawWorker::Results::kSucceedAtOnce);
  const auto run_now = Proto<v1::TriggerJobRequest>(
      "namespace: 'billing' name: 'customer-statement' group: 'reports'");
  EXPECT_THAT(api().Call(run_now),
              IsStatus(absl::StatusCode::kFailedPrecondition, "belongs to Java"));
  EXPECT_THAT(GetTrigger("statement", "reports", "billing").state_reason(),
              HasSubstr("belongs to Java"));
  // A new node clears up at once.
  StartNode().process().Terminate();
  EXPECT_EQ(Dump("billing"), before);

  // The worker has been waiting.
  ASSERT_THAT(Adopt("billing"), Succeeds());
  EXPECT_EQ(sql().Text("SELECT to_regclass('qrtz_triggers_due')"), "qrtz_triggers_due");
  EXPECT_TRUE(worker.NextFire().recovering());
  api().Must(run_now);
  v1::Fire fire = worker.NextFire();
  while (fire.origin() != v1::FIRE_ORIGIN_MANUAL) fire = worker.NextFire();
  EXPECT_EQ(fire.data().at("copies"), "2");
  EXPECT_THAT(fire.raw_data().at("customer"),
              AllOf(testing::StartsWith("\xAC\xED"), HasSubstr("A-1001")));
}

TEST_F(HandoverTest, DetentYieldsToAJavaNodeAndGoesOnWhenItIsDead) {
  api().Must(Schedule("tick", Every(absl::Milliseconds(100), FromNow())));
  ASSERT_THAT(Adopt("default"), Succeeds());
  RawWorker& worker = Register(node(), Hello(1));
  const v1::Fire held = worker.NextFire();

  sql().Run("INSERT INTO qrtz_scheduler_state VALUES ('default', 'java-1', 1, 600000)");
  sql().Run("DELETE FROM qrtz_fired_triggers");
  node().process().AwaitLog("Java Quartz node \"java-1\" has appeared");
  EXPECT_THAT(GetTrigger("tick").state_reason(), HasSubstr("java-1"));
  worker.Finish(held);
  EXPECT_FALSE(worker.NextReceipt().refused());
  api().Must(Schedule("later", At(FromNow())));
  EXPECT_THAT(sql().Column("SELECT entry_id FROM qrtz_fired_triggers"), IsEmpty());

  sql().Run(R"sql(
    INSERT INTO qrtz_fired_triggers VALUES ('default', 'run-1', 'tick', 'DEFAULT', 'java-1', 5000,
      5000, 5, 'EXECUTING', 'tick', 'DEFAULT', false, true);
    UPDATE qrtz_namespaces SET java_node_until = 1)sql");
  const v1::Fire recovered = worker.NextFire();
  EXPECT_TRUE(recovered.recovering());
  EXPECT_EQ(FromProto(recovered.scheduled_time()), absl::FromUnixMillis(5000));
}

TEST_F(HandoverTest, AJavaNodeIsNoticedInANamespaceThatWasNeverAdopted) {
  api().Must(Schedule("tick", Cron("0 0 1 * * ?")));
  sql().Run("INSERT INTO qrtz_scheduler_state VALUES ('default', 'java-1', 9e12, 100)");
  EXPECT_TRUE(Eventually([&] {
    sql().Run(
        "UPDATE qrtz_scheduler_state SET last_checkin_time = last_checkin_time + 1 WHERE NOT "
        "qrtz_is_detent(instance_name)");
    return GetTrigger("tick").state_reason().find("run `detentd adopt`") != std::string::npos;
  }));
  ASSERT_THAT(Adopt("default"), Succeeds());
  EXPECT_THAT(GetTrigger("tick").state_reason(), Not(HasSubstr("Java")));
}

TEST_F(HandoverTest, ReleaseListsFirstThenDrainsAndKeepsWhatWaits) {
  v1::ScheduleJobRequest retried = Schedule("retried", At(FromNow()));
  retried.mutable_job()->mutable_retry()->set_max_retries(1);
  *retried.mutable_job()->mutable_retry()->mutable_initial_backoff() = ToProto(absl::Hours(1));
  api().Must(retried);
  api().Must(Schedule("unix", Cron("*/15 9-17 * * 1-5"), "com.example.Report"));
  api().Must(Schedule("either", Cron("0 9 1 * 1"), "com.example.Report"));
  api().Must(Schedule("dashed", Cron("0 9 * * *"), "send-mail"));
  api().Must(Proto<v1::PauseJobRequest>("name: 'unix'"));
  RawWorker& worker = Register(node(), Hello(1));
  const v1::Fire running = worker.NextFire();

  const Finished dry_run = Release("default", {"--dry-run"});
  EXPECT_THAT(
      dry_run.output,
      AllOf(HasSubstr(R"(trigger "either": cron)"), HasSubstr("\"send-mail\", is no Java class"),
            HasSubstr(R"(job "retried": its retries)"), Not(HasSubstr("unix"))));
  EXPECT_THAT(Release("default", {"--drain-timeout", "0"}), Fails("runs still going"));
  EXPECT_THAT(GetTrigger("dashed").state_reason(), Not(HasSubstr("release")));

  const Process release(
      {DetentdProgram(), "release", "--database-url", database_url(), "--namespace", "default"});
  release.AwaitLog("draining");
  worker.Finish(running, v1::OUTCOME_FAILED);
  ASSERT_EQ(release.Wait(), 0);
  EXPECT_THAT(sql().Column("SELECT entry_id FROM qrtz_fired_triggers"), IsEmpty());
  EXPECT_THAT(
      sql().Column("SELECT concat_ws(' ', job_name, trigger_group, trigger_state, cron_expression) "
                   "FROM qrtz_triggers "
                   "LEFT JOIN qrtz_cron_triggers USING (trigger_name, trigger_group) ORDER BY 1"),
      ElementsAre("dashed DEFAULT ERROR 0 0 9 * * ?", "either DEFAULT ERROR 0 9 1 * 1",
                  "retried DETENT_PENDING WAITING",
                  "unix DEFAULT PAUSED 0 0-45/15 9-17 ? * MON-FRI"));
  EXPECT_THAT(api().Call(Schedule("new", At(FromNow()))),
              IsStatus(absl::StatusCode::kFailedPrecondition, "belongs to Java"));
  EXPECT_THAT(Release("default"), Succeeds("already belongs"));
}

}  // namespace
}  // namespace detent::test
