// apply and export.

#include <random>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "tests/client/cli_fixture.h"

namespace detent::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

constexpr const char* kShop = R"yaml(
set: shop
x-careful: &careful
  overlap: skip
  retry: 3
calendars:
  - name: closed
    time_zone: Europe/Berlin
    holiday: [2040-01-03]
    base: {weekly: sat-sun}
jobs:
  - name: billing
    <<: *careful
    handler: bill
    timeout: 1h30m
    data: {plan: no, code: 007}
    payload: !!binary AP8=
    cron: 30 2 * * *
    timeZone: Europe/Berlin
    start_time: 2040-01-03
    except: closed
  - name: report
    group: office
    at_most_once: yes
    retry: {max_retries: 2.0, initial_backoff: 10s, jitter: 0}
    triggers:
      - every: 1mo
        start_time: 31 January 2040 6am
      - {name: tick, simple: 24h, misfire: fire-all, priority: 0, data: {kind: ""}}
      - {name: poll, every: 90s, jitter: 5s}
      - {name: once, at: 2040-03-01 09:00, time_zone: Asia/Tokyo}
      - name: hours
        daily_time_interval: {interval: 15, unit: minute, start_time_of_day: "09:00", days_of_week: MON-FRI}
---
jobs:
  - {name: page, durable: true}
listeners:
  - {name: alarm, job_name: billing, condition: failed, target_job_name: page}
)yaml";

class CliManifestTest : public CliTest {
 protected:
  void ExpectRefusal(const std::string& text, const std::string& message) {
    SCOPED_TRACE(text.substr(0, 300));
    ExpectFailure({"apply", "-f", WriteFile("jobs.yaml", text)}, 2, message);
  }
};

TEST_F(CliManifestTest, AHandWrittenManifestIsStoredAsItReads) {
  const std::string file = WriteFile("jobs.yaml", kShop);
  EXPECT_THAT(Detent({"apply", "-f", file, "--dry-run"}),
              AllOf(HasSubstr("+ calendar closed\n"), HasSubstr("+ job report (office)\n"),
                    HasSubstr("nothing was stored: 5 created")));
  ExpectFailure({"show", "billing"}, 3, "billing");
  EXPECT_EQ(Json<v1::ApplyResponse>({"apply", "-f", file}).created(), 5);

  EXPECT_THAT(Json<v1::ScheduleJobRequest>({"show", "billing"}), Has<v1::ScheduleJobRequest>(R"(
      job { handler: 'bill' overlap: OVERLAP_SKIP retry { max_retries: 3 } timeout { seconds: 5400 }
            data { key: 'plan' value: 'no' } data { key: 'code' value: '007' } payload: '\0\xFF' }
      triggers { start_time { seconds: 2209158000 } next_fire_time { seconds: 2209253400 } })"));
  EXPECT_THAT(Json<v1::Trigger>({"trigger", "show", "once"}),
              Has<v1::Trigger>("at { seconds: 2214172800 }"));
  EXPECT_THAT(
      Json<v1::Trigger>({"trigger", "show", "report", "--group", "office"}),
      Has<v1::Trigger>("handler: 'report' calendar_interval { interval: 1 unit: UNIT_MONTH }"));
  EXPECT_EQ(Detent({"apply", "-f", file}),
            "Applied: 0 created, 0 updated, 0 deleted, 5 unchanged.\n");
}

TEST_F(CliManifestTest, AChangeIsShownAndKeepsThePause) {
  Detent({"apply", "-f", WriteFile("jobs.yaml", kShop)});
  Detent({"pause", "billing"});
  WriteFile("jobs.yaml",
            absl::StrReplaceAll(kShop, {{"30 2 *", "45 2 *"}, {"name: poll", "name: ask"}}));
  EXPECT_THAT(Sh("detent apply -f - < jobs.yaml"),
              AllOf(HasSubstr("~ job billing\n    ~ trigger billing\n"),
                    testing::ContainsRegex("cron.expression: .?30 2 .* -> .?45 2"),
                    HasSubstr("    + trigger ask\n"), HasSubstr("    - trigger poll\n"),
                    HasSubstr("2 updated")));
  EXPECT_EQ(Json<v1::Trigger>({"trigger", "show", "billing"}).state(), v1::TRIGGER_STATE_PAUSED);
}

TEST_F(CliManifestTest, ExportThenApplyChangesNothingAndRebuildsTheSame) {
  Detent({"apply", "-f", WriteFile("shop.yaml", kShop)});
  Detent({"add", "since", "--cron", "0 9 * * *", "--start", "2020-01-01", "--tz", "GMT+02:00"});
  v1::ScheduleJobRequest odd = Schedule("null", Cron("* * * * *"), "*");
  const std::vector<std::string> pieces = {"no",
                                           "007",
                                           "1e3",
                                           "~",
                                           "null",
                                           "",
                                           " ",
                                           "\n",
                                           "\r",
                                           "\t",
                                           ": ",
                                           " #",
                                           "- ",
                                           "'",
                                           "\"",
                                           "\\",
                                           "<<",
                                           "x-",
                                           "---",
                                           "*a",
                                           "!b",
                                           "%",
                                           "[",
                                           ",",
                                           "\x01",
                                           "é",
                                           "\x7f",
                                           "|",
                                           "\u0085",
                                           "\u00a0",
                                           "\u2028",
                                           "\U0001F600",
                                           "\uFFFF",
                                           "\uFEFF",
                                           "\\ud83d\\ude00",
                                           std::string(1100, 'k')};
  std::seed_seq seed{6};
  std::mt19937 random(seed);
  const auto text = [&] {
    return pieces[random() % pieces.size()] + pieces[random() % pieces.size()] +
           pieces[random() % pieces.size()];
  };
  auto& data = *odd.mutable_job()->mutable_data();
  for (int i = 0; i < 500; ++i) data[text()] = text();
  for (const std::string& piece : pieces) data[piece] = piece;
  data.erase("");
  for (int byte = 0; byte < 256; ++byte)
    odd.mutable_job()->mutable_payload()->push_back(static_cast<char>(byte));
  api().Must(odd);

  for (const std::string format : {"text", "json"}) {
    SCOPED_TRACE(format);
    Sh("detent export -o " + format + " > exported");
    EXPECT_EQ(Sh("detent apply -f exported"),
              "Applied: 0 created, 0 updated, 0 deleted, 7 unchanged.\n");
    Sh(absl::StrCat("export DETENT_NAMESPACE=", format,
                    "; detent apply -f exported && detent export -o ", format,
                    " | cmp - exported"));
  }
  EXPECT_THAT(Sh("detent apply -f shop.yaml"), HasSubstr("5 unchanged"));
  EXPECT_THAT(
      Detent({"export", "bill"}),
      AllOf(HasSubstr("name: closed"), HasSubstr("    retry: 3\n"), HasSubstr("plan: \"no\""),
            HasSubstr("    except: closed\n"), Not(HasSubstr("report"))));
}

TEST_F(CliManifestTest, PruneAsksFirstAndDeletesOnlyWhatItsSetCreated) {
  const std::string one = "jobs: [{name: a, every: 1h}]";
  Detent({"add", "by-hand", "--durable"});
  WriteFile("theirs/jobs.yaml", "jobs: [{name: theirs, every: 1h}]");
  WriteFile("jobs.yaml", "jobs: [{name: a, every: 1h}, {name: b, every: 1h}]");
  Sh("detent apply -f theirs/jobs.yaml && detent apply -f jobs.yaml");
  const std::string file = WriteFile("jobs.yaml", one);
  EXPECT_THAT(Detent({"apply", "-f", file}), HasSubstr("? job b stays"));
  ExpectFailure({"apply", "-f", file, "--prune"}, 2, "add --yes");
  EXPECT_THAT(RunCommand(InShell("detent apply -f - --prune --yes < jobs.yaml")).output,
              HasSubstr("has no name"));
  EXPECT_THAT(Detent({"apply", "-f", file, "--prune", "--yes"}),
              AllOf(HasSubstr("- job b\n"), HasSubstr("1 deleted")));
  EXPECT_EQ(Json<v1::ListJobsResponse>({"list"}).jobs_size(), 3);
}

TEST_F(CliManifestTest, AFolderIsReadWithoutItsHiddenCopies) {
  WriteFile("all/a.yml",
            "\uFEFFjobs:\r\n- name: a\r\n  every: 1h\r\n  payload: |\r\n    x\r\n    y\r\n");
  WriteFile("all/..data/a.yml", "jobs: [{name: a, every: 1h}]");
  WriteFile("all/README.md", "Not a manifest.");
  WriteFile("all/more/b.json",
            "{\n\t\"jobs\":[{\"name\":\"b\\ud83d\\ude00\",\"durable\":true,\"payload\":{\"base64\":"
            "\"AA==\"}}]}");
  EXPECT_THAT(Sh("detent apply -f all"),
              HasSubstr("+ job a\n+ job b\U0001F600\nApplied: 2 created"));
  EXPECT_EQ(Json<v1::ScheduleJobRequest>({"show", "a"}).job().payload(), "x\ny\n");
  ExpectFailure({"apply", "-f", folder() / "all", "-f", folder() / "all/..data/a.yml"}, 2,
                "a.yml:1: job a is also at");
}

TEST_F(CliManifestTest, AMistakeIsNamedWithItsLineAndStoresNothing) {
  const std::string good = "jobs:\n- name: good\n  every: 1h\n- name: bad\n";
  const struct {
    std::string rest, message;
  } cases[] = {
      {"  evry: 1h", R"(:5: key "evry" is unknown; did you mean "every"?)"},
      {"  cron: {expression: '@daily', colour: red}",
       ":5: key \"colour\" is unknown; the keys here are expression, time_zone"},
      {"  every: 1h\n  state: paused", ":6: key \"state\" is unknown"},
      {"  every: 1h\n  every: 2h", ":6: key \"every\" is given twice; the first is on line 5"},
      {"  at_most_once: no\n  atMostOnce: yes", ":6: key \"atMostOnce\" is given twice"},
      {"  every: 5", ":5: every: \"5\" has no unit"},
      {"  every: 1h\n  timeout:", ":6: timeout: there is no value"},
      {"  every: 1h\n  overlap: never", ":6: overlap: \"never\" is not one of allow, queue"},
      {"  every: 1h\n  cron: '@daily'", ":6: simple and cron do not go together"},
      {"  every: 1h\n  data: {a: [1]}", ":6: a: one value is expected"},
      {"  every: 1h\n  triggers: []", ":5: every belongs to a trigger"},
      {"  at: tomorrow 9am", ":5: at: \"tomorrow 9am\" would be another time at every apply"},
      {"  at: 01/02/2040", ":5: at: \"01/02/2040\" could have the day or the month first"},
      {"  cron: */5 * * * *", ":5: * begins an alias"},
      {"  cron: !env CRON", ":5: the tag !env"},
      {"  description: caf\xE9", ":5: this is not UTF-8"},
      {"  every: 1h\n  description: \"open\n- name: swallowed",
       "a quote before this is never closed"},
      {"  every: 1h\n\ttimeout: 1h", "line 6 is indented with a tab"},
      {"  every:\u00A01h\n  timeout: 1h", "line 5 has a no-break space"},
      {"  handler: x", ":4: there is no schedule"},
      // The server finds these.
      {"  handler: x\n  cron: 0 0 30 2 *", ":6: expression: "},
      {"  triggers:\n  - {name: x, every: 1h}\n  - name: y\n    cron: 61 * * * *",
       ":8: expression: minute"},
      {"  every: 1h\n  retry: {max_retries: 1,\n          multiplier: 0.5}", ":7: multiplier: "},
  };
  for (const auto& [rest, message] : cases) ExpectRefusal(good + rest, message);
  ExpectRefusal("{\"jobs\": [\n {\"name\": \"a\",\n  \"retry\": 3\n , \"retry\": 4}]}",
                ":4: key \"retry\" is given twice; the first is on line 3");
  ExpectRefusal("# nothing\n", "is empty");
  ExpectRefusal(",", "stray comma");
  ExpectRefusal(std::string("\xFF\xFEj\0o\0", 6), "UTF-16");
  EXPECT_TRUE(Json<v1::ListJobsResponse>({"list"}).jobs().empty());
}

TEST_F(CliManifestTest, SizeNestingAndAliasesAreLimited) {
  ExpectFailure({"apply", "-f", "/dev/zero"}, 2, "over the limit of 64 MiB");
  ExpectRefusal("jobs: " + std::string(100, '[') + std::string(100, ']'),
                "nested more than 40 deep");
  ExpectRefusal(std::string(3'000'000, '['), "over the limit");
  ExpectRefusal("x-a: &a [*a]", "inside its own anchor");
  std::string laughs = "x-0: &a0 " + std::string(10'000, 'a') + "\n";
  for (int i = 1; i < 30; ++i)
    absl::StrAppend(&laughs, "x-", i, ": &a", i, " [*a", i - 1, ", *a", i - 1, "]\n");
  ExpectRefusal(laughs, "with aliases expanded");
}

}  // namespace
}  // namespace detent::test
