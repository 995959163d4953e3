// What the console's calls answer, and what they say when they cannot look at everything.

#include <map>
#include <stdexcept>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "tests/support/fixture.h"

namespace detent::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr int64_t kMinute = 60'000;
constexpr int64_t kHour = 60 * kMinute;

class OverviewTest : public ClusterTest {
 protected:
  void AddJob(const std::string& name) { api().Must(Schedule(name, Cron("0 0 0 1 1 ? 2090"))); }

  // The start of the hour that began `hours` before the present one.
  int64_t HourAgo(int hours) const { return (now_ / kHour - hours) * kHour; }

  // `count` records from `first` on, `gap` milliseconds apart, each 7 ms late.
  void AddHistory(const std::string& job, const std::string& state, int64_t first, int count = 1,
                  int64_t gap = 0) {
    node();
    sql().Run(R"sql(
      INSERT INTO qrtz_fire_history (sched_name, sched_time, fire_serial, attempt, start_time,
          end_time, recovering, job_name, job_group, trigger_name, trigger_group, handler, state,
          origin, worker_id, error)
      SELECT 'default', time, $6::bigint + n, 1, time + 7, time + 9, false, $1, 'DEFAULT', $1,
             'DEFAULT', 'work', $2, 'SCHEDULE', 'w', convert_to('x' || repeat('é', 200), 'UTF8')
        FROM generate_series(0, $4::int - 1) n, LATERAL (SELECT $3::bigint + n * $5::bigint) t (time))sql",
              {job, state, absl::StrCat(first), absl::StrCat(count), absl::StrCat(gap),
               absl::StrCat(serial_)});
    serial_ += count;
  }

  // In periods of one hour.
  v1::GetOverviewResponse Overview() {
    return api().Must<v1::GetOverviewResponse>(
        Proto<v1::GetOverviewRequest>("span { seconds: 216000 }"));
  }

  static v1::Period PeriodAt(const v1::GetOverviewResponse& overview, int64_t start) {
    for (const v1::Period& period : overview.periods()) {
      if (absl::ToUnixMillis(FromProto(period.start_time())) == start) return period;
    }
    throw std::runtime_error("no period begins there");
  }

  // The names on all pages.
  std::vector<std::string> Search(const std::string& text) {
    auto request = Proto<v1::ListJobSummariesRequest>(text);
    std::vector<std::string> names;
    do {
      const auto page = api().Must<v1::ListJobSummariesResponse>(request);
      for (const v1::JobSummary& job : page.jobs()) names.emplace_back(job.name());
      request.set_page_token(page.next_page_token());
    } while (!request.page_token().empty());
    return names;
  }

 private:
  int64_t now_ = absl::ToUnixMillis(FromNow());
  int64_t serial_ = int64_t{1} << 50;
};

TEST_F(OverviewTest, CountsAreExactOrSayThatTheyAreNot) {
  AddHistory("few", "SUCCEEDED", HourAgo(2), 5, kMinute);
  AddHistory("few", "TIMED_OUT", HourAgo(1) - 1);
  AddHistory("steady", "SUCCEEDED", HourAgo(3), 3600, 1000);
  AddHistory("steady", "FAILED", HourAgo(2) - 1);
  AddHistory("burst", "SUCCEEDED", HourAgo(4), 5000);
  const v1::GetOverviewResponse overview = Overview();

  const v1::Period few = PeriodAt(overview, HourAgo(2));
  EXPECT_EQ(few.precision(), v1::PRECISION_EXACT);
  EXPECT_EQ(few.succeeded(), 5);
  EXPECT_EQ(few.failed(), 1);
  EXPECT_EQ(few.median_lateness().nanos(), 7'000'000);
  EXPECT_FALSE(few.lateness_sampled());

  const v1::Period steady = PeriodAt(overview, HourAgo(3));
  EXPECT_EQ(steady.precision(), v1::PRECISION_ESTIMATED);
  EXPECT_NEAR(steady.succeeded(), 3600, 10);
  EXPECT_EQ(steady.failed(), 1) << "It lies beyond the sample.";
  EXPECT_TRUE(steady.lateness_sampled());

  EXPECT_EQ(PeriodAt(overview, HourAgo(4)).succeeded(), 5000);
  EXPECT_EQ(PeriodAt(overview, HourAgo(4)).precision(), v1::PRECISION_EXACT);

  // So many bursts leave no second look for any.
  for (int hours = 5; hours < 35; ++hours) AddHistory("burst", "SUCCEEDED", HourAgo(hours), 1001);
  const v1::Period burst = PeriodAt(Overview(), HourAgo(4));
  EXPECT_EQ(burst.precision(), v1::PRECISION_AT_LEAST);
  EXPECT_EQ(burst.succeeded(), 1001);
}

TEST_F(OverviewTest, AFailingJobDoesNotHideBehindANoisyOne) {
  for (const char* name : {"monthly", "noisy", "mended"}) AddJob(name);
  AddHistory("monthly", "FAILED", HourAgo(100));
  AddHistory("monthly", "SKIPPED", HourAgo(99));
  AddHistory("mended", "FAILED", HourAgo(3));
  AddHistory("mended", "SUCCEEDED", HourAgo(2));
  AddHistory("noisy", "FAILED", HourAgo(2), 6000, 100);
  AddHistory("gone", "LOST", HourAgo(1));
  AddHistory("long gone", "LOST", HourAgo(30));

  const v1::GetOverviewResponse overview = Overview();
  std::vector<std::string> names;
  for (const v1::JobSummary& job : overview.failing_jobs()) names.emplace_back(job.name());
  ASSERT_THAT(names, ElementsAre("gone", "noisy", "monthly"));
  EXPECT_EQ(overview.failing_jobs(0).status(), v1::JOB_STATUS_GONE);
  EXPECT_EQ(overview.failing_jobs(1).status_reason().size(), 299) << "Cut between characters.";
  EXPECT_THAT(Search("status: JOB_STATUS_FAILING page_size: 1"), ElementsAre("monthly", "noisy"));
}

TEST_F(OverviewTest, SaysWhatHoldsJobsUp) {
  const absl::Time past = FromNow(-absl::Minutes(10));
  RawWorker& worker = Register(node(), Hello(2));
  auto queued = Schedule("queued", At(past));
  queued.mutable_job()->set_overlap(v1::OVERLAP_QUEUE);
  *queued.add_triggers() = At(past);
  queued.mutable_triggers(1)->set_name("second");
  api().Must(queued);
  worker.NextFire();
  api().Must(Schedule("running", At(FromNow())));
  worker.NextFire();
  api().Must(Schedule("crowded out", At(past)));
  api().Must(Batch(Schedule("unserved", At(past - absl::Minutes(1)), "absent"), 1001));
  AddJob("broken");
  sql().Run(
      "UPDATE qrtz_triggers SET trigger_state = 'ERROR', error_reason = 'bad row' "
      "WHERE trigger_name = 'broken'");

  const v1::GetOverviewResponse overview = Overview();
  ASSERT_EQ(overview.backlogs_size(), 2);
  EXPECT_EQ(overview.backlogs(0).handler(), "absent");
  EXPECT_FALSE(overview.backlogs(0).has_worker());
  EXPECT_EQ(overview.backlogs(0).overdue(), 1000);
  EXPECT_TRUE(overview.backlogs(0).more_overdue());
  EXPECT_TRUE(overview.backlogs(1).has_worker());
  EXPECT_EQ(overview.backlogs(1).overdue(), 1);
  ASSERT_EQ(overview.blocked_jobs_size(), 1);
  EXPECT_THAT(overview.blocked_jobs(0).status_reason(), HasSubstr("Queued behind"));
  ASSERT_EQ(overview.error_triggers_size(), 1);
  EXPECT_EQ(overview.error_triggers(0).state_reason(), "bad row");
  EXPECT_THAT(Search("status: JOB_STATUS_STUCK handler: 'work'"),
              ElementsAre("broken", "crowded out", "queued"));
  EXPECT_THAT(Search("status: JOB_STATUS_RUNNING"), ElementsAre("running"));
}

TEST_F(OverviewTest, SearchFindsEachMatchOnceWithPrefixesFirst) {
  for (const char* name : {"a-bill", "bill", "billing", "Billy", "other", "100%"}) AddJob(name);
  for (const char* size : {"1", "2", "3", "100"}) {
    EXPECT_THAT(Search(absl::StrCat("query: 'bill' page_size: ", size)),
                ElementsAre("bill", "billing", "Billy", "a-bill"));
  }
  EXPECT_THAT(Search("query: '%'"), ElementsAre("100%"));
  EXPECT_THAT(Search("query: 'bill' group: 'elsewhere'"), IsEmpty());
  api().Must(Proto<v1::PauseJobRequest>("name: 'Billy'"));
  EXPECT_THAT(Search("status: JOB_STATUS_PAUSED"), ElementsAre("Billy"));
  EXPECT_THAT(Search("query: 'BILL' status: JOB_STATUS_IDLE"),
              ElementsAre("a-bill", "bill", "billing"));
}

TEST_F(OverviewTest, TheTimelineThinsSuccessesAndKeepsFailures) {
  const auto timeline = [&] {
    return api().Must<v1::GetTimelineResponse>(v1::GetTimelineRequest());
  };
  api().Must(Schedule("busy", Every(absl::Minutes(10), FromNow(absl::Minutes(10)), 3)));
  AddHistory("busy", "SUCCEEDED", HourAgo(2), 3600, 1000);
  AddHistory("busy", "FAILED", HourAgo(2) + 1500);
  AddHistory("busy", "MISSED", HourAgo(9));
  sql().Run(
      "UPDATE qrtz_fire_history SET last_sched_time = $1, time_count = 5 "
      "WHERE state = 'MISSED'",
      {absl::StrCat(HourAgo(2))});

  const v1::GetTimelineResponse before = timeline();
  ASSERT_EQ(before.rows_size(), 1);
  std::map<v1::FireState, int> marks;
  for (const v1::Mark& mark : before.rows(0).marks()) ++marks[mark.state()];
  EXPECT_THAT(marks, ElementsAre(testing::Pair(v1::FIRE_STATE_SUCCEEDED, 20),
                                 testing::Pair(v1::FIRE_STATE_FAILED, 1),
                                 testing::Pair(v1::FIRE_STATE_MISSED, 1)));
  EXPECT_EQ(before.rows(0).coming_times_size(), 3);
  EXPECT_FALSE(before.more_rows());

  api().Must(v1::PauseNamespaceRequest());
  EXPECT_THAT(timeline().rows(0).coming_times(), IsEmpty());
  api().Must(Batch(Schedule("filler", Cron("0 0 0 1 1 ? 2090")), 50));
  EXPECT_EQ(timeline().rows_size(), 40);
  EXPECT_TRUE(timeline().more_rows());
}

}  // namespace
}  // namespace detent::test
