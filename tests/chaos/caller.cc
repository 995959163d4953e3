#include "tests/chaos/caller.h"

#include <atomic>
#include <stdexcept>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "tests/support/eventually.h"
#include "tests/support/requests.h"

namespace detent::chaos {
namespace {

using Kind = Call::Kind;
using test::FromProto;
using test::ToProto;

std::string NewRequestId() {
  static std::atomic<int64_t> count = 0;
  return absl::StrCat("request-", ++count);
}

absl::Status StatusOf(const absl::Status& status) { return status; }
template <typename Response>
absl::Status StatusOf(const absl::StatusOr<Response>& answer) {
  return answer.status();
}

v1::Trigger TriggerFor(const std::string& name, const Schedule& schedule, const Rules& rules) {
  v1::Trigger trigger;
  if (schedule.period == absl::ZeroDuration()) {
    trigger = test::At(schedule.start);
  } else if (schedule.cron_second) {
    trigger = test::Cron(absl::StrCat(*schedule.cron_second, "/",
                                      absl::ToInt64Seconds(schedule.period), " * * * * ?"));
    *trigger.mutable_start_time() = ToProto(schedule.start);
  } else {
    trigger = test::Every(schedule.period, schedule.start, schedule.times);
  }
  trigger.set_name(name);
  trigger.set_misfire(rules.misfire);
  *trigger.mutable_misfire_threshold() = ToProto(rules.misfire_threshold);
  return trigger;
}

v1::ScheduleJobRequest DefinitionFor(const Call& call, const Behaviour& behaviour) {
  const Rules& rules = call.rules;
  v1::ScheduleJobRequest request;
  request.set_replace(true);
  v1::Job& job = *request.mutable_job();
  job.set_name(call.job);
  job.set_handler(test::kHandler);
  job.mutable_data()->insert(behaviour.begin(), behaviour.end());
  (*job.mutable_data())["version"] = std::to_string(call.version);
  job.set_durable(rules.durable);
  job.set_overlap(rules.overlap);
  job.set_max_concurrent_runs(rules.max_concurrent_runs);
  job.set_at_most_once(rules.at_most_once);
  if (rules.timeout) *job.mutable_timeout() = ToProto(*rules.timeout);
  if (rules.max_retries > 0) {
    job.mutable_retry()->set_max_retries(rules.max_retries);
    *job.mutable_retry()->mutable_initial_backoff() = ToProto(absl::Milliseconds(100));
  }
  for (const auto& [name, schedule] : call.schedules) {
    *request.add_triggers() = TriggerFor(name, schedule, rules);
  }
  return request;
}

// A request about the call's trigger, or else about its job.
template <typename Request>
Request About(const Call& call) {
  Request request;
  request.set_name(call.trigger.empty() ? call.job : call.trigger);
  if constexpr (requires { request.missed(); }) request.set_missed(call.paused_times);
  return request;
}

Record RecordFrom(const v1::FireRecord& message) {
  // A worker's id is its name, a dash and a random part.
  const std::string_view id = message.worker_id();
  Record record{FactsOf(message, std::string(id.substr(0, id.find('-'))))};
  record.state = message.state();
  if (message.has_start_time() && !id.empty()) record.start = FromProto(message.start_time());
  record.end = FromProto(message.end_time());
  record.reason = message.reason();
  record.output = message.output();
  record.last_scheduled = FromProto(message.last_scheduled_time());
  record.count = message.count();
  return record;
}

}  // namespace

Caller::Caller(const std::vector<std::string>& servers, Notebook& notebook)
    : client_(Client::Create({.servers = servers, .namespace_name = "default"}).value()),
      notebook_(notebook) {}

template <typename Request, typename Answer>
Answer Caller::Send(Answer (Client::*method)(Request) const, const Request& request) {
  const absl::Time deadline = Now() + 2 * test::kPatience;
  while (true) {
    Answer answer = (client_.*method)(request);
    const absl::Status status = StatusOf(answer);
    if (!absl::IsUnavailable(status) && !absl::IsDeadlineExceeded(status)) return answer;
    if (Now() > deadline) {
      throw std::runtime_error(
          absl::StrCat("no answer to ", request.GetTypeName(), ": ", status.ToString()));
    }
  }
}

template <typename Request, typename Answer>
Answer Caller::Change(Answer (Client::*method)(Request) const, Request request) {
  request.set_request_id(NewRequestId());
  return Send(method, request);
}

absl::Status Caller::Dispatch(Call& call, const Behaviour& behaviour) {
  const bool whole_job = call.trigger.empty();
  switch (call.kind) {
    case Kind::kDefine:
    case Kind::kMalformed: {
      const auto answer = Change(&Client::ScheduleJob, DefinitionFor(call, behaviour));
      if (answer.ok()) call.change = answer->change();
      return answer.status();
    }
    case Kind::kReschedule: {
      auto request = About<v1::RescheduleTriggerRequest>(call);
      *request.mutable_trigger() =
          TriggerFor(call.trigger, call.schedules.at(call.trigger), call.rules);
      return Change(&Client::RescheduleTrigger, request).status();
    }
    case Kind::kUnschedule:
      return Change(&Client::UnscheduleTrigger, About<v1::UnscheduleTriggerRequest>(call)).status();
    case Kind::kDelete:
      return Change(&Client::DeleteJob, About<v1::DeleteJobRequest>(call));
    case Kind::kPause:
      return whole_job
                 ? Change(&Client::PauseJob, About<v1::PauseJobRequest>(call)).status()
                 : Change(&Client::PauseTrigger, About<v1::PauseTriggerRequest>(call)).status();
    case Kind::kResume:
      return whole_job
                 ? Change(&Client::ResumeJob, About<v1::ResumeJobRequest>(call)).status()
                 : Change(&Client::ResumeTrigger, About<v1::ResumeTriggerRequest>(call)).status();
    case Kind::kRun: {
      auto request = About<v1::TriggerJobRequest>(call);
      request.mutable_data()->insert(behaviour.begin(), behaviour.end());
      const auto answer = Change(&Client::TriggerJob, request);
      if (answer.ok()) call.fire_id = answer->fire_id();
      return answer.status();
    }
    case Kind::kCancel:
      break;
  }
  v1::CancelFireRequest request;
  request.set_fire_id(call.fire_id);
  return Change(&Client::CancelFire, request).status();
}

Call Caller::Make(Call call, const Behaviour& behaviour) {
  call.sent = Now();
  call.status = Dispatch(call, behaviour);
  call.answered = Now();
  notebook_.Add(call);
  return call;
}

void Caller::MakeBatch(std::vector<Call> calls) {
  v1::BatchScheduleJobsRequest batch;
  for (const Call& call : calls) *batch.add_requests() = DefinitionFor(call, {});
  if (calls.back().kind == Kind::kMalformed) {
    // A node finds this out only after it has planned the others.
    *batch.mutable_requests()->rbegin()->mutable_triggers(0) =
        test::At(absl::UnixEpoch() + absl::Hours(1));
  }
  const absl::Time sent = Now();
  const auto answer = Change(&Client::BatchScheduleJobs, batch);
  const absl::Time answered = Now();
  int index = 0;
  for (Call& call : calls) {
    call.sent = sent;
    call.answered = answered;
    call.status = answer.status();
    if (answer.ok()) call.change = answer->responses().at(index++).change();
    notebook_.Add(std::move(call));
  }
}

template <typename Request, typename Answer, typename Visit>
void Caller::ForEachPage(Answer (Client::*method)(Request) const, Request request, Visit visit) {
  request.set_page_size(1000);
  do {
    const Answer page = Send(method, request);
    if (!page.ok()) {
      throw std::runtime_error(
          absl::StrCat(request.GetTypeName(), " got ", page.status().ToString()));
    }
    visit(*page);
    request.set_page_token(page->next_page_token());
  } while (!request.page_token().empty());
}

std::vector<Record> Caller::History(const std::string& job, v1::FireState state) {
  v1::ListFiredRequest request;
  request.set_job_name(job);
  request.set_state(state);
  std::vector<Record> records;
  ForEachPage(&Client::ListFired, request, [&](const v1::ListFiredResponse& page) {
    for (const v1::FireRecord& message : page.fires()) records.push_back(RecordFrom(message));
  });
  return records;
}

std::vector<v1::Trigger> Caller::Triggers() {
  std::vector<v1::Trigger> triggers;
  ForEachPage(&Client::ListTriggers, v1::ListTriggersRequest(),
              [&](const v1::ListTriggersResponse& page) {
                triggers.insert(triggers.end(), page.triggers().begin(), page.triggers().end());
              });
  return triggers;
}

}  // namespace detent::chaos
