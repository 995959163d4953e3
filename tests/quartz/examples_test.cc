// The databases that Quartz 2.5.2 wrote, against what Quartz itself reads back from them.
#include <map>
#include <nlohmann/json.hpp>

#include "absl/strings/str_cat.h"
#include "google/protobuf/util/message_differencer.h"
#include "store/quartz/serialized_data.h"
#include "store/trigger_encoding.h"
#include "tests/quartz/quartz_fixture.h"
#include "tests/schedule/helpers.h"
#include "tests/schedule/vectors.h"

namespace detent::test {
namespace {

using nlohmann::json;
using testing::AllOf;
using testing::HasSubstr;
using Entries = std::map<std::string, std::string>;

std::string TextOr(const json& value, const std::string& fallback = "") {
  return value.is_null() ? fallback : value.get<std::string>();
}

template <typename Request>
Request Naming(const std::string& ns, const json& item) {
  Request request;
  request.set_namespace_(ns);
  request.set_name(TextOr(item["name"]));
  if constexpr (requires { request.group(); }) request.set_group(TextOr(item["group"]));
  return request;
}

template <typename Owner>
void ExpectData(const Owner& owner, const json& expected) {
  Entries texts;
  Entries classes;
  for (const auto& [key, entry] : expected.items()) {
    if (entry.contains("value")) {
      texts[key] = TextOr(entry["value"]);
    } else if (entry.contains("repeat")) {
      for (int i = 0; i < entry["times"]; ++i) texts[key] += TextOr(entry["repeat"]);
    } else {
      classes[key] = TextOr(entry["type"]);
    }
  }
  EXPECT_EQ(Entries(owner.data().begin(), owner.data().end()), texts);
  Entries found;
  for (const auto& [key, stream] : owner.raw_data()) found[key] = store::java::ClassIn(stream);
  EXPECT_EQ(found, classes);
}

void ExpectSame(const google::protobuf::Message& actual,
                const google::protobuf::Message& expected) {
  EXPECT_TRUE(google::protobuf::util::MessageDifferencer::Equals(actual, expected))
      << actual.ShortDebugString() << "\nis not\n"
      << expected.ShortDebugString();
}

v1::Calendar ExpectedCalendar(json fields) {
  const std::string description = TextOr(fields["description"]);
  const json base = std::exchange(fields["base"], nullptr);
  fields.erase("description");
  fields["time_zone"] = TextOr(fields["time_zone"], "UTC");
  v1::Calendar calendar = schedule::CalendarOf(schedule::CalendarIn({{"calendar", fields}}).dump());
  calendar.set_description(description);
  if (!base.is_null()) *calendar.mutable_base() = ExpectedCalendar(base);
  return calendar;
}

class ExampleTest : public QuartzTest, public testing::WithParamInterface<std::string> {
 protected:
  void CheckJob(const std::string& ns, const json& expected) {
    const auto job = api().Must<v1::Job>(Naming<v1::GetJobRequest>(ns, expected));
    EXPECT_EQ(job.handler(), TextOr(expected["job_class"]));
    EXPECT_EQ(job.description(), TextOr(expected["description"]));
    EXPECT_EQ(job.durable(), expected["durable"]);
    EXPECT_EQ(job.overlap() == v1::OVERLAP_QUEUE, expected["non_concurrent"]);
    EXPECT_EQ(!job.at_most_once(), expected["requests_recovery"]);
    ExpectData(job, expected["data"]);
  }

  void CheckTrigger(const std::string& ns, const json& expected, const std::string& state) {
    const auto trigger = api().Must<v1::Trigger>(Naming<v1::GetTriggerRequest>(ns, expected));
    EXPECT_EQ(v1::TriggerState_Name(trigger.state()), "TRIGGER_STATE_" + state);
    EXPECT_EQ(trigger.job_name(), TextOr(expected["job_name"]));
    EXPECT_EQ(trigger.job_group(), TextOr(expected["job_group"]));
    EXPECT_EQ(trigger.description(), TextOr(expected["description"]));
    EXPECT_EQ(trigger.priority(), expected["priority"]);
    EXPECT_EQ(trigger.calendar_name(), TextOr(expected["calendar"]));
    EXPECT_EQ(store::MisfireCode(trigger), expected["misfire_instruction"]);
    EXPECT_NE(trigger.misfire(), v1::MISFIRE_FIRE_LATEST);
    ExpectData(trigger, expected["data"]);
    const std::string epoch = "1970-01-01";
    EXPECT_EQ(FromProto(trigger.previous_fire_time()),
              schedule::At(TextOr(expected["previous_fire_time"], epoch)));
    const absl::Time next = FromProto(trigger.next_fire_time());
    EXPECT_EQ(next, schedule::At(TextOr(expected["next_fire_time"], epoch)));

    v1::PreviewScheduleRequest preview;
    preview.set_namespace_(ns);
    *preview.mutable_trigger() = trigger;
    *preview.mutable_after() = ToProto(next - absl::Milliseconds(1));
    preview.set_count(5);
    schedule::Times times;
    const auto previewed = api().Must<v1::PreviewScheduleResponse>(preview);
    for (const auto& time : previewed.fire_times()) times.push_back(FromProto(time));
    EXPECT_EQ(times, schedule::AtEach(expected["fire_times"].get<std::vector<std::string>>()));
  }

  void CheckScheduler(const json& scheduler, const json& recovery) {
    const std::string ns = TextOr(scheduler["name"]);
    const auto entry_in = [&](const char* list, const json& item) {
      for (const json& entry : recovery[list]) {
        if (recovery["scheduler"] == ns && entry["name"] == item["name"] &&
            entry["group"] == item["group"])
          return entry;
      }
      return json();
    };
    for (const json& job : scheduler["jobs"]) {
      SCOPED_TRACE(job["name"].dump());
      if (entry_in("deleted_jobs", job).is_null()) {
        CheckJob(ns, job);
      } else {
        EXPECT_THAT(api().Call(Naming<v1::GetJobRequest>(ns, job)),
                    IsStatus(absl::StatusCode::kNotFound));
      }
    }
    for (const json& trigger : scheduler["triggers"]) {
      SCOPED_TRACE(trigger["name"].dump());
      const json change = entry_in("state_changes", trigger);
      if (entry_in("deleted_triggers", trigger).is_null()) {
        CheckTrigger(ns, trigger,
                     TextOr(change.is_null() ? trigger["stored_state"] : change["to"]));
      } else {
        EXPECT_THAT(api().Call(Naming<v1::GetTriggerRequest>(ns, trigger)),
                    IsStatus(absl::StatusCode::kNotFound));
      }
    }
    for (const json& calendar : scheduler["calendars"]) {
      v1::Calendar expected = ExpectedCalendar(calendar["calendar"]);
      expected.set_name(TextOr(calendar["name"]));
      ExpectSame(api().Must<v1::Calendar>(Naming<v1::GetCalendarRequest>(ns, calendar)), expected);
    }
    EXPECT_THAT(
        sql().Column("SELECT trigger_group FROM qrtz_paused_trigger_grps WHERE sched_name = $1",
                     {ns}),
        testing::UnorderedElementsAreArray(
            scheduler["paused_trigger_groups"].get<std::vector<std::string>>()));
  }

  void CheckRecovery(const json& recovery) {
    const std::string ns = TextOr(recovery["scheduler"]);
    for (json trigger : recovery["new_triggers"]) {
      const std::string name = sql().Text(
          "SELECT trigger_name FROM qrtz_triggers WHERE trigger_group = $1 AND job_name = $2",
          {TextOr(trigger["group"]), TextOr(trigger["job_name"])});
      EXPECT_THAT(name, testing::StartsWith(TextOr(trigger["name_prefix"])));
      trigger["name"] = name;
      CheckTrigger(ns, trigger, "WAITING");
    }
    EXPECT_EQ(sql().Number("SELECT count(*) FROM qrtz_fired_triggers"), 0);
    EXPECT_EQ(
        sql().Number(
            "SELECT count(*) FROM qrtz_scheduler_state WHERE NOT qrtz_is_detent(instance_name)"),
        0);
    const auto history = api().History(Proto<v1::ListFiredRequest>("namespace: 'billing'"));
    ASSERT_EQ(history.size(), 1);
    EXPECT_EQ(history[0].job_name(), "export-plain");
    EXPECT_EQ(history[0].state(), v1::FIRE_STATE_LOST);
  }
};

TEST_P(ExampleTest, IsAdoptedAsQuartzReadsIt) {
  const json expected = json::parse(
      ReadFile(absl::StrCat(SOURCE_PATH "/tests/quartz/databases/", GetParam(), "/expected.json")));
  LoadExample(GetParam());

  const std::vector<std::string> untouched = Dump();
  const Finished dry_run = Adopt("billing", {"--java-time-zone", "UTC", "--dry-run"});
  ASSERT_THAT(dry_run, Succeeds(absl::StrCat(expected["schedulers"][0]["triggers"].size(),
                                             " triggers and 7 calendars")));
  EXPECT_THAT(dry_run.output,
              AllOf(HasSubstr("  com.example.jobs.ReportJob\n"), HasSubstr("\"archive\""),
                    HasSubstr("Triggers that cannot be read: 0"), HasSubstr("must be stopped")));
  EXPECT_EQ(dry_run.output.find("com.example.model.Customer") == std::string::npos,
            expected["use_properties"]);
  EXPECT_EQ(Dump(), untouched);

  ASSERT_THAT(Adopt("billing"), Succeeds("2 recovered, 1 recorded as lost"));
  const std::vector<std::string> adopted = Dump();
  EXPECT_THAT(Adopt("billing"), Succeeds("already adopted"));
  EXPECT_EQ(Dump(), adopted);
  ASSERT_THAT(Adopt("archive"), Succeeds());

  for (const json& scheduler : expected["schedulers"])
    CheckScheduler(scheduler, expected["after_recovery"]);
  CheckRecovery(expected["after_recovery"]);

  v1::WorkRequest hello = Hello(1, {"com.example.jobs.LedgerJob"});
  hello.set_namespace_("billing");
  const v1::Fire fire = Register(node(), hello).NextFire();
  EXPECT_TRUE(fire.recovering());
  EXPECT_EQ(fire.data().at("batch"), "42");
}

INSTANTIATE_TEST_SUITE_P(Encodings, ExampleTest, testing::Values("serialized", "properties"),
                         [](const auto& info) { return info.param; });

}  // namespace
}  // namespace detent::test
