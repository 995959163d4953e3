// Several nodes in one process, without gRPC, so that ThreadSanitizer sees all their threads.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <spdlog/spdlog.h>

#include <atomic>
#include <condition_variable>
#include <deque>
#include <future>
#include <map>
#include <mutex>
#include <set>
#include <thread>

#include "server/api/api.h"
#include "server/api/validation.h"
#include "server/node/node.h"
#include "store/migrations.h"
#include "store/schedule/proto_time.h"
#include "tests/support/eventually.h"
#include "tests/support/postgres.h"

namespace detent::server {
namespace {

class Member {
 public:
  explicit Member(const std::string& url)
      : database_(Migrated(url)), node_(*database_, absl::Hours(1)), api_(node_) {}
  Member(const Member&) = delete;
  Member& operator=(const Member&) = delete;
  ~Member() { node_.Shutdown({}); }

  template <typename Request>
  Answer Call(const std::string& method, const Request& request) {
    const auto answer = std::make_shared<std::promise<Answer>>();
    std::future<Answer> future = answer->get_future();
    const auto& rpc = *Api::Service().FindMethodByName(method);
    api_.Call(rpc, {.pass = Guard().Check(RouteOf(rpc), {}).value()}, request.SerializeAsString(),
              [answer](Answer given) { answer->set_value(std::move(given)); });
    return future.get();
  }

  Node& node() { return node_; }
  store::Database& database() { return *database_; }

 private:
  static std::unique_ptr<store::Database> Migrated(const std::string& url) {
    // As in main, before any thread starts: the sanitizer cannot see the library's own guard.
    spdlog::set_level(spdlog::level::warn);
    std::unique_ptr<store::Database> database = store::Database::Open(url).value();
    store::Migrate(*database).value();
    return database;
  }

  std::unique_ptr<store::Database> database_;
  Node node_;
  Api api_;
};

class QueueLink : public WorkerLink {
 public:
  void Send(v1::WorkResponse response) override {
    const std::scoped_lock lock(mutex_);
    if (!closed_) messages_.push_back(std::move(response));
    changed_.notify_one();
  }
  void Close(absl::Status /*status*/) override { closed_ = true; }
  [[nodiscard]] bool congested() const override { return false; }
  [[nodiscard]] bool closed() const { return closed_; }

  std::deque<v1::WorkResponse> Receive() {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, std::chrono::milliseconds(20), [&] { return !messages_.empty(); });
    return std::exchange(messages_, {});
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<v1::WorkResponse> messages_;
  std::atomic<bool> closed_ = false;
};

// Runs each fire at once, and moves to the next node every so often.
class RoamingWorker {
 public:
  explicit RoamingWorker(std::deque<Member>& members)
      : thread_([this, &members](const std::stop_token& stop) {
          for (size_t i = 0; !stop.stop_requested(); ++i) Visit(members[i % members.size()].node());
        }) {}

  // Ends the worker, and returns the job of each run.
  std::multiset<std::string> Finish() {
    thread_ = {};
    return runs_;
  }

 private:
  void Visit(Node& node) {
    v1::WorkRequest request;
    v1::Hello& hello = *request.mutable_hello();
    hello.add_handlers("work");
    hello.set_slots(20);
    hello.set_resumable(true);
    hello.set_resume_token(token_);
    for (const auto& [id, result] : unreceipted_) {
      hello.add_held()->set_fire_id(id);
      hello.mutable_held()->rbegin()->set_attempt(result.attempt());
      *request.add_results() = result;
    }
    ASSERT_TRUE(ValidateWork(request, /*is_first=*/true).ok());
    const auto link = std::make_shared<QueueLink>();
    const auto worker =
        std::make_shared<Worker>(Worker{.ns = "default", .hello = hello, .link = link});
    node.engine().Join(worker);
    for (int messages = 0; messages < 12 && !link->closed();) {
      node.engine().Hear(worker, std::exchange(request, {}));
      for (const v1::WorkResponse& response : link->Receive()) {
        Handle(response, request);
        ++messages;
      }
    }
    node.engine().Leave(worker);
  }

  void Handle(const v1::WorkResponse& response, v1::WorkRequest& reply) {
    if (response.has_welcome()) token_ = response.welcome().resume_token();
    for (const v1::Receipt& receipt : response.receipts()) unreceipted_.erase(receipt.fire_id());
    for (const v1::Fire& fire : response.fires()) {
      runs_.insert(fire.job_name());
      v1::Result& result = unreceipted_[fire.fire_id()];
      result.set_fire_id(fire.fire_id());
      result.set_attempt(fire.attempt());
      result.set_outcome(v1::OUTCOME_SUCCEEDED);
      *reply.add_results() = result;
    }
  }

  std::string token_;
  std::map<std::string, v1::Result> unreceipted_;
  std::multiset<std::string> runs_;
  std::jthread thread_;
};

v1::ScheduleJobRequest OneOff(const std::string& name, absl::Time at) {
  v1::ScheduleJobRequest request;
  request.set_request_id(name);
  request.mutable_job()->set_name(name);
  request.mutable_job()->set_handler("work");
  *request.add_triggers()->mutable_at() = ToProto(at);
  return request;
}

int CountSucceeded(Member& member) {
  v1::ListFiredRequest request;
  request.set_state(v1::FIRE_STATE_SUCCEEDED);
  request.set_page_size(kMaxPageSize);
  v1::ListFiredResponse response;
  response.ParseFromString(member.Call("ListFired", request).value_or(""));
  return response.fires_size();
}

TEST(CoreTest, EachJobRunsOnceWhileWorkersRoamAndConnectionsBreak) {
  constexpr int kCallers = 4;
  constexpr int kJobsEach = 200;
  const test::Database database;
  std::deque<Member> members;
  for (int i = 0; i < 3; ++i) members.emplace_back(database.url());
  RoamingWorker first(members);
  RoamingWorker second(members);

  std::vector<std::jthread> callers;
  for (int caller = 0; caller < kCallers; ++caller) {
    callers.emplace_back([&, caller] {
      for (int i = 0; i < kJobsEach; ++i) {
        Member& member = members[i % members.size()];
        const auto request = OneOff(fmt::format("job-{}-{}", caller, i),
                                    absl::Now() + absl::Milliseconds(i % 7 * 40));
        EXPECT_TRUE(test::Eventually([&] { return member.Call("ScheduleJob", request).ok(); }));
        if (i % 50 == caller) member.database().CutConnections();
        if (i % 20 == 0) CountSucceeded(member);
      }
    });
  }
  callers.clear();
  ASSERT_TRUE(test::Eventually([&] { return CountSucceeded(members[0]) == kCallers * kJobsEach; }));

  for (Member& member : members) member.node().Shutdown(std::chrono::seconds(5));
  std::multiset<std::string> runs = first.Finish();
  runs.merge(second.Finish());
  EXPECT_EQ(runs.size(), kCallers * kJobsEach);
  EXPECT_EQ(std::set(runs.begin(), runs.end()).size(), kCallers * kJobsEach);
}

TEST(CoreTest, ShutdownAnswersEveryCall) {
  const test::Database database;
  Member member(database.url());
  std::atomic<int> stored = 0;
  std::vector<std::future<absl::Status>> endings;
  for (int caller = 0; caller < 8; ++caller) {
    endings.push_back(std::async(std::launch::async, [&, caller] {
      for (int i = 0;; ++i, ++stored) {
        const Answer answer =
            member.Call("ScheduleJob", OneOff(fmt::format("job-{}-{}", caller, i), absl::Now()));
        if (!answer.ok()) return answer.status();
      }
    }));
  }
  test::Await("calls to be under way", [&] { return stored > 100; });
  member.node().Shutdown(std::chrono::seconds(5));
  for (auto& ending : endings) EXPECT_EQ(ending.get().code(), absl::StatusCode::kUnavailable);
}

}  // namespace
}  // namespace detent::server
