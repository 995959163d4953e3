#include "tests/api/api_fixture.h"

#include <google/protobuf/util/message_differencer.h>

#include <stdexcept>

#include "absl/strings/substitute.h"

namespace detent::test {
namespace {

template <typename Request>
Request Named(const std::string& name, const std::string& group) {
  Request request;
  request.set_name(name);
  request.set_group(group);
  return request;
}

}  // namespace

bool Has::MatchAndExplain(const Message& actual, std::ostream* explanation) const {
  using google::protobuf::util::MessageDifferencer;
  const std::unique_ptr<Message> expected(actual.New());
  ParseTextProto(text_, *expected);
  std::string differences;
  bool same = false;
  {
    MessageDifferencer differencer;
    differencer.set_scope(MessageDifferencer::PARTIAL);
    differencer.ReportDifferencesToString(&differences);
    same = differencer.Compare(*expected, actual);
  }
  if (explanation != nullptr) *explanation << differences;
  return same;
}

Has IsAttempt(int attempt, v1::FireState state) {
  return Has(StrCat("attempt: ", attempt, " state: ", v1::FireState_Name(state)));
}

Has IsRun(v1::FireState state, absl::Time first, absl::Time last, int64_t count) {
  return Has(absl::Substitute("state: $0 scheduled_time $1 last_scheduled_time $2 count: $3",
                              v1::FireState_Name(state), Stamp(first), Stamp(last), count));
}

std::string Stamp(absl::Time time) {
  const google::protobuf::Timestamp stamp = ToProto(time);
  return StrCat("{ seconds: ", stamp.seconds(), " nanos: ", stamp.nanos(), " }");
}

const google::protobuf::ServiceDescriptor& SchedulerService() {
  return *v1::ScheduleJobRequest::descriptor()->file()->FindServiceByName("Scheduler");
}

std::unique_ptr<Message> RequestFor(const std::string& method, const std::string& text) {
  const auto* found = SchedulerService().FindMethodByName(method);
  if (found == nullptr) throw std::runtime_error("there is no method " + method);
  std::unique_ptr<Message> request(google::protobuf::MessageFactory::generated_factory()
                                       ->GetPrototype(found->input_type())
                                       ->New());
  ParseTextProto(text, *request);
  return request;
}

v1::ScheduleJobRequest ScheduleMany(const std::string& name, const v1::Trigger& model, int count) {
  v1::ScheduleJobRequest request = Schedule(name, model);
  request.clear_triggers();
  for (int i = 0; i < count; ++i) {
    v1::Trigger& trigger = *request.add_triggers() = model;
    trigger.set_name(StrCat(name, "-", i));
  }
  return request;
}

Times Series(absl::Time first, absl::Duration step, int count) {
  Times times;
  for (int i = 0; i < count; ++i) times.push_back(first + i * step);
  return times;
}

v1::Receipt Report(RawWorker& worker, const v1::Result& result) {
  worker.Send(result);
  while (true) {
    v1::Receipt receipt = worker.NextReceipt();
    if (receipt.fire_id() == result.fire_id() && receipt.attempt() == result.attempt()) {
      return receipt;
    }
  }
}

v1::Receipt Succeed(RawWorker& worker, const v1::Fire& fire, const std::string& more) {
  return Report(worker, With(ResultOf(fire), more));
}

v1::Receipt Fail(RawWorker& worker, const v1::Fire& fire, const std::string& more) {
  return Report(worker, With(ResultOf(fire, v1::OUTCOME_FAILED), more));
}

absl::Status ApiTest::Try(const std::string& method, const std::string& request) {
  return api().Call(*RequestFor(method, request));
}

void ApiTest::Do(const std::string& method, const std::string& request) {
  api().Must(*RequestFor(method, request));
}

v1::ScheduleJobResponse ApiTest::Put(const v1::ScheduleJobRequest& request) {
  return api().Must<v1::ScheduleJobResponse>(request);
}

void ApiTest::AddJob(const std::string& name, const std::string& more) {
  Do("AddJob",
     absl::Substitute("job { name: '$0' handler: '$1' durable: true $2 }", name, kHandler, more));
}

v1::FireRecord ApiTest::TriggerJob(const std::string& name) {
  return api().Must<v1::FireRecord>(Named<v1::TriggerJobRequest>(name, ""));
}

v1::Job ApiTest::GetJob(const std::string& name, const std::string& group) {
  return api().Must<v1::Job>(Named<v1::GetJobRequest>(name, group));
}

v1::Trigger ApiTest::GetTrigger(const std::string& name, const std::string& group) {
  return api().Must<v1::Trigger>(Named<v1::GetTriggerRequest>(name, group));
}

absl::Time ApiTest::NextTime(const std::string& trigger, const std::string& group) {
  return FromProto(GetTrigger(trigger, group).next_fire_time());
}

Records ApiTest::History(const std::string& job, v1::FireState state) {
  v1::ListFiredRequest filter;
  filter.set_job_name(job);
  filter.set_state(state);
  return api().History(filter);
}

void ApiTest::AwaitSweep(const std::string& job) {
  Await("job " + job + " to be swept",
        [&] { return absl::IsNotFound(api().Call(Named<v1::GetJobRequest>(job, ""))); });
}

RawWorker& ApiTest::Worker(int slots, size_t node_index, const std::string& handler) {
  return Enrol(node_index, Hello(slots, {handler}), RawWorker::Results::kByHand);
}

RawWorker& ApiTest::EagerWorker(size_t node_index, const std::string& handler) {
  return Enrol(node_index, Hello(500, {handler}), RawWorker::Results::kSucceedAtOnce);
}

RawWorker& ApiTest::Enrol(size_t node_index, v1::WorkRequest hello, RawWorker::Results results) {
  *hello.mutable_hello()->mutable_lease() = ToProto(kPatience);
  return Register(NodeAt(node_index), std::move(hello), results);
}

Node& ApiTest::NodeAt(size_t index) {
  while (nodes().size() <= index) StartNode();
  return nodes()[index];
}

Fires ApiTest::DueFires(RawWorker& worker) {
  AddJob("probe", "group: 'probes'");
  const auto probe = Ask<v1::FireRecord>("TriggerJob", "name: 'probe' group: 'probes'");
  Fires fires;
  while (fires.emplace_back(worker.NextFire()).fire_id() != probe.fire_id()) {
  }
  Succeed(worker, fires.back());
  fires.pop_back();
  return fires;
}

void ApiTest::Rewind(absl::Duration span) {
  sql().Run(absl::Substitute(R"sql(
    BEGIN;
    SELECT FROM qrtz_locks WHERE lock_name = 'TRIGGER_ACCESS' FOR UPDATE;
    UPDATE qrtz_triggers
       SET start_time = start_time - $0, paused_time = paused_time - $0,
           next_fire_time = next_fire_time - $0 * (next_fire_time > 0)::int,
           prev_fire_time = prev_fire_time - $0 * (prev_fire_time > 0)::int,
           end_time = end_time - $0 * (end_time > 0)::int;
    UPDATE qrtz_job_details SET paused_time = paused_time - $0;
    UPDATE qrtz_paused_trigger_grps SET paused_time = paused_time - $0;
    UPDATE qrtz_paused_job_grps SET paused_time = paused_time - $0;
    UPDATE qrtz_past_pauses SET paused_time = paused_time - $0, resumed_time = resumed_time - $0;
    COMMIT)sql",
                             absl::ToInt64Milliseconds(span)));
}

Texts ApiTest::Snapshot() {
  Texts rows;
  for (const char* table :
       {"job_details", "triggers", "simple_triggers", "cron_triggers", "simprop_triggers",
        "calendars", "paused_trigger_grps", "paused_job_grps", "job_listeners", "fired_triggers",
        "fire_history", "backfills", "backfill_times"}) {
    for (const std::string& row :
         sql().Column(StrCat("SELECT t::text FROM qrtz_", table, " t ORDER BY 1"))) {
      rows.push_back(StrCat(table, row));
    }
  }
  return rows;
}

}  // namespace detent::test
