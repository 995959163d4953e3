#include "tests/support/api.h"

#include <google/protobuf/empty.pb.h>
#include <google/protobuf/wrappers.pb.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/impl/codegen/proto_utils.h>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "tests/support/channel.h"

namespace detent::test {
namespace {

using google::protobuf::Message;

const google::protobuf::MethodDescriptor& MethodTaking(const Message& request) {
  const auto* service =
      v1::ScheduleJobRequest::descriptor()->file()->FindServiceByName("Scheduler");
  for (int i = 0; i < service->method_count(); ++i) {
    const auto& method = *service->method(i);
    if (method.input_type() == request.GetDescriptor() && !method.server_streaming()) return method;
  }
  throw std::runtime_error(absl::StrCat("no unary method takes ", request.GetTypeName()));
}

}  // namespace

Api::Api(const std::string& address, absl::Duration deadline)
    : channel_(OpenChannel(address)), deadline_(deadline) {}

Api Api::As(std::string token) const {
  Api copy = *this;
  copy.token_ = std::move(token);
  return copy;
}

absl::Status Api::Call(const Message& request) const { return Invoke(request, nullptr); }

void Api::Must(const Message& request) const { Check(request, Call(request)); }

std::vector<v1::FireRecord> Api::History(v1::ListFiredRequest filter) const {
  if (filter.page_size() == 0) filter.set_page_size(1000);
  std::vector<v1::FireRecord> records;
  do {
    const auto page = Must<v1::ListFiredResponse>(filter);
    records.insert(records.end(), page.fires().begin(), page.fires().end());
    filter.set_page_token(page.next_page_token());
  } while (!filter.page_token().empty());
  return records;
}

std::vector<v1::FireRecord> Api::AwaitHistory(size_t count, v1::FireState state,
                                              v1::ListFiredRequest filter) const {
  filter.set_state(state);
  std::vector<v1::FireRecord> records;
  Await(absl::StrCat(count, " records of ", filter.ShortDebugString()), [&] {
    records = History(filter);
    return records.size() >= count;
  });
  return records;
}

bool Api::IsServing(const std::string& service) const {
  // On the wire, the health messages are one string and one enum, each in field 1.
  constexpr int kServing = 1;
  google::protobuf::StringValue request;
  request.set_value(service);
  google::protobuf::Int32Value response;
  return Invoke("/grpc.health.v1.Health/Check", request, response).ok() &&
         response.value() == kServing;
}

void Api::Check(const Message& request, const absl::Status& status) {
  if (status.ok()) return;
  throw std::runtime_error(absl::StrCat(request.GetTypeName(), " {",
                                        request.ShortDebugString().substr(0, 500), "} got ",
                                        status.ToString()));
}

absl::Status Api::Invoke(const Message& request, Message* response) const {
  const auto& method = MethodTaking(request);
  if (response != nullptr && response->GetDescriptor() != method.output_type()) {
    throw std::runtime_error(
        absl::StrCat(method.name(), " returns ", method.output_type()->name()));
  }
  google::protobuf::Empty ignored;
  return Invoke(absl::StrCat("/detent.v1.Scheduler/", method.name()), request,
                response == nullptr ? ignored : *response);
}

absl::Status Api::Invoke(const std::string& path, const Message& request, Message& response) const {
  grpc::ClientContext context;
  context.set_deadline(absl::ToChronoTime(absl::Now() + deadline_));
  WithToken(context, token_);
  grpc::CompletionQueue queue;
  const auto call = grpc::TemplatedGenericStub<Message, Message>(channel_).PrepareUnaryCall(
      &context, path, request, &queue);
  call->StartCall();
  grpc::Status status;
  call->Finish(&response, &status, &status);
  void* tag = nullptr;
  bool ok = false;
  queue.Next(&tag, &ok);
  return ToStatus(status);
}

}  // namespace detent::test
