// Pauses, their layers, and what a resume does with the times inside them.

#include <set>

#include "tests/api/api_fixture.h"

namespace detent::test {
namespace {

using PauseTest = ApiTest;

// One way to pause trigger "job" of group "triggers", whose job is "job" of group "jobs".
struct Layer {
  std::string name;
  std::string subject;  // Of Pause... and Resume....
  std::string target;
  v1::PauseScope scope;
};

void PrintTo(const Layer& layer, std::ostream* out) { *out << layer.name; }

std::vector<Layer> Layers() {
  return {{"Trigger", "Trigger", "name: 'job' group: 'triggers'", v1::PAUSE_SCOPE_TRIGGER},
          {"Job", "Job", "name: 'job' group: 'jobs'", v1::PAUSE_SCOPE_JOB},
          {"TriggerGroup", "Group", "group: 'triggers'", v1::PAUSE_SCOPE_TRIGGER_GROUP},
          {"JobGroup", "Group", "group: 'jobs' of_jobs: true", v1::PAUSE_SCOPE_JOB_GROUP},
          {"Namespace", "Namespace", "", v1::PAUSE_SCOPE_NAMESPACE}};
}

class LayerTest : public ApiTest, public testing::WithParamInterface<Layer> {
 protected:
  void Add(const v1::Trigger& trigger) {
    Put(With(Schedule("job", With(trigger, "name: 'job' group: 'triggers'")),
             "job { group: 'jobs' }"));
  }
  void Pause(const Layer& layer = GetParam()) {
    Do("Pause" + layer.subject, StrCat(layer.target, " reason: 'because ", layer.name, "'"));
  }
  void Resume(const std::string& more = "", const Layer& layer = GetParam()) {
    Do("Resume" + layer.subject, StrCat(layer.target, " ", more));
  }
  Records Skipped() {
    return api().History(Proto<v1::ListFiredRequest>("state: FIRE_STATE_SKIPPED"));
  }
  // Returns the five times inside the pause.
  Times PauseAcrossFiveTimes() {
    Add(Every(Hours(1), upcoming));
    Pause();
    Rewind(Hours(5));
    return Series(upcoming - Hours(5), Hours(1), 5);
  }

  const absl::Time upcoming = FromNow(Minutes(30));
};

TEST_P(LayerTest, F21_ResumingSkipsThePausedTimes) {
  const Times paused = PauseAcrossFiveTimes();
  RawWorker& worker = Worker();
  EXPECT_THAT(DueFires(worker), IsEmpty());
  Resume();
  EXPECT_EQ(NextTime("job", "triggers"), upcoming);
  EXPECT_THAT(DueFires(worker), IsEmpty());
  const Records skipped = Skipped();
  ASSERT_THAT(skipped, ElementsAre(IsRun(v1::FIRE_STATE_SKIPPED, paused[0], paused[4], 5)));
  EXPECT_THAT(skipped[0].reason(), HasSubstr("because " + GetParam().name));
}

TEST_P(LayerTest, ResumingOnceFiresTheLatest) {
  const Times paused = PauseAcrossFiveTimes();
  Resume("missed: PAUSED_TIMES_ONCE");
  EXPECT_THAT(TimesOf(DueFires(Worker())), ElementsAre(paused[4]));
  EXPECT_THAT(Skipped(), ElementsAre(IsRun(v1::FIRE_STATE_SKIPPED, paused[0], paused[3], 4)));
}

TEST_P(LayerTest, ResumingAllFiresThemInOrderWithoutAMisfire) {
  const Times paused = PauseAcrossFiveTimes();
  Resume("missed: PAUSED_TIMES_ALL");
  RawWorker& worker = Worker(1);
  for (const absl::Time time : paused) {
    const v1::Fire fire = worker.NextFire();
    EXPECT_EQ(TimeOf(fire), time);
    Succeed(worker, fire);
  }
  EXPECT_EQ(NextTime("job", "triggers"), upcoming);
}

TEST_P(LayerTest, ATimeOwedFromBeforeThePauseStillFires) {
  Add(Every(Hours(1), upcoming));
  Rewind(Hours(1));
  Pause();
  Rewind(Hours(2));
  Resume();
  EXPECT_THAT(TimesOf(DueFires(Worker())), ElementsAre(upcoming - Hours(3)));
  EXPECT_THAT(Skipped(), ElementsAre(IsRun(v1::FIRE_STATE_SKIPPED, upcoming - Hours(2),
                                           upcoming - Hours(1), 2)));
}

TEST_P(LayerTest, LiftingTheOthersLeavesThisOneAndAOneOffFiresAfterIt) {
  Add(With(At(upcoming), "misfire: MISFIRE_SKIP"));
  for (const Layer& layer : Layers()) Pause(layer);
  Rewind(Hours(1));
  RawWorker& worker = Worker();
  EXPECT_THAT(GetTrigger("job", "triggers").pauses(), SizeIs(5));
  for (const Layer& layer : Layers()) {
    if (layer.scope != GetParam().scope) Resume("", layer);
  }

  EXPECT_THAT(DueFires(worker), IsEmpty());
  const v1::Trigger paused = GetTrigger("job", "triggers");
  const std::string reason = "because " + GetParam().name;
  EXPECT_THAT(paused, Has(StrCat("state: TRIGGER_STATE_PAUSED pauses { reason: '", reason,
                                 "' scope: ", v1::PauseScope_Name(GetParam().scope), " }")));
  EXPECT_THAT(paused.state_reason(), HasSubstr(reason));
  Resume();
  EXPECT_THAT(TimesOf(DueFires(worker)), ElementsAre(upcoming - Hours(1)));
}

INSTANTIATE_TEST_SUITE_P(Pause, LayerTest, testing::ValuesIn(Layers()),
                         testing::PrintToStringParamName());

TEST_F(PauseTest, F21_TheReplyToAResumeGivesTheNextTime) {
  constexpr absl::Duration kInterval = Milliseconds(100);
  RawWorker& worker = Worker();
  Put(Schedule("tick", Every(kInterval, FromNow(kInterval))));
  const auto paused = Ask<v1::Trigger>("PauseTrigger", "name: 'tick'");
  EXPECT_EQ(paused.state(), v1::TRIGGER_STATE_PAUSED);
  const absl::Time from = FromProto(paused.pauses(0).pause_time());
  const absl::Time until = from + 5 * kInterval;
  Await("five times to pass", [&] { return absl::Now() > until; });

  const auto resumed = Ask<v1::Trigger>("ResumeTrigger", "name: 'tick'");
  EXPECT_EQ(resumed.state(), v1::TRIGGER_STATE_WAITING);
  const absl::Time next = FromProto(resumed.next_fire_time());
  // On a busy machine, a time may still be owed from before the pause.
  EXPECT_TRUE(next > until || next <= from) << next;
  absl::Time fired = from;
  while (fired <= from) fired = TimeOf(worker.NextFire());
  EXPECT_GT(fired, until);
  if (next > from) {
    EXPECT_EQ(fired, next);
  }
}

TEST_F(PauseTest, APauseCoversFutureMembersAndNoOthers) {
  RawWorker& worker = Worker();
  AddJob("paused");
  Do("PauseJob", "name: 'paused'");
  Do("PauseGroup", "group: 'triggers'");
  Do("PauseGroup", "group: 'jobs' of_jobs: true");
  const v1::Trigger due = At(FromNow());
  const Has is_paused("triggers { state: TRIGGER_STATE_PAUSED }");
  EXPECT_THAT(Put(Schedule("a", With(due, "name: 'a' group: 'triggers'"))), is_paused);
  EXPECT_THAT(Put(With(Schedule("b", With(due, "name: 'b'")), "job { group: 'jobs' }")), is_paused);
  Do("AddTrigger", "trigger { job_name: 'paused' simple { repeat_count: 0 } }");
  Put(With(Schedule("free", With(due, "name: 'free' group: 'jobs'")), "job { group: 'triggers' }"));
  EXPECT_THAT(JobsOf(DueFires(worker)), ElementsAre("free"));
}

TEST_F(PauseTest, PausesOfGroupsAreListedAndStoredAsInQuartz) {
  Do("PauseGroup", "group: 'a' reason: 'first'");
  EXPECT_THAT(Ask<v1::Pause>("PauseGroup", "group: 'a' reason: 'again'"), Has("reason: 'first'"));
  Do("PauseGroup", "group: 'b' of_jobs: true");
  Do("PauseNamespace", "reason: 'upgrade'");
  EXPECT_THAT(Ask<v1::ListPausesResponse>("ListPauses").pauses(),
              testing::UnorderedElementsAre(
                  Has("scope: PAUSE_SCOPE_TRIGGER_GROUP group: 'a' reason: 'first'"),
                  Has("scope: PAUSE_SCOPE_JOB_GROUP group: 'b'"),
                  Has("scope: PAUSE_SCOPE_NAMESPACE reason: 'upgrade'")));
  EXPECT_THAT(sql().Column("SELECT trigger_group FROM qrtz_paused_trigger_grps ORDER BY 1"),
              ElementsAre("_$_ALL_GROUPS_PAUSED_$_", "a"));
  EXPECT_FALSE(Ask<v1::ResumeGroupResponse>("ResumeGroup", "group: 'b'").was_paused());
  EXPECT_TRUE(Ask<v1::ResumeGroupResponse>("ResumeGroup", "group: 'a'").was_paused());
  EXPECT_TRUE(Ask<v1::ResumeNamespaceResponse>("ResumeNamespace").was_paused());
  EXPECT_FALSE(Ask<v1::ResumeNamespaceResponse>("ResumeNamespace").was_paused());
  EXPECT_THAT(Ask<v1::ListPausesResponse>("ListPauses"), Has("pauses { group: 'b' }"));
}

TEST_F(PauseTest, F23_AGroupEmptiedWhileEverythingWasPausedFiresAgain) {
  Put(Schedule("old", With(At(kFuture), "name: 'old' group: 'emptied'")));
  Put(Schedule("own", At(FromNow())));
  Do("PauseTrigger", "name: 'own'");
  Do("PauseNamespace");
  Do("UnscheduleTrigger", "name: 'old' group: 'emptied'");
  Do("ResumeNamespace");
  Put(Schedule("new", With(At(FromNow()), "name: 'new' group: 'emptied'")));
  EXPECT_THAT(JobsOf(DueFires(Worker())), ElementsAre("new"));
  EXPECT_EQ(GetTrigger("own").state(), v1::TRIGGER_STATE_PAUSED);
}

TEST_F(PauseTest, AGroupOfThousandsStopsAtOnceAndResumesWhole) {
  constexpr size_t kTriggers = 3500;
  Put(ScheduleMany("job", With(At(FromNow()), "group: 'big'"), kTriggers));
  Do("PauseGroup", "group: 'big'");
  RawWorker& worker = EagerWorker();
  EXPECT_EQ(GetTrigger("job-999", "big").state(), v1::TRIGGER_STATE_PAUSED);
  Await("every row to be paused", [&] {
    return sql().Number("SELECT count(*) FROM qrtz_triggers WHERE trigger_state <> 'PAUSED'") == 0;
  });
  EXPECT_THAT(api().History(), IsEmpty());

  Do("ResumeGroup", "group: 'big'");
  std::set<std::string> fired;
  for (const v1::Fire& fire : worker.NextFires(kTriggers)) fired.emplace(fire.trigger_name());
  EXPECT_EQ(fired.size(), kTriggers);
}

TEST_F(PauseTest, SpreadDelaysTheCatchUpWithoutChangingScheduledTimes) {
  constexpr size_t kTriggers = 40;
  const absl::Time upcoming = FromNow(Minutes(30));
  Put(ScheduleMany("brief", Every(Hours(1), upcoming), kTriggers));
  Put(ScheduleMany("long", Every(Hours(1), upcoming), kTriggers));
  Do("PauseJob", "name: 'brief'");
  Do("PauseJob", "name: 'long'");
  Rewind(Hours(3));
  EagerWorker();
  Do("ResumeJob", "name: 'long' missed: PAUSED_TIMES_ONCE spread { seconds: 86400 }");
  const absl::Time resumed = absl::Now();
  Do("ResumeJob", "name: 'brief' missed: PAUSED_TIMES_ONCE spread { seconds: 2 }");

  const Records brief = api().AwaitHistory(kTriggers, v1::FIRE_STATE_SUCCEEDED,
                                           Proto<v1::ListFiredRequest>("job_name: 'brief'"));
  EXPECT_EQ(TimesOf(brief), Times(kTriggers, upcoming - Hours(1)));
  size_t in_second_half = 0;
  for (const v1::FireRecord& record : brief) {
    if (FromProto(record.start_time()) > resumed + Seconds(1)) ++in_second_half;
  }
  EXPECT_GE(in_second_half, kTriggers / 4);
  EXPECT_LT(History("long", v1::FIRE_STATE_SUCCEEDED).size(), kTriggers / 4);
}

TEST_F(PauseTest, ManualRunsAndRetriesGoOnWhilePaused) {
  RawWorker& worker = Worker();
  AddJob("job", "retry { max_retries: 1 initial_backoff { nanos: 1000000 } }");
  Do("PauseJob", "name: 'job'");
  Do("PauseNamespace");
  TriggerJob("job");
  Fail(worker, worker.NextFire());
  EXPECT_THAT(worker.NextFire(), Has("job_name: 'job' attempt: 2"));
}

}  // namespace
}  // namespace detent::test
