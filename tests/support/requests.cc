#include "tests/support/requests.h"

#include <google/protobuf/text_format.h>
#include <google/protobuf/util/time_util.h>

#include <stdexcept>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"

namespace detent::test {

using google::protobuf::util::TimeUtil;

void ParseTextProto(const std::string& text, google::protobuf::Message& message) {
  if (!google::protobuf::TextFormat::ParseFromString(text, &message)) {
    throw std::runtime_error(absl::StrCat("not a ", message.GetTypeName(), ": ", text));
  }
}

google::protobuf::Timestamp ToProto(absl::Time time) {
  return TimeUtil::MicrosecondsToTimestamp(absl::ToUnixMicros(time));
}

google::protobuf::Duration ToProto(absl::Duration duration) {
  return TimeUtil::MicrosecondsToDuration(absl::ToInt64Microseconds(duration));
}

absl::Time FromProto(const google::protobuf::Timestamp& time) {
  return absl::FromUnixMicros(TimeUtil::TimestampToMicroseconds(time));
}

absl::Time FromNow(absl::Duration delay) {
  return absl::FromUnixMillis(absl::ToUnixMillis(absl::Now() + delay));
}

v1::Trigger At(absl::Time time) {
  v1::Trigger trigger;
  *trigger.mutable_at() = ToProto(time);
  return trigger;
}

v1::Trigger Every(absl::Duration interval, absl::Time start, int fires) {
  v1::Trigger trigger;
  *trigger.mutable_start_time() = ToProto(start);
  *trigger.mutable_simple()->mutable_interval() = ToProto(interval);
  if (fires > 0) trigger.mutable_simple()->set_repeat_count(fires - 1);
  return trigger;
}

v1::Trigger Cron(const std::string& expression) {
  v1::Trigger trigger;
  trigger.mutable_cron()->set_expression(expression);
  return trigger;
}

v1::ScheduleJobRequest Schedule(const std::string& name, const v1::Trigger& trigger,
                                const std::string& handler,
                                const std::map<std::string, std::string>& data) {
  v1::ScheduleJobRequest request;
  request.mutable_job()->set_name(name);
  request.mutable_job()->set_handler(handler);
  request.mutable_job()->mutable_data()->insert(data.begin(), data.end());
  *request.add_triggers() = trigger;
  return request;
}

v1::BatchScheduleJobsRequest Batch(const v1::ScheduleJobRequest& model, int count, int first) {
  v1::BatchScheduleJobsRequest batch;
  batch.set_namespace_(model.namespace_());
  for (int i = first; i < first + count; ++i) {
    v1::ScheduleJobRequest& request = *batch.add_requests() = model;
    request.mutable_job()->set_name(absl::StrCat(model.job().name(), "-", i));
  }
  return batch;
}

v1::WorkRequest Hello(int slots, const std::vector<std::string>& handlers) {
  v1::WorkRequest request;
  request.mutable_hello()->set_slots(slots);
  request.mutable_hello()->mutable_handlers()->Add(handlers.begin(), handlers.end());
  return request;
}

v1::Result ResultOf(const v1::Fire& fire, v1::Outcome outcome) {
  v1::Result result;
  result.set_fire_id(fire.fire_id());
  result.set_attempt(fire.attempt());
  result.set_outcome(outcome);
  return result;
}

}  // namespace detent::test
