// Manifests: atomic, repeatable, and careful of what they did not make.

#include <future>

#include "absl/strings/substitute.h"
#include "tests/api/api_fixture.h"

namespace detent::test {
namespace {

constexpr char kYearly[] = "cron { expression: '@yearly' }";
constexpr char kHolidays[] = "calendars { name: 'holidays' annual { days: '12-25' } } ";

std::string JobEntry(const std::string& name, const std::string& trigger = kYearly,
                     const std::string& more = "") {
  return absl::Substitute("jobs { job { name: '$0' handler: 'work' $1 } triggers { $2 } } ", name,
                          more, trigger);
}

std::string ListenerEntry(const std::string& name, const std::string& job,
                          const std::string& target) {
  return absl::Substitute(
      "listeners { name: '$0' job_name: '$1' target_job_name: '$2' condition: 1 } ", name, job,
      target);
}

class ApplyTest : public ApiTest {
 protected:
  v1::ApplyResponse Apply(const std::string& manifest, const std::string& set = "set") {
    return Ask<v1::ApplyResponse>("Apply", StrCat("manifest_set: '", set, "' ", manifest));
  }

  // One line for each change, such as `DELETED a`.
  Texts Changes(const std::string& manifest, const std::string& set = "set") {
    Texts lines;
    const v1::ApplyResponse reply = Apply(manifest, set);
    for (const v1::ItemChange& change : reply.changes()) {
      const auto& action = v1::ItemAction_Name(change.action());
      lines.push_back(StrCat(action.substr(action.rfind('_') + 1), " ", change.name()));
    }
    return lines;
  }

  // Everything that is stored, as the List calls return it.
  v1::ApplyRequest Export() {
    v1::ApplyRequest manifest;
    *manifest.mutable_calendars() = Ask<v1::ListCalendarsResponse>("ListCalendars").calendars();
    *manifest.mutable_listeners() =
        Ask<v1::ListJobListenersResponse>("ListJobListeners").listeners();
    const auto jobs = Ask<v1::ListJobsResponse>("ListJobs");
    for (const v1::Job& job : jobs.jobs()) {
      v1::ManifestJob& entry = *manifest.add_jobs();
      *entry.mutable_job() = job;
      *entry.mutable_triggers() =
          Ask<v1::ListTriggersResponse>("ListTriggers", "job_name: '" + job.name() + "'")
              .triggers();
    }
    return manifest;
  }

  // Also tells a row from a rewritten copy of it.
  Texts RowVersions() {
    return sql().Column("SELECT xmin::text FROM qrtz_triggers ORDER BY trigger_name");
  }
};

TEST_F(ApplyTest, CreatesEverythingOnceAndADryRunSaysTheSame) {
  const std::string manifest = StrCat(JobEntry("a", StrCat(kYearly, " calendar_name: 'holidays'")),
                                      JobEntry("b"), kHolidays, ListenerEntry("l", "a", "b"));
  const v1::ApplyResponse trial = Apply(manifest + "dry_run: true");
  EXPECT_THAT(Snapshot(), IsEmpty());
  EXPECT_THAT(Try("ScheduleJob", StrCat("job { name: 'x' handler: 'h' } triggers { ", kYearly,
                                        " calendar_name: 'holidays' }")),
              IsStatus(kNotFound));
  EXPECT_EQ(trial.created(), 4);
  EXPECT_EQ(Apply(manifest).DebugString(), trial.DebugString());

  const Texts stored = Snapshot();
  EXPECT_EQ(Apply(manifest).ShortDebugString(), "unchanged: 4");
  EXPECT_EQ(Snapshot(), stored);
}

TEST_F(ApplyTest, AFaultAnywhereChangesNothingAndNamesItsPlace) {
  Put(Schedule("foreign", At(kFuture)));
  Apply(JobEntry("old") + JobEntry("a"));
  const Texts before = Snapshot();
  const std::string good = StrCat("manifest_set: 'set' prune: true ", kHolidays,
                                  JobEntry("a", kYearly, "durable: true"));
  const std::pair<std::string, std::string> faults[] = {
      {JobEntry("b", "cron { expression: '0 0 30 2 *' }"), "jobs[1].triggers[0].cron.expression"},
      {JobEntry("b", "cron { expression: '61 * * * *' }"), "jobs[1].triggers[0].cron.expression"},
      {JobEntry("b", "at { seconds: 1 }"), "jobs[1].triggers[0].at"},
      {JobEntry("b", StrCat(kYearly, " calendar_name: 'x'")), "jobs[1].triggers[0].calendar_name"},
      {JobEntry("b", StrCat(kYearly, " name: 'foreign'")), "jobs[1].triggers[0].name"},
      {JobEntry("b", StrCat(kYearly, " name: 'a'")), "jobs[1].triggers[0].name"},
      {ListenerEntry("l", "a", "none"), "listeners[0].target_job_name"},
      {ListenerEntry("l", "a", "foreign") + ListenerEntry("m", "foreign", "a"),
       "listeners[1].target_job_name"},
      {"max_deletions: 0", "max_deletions"},
  };
  for (const auto& [fault, place] : faults) {
    EXPECT_THAT(std::string(Try("Apply", good + fault).message()), testing::StartsWith(place));
    ASSERT_EQ(Snapshot(), before) << fault;
  }
}

TEST_F(ApplyTest, TheDiffNamesEachFieldAndUnchangedTriggersAreNotWritten) {
  const auto manifest = [](const std::string& plan, const std::string& cron, const char* day,
                           const char* third) {
    return absl::Substitute(R"pb(
                              jobs {
                                job {
                                  name: "a"
                                  handler: "work"
                                  data { key: "plan" value: "$0" }
                                }
                                triggers {
                                  name: "changed"
                                  cron { expression: "$1" }
                                }
                                triggers {
                                  name: "same"
                                  simple { interval { seconds: 3600 } }
                                }
                                triggers {
                                  name: "$3"
                                  at { seconds: 4102444800 }
                                }
                              }
                              calendars {
                                name: "c"
                                annual { days: [ "01-01", "$2" ] }
                              })pb",
                            plan, cron, day, third);
  };
  Apply(manifest("free", "@yearly", "12-25", "x"));
  Do("PauseTrigger", "name: 'changed' reason: 'audit'");
  const std::string same = RowVersions().at(1);
  EXPECT_THAT(Apply(manifest("pro", "@monthly", "12-26", "y")), Has(R"pb(
                updated: 2
                changes {
                  name: "c"
                  fields { path: "annual.days" before: "12-25" after: "12-26" }
                }
                changes {
                  name: "a"
                  action: ITEM_ACTION_UPDATED
                  fields { path: "data.plan" before: "free" after: "pro" }
                  triggers { name: "x" action: ITEM_ACTION_DELETED }
                  triggers {
                    name: "changed"
                    fields { path: "cron.expression" before: "@yearly" after: "@monthly" }
                  }
                  triggers { name: "y" action: ITEM_ACTION_CREATED }
                })pb"));
  EXPECT_EQ(RowVersions().at(1), same);
  EXPECT_THAT(GetTrigger("changed"), Has("pauses { reason: 'audit' }"));
}

TEST_F(ApplyTest, AChangedCalendarMovesItsTriggers) {
  const std::string job =
      JobEntry("a", "cron { expression: '0 0 0 * 1 ? 2100' } calendar_name: 'holidays'");
  Apply(job + kHolidays);
  EXPECT_THAT(Changes(job + "calendars { name: 'holidays' annual { days: '01-01' } }"),
              ElementsAre("UPDATED holidays"));
  EXPECT_EQ(NextTime("a"), kFuture + Hours(24));
}

TEST_F(ApplyTest, AnExportAndTheManifestThatMadeItBothChangeNothing) {
  const std::string manifest = StrCat(
      kHolidays, JobEntry("cron", "cron { expression: '0 9 * * mon' } calendar_name: 'holidays'"),
      JobEntry("counted",
               "simple { interval { seconds: 3600 } repeat_count: 3 } jitter { seconds: 1 }",
               "retry { max_retries: 2 } overlap: OVERLAP_SKIP data { key: 'k' value: 'v' }"),
      JobEntry("months", "calendar_interval { interval: 1 unit: UNIT_MONTH }", "payload: '\\377'"),
      JobEntry("daily", "daily_time_interval { interval: 1 unit: UNIT_HOUR } priority: 0"),
      JobEntry("once", "at " + Stamp(kFuture)), JobEntry("now", "simple { repeat_count: 0 }"),
      ListenerEntry("l", "cron", "once"));
  Apply(manifest);
  Do("PauseJob", "name: 'cron'");
  const Texts stored = Snapshot();
  v1::ApplyRequest exported = Export();
  for (const char* set : {"", "set", "another"}) {
    exported.set_manifest_set(set);
    EXPECT_EQ(api().Must<v1::ApplyResponse>(exported).ShortDebugString(), "unchanged: 8");
    EXPECT_EQ(Apply(manifest).ShortDebugString(), "unchanged: 8");
  }
  EXPECT_EQ(Snapshot(), stored);

  // The other way round: stored with its start times, and listed without.
  exported.set_namespace_("copy");
  api().Must(exported);
  EXPECT_THAT(Changes(manifest + "namespace: 'copy'"), testing::IsSubsetOf({"UPDATED now"}));
}

TEST_F(ApplyTest, WhatHasFinishedDoesNotFireAgainHoweverLongItStaysListed) {
  const absl::Time at = FromNow(-Hours(40 * 24));
  Put(Schedule("once", At(at + Hours(40 * 24))));
  Put(Schedule("kept", At(at + Hours(40 * 24))));
  Rewind(Hours(40 * 24));
  const auto manifest = [&](const std::string& more) {
    return JobEntry("once", "at " + Stamp(at), more) +
           JobEntry("now", "simple { repeat_count: 0 }", more) +
           JobEntry("kept", "at " + Stamp(at), "durable: true") +
           ListenerEntry("l", "once", "kept");
  };
  Apply(manifest(""));
  RawWorker& worker = Worker();
  for (const v1::Fire& fire : worker.NextFires(3)) Fail(worker, fire);
  EXPECT_THAT(Changes(manifest("")), IsEmpty());
  AwaitSweep("once");
  AwaitSweep("now");
  EXPECT_THAT(Changes(manifest("description: 'edited'")), IsEmpty());

  // As if all that had been long ago.
  sql().Run(R"sql(DELETE FROM qrtz_spent_times;
                  UPDATE qrtz_manifest_items SET triggers = regexp_replace(triggers, '\d+ $', '1'))sql");
  EXPECT_THAT(Changes(manifest("")), IsEmpty());
  EXPECT_THAT(DueFires(worker), IsEmpty());
}

TEST_F(ApplyTest, WhatWasDeletedByHandComesBack) {
  const std::string manifest = JobEntry("a") + JobEntry("b", "at " + Stamp(kFuture));
  Apply(manifest);
  Do("DeleteJob", "name: 'a'");
  Do("DeleteJob", "name: 'b'");
  EXPECT_THAT(Changes(manifest), ElementsAre("CREATED a", "CREATED b"));
}

TEST_F(ApplyTest, PruneDeletesOnlyWhatTheSetCreatedAndNothingElseNeeds) {
  Put(Schedule("by hand", Cron("@monthly")));
  std::string jobs;
  for (const char* name : {"by hand", "listened to", "mine", "moved", "remade", "with more"}) {
    jobs += JobEntry(name, kYearly, "durable: true");
  }
  Apply(StrCat(jobs, kHolidays, "calendars { name: 'used' annual { days: '12-24' } } ",
               ListenerEntry("own", "mine", "moved")));
  Apply(JobEntry("moved", kYearly, "durable: true") + ListenerEntry("l", "moved", "listened to") +
            JobEntry("theirs", StrCat(kYearly, " calendar_name: 'used'")),
        "other");
  Do("DeleteJob", "name: 'remade'");
  Put(Schedule("remade", Cron("@yearly")));
  Do("AddTrigger", StrCat("trigger { name: 'extra' job_name: 'with more' ", kYearly, " }"));
  TriggerJob("mine");

  const Texts before = Snapshot();
  EXPECT_THAT(Changes(""), Each(HasSubstr("KEPT")));
  EXPECT_EQ(Apply("prune: true dry_run: true").deleted(), 3);
  EXPECT_EQ(Snapshot(), before);
  EXPECT_THAT(Changes("prune: true"),
              ElementsAre("DELETED own", "KEPT listened to", "DELETED mine", "KEPT moved",
                          "KEPT remade", "KEPT with more", "DELETED holidays", "KEPT used"));
  EXPECT_THAT(Ask<v1::ListJobsResponse>("ListJobs").jobs(), SizeIs(6));
  EXPECT_THAT(History("mine"), ElementsAre(IsAttempt(1, v1::FIRE_STATE_CANCELLED)));

  EXPECT_THAT(Changes("prune: true", "other"), ElementsAre("DELETED l", "DELETED theirs"));
  EXPECT_EQ(Apply("prune: true").deleted(), 3);
}

TEST_F(ApplyTest, TriggersAddedByOtherMeansStayOnceTheSetHasTakenTheJobOver) {
  const std::string manifest = JobEntry("a", StrCat(kYearly, " name: 'listed'")) +
                               "jobs { job { name: 'reminders' handler: 'work' durable: true } }";
  const auto add = [&](const std::string& name, const std::string& job) {
    Do("AddTrigger", StrCat("trigger { name: '", name, "' job_name: '", job, "' ", kYearly, " }"));
  };
  Put(Schedule("a", Cron("@yearly")));
  AddJob("reminders");
  add("reminder", "reminders");
  EXPECT_THAT(Apply(manifest), Has("changes { triggers { name: 'a' action: ITEM_ACTION_DELETED } "
                                   "triggers { name: 'listed' } }"));
  add("extra", "a");
  EXPECT_THAT(Changes(manifest + "prune: true"), ElementsAre("KEPT extra"));
  EXPECT_THAT(Ask<v1::ListTriggersResponse>("ListTriggers").triggers(), SizeIs(3));
}

TEST_F(ApplyTest, ATriggersNameCanPassToAnotherJob) {
  const std::string shared = StrCat(kYearly, " name: 'shared'");
  Apply(JobEntry("old", shared));
  EXPECT_THAT(Changes(JobEntry("new", shared) + "prune: true"),
              ElementsAre("CREATED new", "DELETED old"));
  Apply(JobEntry("newer", shared) + JobEntry("new"));
  EXPECT_EQ(GetTrigger("shared").job_name(), "newer");
}

// F22.
TEST_F(ApplyTest, FiveClientsAtOnceKeepAPauseAndAnOverdueTime) {
  StartNodes(3);
  const std::string hourly = "simple { interval { seconds: 3600 } }";
  const auto manifest = [&](const std::string& release) {
    const std::string data = StrCat("data { key: 'release' value: '", release, "' }");
    return JobEntry("paused", hourly, data) + JobEntry("overdue", hourly, data);
  };
  Apply(manifest("1"));
  Do("PauseTrigger", "name: 'paused' reason: 'audit'");
  Rewind(Minutes(10));
  const absl::Time owed = NextTime("overdue");

  const auto request =
      Proto<v1::ApplyRequest>(manifest("2") + JobEntry("new") + "manifest_set: 'set' prune: true");
  std::vector<std::future<v1::ApplyResponse>> calls;
  for (size_t i = 0; i < 5; ++i) {
    calls.push_back(std::async(std::launch::async, [&api = nodes()[i % 3].api(), &request] {
      return api.Must<v1::ApplyResponse>(request);
    }));
  }
  std::vector<int> changes;
  for (auto& call : calls) changes.push_back(call.get().changes_size());
  EXPECT_THAT(changes, testing::UnorderedElementsAre(3, 0, 0, 0, 0));
  EXPECT_THAT(GetTrigger("paused"), Has("state: TRIGGER_STATE_PAUSED pauses { reason: 'audit' }"));
  EXPECT_THAT(DueFires(Worker()),
              ElementsAre(Has("job_name: 'overdue' data { key: 'release' value: '2' } "
                              "scheduled_time " +
                              Stamp(owed))));
}

}  // namespace
}  // namespace detent::test
