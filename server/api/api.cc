#include "server/api/api.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "server/api/queries.h"
#include "server/api/requests.h"
#include "server/api/wire.h"
#include "server/metrics/traceparent.h"
#include "server/status_macros.h"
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
  } else if constexpr (std::is_same_v<Request, v1::ApplyRequest>) {
    return kUnbatchedCall * (1 + request.calendars_size() + request.listeners_size()) +
           request.jobs_size();
  } else {
    return kUnbatchedCall;
  }
}

// Even a small manifest may prune thousands.
template <typename Request>
bool IsDraftable(size_t rows) {
  constexpr size_t kMostRowsUnderLock = 3000;
  return std::is_same_v<Request, v1::ApplyRequest> || rows > kMostRowsUnderLock;
}

// A query that shows several namespaces takes the caller, to leave out what it may not read.
template <typename Request>
concept NarrowedQuery = requires(store::Namespace& db, const Request& request,
                                 const Caller& caller) { Read(db, request, caller); };

template <typename Request>
Answer ReadAs(const Caller& caller, store::Namespace& db, const Request& request) {
  if constexpr (NarrowedQuery<Request>) {
    return Serialize(Read(db, request, caller));
  } else {
    return Serialize(Read(db, request));
  }
}

}  // namespace

const pb::ServiceDescriptor& Api::Service() {
  return *v1::ScheduleJobRequest::descriptor()->file()->service(0);
}

template <typename Request>
void Api::Handle(Admitted admitted) {
  const auto request = std::make_shared<Request>();
  Context& context = admitted.context;
  absl::Status status = ParseWire(admitted.request, *request);
  if (status.ok()) {
    const absl::Status validity = Validate(*request);
    // Only now is the namespace known, since a batch may take that of its members.
    status = context.pass.CheckNamespace(request->namespace_());
    status.Update(validity);
  }
  if (!status.ok()) {
    admitted.reply(status);
    return;
  }
  if constexpr (requires { request->request_id(); }) {
    server::Call call{.key = MakeRequestKey(*request, request->request_id()),
                      .rows = RowsIn(*request),
                      .bytes = admitted.request.size(),
                      .deadline = admitted.deadline,
                      .reply = std::move(admitted.reply)};
    call.draftable = IsDraftable<Request>(call.rows);
    call.traceparent = ParseTraceparent(context.traceparent);
    Author author{.name = context.pass.caller()->name, .peer = std::move(context.peer)};
    if constexpr (std::is_same_v<Request, v1::ScheduleJobRequest>) {
      call.schedule = request;
      call.author = std::move(author);
    } else {
      call.apply = [request, author = std::move(author)](Turn& turn) {
        const auto response = Apply(turn, *request);
        if (response.ok()) turn.audit.Record(author, *request, *response);
        return Serialize(response);
      };
    }
    node_.engine().Submit(request->namespace_(), std::move(call));
  } else {
    node_.readers().Submit(
        {.ns = request->namespace_(),
         .read = [request, caller = context.pass.caller()](
                     store::Namespace& db) { return ReadAs(*caller, db, *request); },
         .deadline = admitted.deadline,
         .reply = std::move(admitted.reply)});
  }
}

template <typename... Requests>
void Api::Register(RequestList<Requests...> /*all*/) {
  const std::map<const pb::Descriptor*, Handler> by_request = {
      {Requests::descriptor(), &Api::Handle<Requests>}...};
  // A method that is missing from the list throws here, at every start.
  for (int i = 0; i < Service().method_count(); ++i) {
    handlers_.push_back(by_request.at(Service().method(i)->input_type()));
  }
}

Api::Api(Node& node, size_t max_queued_bytes) : node_(node), queued_bytes_(max_queued_bytes) {
  Register(AllRequests());
}

absl::StatusOr<size_t> Api::Admit(const pb::MethodDescriptor& method, std::string_view request) {
  ASSIGN_OR_RETURN(const size_t weight,
                   Weigh(*method.input_type(), request, queued_bytes_.limit()));
  const size_t share = std::min(weight + kCallOverheadBytes, queued_bytes_.limit());
  if (!queued_bytes_.Take(share)) return Overloaded("calls waiting");
  return share;
}

void Api::Call(const pb::MethodDescriptor& method, Context context, std::string_view request,
               Reply reply) {
  const Clock::time_point began = Clock::now();
  const absl::StatusOr<size_t> share = Admit(method, request);
  if (!share.ok()) {
    CountRefusal(method, share.status());
    reply(share.status());
    return;
  }
  const Clock::time_point deadline =
      began + std::min<Clock::duration>(context.patience, kMaxQueueWait);
  (this->*handlers_.at(method.index()))(
      {.context = std::move(context),
       .request = request,
       .deadline = deadline,
       .reply = [this, &method, began, share = *share, reply = std::move(reply)](Answer answer) {
         queued_bytes_.Return(share);
         node_.metrics().CountCall(method, answer.status().code(), began);
         reply(std::move(answer));
       }});
}

void Api::CountRefusal(const pb::MethodDescriptor& method, const absl::Status& status) {
  node_.metrics().CountCall(method, status.code(), Clock::now());
}

}  // namespace detent::server
