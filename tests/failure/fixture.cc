#include "tests/failure/fixture.h"

#include <algorithm>
#include <fstream>
#include <ranges>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "client/client.h"

namespace detent::test {
namespace {

constexpr absl::Duration kTickInterval = absl::Milliseconds(200);

std::string TickName(int index) { return absl::StrCat("tick-", index); }

std::string Label(const std::string& trigger, absl::Time time) {
  return absl::StrCat(trigger, " at ", absl::ToUnixMillis(time));
}

template <typename Fire>
std::string Label(const Fire& fire) {
  return Label(fire.trigger_name(), FromProto(fire.scheduled_time()));
}

std::string Describe(const v1::FireRecord& record) {
  return absl::StrCat(record.attempt(), " ",
                      absl::StripPrefix(v1::FireState_Name(record.state()), "FIRE_STATE_"));
}

int PortIn(const std::string& url) { return std::stoi(url.substr(url.rfind(':') + 1)); }

}  // namespace

std::map<std::string, std::string> Gate::data() const {
  return {{"wait_for", folder_.path() / "open"}};
}

void Gate::Open() const { std::ofstream(folder_.path() / "open").put('\n'); }

v1::ScheduleJobRequest NoOverlap(v1::ScheduleJobRequest request) {
  request.mutable_job()->set_overlap(v1::OVERLAP_QUEUE);
  return request;
}

v1::WorkRequest WithLease(v1::WorkRequest hello, absl::Duration lease) {
  *hello.mutable_hello()->mutable_lease() = ToProto(lease);
  *hello.mutable_hello()->mutable_exclusive_lease() = ToProto(lease);
  return hello;
}

v1::WorkRequest Resume(RawWorker& earlier, const std::vector<v1::Fire>& held) {
  v1::WorkRequest request = WithLease(Hello(100), kPatience);
  request.mutable_hello()->set_resume_token(earlier.AwaitWelcome().resume_token());
  for (const v1::Fire& fire : held) {
    v1::AttemptId& id = *request.mutable_hello()->add_held();
    id.set_fire_id(fire.fire_id());
    id.set_attempt(fire.attempt());
  }
  return request;
}

std::vector<std::string> Story(const Api& api, const std::string& job) {
  v1::ListFiredRequest filter;
  filter.set_job_name(job);
  std::vector<std::string> story;
  for (const v1::FireRecord& record : api.History(filter)) story.push_back(Describe(record));
  std::ranges::reverse(story);
  return story;
}

void AwaitStory(const Api& api, const std::string& job, const std::vector<std::string>& story) {
  if (Eventually([&] { return Story(api, job) == story; })) return;
  throw std::runtime_error(absl::StrCat("the history of ", job, " is ",
                                        testing::PrintToString(Story(api, job)), ", not ",
                                        testing::PrintToString(story)));
}

void AwaitCommit(const Node& node) {
  const auto change = Proto<v1::AddJobRequest>("job {name: 'idle' handler: 'none' durable: true}");
  Await("a commit through " + node.address(), [&] { return node.api().Call(change).ok(); });
}

void AwaitDeparture(const WorkerProcess& worker, const std::string& address) {
  Await("the worker to leave " + address, [&] { return ConnectedAddress(worker) != address; });
}

std::string AwaitOutcome(const WorkerProcess& worker) {
  Await("a handler to end", [&] { return worker.AwaitAttempts(1).front().end.has_value(); });
  return worker.Attempts().front().outcome;
}

Node& FailureTest::StartNodeBehindProxy() {
  // The map's key is known only once the node exists, and the node needs the proxy's port.
  auto entry = proxies_.extract(proxies_.emplace(nullptr, PortIn(database_url())).first);
  Node& started =
      StartNode({.database_url = DatabaseUrl({entry.mapped().port()}, database().name())});
  entry.key() = &started;
  proxies_.insert(std::move(entry));
  return started;
}

WorkerProcess& FailureTest::StartSteadyWorker(const Node* home) {
  WorkerProcessOptions options{.slots = 64, .lease = 2 * kPatience};
  if (home != nullptr) options.servers = {home->address()};
  return StartWorker(std::move(options));
}

void FailureTest::StartTicks(const Node& node, int jobs) {
  tick_start_ = FromNow();
  tick_jobs_ = jobs;
  v1::Trigger trigger = Every(kTickInterval, tick_start_);
  trigger.set_misfire(v1::MISFIRE_FIRE_ALL);
  node.api().Must(Batch(Schedule("tick", trigger), jobs));
}

bool FailureTest::TicksGoOn(absl::Duration timeout) const {
  const auto is_new = [now = absl::Now(), job = TickName(tick_jobs_ - 1)](const Attempt& attempt) {
    return attempt.fire.job_name() == job && FromProto(attempt.fire.scheduled_time()) > now;
  };
  return Eventually([&] { return std::ranges::any_of(Attempts(), is_new); }, timeout);
}

void FailureTest::ScheduleOwed(const Node& node, const v1::ScheduleJobRequest& request) {
  const auto reply = node.api().Must<v1::ScheduleJobResponse>(request);
  for (int i = 0; i < request.triggers_size(); ++i) {
    owed_.insert(Label(reply.triggers(i).name(), FromProto(request.triggers(i).at())));
  }
}

void FailureTest::StartCalls() {
  ClientOptions options{.deadline = kPatience, .first_contact_deadline = kPatience};
  for (const Node& each : nodes()) options.servers.push_back(each.address());
  caller_ = std::jthread([this, client = *Client::Create(options)](const std::stop_token& stop) {
    for (int i = 0; !stop.stop_requested(); ++i) {
      const std::string name = absl::StrCat("call-", i);
      const absl::Time due = FromNow();
      ASSERT_THAT(client.ScheduleJob(Schedule(name, At(due))).status(), IsOk());
      called_.insert(Label(name, due));
      absl::SleepFor(absl::Milliseconds(10));
    }
  });
}

void FailureTest::StopCalls() {
  caller_ = {};
  EXPECT_THAT(called_, testing::Not(testing::IsEmpty()));
  owed_.merge(called_);
}

std::set<std::string> FailureTest::Owed() const {
  std::set<std::string> owed = owed_;
  for (int job = 0; job < tick_jobs_; ++job) {
    for (absl::Time time = tick_start_, now = absl::Now(); time <= now; time += kTickInterval) {
      owed.insert(Label(TickName(job), time));
    }
  }
  return owed;
}

void FailureTest::ExpectEachRanOnce(const Node& node) {
  AwaitCommit(node);
  const std::set<std::string> owed = Owed();
  ASSERT_THAT(owed, testing::Not(testing::IsEmpty()));
  std::map<std::string, std::vector<std::string>> stories;
  EXPECT_TRUE(Eventually([&] {
    stories.clear();
    for (const v1::FireRecord& record : node.api().History()) {
      stories[Label(record)].push_back(Describe(record));
    }
    return std::ranges::all_of(owed, [&](const std::string& label) {
      return !stories[label].empty() && stories[label].front().ends_with("SUCCEEDED");
    });
  }));

  // A worker's wall clock may be false. Read in this order, ours can only make a start look later.
  const std::vector<Attempt> attempts = Attempts();
  const Attempt::Clock::time_point steady_now = Attempt::Clock::now();
  const absl::Time now = absl::FromChrono(std::chrono::system_clock::now());
  std::vector<std::string> faults;
  std::set<std::string> ran;
  for (const Attempt& attempt : attempts) {
    const std::string label = Label(attempt.fire);
    if (!ran.insert(label).second) faults.push_back(label + " ran again");
    const absl::Time start = now - absl::FromChrono(steady_now - attempt.start);
    if (start < FromProto(attempt.fire.scheduled_time())) faults.push_back(label + " ran early");
  }
  for (const std::string& label : owed) {
    if (!ran.contains(label)) faults.push_back(label + " never ran");
    if (stories[label] != std::vector<std::string>{"1 SUCCEEDED"}) {
      faults.push_back(label + " has the history " + testing::PrintToString(stories[label]));
    }
  }
  EXPECT_THAT(faults, testing::IsEmpty());
}

void FailureTest::ExpectNoOverlap(const std::string& job) const {
  std::vector<Attempt> runs = Attempts();
  std::erase_if(runs, [&](const Attempt& attempt) { return attempt.fire.job_name() != job; });
  std::ranges::sort(runs, {}, &Attempt::start);
  ASSERT_GE(runs.size(), 2);
  for (size_t i = 1; i < runs.size(); ++i) {
    EXPECT_TRUE(runs[i - 1].end && *runs[i - 1].end <= runs[i].start)
        << "Run " << i + 1 << " of " << job << " began before the one before it had ended.";
  }
}

void FailureTest::ExpectNoNewAttemptFor(absl::Duration span) const {
  const size_t before = Attempts().size();
  EXPECT_FALSE(Eventually([&] { return Attempts().size() > before; }, span));
}

}  // namespace detent::test
