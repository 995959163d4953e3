#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "detent/v1/dispatch.pb.h"
#include "detent/v1/scheduler.pb.h"

// Builders for the messages that tests send most.

namespace detent::test {

// The handler of the jobs and workers that name no other.
inline constexpr const char* kHandler = "work";

void ParseTextProto(const std::string& text, google::protobuf::Message& message);

// Any message, from Protobuf's text format.
template <typename Message>
Message Proto(const std::string& text) {
  Message message;
  ParseTextProto(text, message);
  return message;
}

google::protobuf::Timestamp ToProto(absl::Time time);
google::protobuf::Duration ToProto(absl::Duration duration);
absl::Time FromProto(const google::protobuf::Timestamp& time);

// The present plus `delay`, in whole milliseconds, as triggers keep it.
absl::Time FromNow(absl::Duration delay = absl::ZeroDuration());

v1::Trigger At(absl::Time time);
// `fires` in all, or without end if 0.
v1::Trigger Every(absl::Duration interval, absl::Time start, int fires = 0);
v1::Trigger Cron(const std::string& expression);

// A job with one trigger, which takes the job's name unless it has its own.
v1::ScheduleJobRequest Schedule(const std::string& name, const v1::Trigger& trigger,
                                const std::string& handler = kHandler,
                                const std::map<std::string, std::string>& data = {});

// `count` copies of `model`, whose jobs are named NAME-`first` and onwards.
v1::BatchScheduleJobsRequest Batch(const v1::ScheduleJobRequest& model, int count, int first = 0);

// A worker's first message.
v1::WorkRequest Hello(int slots, const std::vector<std::string>& handlers = {kHandler});

v1::Result ResultOf(const v1::Fire& fire, v1::Outcome outcome = v1::OUTCOME_SUCCEEDED);

}  // namespace detent::test
