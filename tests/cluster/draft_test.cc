// Sweeps and large calls work without the lock. Each test halts one half way, and lets a turn in.

#include <future>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "tests/support/fixture.h"

namespace detent::test {
namespace {

class DraftTest : public ClusterTest {
 protected:
  // Makes the next draft wait at `event`, such as "AFTER DELETE ON qrtz_job_details".
  void HaltDraftsAt(const std::string& event) {
    node();
    sql().Run(absl::Substitute(R"sql(
      CREATE FUNCTION wait_at_gate() RETURNS trigger LANGUAGE plpgsql AS $$$$ BEGIN
        WHILE NOT pg_try_advisory_xact_lock_shared(1) LOOP PERFORM pg_sleep(0.01); END LOOP;
        RETURN NULL;
      END $$$$;
      CREATE TRIGGER gate $0 FOR EACH STATEMENT
        WHEN (current_setting('detent.namespace', true) <> '') EXECUTE FUNCTION wait_at_gate();
      SELECT pg_advisory_lock(1))sql",
                               event));
  }

  std::vector<std::string> Backends(const std::string& condition) {
    return sql().Column(
        "SELECT pid || '/' || xact_start FROM pg_stat_activity WHERE datname = current_database() "
        "AND " +
        condition);
  }

  void AwaitHalt() {
    Await("a draft to halt", [&] {
      const std::vector<std::string> halted = Backends("wait_event = 'PgSleep'");
      if (!halted.empty()) draft_ = halted.front();
      return !halted.empty();
    });
  }

  // Lets the halted draft go on, and waits until it has committed or given way.
  void Release() {
    sql().Run("SELECT pg_advisory_unlock(1)");
    Await("the draft to end", [&] { return std::ranges::count(Backends("true"), draft_) == 0; });
  }

  template <typename Request>
  std::future<absl::Status> Send(const Request& request) {
    return std::async(std::launch::async, [api = api(), request] { return api.Call(request); });
  }

  std::vector<std::string> Jobs() {
    return sql().Column("SELECT job_name FROM qrtz_job_details ORDER BY 1");
  }

  void AwaitJobs(const std::vector<std::string>& names) {
    EXPECT_TRUE(Eventually([&] { return Jobs() == names; })) << testing::PrintToString(Jobs());
  }

  // Runs a one-off, whose trigger then waits to be swept.
  void RunOnce(const v1::ScheduleJobRequest& request) {
    if (worker_ == nullptr) worker_ = &Register(node(), Hello(10));
    api().Must(request);
    worker_->Finish(worker_->NextFire());
    worker_->NextReceipt();
  }

  RawWorker& worker() { return *worker_; }

 private:
  std::string draft_;
  RawWorker* worker_ = nullptr;
};

class SweepTest : public DraftTest {
 protected:
  void HaltSweepOf(const std::string& job, const std::string& event = kAfterJobs) {
    HaltDraftsAt(event);
    RunOnce(Schedule(job, At(FromNow())));
    AwaitHalt();
  }

  static constexpr char kAfterJobs[] = "AFTER DELETE ON qrtz_job_details";
};

TEST_F(SweepTest, FiringGoesOnMeanwhile) {
  HaltSweepOf("finished");
  api().Must(Schedule("other", At(FromNow())));
  EXPECT_EQ(worker().NextFire().job_name(), "other");
  EXPECT_THAT(Jobs(), testing::ElementsAre("finished", "other"));
  Release();
  AwaitJobs({"other"});
}

TEST_F(SweepTest, ItGivesWayToACallThatTakesTheNameAgain) {
  HaltSweepOf("job");
  auto answer = Send(Schedule("job", At(FromNow())));
  Await("the turn to wait", [&] { return !Backends("wait_event = 'transactionid'").empty(); });
  Release();
  EXPECT_THAT(answer.get(), IsOk());
  EXPECT_EQ(worker().NextFire().job_name(), "job");
  EXPECT_THAT(Jobs(), testing::ElementsAre("job"));
}

TEST_F(SweepTest, ANewFireKeepsTheJobUntilItEnds) {
  HaltSweepOf("job");
  api().Must(Proto<v1::TriggerJobRequest>("name: 'job'"));
  const v1::Fire fire = worker().NextFire();
  Release();
  EXPECT_THAT(Jobs(), testing::ElementsAre("job"));
  worker().Finish(fire);
  AwaitJobs({});
}

TEST_F(SweepTest, ANewListenerKeepsItsTarget) {
  api().Must(Schedule("source", At(FromNow(absl::Hours(1)))));
  HaltSweepOf("target", "AFTER INSERT ON qrtz_spent_times");
  api().Must(Proto<v1::PutJobListenerRequest>(
      "listener { name: 'then' job_name: 'source' target_job_name: 'target' condition: 1 }"));
  Release();
  EXPECT_EQ(sql().Number("SELECT count(*) FROM qrtz_spent_times"), 1);
  EXPECT_THAT(Jobs(), testing::ElementsAre("source", "target"));
}

TEST_F(SweepTest, AJobGoesThoughATurnHasDeletedItsOtherTrigger) {
  HaltDraftsAt(kAfterJobs);
  v1::ScheduleJobRequest two = Schedule("two", At(FromNow()));
  (*two.add_triggers() = At(FromNow(absl::Hours(1)))).set_name("later");
  v1::BatchScheduleJobsRequest both;
  *both.add_requests() = two;
  *both.add_requests() = Schedule("one", two.triggers(0));
  RawWorker& worker = Register(node(), Hello(2));
  api().Must(both);
  v1::WorkRequest results;
  for (const v1::Fire& fire : worker.NextFires(2)) *results.add_results() = ResultOf(fire);
  worker.Send(results);
  AwaitHalt();
  api().Must(Proto<v1::UnscheduleTriggerRequest>("name: 'later'"));
  Release();
  AwaitJobs({});
}

TEST_F(SweepTest, ATriggerThatCannotBeDeletedHoldsUpNoOther) {
  api().Must(Batch(Schedule("job", At(FromNow())), 9));
  sql().Run(R"sql(
    CREATE TABLE notes AS SELECT sched_name, trigger_name, trigger_group FROM qrtz_triggers
     WHERE trigger_name = 'job-4';
    ALTER TABLE notes ADD FOREIGN KEY (sched_name, trigger_name, trigger_group)
      REFERENCES qrtz_triggers)sql");
  Register(node(), Hello(9), RawWorker::Results::kSucceedAtOnce);
  AwaitJobs({"job-4"});
  node().process().AwaitLog("could not delete finished trigger \"job-4\"");
}

class LargeCallTest : public DraftTest {
 protected:
  static constexpr int kMany = 3500;
  static constexpr char kBeforeWrites[] = "BEFORE INSERT ON qrtz_job_details";

  static v1::ScheduleJobRequest Large(const v1::Trigger& first) {
    v1::ScheduleJobRequest request = Schedule("large", first);
    const v1::Trigger later = At(FromNow(absl::Hours(1)));
    for (int i = 1; i < kMany; ++i)
      (*request.add_triggers() = later).set_name(absl::StrCat("t", i));
    return request;
  }

  int64_t TriggersIn(const std::string& state) {
    return sql().Number("SELECT count(*) FROM qrtz_triggers WHERE trigger_state = $1", {state});
  }

  int64_t WriterOfLarge() {
    return sql().Number("SELECT xmin FROM qrtz_job_details WHERE job_name = 'large'");
  }

  void SetUp() override { api().Must(Schedule("first", At(FromNow(absl::Hours(1))))); }
};

TEST_F(LargeCallTest, FiringGoesOnMeanwhileAndItsOwnTriggersFireAfterwards) {
  HaltDraftsAt("AFTER INSERT ON qrtz_simple_triggers");
  auto answer = Send(Large(At(FromNow(-absl::Hours(1)))));
  AwaitHalt();
  const int64_t meanwhile = sql().Number("SELECT txid_current()");
  RunOnce(Schedule("other", At(FromNow())));
  Release();
  EXPECT_THAT(answer.get(), IsOk());
  EXPECT_EQ(worker().NextFire().job_name(), "large");
  EXPECT_LT(WriterOfLarge(), meanwhile) << "the call was repeated under the lock";
  const auto audit = api().Must<v1::ListAuditRecordsResponse>(v1::ListAuditRecordsRequest());
  EXPECT_EQ(audit.records(0).subjects(0).name(), "large");
}

TEST_F(LargeCallTest, TheSameCallOnAnotherNodeWaitsForIt) {
  const Api other = StartNode().api();
  HaltDraftsAt("AFTER INSERT ON qrtz_simple_triggers");
  const v1::ScheduleJobRequest large = Large(At(FromNow(absl::Hours(1))));
  auto first = Send(large);
  AwaitHalt();
  const int64_t meanwhile = sql().Number("SELECT txid_current()");
  auto second = std::async(std::launch::async,
                           [&] { return other.Must<v1::ScheduleJobResponse>(large).change(); });
  Await("the second to be refused its turn", [&] {
    return !Backends(
                "query LIKE 'SELECT pg_try_advisory_xact_lock(%hashtext%' AND pid NOT IN "
                "(SELECT pid FROM pg_locks WHERE locktype = 'advisory')")
                .empty();
  });
  Release();
  EXPECT_THAT(first.get(), IsOk());
  EXPECT_EQ(second.get(), v1::CHANGE_UNCHANGED);
  EXPECT_LT(WriterOfLarge(), meanwhile) << "the call was repeated under the lock";
}

TEST_F(LargeCallTest, APauseMeanwhileCoversItsTriggers) {
  HaltDraftsAt(kBeforeWrites);
  auto answer = Send(Large(At(FromNow())));
  AwaitHalt();
  api().Must(Proto<v1::PauseGroupRequest>("group: 'DEFAULT'"));
  Release();
  EXPECT_THAT(answer.get(), IsOk());
  EXPECT_EQ(TriggersIn("PAUSED"), kMany + 1);
}

TEST_F(LargeCallTest, ATimeThatFiresMeanwhileDoesNotFireAgain) {
  HaltDraftsAt(kBeforeWrites);
  v1::Trigger shared = At(FromNow());
  shared.set_name("shared");
  auto answer = Send(Large(shared));
  AwaitHalt();
  RunOnce(Schedule("other", shared));
  api().Must(Proto<v1::DeleteJobRequest>("name: 'other'"));
  Release();
  EXPECT_THAT(answer.get(), IsStatus(absl::StatusCode::kAlreadyExists, "no time fires twice"));
  EXPECT_THAT(Jobs(), testing::ElementsAre("first"));
}

TEST_F(LargeCallTest, AJobThatChangesMeanwhileAgreesWithItsNewTriggers) {
  const auto job = Proto<v1::AddJobRequest>("job { name: 'large' handler: 'work' durable: true }");
  api().Must(job);
  HaltDraftsAt("BEFORE INSERT ON qrtz_triggers");
  v1::ScheduleJobRequest large = Large(At(FromNow(absl::Hours(1))));
  *large.mutable_job() = job.job();
  large.set_replace(true);
  auto answer = Send(large);
  AwaitHalt();
  api().Must(Proto<v1::AddJobRequest>(
      "job { name: 'large' handler: 'other' durable: true } replace: true"));
  Release();
  EXPECT_THAT(answer.get(), IsOk());
  EXPECT_THAT(sql().Column("SELECT job_class_name FROM qrtz_job_details UNION SELECT handler FROM "
                           "qrtz_triggers"),
              testing::ElementsAre("work"));
}

TEST_F(LargeCallTest, AJobThatAnotherSetListsMeanwhileIsNotPruned) {
  const std::string job =
      "jobs { job { name: 'job' handler: 'work' } triggers { cron { expression: '@yearly' } } }";
  api().Must(Proto<v1::ApplyRequest>("manifest_set: 'a' " + job));
  HaltDraftsAt("BEFORE DELETE ON qrtz_triggers");
  auto answer = Send(Proto<v1::ApplyRequest>(
      "manifest_set: 'a' prune: true jobs { job { name: 'kept' handler: 'work' durable: true } }"));
  AwaitHalt();
  // All that another set's apply writes if it finds the job as it wants it.
  sql().Run(R"sql(
    INSERT INTO qrtz_manifest_items
    SELECT definition_hash, false, sched_name, 'b', kind, item_name, item_group, triggers
      FROM qrtz_manifest_items)sql");
  Release();
  EXPECT_THAT(answer.get(), IsOk());
  EXPECT_THAT(Jobs(), testing::ElementsAre("first", "job", "kept"));
}

}  // namespace
}  // namespace detent::test
