// The workloads that create or fire a number of jobs, and the list of all.
#include "tests/bench/workloads.h"

#include <algorithm>
#include <iostream>
#include <random>
#include <stdexcept>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "tests/support/requests.h"

namespace detent::bench {
namespace {

using Measure = decltype(Workload::measure);

constexpr int kBatchSize = 1000;

Measure Scheduling(int jobs_per_call) {
  return [=](int count, const Setup& setup) {
    Rig rig(setup);
    const v1::Trigger tomorrow = test::At(test::FromNow(absl::Hours(24)));
    const auto stored = [&] {
      return rig.sql().Number("SELECT count(*) FROM qrtz_triggers WHERE trigger_state = 'WAITING'");
    };
    const int64_t before = stored();
    const absl::Time start = absl::Now();
    rig.Schedule(count, jobs_per_call, [&](int job) { return rig.Request(job, tomorrow); });
    const absl::Duration took = absl::Now() - start;
    CheckCount("triggers", stored() - before, count);
    return Figures{.per_second = count / absl::ToDoubleSeconds(took)};
  };
}

// Jobs that fall due from one instant on.
struct Volley {
  // Turns a one-off at that instant into what is wanted.
  std::function<void(v1::ScheduleJobRequest&, int job, absl::Time due)> shape;
  // If not 0, they are spread out, and the figure is their lateness.
  int fires_per_second = 0;
  // The triggers all belong to the first job.
  bool one_job = false;
  // So many other one-offs have just fired, and are swept meanwhile.
  int leftovers = 0;
  int jobs_per_call = kBatchSize;
  int expected_load_rate = 10'000;
  Staff staff;
  // These override the setup.
  int nodes = 0;
  int slots = 0;
  absl::Duration database_delay;
};

void Load(const Rig& rig, const Volley& volley, int count, absl::Time due) {
  const auto request_of = [&](int job) {
    const int rate = volley.fires_per_second;
    const int64_t offset = rate == 0 ? 0 : int64_t{job} * 1000 / rate;
    v1::ScheduleJobRequest request = rig.Request(job, test::At(due + absl::Milliseconds(offset)));
    if (volley.shape) volley.shape(request, job, due);
    return request;
  };
  if (!volley.one_job) {
    rig.Schedule(count, volley.jobs_per_call, request_of);
    return;
  }
  v1::ScheduleJobRequest request = request_of(0);
  for (int job = 1; job < count; ++job) {
    (*request.add_triggers() = request_of(job).triggers(0)).set_name(rig.Name(job));
  }
  Check(rig.client().ScheduleJob(std::move(request)).status());
}

// The jobs fall due `lead` from now. If loading them takes longer than that, lengthens `lead` and
// returns nothing.
std::optional<Figures> TryFiring(const Volley& volley, int count, const Setup& setup,
                                 absl::Duration& lead) {
  constexpr absl::Duration kSettling = absl::Seconds(1);
  Rig rig(setup);
  const auto await_none = [&](const std::string& condition) {
    while (!rig.sql().Run("SELECT FROM qrtz_triggers WHERE " + condition + " LIMIT 1").empty())
      absl::SleepFor(absl::Milliseconds(500));
  };
  // An earlier workload may have left some.
  await_none("trigger_state = 'COMPLETE'");
  const v1::Trigger now = test::At(test::FromNow());
  rig.Schedule(volley.leftovers, kBatchSize,
               [&](int job) { return test::Schedule(rig.Name(job) + "-leftover", now); });
  const Scoreboard& scoreboard = rig.Hire(count, volley.staff);
  if (volley.leftovers > 0) {
    await_none("trigger_state = 'WAITING' AND handler = 'work' AND next_fire_time < qrtz_now()");
  }
  const absl::Time start = absl::Now();
  const absl::Time due = absl::FromUnixSeconds(absl::ToUnixSeconds(start + lead) + 1);
  Load(rig, volley, count, due);
  if (setup.database_url.empty()) rig.sql().Run("VACUUM ANALYZE");
  const absl::Duration loading = absl::Now() - start;
  std::cerr << "  loaded in " << absl::Trunc(loading, absl::Milliseconds(1));
  if (start + loading + kSettling > due) {
    std::cerr << ", too close to the due time; starting again\n";
    lead = 1.5 * loading + kSettling;
    // Otherwise they would fire during the next try.
    if (!setup.database_url.empty()) rig.AwaitResults(count);
    return std::nullopt;
  }
  std::cerr << "; due in " << absl::Trunc(due - absl::Now(), absl::Milliseconds(1)) << '\n';

  absl::SleepFor(due - absl::Now());
  rig.AwaitResults(count);
  const absl::Duration took = absl::Now() - due;
  rig.CheckHistory(count, due);
  const Lateness lateness = LatenessOf(scoreboard.Verify());
  if (volley.fires_per_second > 0) return Figures{.lateness = lateness};
  return Figures{
      .per_second = count / absl::ToDoubleSeconds(took),
      .notes = {absl::StrCat("a node's peak memory: ", rig.NodeMegabytes("VmHWM"), " MB")}};
}

Measure Firing(const Volley& volley) {
  return [=](int count, Setup setup) {
    constexpr int kTries = 3;
    if (volley.nodes > 0) setup.nodes = volley.nodes;
    if (volley.slots > 0) setup.slots = volley.slots;
    setup.database_delay = volley.database_delay;
    absl::Duration lead = absl::Seconds(3) + absl::Seconds(count) / volley.expected_load_rate;
    for (int i = 0; i < kTries; ++i) {
      if (auto figures = TryFiring(volley, count, setup, lead)) return *std::move(figures);
    }
    throw std::runtime_error("loading keeps running past the due time");
  };
}

void AsCron(v1::ScheduleJobRequest& request, int /*job*/, absl::Time due) {
  *request.mutable_triggers(0) =
      test::Cron(absl::FormatTime("%S %M %H %d %m ?", due, absl::UTCTimeZone()));
}

// Each job has its own expression, whose next time is decades away, in a zone with clock changes.
void AsRareCron(v1::ScheduleJobRequest& request, int job, absl::Time due) {
  absl::TimeZone zone;
  if (!absl::LoadTimeZone("America/Santiago", &zone)) throw std::runtime_error("tzdata is missing");
  const absl::CivilSecond local = absl::ToCivilSecond(due, zone);
  v1::CronSchedule& cron = *request.mutable_triggers(0)->mutable_cron();
  cron.set_time_zone(zone.name());
  cron.set_expression(absl::StrCat(
      absl::FormatTime("%S %M %H ? %m %a#", due, zone), (local.day() + 6) / 7, " ", local.year(),
      ",", local.year() + 20 + (job % 25), ",", local.year() + 45 + (job / 25 % 25)));
}

void WithoutOverlap(v1::ScheduleJobRequest& request, int /*job*/, absl::Time /*due*/) {
  request.mutable_job()->set_overlap(v1::OVERLAP_QUEUE);
}

void FailingOnce(v1::ScheduleJobRequest& request, int /*job*/, absl::Time /*due*/) {
  v1::Job& job = *request.mutable_job();
  (*job.mutable_data())["fail"] = "once";
  job.mutable_retry()->set_max_retries(1);
  *job.mutable_retry()->mutable_initial_backoff() = test::ToProto(absl::Milliseconds(1));
}

void WithPayload(v1::ScheduleJobRequest& request, int job, absl::Time /*due*/) {
  // Noise, because the database would compress anything else.
  std::minstd_rand noise(job + 1);
  std::string& payload = *request.mutable_job()->mutable_payload();
  payload.resize(100'000);
  for (char& byte : payload) byte = static_cast<char>(noise() >> 8);
}

constexpr int kManyHandlers = 100;

void AmongHandlers(v1::ScheduleJobRequest& request, int job, absl::Time /*due*/) {
  if (const int handler = job % kManyHandlers; handler > 0) {
    request.mutable_job()->set_handler(absl::StrCat(test::kHandler, handler));
  }
}

void InGroups(v1::ScheduleJobRequest& request, int job, absl::Time /*due*/) {
  request.mutable_job()->set_group(absl::StrCat("tenant-", job % 1000));
}

}  // namespace

Lateness LatenessOf(std::vector<absl::Duration> delays) {
  std::ranges::sort(delays);
  return {.p50 = delays[delays.size() / 2], .p99 = delays[delays.size() * 99 / 100]};
}

std::string Millis(absl::Duration span) {
  return absl::StrFormat("%.1f ms", absl::ToDoubleMilliseconds(span));
}

std::vector<Workload> AllWorkloads() {
  const absl::Duration delay = absl::Milliseconds(1);
  const auto churn = [](bool hold_snapshot) {
    return [=](int count, const Setup& setup) { return MeasureChurn(count, setup, hold_snapshot); };
  };
  const std::vector<Workload> core = {
      {"burst", "core", 100'000, Firing({}), "burst"},
      {"cron-burst", "core", 100'000, Firing({.shape = AsCron}), "cron-burst"},
      {"steady", "core", 2000, Firing({.fires_per_second = 100}), "steady"},
      {"steady-fast", "core", 40'000, Firing({.fires_per_second = 2000})},
      {"schedule", "core", 50'000, Scheduling(1), "schedule"},
      {"schedule-batch", "core", 100'000, Scheduling(kBatchSize)}};
  std::vector<Workload> all = {
      {"burst-3-nodes", "nodes", 100'000, Firing({.nodes = 3})},
      {"burst-8-nodes", "nodes", 100'000, Firing({.nodes = 8})},
      {"cron-burst-3-nodes", "nodes", 100'000, Firing({.shape = AsCron, .nodes = 3})},
      {"cron-burst-8-nodes", "nodes", 100'000, Firing({.shape = AsCron, .nodes = 8})},
      {"groups", "shapes", 50'000, Firing({.shape = InGroups, .expected_load_rate = 8000})},
      {"no-overlap", "shapes", 50'000, Firing({.shape = WithoutOverlap})},
      {"no-overlap-queue", "shapes", 2000, Firing({.shape = WithoutOverlap, .one_job = true})},
      {"retries", "shapes", 30'000, Firing({.shape = FailingOnce})},
      {"payloads", "shapes", 2000,
       Firing({.shape = WithPayload, .jobs_per_call = 50, .expected_load_rate = 500})},
      {"many-workers", "shapes", 50'000, Firing({.staff = {.workers = 1000}})},
      {"many-handlers", "shapes", 50'000,
       Firing({.shape = AmongHandlers, .staff = {.handlers = kManyHandlers}})},
      {"few-slots", "shapes", 20'000, Firing({.slots = 16})},
      {"far-database", "shapes", 50'000,
       Firing({.expected_load_rate = 7000, .database_delay = delay})},
      {"swept-steady", "shapes", 800, Firing({.fires_per_second = 100, .leftovers = 100'000})},
      {"far-steady", "shapes", 500, Firing({.fires_per_second = 100, .database_delay = delay})},
      {"rare-cron", "shapes", 30'000, Firing({.shape = AsRareCron, .expected_load_rate = 6000})},
      {"sweeping-changes", "shapes", 100'000, MeasureSweepingChanges},
      {"idle", "shapes", 1000,
       [](int count, const Setup& setup) { return MeasureIdling(count, setup, false); }},
      {"idle-workers", "shapes", 1000,
       [](int count, const Setup& setup) { return MeasureIdling(count, setup, true); }},
      {"churn", "endurance", 2'400'000, churn(false)},
      {"churn-snapshot", "endurance", 2'400'000, churn(true)},
      {"reads", kCrowdedSuite, 10, MeasureReads},
      {"commands", kCrowdedSuite, 10'000, MeasureCommands}};
  all.insert(all.begin(), core.begin(), core.end());
  for (const Workload& one : core) {
    all.push_back({"crowded-" + one.name, kCrowdedSuite, one.default_count, one.measure});
  }
  all.push_back({"crowded-churn", kCrowdedSuite, 240'000, churn(false)});
  return all;
}

}  // namespace detent::bench
