// What the tests of the API share. Requests and expectations are in Protobuf's text format.
#pragma once

#include <map>
#include <memory>
#include <ostream>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "tests/support/fixture.h"

namespace detent::test {

using absl::Hours;
using absl::Milliseconds;
using absl::Minutes;
using absl::Seconds;
using absl::StrCat;
using google::protobuf::Message;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;

using Data = std::map<std::string, std::string>;
using Fires = std::vector<v1::Fire>;
using Records = std::vector<v1::FireRecord>;
using Texts = std::vector<std::string>;
using Times = std::vector<absl::Time>;

inline constexpr auto kAlreadyExists = absl::StatusCode::kAlreadyExists;
inline constexpr auto kFailedPrecondition = absl::StatusCode::kFailedPrecondition;
inline constexpr auto kInvalidArgument = absl::StatusCode::kInvalidArgument;
inline constexpr auto kNotFound = absl::StatusCode::kNotFound;

// 2100-01-01T00:00:00Z, a Friday.
inline constexpr absl::Time kFuture = absl::FromUnixSeconds(4'102'444'800);

// Matches a message that agrees with `text` in every field that `text` sets.
class Has {
 public:
  using is_gtest_matcher = void;

  explicit Has(std::string text) : text_(std::move(text)) {}

  bool MatchAndExplain(const Message& actual, std::ostream* explanation) const;
  void DescribeTo(std::ostream* out) const { *out << "has " << text_; }
  void DescribeNegationTo(std::ostream* out) const { *out << "lacks " << text_; }

 private:
  std::string text_;
};

Has IsAttempt(int attempt, v1::FireState state);
// A record of times that did not fire.
Has IsRun(v1::FireState state, absl::Time first, absl::Time last, int64_t count);

// A Timestamp in text format.
std::string Stamp(absl::Time time);

const google::protobuf::ServiceDescriptor& SchedulerService();
// The request of the Scheduler method with this name.
std::unique_ptr<Message> RequestFor(const std::string& method, const std::string& text);

template <typename Base>
Base With(Base message, const std::string& more) {
  message.MergeFrom(Proto<Base>(more));
  return message;
}

// A job of the default handler with `count` copies of `model`, named NAME-0 and onwards.
v1::ScheduleJobRequest ScheduleMany(const std::string& name, const v1::Trigger& model, int count);

// `count` times, from `first` on.
Times Series(absl::Time first, absl::Duration step, int count);

template <typename Item>
absl::Time TimeOf(const Item& item) {
  return FromProto(item.scheduled_time());
}

template <typename Items>
Times TimesOf(const Items& items) {
  Times times;
  for (const auto& item : items) times.push_back(TimeOf(item));
  return times;
}

template <typename Items>
Texts JobsOf(const Items& items) {
  Texts jobs;
  for (const auto& item : items) jobs.emplace_back(item.job_name());
  return jobs;
}

template <typename Item>
Data DataOf(const Item& item) {
  return {item.data().begin(), item.data().end()};
}

// Sends a result and waits for its receipt, and so for its commit.
v1::Receipt Report(RawWorker& worker, const v1::Result& result);
v1::Receipt Succeed(RawWorker& worker, const v1::Fire& fire, const std::string& more = "");
v1::Receipt Fail(RawWorker& worker, const v1::Fire& fire, const std::string& more = "");

// Helpers that return no status throw unless their calls succeed.
class ApiTest : public ClusterTest {
 protected:
  absl::Status Try(const std::string& method, const std::string& request);
  void Do(const std::string& method, const std::string& request = "");
  template <typename Response>
  Response Ask(const std::string& method, const std::string& request = "") {
    return api().Must<Response>(*RequestFor(method, request));
  }

  v1::ScheduleJobResponse Put(const v1::ScheduleJobRequest& request);
  // Adds a durable job of the default handler.
  void AddJob(const std::string& name, const std::string& more = "");
  v1::FireRecord TriggerJob(const std::string& name);
  v1::Job GetJob(const std::string& name, const std::string& group = "");
  v1::Trigger GetTrigger(const std::string& name, const std::string& group = "");
  absl::Time NextTime(const std::string& trigger, const std::string& group = "");
  Records History(const std::string& job, v1::FireState state = v1::FIRE_STATE_UNSPECIFIED);
  void AwaitSweep(const std::string& job);

  // A worker on the node with this index, which is started if need be.
  RawWorker& Worker(int slots = 1000, size_t node_index = 0, const std::string& handler = kHandler);
  // The same, but every fire succeeds at once.
  RawWorker& EagerWorker(size_t node_index = 0, const std::string& handler = kHandler);
  Node& NodeAt(size_t index);

  // Returns, unfinished, all that is due for the only worker of the default handler. It proves
  // that there is no more by waiting for a manual run, which needs a free slot.
  Fires DueFires(RawWorker& worker);

  // Moves the stored times of triggers and pauses back, as if `span` had passed with no node up.
  void Rewind(absl::Duration span);

  // Every row that a call can change, as text.
  Texts Snapshot();

 private:
  RawWorker& Enrol(size_t node_index, v1::WorkRequest hello, RawWorker::Results results);
};

}  // namespace detent::test
