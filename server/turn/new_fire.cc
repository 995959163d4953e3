#include "server/turn/new_fire.h"

#include <utility>

#include "store/jobs.h"
#include "store/schedule/proto_time.h"

namespace detent::server {

store::FireInput InputFor(const v1::Job& job, const store::JobData& data) {
  store::FireInput input;
  v1::Job& copy = *input.mutable_job();
  copy = job;
  copy.clear_name();
  copy.clear_group();
  copy.clear_description();
  copy.clear_pause();
  for (const auto& [key, value] : data) {
    (*copy.mutable_data())[key] = value;
    if (!job.raw_data().empty()) copy.mutable_raw_data()->erase(key);
  }
  return input;
}

store::FireInput InputForTrigger(const v1::Job& job, const v1::Trigger& trigger) {
  store::FireInput input = InputFor(job, trigger.data());
  for (const auto& [key, object] : trigger.raw_data()) {
    input.mutable_job()->mutable_data()->erase(key);
    (*input.mutable_job()->mutable_raw_data())[key] = object;
  }
  return input;
}

void SetInput(store::FireRow& fire, const store::FireInput& input) {
  const v1::Job& job = input.job();
  fire.handler = job.handler();
  fire.exclusive = store::RunLimit(job) > 0;
  fire.at_most_once = job.at_most_once();
  fire.preempts = job.overlap() == v1::OVERLAP_SKIP || job.overlap() == v1::OVERLAP_REPLACE;
  fire.counts_failures = job.pause_after_failures() > 0;
  fire.input = input.SerializeAsString();
  fire.input_size = fire.input.size();
}

store::FireInput ReadInput(const store::Attempt& attempt) {
  store::FireInput input;
  if (!input.ParseFromString(attempt.input)) input.Clear();
  return input;
}

store::FireRow NewFire(Turn& turn, const store::Key& job, v1::FireOrigin origin,
                       absl::Time scheduled, const store::FireInput& input) {
  store::FireRow fire{{.key = {.fire = turn.journal.NewFireId(scheduled), .number = 1},
                       .job = job,
                       .origin = origin,
                       .start = turn.now}};
  fire.priority = kDefaultPriority;
  SetInput(fire, input);
  return fire;
}

void Enqueue(Turn& turn, std::span<const store::FireRow> fires) {
  for (const store::FireRow& fire : fires) {
    turn.journal.Announce(fire);
    turn.NoteDue(fire.start.value_or(turn.now));
  }
  store::InsertFires(turn.db, fires, turn.node.id);
}

v1::Fire MessageFor(const store::FireRow& fire, store::FireInput input) {
  v1::Job& job = *input.mutable_job();
  v1::Fire message;
  message.set_fire_id(fire.key.fire.ToString());
  message.set_attempt(fire.key.number);
  message.set_job_name(fire.job.name);
  message.set_job_group(fire.job.group);
  message.set_trigger_name(fire.trigger.name);
  message.set_trigger_group(fire.trigger.group);
  message.set_handler(fire.handler);
  *message.mutable_scheduled_time() = ToProto(fire.key.fire.scheduled);
  message.mutable_data()->swap(*job.mutable_data());
  if (!job.raw_data().empty()) message.mutable_raw_data()->swap(*job.mutable_raw_data());
  if (!job.payload().empty()) message.set_allocated_payload(job.release_payload());
  message.set_recovering(fire.recovering);
  message.set_allocated_previous_fire_time(input.release_previous_fire_time());
  message.set_allocated_next_fire_time(input.release_next_fire_time());
  message.set_origin(fire.origin);
  message.set_exclusive(fire.exclusive);
  message.set_allocated_timeout(job.release_timeout());
  if (!input.cause_fire_id().empty()) message.set_cause_fire_id(input.cause_fire_id());
  if (!input.traceparent().empty()) message.set_traceparent(input.traceparent());
  return message;
}

}  // namespace detent::server
