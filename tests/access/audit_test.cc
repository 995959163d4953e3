#include <future>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "tests/access/fixture.h"

namespace detent::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::SizeIs;

class AuditTest : public GuardedTest {
 protected:
  // Every page.
  std::vector<v1::AuditRecord> Records(v1::ListAuditRecordsRequest filter = {}) {
    std::vector<v1::AuditRecord> records;
    do {
      const auto page = As("root").Must<v1::ListAuditRecordsResponse>(filter);
      records.insert(records.end(), page.records().begin(), page.records().end());
      filter.set_page_token(page.next_page_token());
    } while (!filter.page_token().empty());
    return records;
  }

  std::vector<std::string> Lines(const std::string& filter) {
    std::vector<std::string> lines;
    for (const v1::AuditRecord& record : Records(Proto<v1::ListAuditRecordsRequest>(filter))) {
      std::string& line = lines.emplace_back(absl::StrCat(record.caller(), " ", record.method()));
      for (const v1::AuditSubject& subject : record.subjects()) {
        absl::StrAppend(&line, " ",
                        v1::SubjectKind_Name(subject.kind()).substr(sizeof "SUBJECT_KIND"), ":",
                        subject.group(), "/", subject.name());
      }
    }
    return lines;
  }

  const v1::Trigger later_ = At(FromNow(absl::Hours(1)));
};

TEST_F(AuditTest, SaysWhoChangedWhatAndLeavesOutWhatChangedNothing) {
  const Api app = As("schedule");
  const auto pause = Proto<v1::PauseJobRequest>("name: 'a-0' reason: 'a bad run' request_id: 'r'");
  const auto manifest =
      Proto<v1::ApplyRequest>("jobs { job { name: 'm' handler: 'h' durable: true } }");
  v1::ApplyRequest dry_run = manifest;
  dry_run.set_dry_run(true);
  for (int twice = 0; twice < 2; ++twice) app.Must(Schedule("a-0", later_));
  app.Must(Batch(Schedule("a", later_), 3));
  for (int twice = 0; twice < 2; ++twice) As("admin").Must(pause);
  app.Must(dry_run);
  for (int twice = 0; twice < 2; ++twice) app.Must(manifest);
  app.Must(Proto<v1::AddTriggerRequest>(
      "trigger { name: 't' job_name: 'm' cron { expression: '@yearly' } }"));
  app.Must(Proto<v1::PauseGroupRequest>("group: 'g' of_jobs: true"));
  const auto fire = app.Must<v1::FireRecord>(Proto<v1::TriggerJobRequest>("name: 'm'"));
  app.Must(Proto<v1::CancelFireRequest>(absl::StrCat("fire_id: '", fire.fire_id(), "'")));
  As("admin").Must(v1::PauseNamespaceRequest());
  EXPECT_FALSE(app.Call(Proto<v1::DeleteJobRequest>("name: 'missing'")).ok());
  const v1::Welcome welcome = WorkerOf("work", Hello(1)).AwaitWelcome();

  EXPECT_THAT(Lines(""),
              ElementsAre(absl::StrCat("work Work WORKER:/", welcome.worker_id()),
                          "admin PauseNamespace NAMESPACE:/default",
                          absl::StrCat("schedule CancelFire FIRE:/", fire.fire_id()),
                          "schedule TriggerJob JOB:DEFAULT/m", "schedule PauseGroup JOB_GROUP:/g",
                          "schedule AddTrigger TRIGGER:DEFAULT/t", "schedule Apply JOB:DEFAULT/m",
                          "admin PauseJob JOB:DEFAULT/a-0",
                          "schedule BatchScheduleJobs JOB:DEFAULT/a-1 JOB:DEFAULT/a-2",
                          "schedule ScheduleJob JOB:DEFAULT/a-0"));
  EXPECT_THAT(Lines("subject: 'a-2'"), ElementsAre("schedule BatchScheduleJobs JOB:DEFAULT/a-2"));
  EXPECT_THAT(Lines("caller: 'admin'"), SizeIs(2));
  EXPECT_THAT(Lines("namespace: 'elsewhere'"), IsEmpty());

  auto filter = Proto<v1::ListAuditRecordsRequest>("method: 'PauseJob'");
  const v1::AuditRecord record = Records(filter).at(0);
  EXPECT_EQ(record.reason(), "a bad run");
  EXPECT_EQ(record.request_id(), "r");
  EXPECT_EQ(record.peer(), "127.0.0.1");
  *filter.mutable_start_time() = record.change_time();
  EXPECT_THAT(Records(filter), SizeIs(1));
  *filter.mutable_end_time() = record.change_time();
  EXPECT_THAT(Records(filter), IsEmpty());
}

TEST_F(AuditTest, CallsOfOneTurnShareARowAndPagesSplitIt) {
  constexpr int kCalls = 40;
  const Api app = As("schedule");
  app.Must(Batch(Schedule("many", later_), 150));
  // The calls queue up behind the lock.
  sql().Run("BEGIN; SELECT FROM qrtz_locks FOR UPDATE");
  std::vector<std::future<void>> calls;
  for (int i = 0; i < kCalls; ++i) {
    calls.push_back(
        std::async(std::launch::async, [&, i] { app.Must(Schedule(std::to_string(i), later_)); }));
  }
  Guarded().process().AwaitLog("still waiting for the lock");
  sql().Run("COMMIT");
  for (std::future<void>& call : calls) call.get();

  EXPECT_LT(sql().Number("SELECT count(*) FROM qrtz_audit"), kCalls);
  const std::vector<std::string> lines = Lines("page_size: 3");
  EXPECT_THAT(std::set(lines.begin(), lines.end()), SizeIs(kCalls + 1));
  EXPECT_EQ(lines, Lines(""));
  EXPECT_EQ(Records().back().subjects_size(), 100);
  EXPECT_EQ(Records().back().subject_count(), 150);
  EXPECT_THAT(Lines("subject: 'many-149'"), SizeIs(1));
}

TEST_F(AuditTest, AChangeWhoseRecordCannotBeWrittenIsNotMade) {
  const Api app = As("schedule");
  sql().Run("ALTER TABLE qrtz_audit ADD CHECK (false)");
  EXPECT_THAT(app.Call(Schedule("job", later_)), IsStatus(absl::StatusCode::kInternal));
  EXPECT_EQ(sql().Number("SELECT count(*) FROM qrtz_job_details"), 0);
}

TEST_F(AuditTest, RecordsExpireWithTheHistory) {
  As("schedule").Must(Schedule("old", later_));
  sql().Run("UPDATE qrtz_audit SET change_time = change_time - 31 * 86400000::bigint");
  As("schedule").Must(Schedule("new", later_));
  Guarded().Restart();
  Await("the old record to go", [&] { return Records().size() < 2; });
  EXPECT_THAT(Lines(""), ElementsAre("schedule ScheduleJob JOB:DEFAULT/new"));
}

}  // namespace
}  // namespace detent::test
