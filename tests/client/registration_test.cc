// The worker's bookkeeping, fed with messages and a clock that the test moves.

#include "client/internal/registration.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <latch>
#include <set>
#include <stdexcept>
#include <thread>

#include "absl/strings/str_cat.h"
#include "google/protobuf/text_format.h"

namespace detent::internal {
namespace {

using std::chrono::milliseconds;
using std::chrono::seconds;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr int kSlots = 500;

class RegistrationTest : public testing::Test {
 protected:
  RegistrationTest() {
    registration_.Handle("quick", [this](FireContext&) {
      ++runs_;
      return absl::OkStatus();
    });
    registration_.Handle("hang", [this](FireContext& context) {
      ++runs_;
      return context.SleepFor(absl::InfiniteDuration());
    });
    registration_.Handle(
        "throw", [](FireContext&) -> absl::Status { throw std::runtime_error("out of ink"); });
  }
  ~RegistrationTest() override { registration_.Stop("the test is over"); }

  void Receive(const std::string& text) {
    v1::WorkResponse response;
    ASSERT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &response));
    registration_.Receive(response);
  }

  v1::WorkRequest Connect(const std::string& worker_id = "w1") {
    registration_.Close();
    const v1::WorkRequest hello = registration_.Open();
    Receive("welcome { worker_id: '" + worker_id +
            "' resume_token: 'secret' lease { seconds: 10 } exclusive_lease { seconds: 60 } }");
    return hello;
  }

  static std::string Fire(const std::string& id, const std::string& handler,
                          const std::string& more = "") {
    return "fires { fire_id: '" + id + "' attempt: 1 handler: '" + handler + "' " + more + " } ";
  }

  v1::Result AwaitResult() {
    v1::WorkRequest request;
    while (request.results().empty()) request = registration_.AwaitRequest().value();
    EXPECT_EQ(request.results_size(), 1);
    return request.results(0);
  }

  void AwaitRuns(int count) const {
    while (runs_ < count) std::this_thread::yield();
  }

  void Advance(Clock::duration span) { now_ = now_.load() + span; }

  std::atomic<int> runs_ = 0;
  std::atomic<Clock::time_point> now_ = Clock::time_point();
  Registration registration_{{.namespace_name = "shop", .slots = kSlots},
                             [this] { return now_.load(); }};
};

TEST_F(RegistrationTest, HelloIsResumableAndNamesTheHandlers) {
  const v1::WorkRequest request = Connect();
  EXPECT_EQ(request.namespace_(), "shop");
  EXPECT_THAT(request.hello().handlers(), testing::UnorderedElementsAre("quick", "hang", "throw"));
  EXPECT_TRUE(request.hello().resumable());
  EXPECT_THAT(request.hello().resume_token(), IsEmpty());
  EXPECT_EQ(Connect().hello().resume_token(), "secret");
}

TEST_F(RegistrationTest, AnExceptionOrAnUnknownHandlerFailsTheAttempt) {
  Connect();
  for (const auto& [handler, error] :
       {std::pair{"throw", "out of ink"}, {"other", "no handler other"}}) {
    Receive(Fire(handler, handler));
    const v1::Result result = AwaitResult();
    EXPECT_EQ(result.outcome(), v1::OUTCOME_FAILED);
    EXPECT_THAT(result.error(), HasSubstr(error));
  }
}

TEST_F(RegistrationTest, AResultIsSentOnEachStreamUntilItsReceipt) {
  Connect();
  Receive(Fire("a", "quick"));
  EXPECT_EQ(AwaitResult().outcome(), v1::OUTCOME_SUCCEEDED);
  EXPECT_EQ(Connect().hello().held_size(), 1);
  EXPECT_EQ(AwaitResult().fire_id(), "a");
  Receive("receipts { fire_id: 'a' attempt: 1 }");
  EXPECT_THAT(Connect().hello().held(), IsEmpty());
}

TEST_F(RegistrationTest, AnAttemptIsNeverRunTwice) {
  Connect();
  Receive(Fire("a", "quick") + Fire("a", "quick"));
  AwaitResult();
  Receive(Fire("a", "quick"));
  Receive("receipts { fire_id: 'a' attempt: 1 }");
  Receive(Fire("a", "quick") + "fires { fire_id: 'a' attempt: 2 handler: 'quick' }");
  EXPECT_EQ(AwaitResult().attempt(), 2);
  EXPECT_EQ(runs_, 2);
}

TEST_F(RegistrationTest, AStopInterruptsTheHandlerOnceWithItsReason) {
  Connect();
  Receive(Fire("a", "hang"));
  AwaitRuns(1);
  Receive(
      "stops { fire_id: 'a' attempt: 1 reason: 'timed out' } stops { fire_id: 'a' attempt: 1 "
      "reason: 'again' }");
  const v1::Result result = AwaitResult();
  EXPECT_EQ(result.outcome(), v1::OUTCOME_INTERRUPTED);
  EXPECT_EQ(result.error(), "timed out");
}

TEST_F(RegistrationTest, AStopForAnAttemptThatIsNotHeldIsConfirmedAndKeepsItFromRunning) {
  Connect();
  Receive("stops { fire_id: 'a' attempt: 1 }");
  EXPECT_EQ(AwaitResult().outcome(), v1::OUTCOME_INTERRUPTED);
  Receive(Fire("a", "quick") + Fire("b", "quick"));
  EXPECT_EQ(AwaitResult().fire_id(), "b");
  EXPECT_EQ(runs_, 1);
}

TEST_F(RegistrationTest, AStopLeavesAFinishedAttemptItsResult) {
  Connect();
  Receive(Fire("a", "quick"));
  AwaitResult();
  Receive("stops { fire_id: 'a' attempt: 1 }");
  Connect();
  EXPECT_EQ(AwaitResult().outcome(), v1::OUTCOME_SUCCEEDED);
}

TEST_F(RegistrationTest, ANewRegistrationStopsWhatTheFormerHeld) {
  Connect();
  Receive(Fire("a", "hang"));
  AwaitRuns(1);
  Connect("w2");
  EXPECT_EQ(AwaitResult().outcome(), v1::OUTCOME_INTERRUPTED);
}

TEST_F(RegistrationTest, OnlyExclusiveFiresStopWhenTheLeaseRunsOut) {
  Connect();
  Receive(Fire("shared", "hang") + Fire("alone", "hang", "exclusive: true"));
  AwaitRuns(2);
  Advance(seconds(51));
  registration_.EnforceLease();
  const v1::Result result = AwaitResult();
  EXPECT_EQ(result.fire_id(), "alone");
  EXPECT_THAT(result.error(), HasSubstr("lease"));
  EXPECT_EQ(registration_.state().unfinished, 1);
}

TEST_F(RegistrationTest, AnExclusiveFireThatArrivesAfterTheLeaseDoesNotStart) {
  Connect();
  Advance(seconds(51));
  Receive(Fire("late", "quick", "exclusive: true"));
  EXPECT_EQ(AwaitResult().outcome(), v1::OUTCOME_INTERRUPTED);
  EXPECT_EQ(runs_, 0);
}

TEST_F(RegistrationTest, HeartbeatsRiseAndARenewalKeepsExclusiveFiresGoing) {
  const int64_t first = Connect().sequence();
  Advance(seconds(30));
  const int64_t second = registration_.AwaitRequest().value().sequence();
  EXPECT_GT(second, first);
  EXPECT_TRUE(registration_.state().node_silent);
  Receive(absl::StrCat("renewed_sequence: ", second));
  EXPECT_FALSE(registration_.state().node_silent);
  Advance(seconds(30));
  Receive(Fire("a", "quick", "exclusive: true"));
  EXPECT_EQ(AwaitResult().outcome(), v1::OUTCOME_SUCCEEDED);
}

TEST_F(RegistrationTest, ADrainSurvivesAResumeAndEndsWithTheLastReceipt) {
  Connect();
  registration_.Drain();
  EXPECT_TRUE(registration_.AwaitRequest().value().drain());
  EXPECT_TRUE(Connect().drain());
  Receive(Fire("a", "quick") + "drained: true");
  AwaitResult();
  Advance(seconds(1));
  EXPECT_TRUE(registration_.AwaitRequest().has_value());
  Receive("receipts { fire_id: 'a' attempt: 1 }");
  EXPECT_FALSE(registration_.AwaitRequest().has_value());
  EXPECT_TRUE(registration_.state().left);
}

TEST_F(RegistrationTest, ABrokenStreamIsNotADeparture) {
  Connect();
  registration_.Drain();
  registration_.Close();
  EXPECT_FALSE(registration_.AwaitRequest().has_value());
  EXPECT_FALSE(registration_.state().left);
}

TEST_F(RegistrationTest, LargeResultsAreSplitIntoMessagesUnderFourMebibytes) {
  registration_.Handle("loud", [](FireContext& context) {
    context.SetOutput(std::string(20000, 'x'));
    return absl::OkStatus();
  });
  Connect();
  for (int i = 0; i < kSlots; ++i) Receive(Fire(absl::StrCat(i), "loud"));
  while (registration_.state().unfinished > 0) std::this_thread::yield();
  for (int results = 0; results < kSlots;) {
    const v1::WorkRequest request = registration_.AwaitRequest().value();
    EXPECT_LT(request.ByteSizeLong(), 4 * 1024 * 1024);
    EXPECT_GT(request.results_size(), 1);
    results += request.results_size();
  }
}

TEST_F(RegistrationTest, EveryAttemptGetsOneResultWhileStopsRaceHandlers) {
  constexpr size_t kFires = 3000;
  Connect();
  const std::jthread node([this] {
    for (size_t i = 0; i < kFires; ++i) {
      Receive(Fire(absl::StrCat(i), i % 3 == 0 ? "hang" : "quick"));
      if (i % 3 != 2) Receive(absl::StrCat("stops { fire_id: '", i, "' attempt: 1 }"));
    }
  });
  std::set<std::string> reported;
  while (reported.size() < kFires) {
    const v1::WorkRequest request = registration_.AwaitRequest().value();
    for (const v1::Result& result : request.results())
      EXPECT_TRUE(reported.emplace(result.fire_id()).second);
  }
  EXPECT_EQ(registration_.state().unreceipted, kFires);
}

TEST(LeaseTest, RunsFromTheSendingOfTheAcknowledgedMessage) {
  const Clock::time_point start;
  Lease lease;
  lease.Send(start);
  EXPECT_FALSE(lease.MayRunExclusive(start));
  lease.Grant(seconds(10), seconds(60), start + seconds(3));
  EXPECT_TRUE(lease.MayRunExclusive(start + seconds(49)));
  EXPECT_FALSE(lease.MayRunExclusive(start + seconds(50)));

  const int64_t acknowledged = lease.Send(start + seconds(10));
  lease.Send(start + seconds(20));
  lease.Renew(acknowledged, start + seconds(40));
  EXPECT_TRUE(lease.MayRunExclusive(start + seconds(59)));
  EXPECT_FALSE(lease.MayRunExclusive(start + seconds(60)));
}

TEST(LeaseTest, AShortLeaseMeansMoreHeartbeatsAndLessPatience) {
  const Clock::time_point start;
  Lease lease;
  lease.Send(start);
  lease.Grant(seconds(2), seconds(2), start);
  EXPECT_EQ(lease.NextHeartbeat(), start + milliseconds(200));
  EXPECT_FALSE(lease.NodeIsSilent(start + milliseconds(1200)));
  EXPECT_TRUE(lease.NodeIsSilent(start + milliseconds(1600)));
}

TEST(ThreadPoolTest, TasksThatBlockAllRunAtOnce) {
  constexpr int kTasks = 1000;
  std::latch all_running(kTasks);
  std::atomic<int> finished = 0;
  {
    std::mutex mutex;
    ThreadPool pool(kTasks, mutex);
    pool.Submit(std::vector<ThreadPool::Task>(kTasks, [&] {
      all_running.arrive_and_wait();
      ++finished;
    }));
  }
  EXPECT_EQ(finished, kTasks);
}

TEST(ThreadPoolTest, NeverUsesMoreThreadsThanItsLimit) {
  std::mutex mutex;
  std::multiset<std::thread::id> runs;
  {
    ThreadPool pool(3, mutex);
    pool.Submit(std::vector<ThreadPool::Task>(60, [&] {
      std::this_thread::sleep_for(milliseconds(1));
      const std::scoped_lock lock(mutex);
      runs.insert(std::this_thread::get_id());
    }));
  }
  EXPECT_EQ(runs.size(), 60);
  EXPECT_LE(std::set(runs.begin(), runs.end()).size(), 3);
}

}  // namespace
}  // namespace detent::internal
