// Searches of the history by name must see it whole and in order, wherever its eras begin.

#include "absl/strings/str_cat.h"
#include "tests/support/fixture.h"

namespace detent::test {
namespace {

using testing::ElementsAre;

class EraTest : public ClusterTest {
 protected:
  void SetUp() override { api().Must(Schedule("other", At(FromNow(absl::Hours(1))))); }

  // As an older node would write it, without an era.
  void AddRecord(int hours_ago) {
    sql().Run(R"sql(
      INSERT INTO qrtz_fire_history (sched_time, fire_serial, end_time, attempt, recovering,
          sched_name, job_name, job_group, trigger_name, trigger_group, handler, state, origin)
      VALUES ($1, 1, qrtz_now(), 1, false, 'default', 'job', 'DEFAULT', 'job', 'DEFAULT', 'work',
              'SUCCEEDED', 'SCHEDULE'))sql",
              {MillisAgo(hours_ago)});
  }

  void SetEras(const std::vector<int>& hours_ago) {
    std::string eras = "{0";
    for (const int hours : hours_ago) absl::StrAppend(&eras, ",", MillisAgo(hours));
    sql().Run("UPDATE qrtz_namespaces SET history_eras = $1", {eras + "}"});
  }

  std::vector<int64_t> HoursAgoOf(const std::string& filter) {
    std::vector<int64_t> hours;
    for (const v1::FireRecord& record : api().History(Proto<v1::ListFiredRequest>(filter))) {
      hours.push_back(absl::ToInt64Hours(now_ - FromProto(record.scheduled_time())));
    }
    return hours;
  }

  [[nodiscard]] absl::Time Ago(int hours) const { return now_ - absl::Hours(hours); }
  [[nodiscard]] std::string MillisAgo(int hours) const {
    return absl::StrCat(absl::ToUnixMillis(Ago(hours)));
  }

 private:
  absl::Time now_ = absl::FromUnixSeconds(absl::ToUnixSeconds(FromNow()));
};

TEST_F(EraTest, PagesAndPeriodsCrossThem) {
  SetEras({20, 10, 8, 2});
  for (const int hours : {1, 30, 10, 11, 2, 20}) AddRecord(hours);
  for (const std::string name : {"job_name: 'job' ", "trigger_name: 'job' "}) {
    for (const char* page : {"page_size: 1", "page_size: 3", ""}) {
      EXPECT_THAT(HoursAgoOf(name + page), ElementsAre(1, 2, 10, 11, 20, 30));
    }
    EXPECT_THAT(
        HoursAgoOf(absl::StrCat(name, "start_time { seconds: ", absl::ToUnixSeconds(Ago(20)),
                                " } end_time { seconds: ", absl::ToUnixSeconds(Ago(2)), " }")),
        ElementsAre(10, 11, 20));
  }
}

TEST_F(EraTest, ATimeThatFiredInAnEarlierOneDoesNotFireAgain) {
  SetEras({20, 2});
  Register(node(), Hello(1), RawWorker::Results::kSucceedAtOnce);
  AddRecord(10);
  api().Must(Schedule("job", At(Ago(5))));
  api().AwaitHistory(2, v1::FIRE_STATE_SUCCEEDED);
  EXPECT_THAT(api().Call(Schedule("job", At(Ago(10)))),
              IsStatus(absl::StatusCode::kAlreadyExists, "no time fires twice"));
  EXPECT_THAT(api().Call(Schedule("job", At(Ago(11)))), IsOk());
  api().AwaitHistory(3, v1::FIRE_STATE_SUCCEEDED);
  EXPECT_THAT(HoursAgoOf("job_name: 'job' page_size: 1"), ElementsAre(5, 10, 11));
}

TEST_F(EraTest, ANewOneBeginsAfterADayTakesFutureRecordsAndDropsTheEmpty) {
  SetEras({100, 80, 60, 40});
  for (const int hours : {90, 50, 30, -5}) AddRecord(hours);
  node().Restart();
  const auto eras = [&] {
    return sql().Column("SELECT unnest(history_eras) FROM qrtz_namespaces");
  };
  Await("a new era", [&] { return eras().back() != MillisAgo(40); });
  EXPECT_THAT(eras(), ElementsAre("0", MillisAgo(100), MillisAgo(60), MillisAgo(40), testing::_));
  AddRecord(70);
  AddRecord(-1);
  EXPECT_THAT(HoursAgoOf("job_name: 'job' page_size: 1"), ElementsAre(-5, -1, 30, 50, 70, 90));
}

}  // namespace
}  // namespace detent::test
