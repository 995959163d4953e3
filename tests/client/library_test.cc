// The client and the worker against real nodes.

#include <atomic>
#include <future>

#include "absl/strings/str_cat.h"
#include "client/client.h"
#include "client/worker.h"
#include "tests/support/fixture.h"
#include "tests/support/proxy.h"

namespace detent::test {
namespace {

using absl::StatusCode;

// Runs a worker for kHandler on another thread, and stops it at the end of the test.
class RunningWorker {
 public:
  RunningWorker(WorkerOptions options, Handler handler)
      : worker_(WithoutSignals(std::move(options))) {
    worker_.Handle(kHandler, std::move(handler));
    status_ = std::async(std::launch::async, &Worker::Run, &worker_);
  }
  ~RunningWorker() { worker_.Stop(); }

  Worker* operator->() { return &worker_; }
  absl::Status Wait() { return status_.get(); }

 private:
  static WorkerOptions WithoutSignals(WorkerOptions options) {
    options.handle_signals = false;
    return options;
  }

  Worker worker_;
  std::future<absl::Status> status_;
};

class LibraryTest : public ClusterTest {
 protected:
  std::vector<std::string> Addresses() {
    std::vector<std::string> addresses;
    for (const Node& each : nodes()) addresses.push_back(each.address());
    return addresses;
  }

  // Counts its runs, and lasts until the test opens the gate or it is told to stop.
  Handler Gated() {
    return [this](FireContext& context) {
      ++started_;
      absl::Status status;
      while (status.ok() && !gate_open_) status = context.SleepFor(absl::Milliseconds(5));
      ++ended_;
      return status;
    };
  }

  void AwaitStarted(int count) {
    Await("handlers to start", [&] { return started_ == count; });
  }

  std::atomic<int> started_ = 0;
  std::atomic<int> ended_ = 0;
  std::atomic<bool> gate_open_ = false;
};

v1::ScheduleJobRequest Later(const std::string& name) {
  return Schedule(name, At(FromNow(absl::Hours(1))));
}

TEST_F(LibraryTest, TheClientFillsInItsNamespaceAndPassesErrorsOn) {
  const Client client = *Client::Create(
      {.servers = {absl::StrCat("localhost:", node().port())}, .namespace_name = "shop"});
  EXPECT_THAT(client.BatchScheduleJobs(Batch(Later("job"), 2)).status(), IsOk());
  EXPECT_THAT(api().Call(Proto<v1::GetJobRequest>("namespace: 'shop' name: 'job-1'")), IsOk());
  EXPECT_THAT(
      client.GetJob(Proto<v1::GetJobRequest>("namespace: 'default' name: 'job-1'")).status(),
      IsStatus(StatusCode::kNotFound));
}

TEST_F(LibraryTest, ACallGivesUpEarlyWhereNothingListens) {
  const Port port;
  const Client client =
      *Client::Create({.servers = {port.address()}, .deadline = absl::InfiniteDuration()});
  EXPECT_THAT(client.ListJobs({}).status(),
              IsStatus(StatusCode::kUnavailable, "cannot reach a node at " + port.address()));
}

TEST_F(LibraryTest, CallsSurviveTheRestartOfEveryNode) {
  StartNodes(2);
  const Client client = *Client::Create({.servers = Addresses(), .deadline = kPatience});
  std::atomic<int> calls = 0;
  const std::jthread caller([&](const std::stop_token& stop) {
    for (; !stop.stop_requested(); ++calls)
      EXPECT_THAT(client.ScheduleJob(Later(absl::StrCat(calls.load()))).status(), IsOk());
  });
  for (Node& each : nodes()) {
    Await("more calls", [&, before = calls.load()] { return calls > before + 5; });
    each.process().Terminate();
    each.Restart();
  }
  Await("more calls", [&, before = calls.load()] { return calls > before + 5; });
}

TEST_F(LibraryTest, ACallMovesOnFromAFrozenNode) {
  StartNodes(2);
  const Client client = *Client::Create(
      {.servers = Addresses(), .deadline = kPatience, .try_deadline = absl::Milliseconds(200)});
  for (const Node& each : nodes()) {
    each.process().Freeze();
    EXPECT_THAT(client.ListJobs({}).status(), IsOk());
    each.process().Thaw();
  }
}

TEST_F(LibraryTest, ACallWhoseAnswerIsLostTakesEffectOnce) {
  api().Must(Later("needle"));
  Proxy proxy(node().port());
  proxy.Set({.pattern = "needle", .direction = Trap::Direction::kToClient});
  const Client client =
      *Client::Create({.servers = {proxy.address()}, .first_contact_deadline = kPatience});
  EXPECT_THAT(client.TriggerJob(Proto<v1::TriggerJobRequest>("name: 'needle'")).status(), IsOk());
  EXPECT_TRUE(proxy.sprung());
  EXPECT_EQ(api().History().size(), 1);
}

TEST_F(LibraryTest, AWatchMissesNothingWhenNodesFreeze) {
  StartNodes(2);
  Proxy first(nodes()[0].port());
  Proxy second(nodes()[1].port());
  const Client client = *Client::Create({.servers = {first.address(), second.address()},
                                         .deadline = kPatience,
                                         .try_deadline = absl::Milliseconds(300)});
  std::vector<std::string> seen;
  size_t scheduled = 0;
  const absl::Status status = client.WatchFired({}, [&](const v1::WatchFiredResponse& response) {
    for (const v1::Event& event : response.events()) seen.emplace_back(event.trigger().job_name());
    if (scheduled == seen.size() && scheduled < 3) {
      (scheduled % 2 == 0 ? first : second).BlackHole();
      (scheduled % 2 == 0 ? second : first).Restore();
      api().Must(Later(absl::StrCat(scheduled++)));
    }
    return seen.size() < 3;
  });
  EXPECT_THAT(status, IsOk());
  EXPECT_THAT(seen, testing::ElementsAre("0", "1", "2"));
}

TEST_F(LibraryTest, AStopTokenEndsAWatch) {
  const Client client = *Client::Create({.servers = {node().address()},
                                         .deadline = absl::InfiniteDuration(),
                                         .try_deadline = absl::InfiniteDuration()});
  std::stop_source stop;
  const auto request_stop = [&stop](const v1::WatchFiredResponse&) {
    stop.request_stop();
    return true;
  };
  EXPECT_THAT(client.WatchFired({}, request_stop, stop.get_token()), IsOk());
}

TEST_F(LibraryTest, AHandlersSettersReachTheStore) {
  v1::ScheduleJobRequest request =
      Schedule("job", Every(absl::Hours(1), FromNow()), kHandler, {{"old", "1"}});
  api().Must(request);
  RunningWorker worker({.servers = Addresses()}, [](FireContext& context) {
    context.SetOutput("done");
    context.SetJobData("new", context.fire().data().at("old"));
    context.RemoveJobData("old");
    context.SetTriggerAction(v1::TRIGGER_ACTION_ERROR);
    return absl::OkStatus();
  });
  const v1::FireRecord record = api().AwaitHistory(1, v1::FIRE_STATE_SUCCEEDED).front();
  EXPECT_EQ(record.output(), "done");
  EXPECT_EQ(record.worker_id(), worker->id());
  EXPECT_THAT(api().Must<v1::Job>(Proto<v1::GetJobRequest>("name: 'job'")).data(),
              testing::ElementsAre(testing::Pair("new", "1")));
  EXPECT_EQ(api().Must<v1::Trigger>(Proto<v1::GetTriggerRequest>("name: 'job'")).state(),
            v1::TRIGGER_STATE_ERROR);
  worker->Drain();
  EXPECT_THAT(worker.Wait(), IsOk());
}

TEST_F(LibraryTest, ADrainingWorkerKeepsItsFiresAcrossNodeRestarts) {
  constexpr int kFires = 300;
  StartNodes(2);
  api().Must(Batch(Schedule("job", At(FromNow())), kFires));
  RunningWorker worker({.servers = Addresses(), .slots = kFires, .lease = kPatience}, Gated());
  AwaitStarted(kFires);
  worker->Drain();
  for (Node& each : nodes()) each.Restart();
  gate_open_ = true;
  EXPECT_THAT(worker.Wait(), IsOk());
  EXPECT_THAT(api().History(),
              testing::AllOf(testing::SizeIs(kFires),
                             testing::Each(testing::Property(&v1::FireRecord::state,
                                                             v1::FIRE_STATE_SUCCEEDED))));
  EXPECT_EQ(started_, kFires);
}

TEST_F(LibraryTest, AWorkerLeavesASilentNodeAndDeliversItsResultElsewhere) {
  Proxy first(node().port());
  Proxy second(node().port());
  second.Refuse();
  api().Must(Schedule("job", At(FromNow())));
  const RunningWorker worker({.servers = {first.address(), second.address()}, .lease = kPatience},
                             Gated());
  AwaitStarted(1);
  first.BlackHole();
  second.Restore();
  gate_open_ = true;
  EXPECT_EQ(api().AwaitHistory(1, v1::FIRE_STATE_SUCCEEDED).front().attempt(), 1);
  EXPECT_EQ(started_, 1);
}

TEST_F(LibraryTest, ACutOffWorkerStopsItsExclusiveFire) {
  Proxy proxy(node().port());
  v1::ScheduleJobRequest request = Schedule("job", At(FromNow()));
  request.mutable_job()->set_overlap(v1::OVERLAP_QUEUE);
  api().Must(request);
  const RunningWorker worker({.servers = {proxy.address()},
                              .lease = absl::Seconds(3),
                              .exclusive_lease = absl::Seconds(3)},
                             Gated());
  AwaitStarted(1);
  proxy.BlackHole();
  Await("the handler to stop", [&] { return ended_ == 1; });
  gate_open_ = true;
  proxy.Restore();
  EXPECT_TRUE(api().AwaitHistory(1, v1::FIRE_STATE_SUCCEEDED).front().recovering());
}

TEST_F(LibraryTest, ADrainTimeoutStopsHandlers) {
  api().Must(Schedule("job", At(FromNow())));
  RunningWorker worker({.servers = Addresses(), .drain_timeout = absl::Milliseconds(50)}, Gated());
  AwaitStarted(1);
  worker->Drain();
  EXPECT_THAT(worker.Wait(), IsOk());
  EXPECT_EQ(api().AwaitHistory(1, v1::FIRE_STATE_LOST).front().attempt(), 1);
}

TEST_F(LibraryTest, AWorkerThatCannotReportSaysSoWhenItLeaves) {
  api().Must(Schedule("job", At(FromNow())));
  RunningWorker worker({.servers = Addresses()}, Gated());
  AwaitStarted(1);
  node().process().Kill();
  worker->Stop();
  EXPECT_THAT(worker.Wait(), IsStatus(StatusCode::kUnavailable, "1 result"));
}

TEST_F(LibraryTest, ABadHelloEndsRun) {
  RunningWorker worker({.servers = {node().address()}, .slots = 0}, Gated());
  EXPECT_THAT(worker.Wait(), IsStatus(StatusCode::kInvalidArgument, "slots"));
}

}  // namespace
}  // namespace detent::test
