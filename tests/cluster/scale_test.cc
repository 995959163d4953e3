// What must stay right where work is cut into bounded pieces.

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "tests/support/fixture.h"

namespace detent::test {
namespace {

using Names = std::vector<std::string>;
using testing::ElementsAre;

class ScaleTest : public ClusterTest {
 protected:
  // Goes through every page, and counts them.
  template <typename Request, typename Response, typename Items>
  Names ListAll(const std::string& filter, Items items) {
    auto request = Proto<Request>(filter);
    Names names;
    pages_ = 0;
    do {
      const auto response = api().Must<Response>(request);
      for (const auto& item : items(response))
        names.push_back(absl::StrCat(item.name(), "/", item.group()));
      request.set_page_token(response.next_page_token());
      ++pages_;
    } while (!request.page_token().empty());
    return names;
  }

  Names Jobs(const std::string& filter) {
    return ListAll<v1::ListJobsRequest, v1::ListJobsResponse>(
        filter, [](auto& page) { return page.jobs(); });
  }

  Names Triggers(const std::string& filter) {
    return ListAll<v1::ListTriggersRequest, v1::ListTriggersResponse>(
        filter, [](auto& page) { return page.triggers(); });
  }

  void Add(const std::string& name, const std::string& group,
           const std::string& handler = kHandler) {
    v1::ScheduleJobRequest request = Schedule(name, At(FromNow(absl::Hours(1))), handler);
    request.mutable_job()->set_group(group);
    api().Must(request);
  }

  [[nodiscard]] int pages() const { return pages_; }

 private:
  int pages_ = 0;
};

TEST_F(ScaleTest, EachIndexGivesItsMatchesOnceAndInOrder) {
  for (const char* group : {"A", "DEFAULT", "z"}) {
    for (const char* name : {"a", "ab", "b"}) Add(name, group, name);
  }
  EXPECT_THAT(Jobs("group: 'z' page_size: 1"), ElementsAre("a/z", "ab/z", "b/z"));
  EXPECT_THAT(Jobs("group: 'A' name_prefix: 'a' page_size: 1"), ElementsAre("a/A", "ab/A"));
  EXPECT_THAT(Jobs("handler: 'ab' page_size: 1"), ElementsAre("ab/A", "ab/DEFAULT", "ab/z"));
  EXPECT_THAT(Jobs("handler: 'a' name_prefix: 'ab'"), ElementsAre());
  EXPECT_THAT(Triggers("group: 'A' page_size: 2"), ElementsAre("a/A", "ab/A", "b/A"));
  EXPECT_THAT(Triggers("job_group: 'z' page_size: 1"), ElementsAre("a/z", "ab/z", "b/z"));
  EXPECT_THAT(Triggers("job_group: 'z' group: 'A'"), ElementsAre());
}

TEST_F(ScaleTest, ListsAndPausesReachMatchesBeyondTheRowsThatAPageLooksAt) {
  Add("a", "DEFAULT");
  Add("many", "other");
  Add("z", "DEFAULT");
  sql().Run(R"sql(
    CREATE TEMPORARY TABLE copies AS SELECT 'many-' || n AS name, n FROM generate_series(1, 10500) n;
    INSERT INTO qrtz_triggers
    SELECT (jsonb_populate_record(t, jsonb_build_object('trigger_name', name))).*
      FROM qrtz_triggers t, copies WHERE trigger_name = 'many';
    INSERT INTO qrtz_simple_triggers SELECT 'default', name, 'other', 0, 0, 0 FROM copies;
    INSERT INTO qrtz_fire_history (sched_time, fire_serial, end_time, attempt, recovering, sched_name,
        job_name, job_group, trigger_name, trigger_group, handler, state, origin)
    SELECT qrtz_now() - 100000 + n, n, qrtz_now(), 1, false, 'default', name,
           CASE WHEN n IN (1, 10500) THEN 'DEFAULT' ELSE 'other' END, name, 'other', 'work',
           'SUCCEEDED', 'SCHEDULE' FROM copies)sql");

  EXPECT_THAT(Triggers("group: 'DEFAULT'"), ElementsAre("a/DEFAULT", "z/DEFAULT"));
  EXPECT_GT(pages(), 1);
  const Names of_job = Triggers("job_name: 'many' job_group: 'other' page_size: 1000");
  EXPECT_EQ(std::set(of_job.begin(), of_job.end()).size(), 10501);
  EXPECT_EQ(of_job.size(), 10501);

  Names fired;
  for (const v1::FireRecord& record :
       api().History(Proto<v1::ListFiredRequest>("job_group: 'DEFAULT'"))) {
    fired.emplace_back(record.job_name());
  }
  EXPECT_THAT(fired, ElementsAre("many-10500", "many-1"));

  api().Must(Proto<v1::PauseGroupRequest>("group: 'DEFAULT'"));
  EXPECT_TRUE(Eventually(
      [&] { return Triggers("state: TRIGGER_STATE_PAUSED") == Names{"a/DEFAULT", "z/DEFAULT"}; }));
}

TEST_F(ScaleTest, TheEarliestFireFirstThoughOneHandlerHasThemAll) {
  constexpr int kSlots = 200;
  Names handlers = {kHandler};
  const absl::Time past = FromNow(-absl::Seconds(30));
  api().Must(Batch(Schedule("early", At(past)), kSlots));
  for (int i = 0; i < 20; ++i) {
    handlers.push_back(absl::StrFormat("other%d", i));
    api().Must(Batch(Schedule(handlers.back(), At(past + absl::Seconds(1)), handlers.back()), 20));
  }
  for (const v1::Fire& fire : Register(node(), Hello(kSlots, handlers)).NextFires(kSlots)) {
    ASSERT_EQ(fire.handler(), kHandler);
  }
}

TEST_F(ScaleTest, FinishedOneOffsAreSweptWhileAnOldSnapshotIsHeld) {
  node();
  Sql holder(database().url());
  holder.Run("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT FROM qrtz_locks");
  Register(node(), Hello(100), RawWorker::Results::kSucceedAtOnce);
  api().Must(Batch(Schedule("once", At(FromNow())), 300));
  api().AwaitHistory(300, v1::FIRE_STATE_SUCCEEDED);
  EXPECT_TRUE(
      Eventually([&] { return sql().Number("SELECT count(*) FROM qrtz_job_details") == 0; }));
  EXPECT_EQ(sql().Number("SELECT count(*) FROM qrtz_spent_times"), 300);
}

}  // namespace
}  // namespace detent::test
