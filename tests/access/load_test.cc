// Overload, rolling restarts, and workers that spread onto new nodes.
#include <atomic>
#include <filesystem>
#include <future>
#include <set>
#include <thread>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "client/client.h"
#include "tests/support/fixture.h"

namespace detent::test {
namespace {

using absl::StatusCode;

class LoadTest : public ClusterTest {
 protected:
  // Waits for `count` fires, and expects that each ran exactly once.
  void ExpectEachRanOnce(size_t count) {
    api().AwaitHistory(count, v1::FIRE_STATE_SUCCEEDED);
    EXPECT_EQ(api().History().size(), count);
    std::set<std::string> jobs;
    for (const Attempt& attempt : Attempts()) {
      EXPECT_EQ(attempt.fire.attempt(), 1);
      EXPECT_EQ(attempt.outcome, "succeeded");
      EXPECT_TRUE(jobs.emplace(attempt.fire.job_name()).second) << attempt.fire.job_name();
    }
    EXPECT_EQ(jobs.size(), count);
  }
};

TEST_F(LoadTest, ARollingRestartFailsNoCallAndRerunsNoFire) {
  StartNodes(3);
  for (int i = 0; i < 3; ++i) StartWorker({.slots = 200}).AwaitRegistered();
  ClientOptions options{.deadline = kPatience};
  for (const Node& each : nodes()) options.servers.push_back(each.address());

  std::atomic<size_t> scheduled = 0;
  std::vector<std::jthread> callers;
  for (int i = 0; i < 4; ++i) {
    callers.emplace_back([&, i](const std::stop_token& stop) {
      const Client client = Client::Create(options).value();
      for (int n = 0; !stop.stop_requested(); ++n) {
        const std::string name = absl::StrCat(i, "-", n);
        const auto job = Schedule(name, At(FromNow()), kHandler, {{"sleep", "300ms"}});
        ASSERT_THAT(client.ScheduleJob(job).status(), IsOk());
        ++scheduled;
        ASSERT_THAT(client.ListPauses({}).status(), IsOk());
      }
    });
  }
  const auto await_load = [&] {
    const size_t before = Attempts().size();
    Await("more fires", [&] { return Attempts().size() > before + 50; });
  };
  for (Node& each : nodes()) {
    await_load();
    EXPECT_EQ(each.process().Terminate(), 0);
    each.Restart();
  }
  await_load();
  callers.clear();
  ExpectEachRanOnce(scheduled);
}

TEST_F(LoadTest, WorkersSpreadOntoANewNodeAndKeepTheirFires) {
  constexpr int kWorkers = 3;
  const TempDir gate;
  const Node& old = StartNode({.flags = {"--max-connection-age=1s"}});
  Node& added = StartNode();
  RawWorker cannot_resume(old.address(), Hello(1, {"plain"}));
  added.process().Terminate();
  for (int i = 0; i < kWorkers; ++i) StartWorker({.slots = 1});
  const auto job = Schedule("job", At(FromNow()), kHandler, {{"wait_for", gate.path() / "open"}});
  old.api().Must(Batch(job, kWorkers));
  for (const WorkerProcess& worker : workers()) worker.AwaitAttempts(1);

  added.Restart();
  for (const WorkerProcess& worker : workers()) {
    worker.process().AwaitLog("connected to " + added.address());
  }
  std::filesystem::create_directory(gate.path() / "open");
  Api(added.address()).AwaitHistory(kWorkers, v1::FIRE_STATE_SUCCEEDED);
  ExpectEachRanOnce(kWorkers);

  added.api().Must(Schedule("plain", At(FromNow()), "plain"));
  EXPECT_EQ(cannot_resume.NextFire().job_name(), "plain");
}

TEST_F(LoadTest, AFullNodeShedsCallsKeepsFiringAndRecovers) {
  const Node& small = StartNode({.flags = {"--max-queued-bytes=16MiB"}});
  const auto large = [](int index) {
    v1::ScheduleJobRequest request = Schedule(std::to_string(index), At(FromNow(absl::Hours(1))));
    request.set_namespace_("busy");
    request.mutable_job()->set_payload(std::string(1'000'000, 'x'));
    return request;
  };
  small.api().Must(large(0));
  small.api().Must(Schedule("tick", Every(absl::Milliseconds(50), FromNow())));
  const WorkerProcess& worker = StartWorker();

  // While this lock is held, calls only come and none leaves.
  sql().Run("BEGIN; SELECT FROM qrtz_locks WHERE sched_name = 'busy' FOR UPDATE");
  std::vector<std::future<absl::Status>> calls;
  std::atomic<int> shed = 0;
  for (int i = 1; i <= 10; ++i) {
    calls.push_back(std::async(std::launch::async, [&, i] {
      absl::Status status = small.api().Call(large(i));
      if (absl::IsResourceExhausted(status)) ++shed;
      return status;
    }));
  }
  Await("a call to be shed", [&] { return shed > 0; });
  const Client patient =
      Client::Create({.servers = {small.address()}, .deadline = kPatience}).value();
  auto retried =
      std::async(std::launch::async, [&] { return patient.ScheduleJob(large(99)).status(); });
  worker.AwaitAttempts(worker.Attempts().size() + 5);
  sql().Run("COMMIT");

  EXPECT_THAT(retried.get(), IsOk());
  for (size_t i = 0; i < calls.size(); ++i) {
    const absl::Status status = calls[i].get();
    // A call that gRPC itself has ended, for want of buffers, may have been stored.
    if (!status.ok() && !absl::EndsWith(status.message(), "try again later")) continue;
    EXPECT_EQ(sql().Number("SELECT count(*) FROM qrtz_job_details WHERE job_name = $1",
                           {std::to_string(i + 1)}),
              status.ok() ? 1 : 0)
        << status;
  }
}

TEST_F(LoadTest, ASmallRequestOfVeryManyPartsIsRefusedUnparsed) {
  const Node& small = StartNode({.flags = {"--max-queued-bytes=16MiB"}});
  v1::ScheduleJobRequest request;
  for (int i = 0; i < 100'000; ++i) request.add_triggers();
  const Client client = Client::Create({.servers = {small.address()}}).value();
  EXPECT_THAT(client.ScheduleJob(request).status(),
              IsStatus(StatusCode::kResourceExhausted, "16 MiB; split it"));
}

}  // namespace
}  // namespace detent::test
