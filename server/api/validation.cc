#include "server/api/validation.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "absl/container/flat_hash_set.h"
#include "server/turn/new_fire.h"
#include "store/key.h"
#include "store/pauses.h"
#include "store/schedule/compile.h"
#include "store/schedule/proto_time.h"

namespace detent::server {
namespace {

constexpr absl::Duration kMillisecond = absl::Milliseconds(1);

void CheckRetry(v1::RetryPolicy& retry, const Checker& check) {
  constexpr double kDefaultJitter = 0.2;
  constexpr double kMaxMultiplier = 1000;
  check.Number("max_retries", retry.max_retries(), 0, kMaxRetries);
  if (!retry.has_initial_backoff()) *retry.mutable_initial_backoff() = ToProto(absl::Seconds(1));
  check.Span("initial_backoff", retry.mutable_initial_backoff(), absl::ZeroDuration(), kMaxSpan);
  const absl::Duration initial = FromProto(retry.initial_backoff());
  if (!retry.has_max_backoff())
    *retry.mutable_max_backoff() = ToProto(std::max(initial, absl::Hours(1)));
  check.Span("max_backoff", retry.mutable_max_backoff(), initial, kMaxSpan);
  if (retry.multiplier() == 0) retry.set_multiplier(2);
  if (std::isnan(retry.multiplier()) || retry.multiplier() < 1 ||
      retry.multiplier() > kMaxMultiplier) {
    check.Fail("multiplier", fmt::format("{} is out of range; give a number from 1 to {}",
                                         retry.multiplier(), kMaxMultiplier));
  }
  if (!retry.has_jitter()) retry.set_jitter(kDefaultJitter);
  if (std::isnan(retry.jitter()) || retry.jitter() < 0 || retry.jitter() > 1) {
    check.Fail("jitter",
               fmt::format("{} is out of range; give a share from 0 to 1", retry.jitter()));
  }
}

void CheckJob(v1::Job& job, const Checker& check) {
  job.clear_pause();
  job.clear_consecutive_failures();
  job.clear_raw_data();
  check.Name("name", job.name(), kMaxNameLength);
  check.Group("group", job.mutable_group());
  check.Name("handler", job.handler(), kMaxHandlerLength);
  check.Text("description", job.description(), kMaxDescriptionLength);
  check.Data(job.payload().size() > kMaxJobInputBytes / 2 ? "payload" : "data", job.data(),
             kMaxJobInputBytes, job.payload().size());
  check.Enum("overlap", job.overlap(), v1::Overlap_IsValid);
  if (job.overlap() == v1::OVERLAP_UNSPECIFIED) job.set_overlap(v1::OVERLAP_ALLOW);
  check.Number("max_concurrent_runs", job.max_concurrent_runs(), 0, INT32_MAX);
  if (job.overlap() != v1::OVERLAP_ALLOW && job.max_concurrent_runs() > 1) {
    check.Fail("max_concurrent_runs",
               fmt::format("{} contradicts {}, which runs one at a time; leave one of them out",
                           job.max_concurrent_runs(), v1::Overlap_Name(job.overlap())));
  }
  check.Number("pause_after_failures", job.pause_after_failures(), 0, INT32_MAX);
  if (job.has_timeout()) check.Span("timeout", job.mutable_timeout(), kMillisecond, kMaxSpan);
  if (job.has_retry()) CheckRetry(*job.mutable_retry(), check.In("retry"));
  if (job.retry().max_retries() == 0) job.clear_retry();
}

// Output fields are dropped, so that what GetTrigger returns can be sent back.
void CheckDefinition(v1::Trigger& trigger, const Checker& check) {
  trigger.clear_state();
  trigger.clear_state_reason();
  trigger.clear_next_fire_time();
  trigger.clear_previous_fire_time();
  trigger.clear_pauses();
  trigger.clear_handler();
  trigger.clear_schedule_text();
  trigger.clear_raw_data();
  check.Text("description", trigger.description(), kMaxDescriptionLength);
  check.OptionalName("calendar_name", trigger.calendar_name(), kMaxNameLength);
  check.Data("data", trigger.data(), kMaxTriggerDataBytes);
  if (!trigger.has_priority()) trigger.set_priority(kDefaultPriority);
  if (check.ok()) check.Adopt(schedule::NormalizeSchedule(trigger));
}

void CheckTriggerGroup(const Checker& check, std::string* group) {
  check.Group("group", group);
  if (*group == store::kAllGroups)
    check.Fail("group", Quote(*group) + " is reserved; choose another");
}

// The trigger must name its job.
void CheckTrigger(v1::Trigger& trigger, const Checker& check) {
  if (trigger.name().empty()) {
    trigger.set_name(trigger.job_name());
    if (trigger.group().empty()) trigger.set_group(trigger.job_group());
  }
  check.Name("name", trigger.name(), kMaxNameLength);
  CheckTriggerGroup(check, trigger.mutable_group());
  CheckDefinition(trigger, check);
}

void CheckCalendar(const v1::Calendar& calendar, const Checker& check,
                   schedule::TotalExclusion total) {
  if (calendar.ByteSizeLong() > kMaxCalendarBytes) {
    check.Fail("rule", fmt::format("the calendar has {} bytes; the limit is {}",
                                   calendar.ByteSizeLong(), kMaxCalendarBytes));
  }
  check.Text("description", calendar.description(), kMaxDescriptionLength);
  if (check.ok()) check.Adopt(schedule::CompileCalendar(calendar, total).status());
}

// Keeps the end, from the start of a character.
void KeepTail(std::string* text) {
  size_t start = text->size() - kMaxOutputBytes;
  while (start < text->size() && (static_cast<unsigned char>((*text)[start]) & 0xC0U) == 0x80U)
    ++start;
  text->erase(0, start);
}

void CheckHello(v1::Hello& hello, const Checker& check) {
  if (hello.handlers().empty() || hello.handlers_size() > kMaxHandlersPerWorker) {
    check.Fail("handlers", fmt::format("it has {} names; give from 1 to {}", hello.handlers_size(),
                                       kMaxHandlersPerWorker));
  }
  auto& handlers = *hello.mutable_handlers();
  for (const std::string& handler : handlers) check.Name("handlers", handler, kMaxHandlerLength);
  const std::set<std::string> distinct(handlers.begin(), handlers.end());
  handlers.Assign(distinct.begin(), distinct.end());
  check.Number("slots", hello.slots(), 1, kMaxSlots);
  check.OptionalName("name", hello.name(), kMaxNameLength);
  if (hello.resume_token().size() > 8 * kMaxNameLength ||
      hello.resume_token().find('\0') != std::string::npos) {
    check.Fail("resume_token", "it is not one that a node gave out; send that of the last welcome");
  }
  if (!hello.resume_token().empty()) hello.set_resumable(true);
  check.Number("held", hello.held_size(), 0, int64_t{2} * kMaxSlots);
  if (!hello.has_lease()) *hello.mutable_lease() = ToProto(absl::Seconds(10));
  check.Span("lease", hello.mutable_lease(), kMinLease, kMaxLease);
  const absl::Duration lease = FromProto(hello.lease());
  if (!hello.has_exclusive_lease()) {
    *hello.mutable_exclusive_lease() = ToProto(std::max(lease, absl::Seconds(60)));
  }
  check.Span("exclusive_lease", hello.mutable_exclusive_lease(), lease, kMaxLease);
}

absl::Status CheckResult(v1::Result& result, int index) {
  if (result.output().size() > kMaxOutputBytes) KeepTail(result.mutable_output());
  if (result.error().size() > kMaxOutputBytes) KeepTail(result.mutable_error());
  const bool has_outcome =
      result.outcome() != v1::OUTCOME_UNSPECIFIED && v1::Outcome_IsValid(result.outcome());
  if (has_outcome && v1::TriggerAction_IsValid(result.trigger_action())) return absl::OkStatus();
  absl::Status status;
  const Checker check = Checker(status).In("results", index);
  if (!has_outcome)
    check.Fail("outcome", "it is required; give OUTCOME_SUCCEEDED or OUTCOME_FAILED");
  check.Enum("trigger_action", result.trigger_action(), v1::TriggerAction_IsValid);
  return status;
}

}  // namespace

void CheckFilter(const Checker& check, const std::string& kind, const std::string& name,
                 std::string* group) {
  check.OptionalName(kind + "_name", name, kMaxNameLength);
  if (!name.empty() || !group->empty()) check.Group(kind + "_group", group);
}

void CheckJobWithTriggers(v1::Job& job, google::protobuf::RepeatedPtrField<v1::Trigger>& triggers,
                          const Checker& check) {
  CheckJob(job, check.In("job"));
  if (triggers.empty() && !job.durable()) {
    check.Fail("triggers",
               "there is none, so the job would never run; add one, or set job.durable");
  }
  if (triggers.size() > kMaxTriggersPerCall) {
    check.Fail("triggers",
               fmt::format("there are {}; send at most {}, and the rest with AddTrigger",
                           triggers.size(), kMaxTriggersPerCall));
  }
  absl::flat_hash_set<store::Key> keys;
  for (int i = 0; i < triggers.size() && check.ok(); ++i) {
    v1::Trigger& trigger = triggers[i];
    const Checker check_trigger = check.In("triggers", i);
    if (!trigger.job_name().empty() && trigger.job_name() != job.name()) {
      check_trigger.Fail("job_name", Quote(trigger.job_name()) +
                                         " is not the job that it is listed with; leave it out");
    }
    trigger.set_job_name(job.name());
    trigger.set_job_group(job.group());
    CheckTrigger(trigger, check_trigger);
    if (triggers.size() > 1 && !keys.insert(store::KeyOf(trigger)).second) {
      check_trigger.Fail("name",
                         Quote(trigger.name()) +
                             " is the name of an earlier trigger; give each a name of its own");
    }
  }
}

void CheckParticulars(v1::ScheduleJobRequest& request, const Checker& check) {
  if (!request.has_job()) check.Fail("job", "it is required; give at least its name and handler");
  CheckJobWithTriggers(*request.mutable_job(), *request.mutable_triggers(), check);
}

void CheckParticulars(v1::BatchScheduleJobsRequest& request, const Checker& check) {
  // A batch without a namespace takes that of its requests, which must then agree.
  const std::string inherited = request.namespace_();
  int64_t triggers = 0;
  for (const v1::ScheduleJobRequest& one : request.requests()) {
    triggers += one.triggers_size();
    if (request.namespace_().empty()) request.set_namespace_(one.namespace_());
  }
  if (request.requests_size() > kMaxBatchRequests || triggers > kMaxTriggersPerCall) {
    check.Fail(
        "requests",
        fmt::format("there are {}, with {} triggers; split them into batches of at "
                    "most {}, with {} triggers",
                    request.requests_size(), triggers, kMaxBatchRequests, kMaxTriggersPerCall));
  }
  check.Namespace(request.mutable_namespace_());
  for (int i = 0; i < request.requests_size() && check.ok(); ++i) {
    v1::ScheduleJobRequest& one = *request.mutable_requests(i);
    const Checker check_one = check.In("requests", i);
    if (one.namespace_().empty()) one.set_namespace_(inherited);
    CheckRequest(one, check_one);
    if (one.namespace_() != request.namespace_()) {
      check_one.Fail("namespace",
                     fmt::format("{} is not the batch's, {}; send one batch for each",
                                 Quote(one.namespace_()), Quote(request.namespace_())));
    }
  }
}

void CheckParticulars(v1::AddJobRequest& request, const Checker& check) {
  CheckJob(*request.mutable_job(), check.In("job"));
}

void CheckParticulars(v1::TriggerJobRequest& request, const Checker& check) {
  check.Data("data", request.data(), kMaxTriggerDataBytes);
}

void CheckParticulars(v1::AddTriggerRequest& request, const Checker& check) {
  v1::Trigger& trigger = *request.mutable_trigger();
  const Checker check_trigger = check.In("trigger");
  check_trigger.Name("job_name", trigger.job_name(), kMaxNameLength);
  check_trigger.Group("job_group", trigger.mutable_job_group());
  CheckTrigger(trigger, check_trigger);
}

void CheckParticulars(v1::RescheduleTriggerRequest& request, const Checker& check) {
  v1::Trigger& trigger = *request.mutable_trigger();
  const Checker check_trigger = check.In("trigger");
  if (!trigger.name().empty() && trigger.name() != request.name()) {
    check_trigger.Fail("name", Quote(trigger.name()) + " would rename the trigger; leave it out");
  }
  if (!trigger.group().empty() && trigger.group() != request.group()) {
    check_trigger.Fail("group", Quote(trigger.group()) + " would move the trigger; leave it out");
  }
  trigger.set_name(request.name());
  trigger.set_group(request.group());
  CheckDefinition(trigger, check_trigger);
}

void CheckParticulars(v1::PauseGroupRequest& request, const Checker& check) {
  CheckTriggerGroup(check, request.mutable_group());
}

void CheckParticulars(v1::ResumeGroupRequest& request, const Checker& check) {
  CheckTriggerGroup(check, request.mutable_group());
}

void CheckNamedCalendar(const v1::Calendar& calendar, const Checker& check) {
  check.Name("name", calendar.name(), kMaxNameLength);
  CheckCalendar(calendar, check, schedule::TotalExclusion::kRefuse);
}

void CheckParticulars(v1::PutCalendarRequest& request, const Checker& check) {
  CheckNamedCalendar(request.calendar(), check.In("calendar"));
}

void CheckListener(v1::JobListener& listener, const Checker& check) {
  check.Name("name", listener.name(), kMaxNameLength);
  check.Group("group", listener.mutable_group());
  check.Name("job_name", listener.job_name(), kMaxNameLength);
  check.Group("job_group", listener.mutable_job_group());
  check.Name("target_job_name", listener.target_job_name(), kMaxNameLength);
  check.Group("target_job_group", listener.mutable_target_job_group());
  check.Enum("condition", listener.condition(), v1::ListenerCondition_IsValid);
  if (listener.condition() == v1::LISTENER_CONDITION_UNSPECIFIED) {
    check.Fail("condition", "it is required; give one such as LISTENER_CONDITION_SUCCEEDED");
  }
}

void CheckParticulars(v1::PutJobListenerRequest& request, const Checker& check) {
  CheckListener(*request.mutable_listener(), check.In("listener"));
}

void CheckParticulars(v1::PreviewScheduleRequest& request, const Checker& check) {
  constexpr int kDefaultCount = 10;
  CheckDefinition(*request.mutable_trigger(), check.In("trigger"));
  check.Instant("after", request.after());
  check.Number("count", request.count(), 0, kMaxPreviewCount);
  if (request.count() == 0) request.set_count(kDefaultCount);
  if (!request.has_calendar()) return;
  CheckCalendar(request.calendar(), check.In("calendar"), schedule::TotalExclusion::kAllow);
}

void CheckParticulars(v1::ListJobsRequest& request, const Checker& check) {
  check.OptionalName("group", request.group(), kMaxNameLength);
  check.OptionalName("handler", request.handler(), kMaxHandlerLength);
  check.Text("name_prefix", request.name_prefix(), kMaxNameLength);
}

void CheckParticulars(v1::ListTriggersRequest& request, const Checker& check) {
  check.OptionalName("group", request.group(), kMaxNameLength);
  check.Enum("state", request.state(), v1::TriggerState_IsValid);
}

void CheckParticulars(v1::ListFiredRequest& request, const Checker& check) {
  check.Enum("state", request.state(), v1::FireState_IsValid);
  check.Period(request);
}

void CheckParticulars(v1::WatchFiredRequest& request, const Checker& check) {
  check.Number("states", request.states_size(), 0, v1::FireState_ARRAYSIZE);
  for (const int state : request.states()) check.Enum("states", state, v1::FireState_IsValid);
}

absl::Status ValidateWork(v1::WorkRequest& request, bool is_first) {
  absl::Status status;
  const Checker check(status);
  if (request.has_hello() != is_first) {
    check.Fail("hello", is_first
                            ? "the first message must have it, with handlers and slots"
                            : "only the first message may have it; open a new stream to change it");
  } else if (is_first) {
    check.Namespace(request.mutable_namespace_());
    CheckHello(*request.mutable_hello(), check.In("hello"));
  }
  auto& results = *request.mutable_results();
  int kept = 0;
  for (int i = 0; i < results.size(); ++i) {
    const absl::Status result_status = CheckResult(results[i], i);
    status.Update(result_status);
    if (result_status.ok()) results.SwapElements(kept++, i);
  }
  results.DeleteSubrange(kept, results.size() - kept);
  return status;
}

}  // namespace detent::server
