#include "server/api/api.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "server/api/access.h"
#include "server/api/apply.h"
#include "server/api/backfill.h"
#include "server/api/cluster.h"
#include "server/api/explain.h"
#include "server/api/overview.h"
#include "server/api/queries.h"
#include "server/api/validation.h"
#include "server/turn/calls.h"

namespace detent::server {
namespace {

namespace pb = google::protobuf;

// About how many rows a call writes, so that a turn does not take on too many large ones.
template <typename Request>
size_t RowsIn(const Request& request) {
  constexpr size_t kUnbatchedCall = 20;
  if constexpr (requires { request.requests(); }) {
    size_t rows = kUnbatchedCall;
    for (const auto& one : request.requests()) rows += RowsIn(one);
    return rows;
  } else if constexpr (requires { request.triggers(); }) {
    return std::max(request.triggers_size(), 1);
  } else {
    return kUnbatchedCall;
  }
}

}  // namespace

const pb::ServiceDescriptor& Api::Service() {
  return *v1::ScheduleJobRequest::descriptor()->file()->service(0);
}

Api::Request Api::NewRequest(const pb::MethodDescriptor& method) {
  return Request(pb::MessageFactory::generated_factory()->GetPrototype(method.input_type())->New());
}

template <typename TypedRequest>
void Api::Handle(Admitted admitted) {
  const auto request = std::static_pointer_cast<TypedRequest>(admitted.request);
  if (const absl::Status validity = Validate(*request); !validity.ok()) {
    admitted.reply(validity);
    return;
  }
  if constexpr (requires { request->request_id(); }) {
    server::Call call{.key = MakeRequestKey(*request, request->request_id()),
                      .rows = RowsIn(*request),
                      .bytes = admitted.bytes,
                      .deadline = admitted.deadline,
                      .reply = std::move(admitted.reply)};
    if constexpr (std::is_same_v<TypedRequest, v1::ScheduleJobRequest>) {
      call.schedule = request;
    } else {
      call.apply = [request](Turn& turn) { return Serialize(Apply(turn, *request)); };
    }
    node_.engine().Submit(request->namespace_(), std::move(call));
  } else {
    node_.readers().Submit(
        {.ns = request->namespace_(),
         .read = [request](store::Namespace& db) { return Serialize(Read(db, *request)); },
         .deadline = admitted.deadline,
         .reply = std::move(admitted.reply)});
  }
}

template <typename... Requests>
void Api::Register() {
  const std::map<const pb::Descriptor*, Handler> by_request = {
      {Requests::descriptor(), [] {
         if constexpr (
             requires(Requests& r, store::Namespace& db) { Read(db, r); } ||
             requires(Requests& r, Turn& turn) { Apply(turn, r); } ||
             std::is_same_v<Requests, v1::ScheduleJobRequest>) {
           return &Api::Handle<Requests>;
         } else {
           return Handler();
         }
       }()}...};
  // A method that is missing from the list throws here, at every start.
  for (int i = 0; i < Service().method_count(); ++i) {
    handlers_.push_back(by_request.at(Service().method(i)->input_type()));
  }
}

Api::Api(Node& node) : node_(node) {
  Register<v1::ScheduleJobRequest, v1::BatchScheduleJobsRequest, v1::AddJobRequest,
           v1::GetJobRequest, v1::ListJobsRequest, v1::DeleteJobRequest, v1::TriggerJobRequest,
           v1::AddTriggerRequest, v1::GetTriggerRequest, v1::ListTriggersRequest,
           v1::RescheduleTriggerRequest, v1::UnscheduleTriggerRequest, v1::ResetTriggerRequest,
           v1::PauseTriggerRequest, v1::ResumeTriggerRequest, v1::PauseJobRequest,
           v1::ResumeJobRequest, v1::PauseGroupRequest, v1::ResumeGroupRequest,
           v1::PauseNamespaceRequest, v1::ResumeNamespaceRequest, v1::ListPausesRequest,
           v1::PreviewScheduleRequest, v1::ListFiredRequest, v1::WatchFiredRequest,
           v1::CancelFireRequest, v1::RetryFireRequest, v1::PutCalendarRequest,
           v1::GetCalendarRequest, v1::ListCalendarsRequest, v1::DeleteCalendarRequest,
           v1::PutJobListenerRequest, v1::ListJobListenersRequest, v1::DeleteJobListenerRequest,
           v1::ExplainRequest, v1::ListUpcomingRequest, v1::BackfillRequest, v1::GetBackfillRequest,
           v1::ListBackfillsRequest, v1::CancelBackfillRequest, v1::ApplyRequest,
           v1::ListWorkersRequest, v1::ListNodesRequest, v1::GetOverviewRequest,
           v1::ListNamespacesRequest, v1::GetCallerRequest, v1::ListAuditRecordsRequest,
           v1::ListJobSummariesRequest, v1::GetTimelineRequest>();
}

void Api::Call(const pb::MethodDescriptor& method, Request request, Clock::duration patience,
               Reply reply) {
  if (handlers_.at(method.index()) == nullptr) {
    reply(absl::UnimplementedError("this method is not built yet"));
    return;
  }
  const size_t bytes = request->ByteSizeLong();
  const size_t calls_before = waiting_calls_++;
  const size_t bytes_before = waiting_bytes_.fetch_add(bytes);
  Reply release_and_reply = [this, bytes, reply = std::move(reply)](Answer answer) {
    --waiting_calls_;
    waiting_bytes_ -= bytes;
    reply(std::move(answer));
  };
  if (calls_before >= kMaxQueuedCalls || bytes_before + bytes > kMaxQueuedBytes) {
    release_and_reply(
        absl::ResourceExhaustedError("the node has too many calls waiting; try again later"));
    return;
  }
  (this->*handlers_.at(method.index()))(
      {.request = std::move(request),
       .bytes = bytes,
       .deadline = Clock::now() + std::min<Clock::duration>(patience, kMaxQueueWait),
       .reply = std::move(release_and_reply)});
}

}  // namespace detent::server
