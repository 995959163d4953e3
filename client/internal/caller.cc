#include "client/internal/caller.h"

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "client/internal/channel.h"
#include "client/internal/wait.h"

namespace detent::internal {
namespace {

// A node that shuts down or dies in the middle of a call shows as any of the last four.
bool IsWorthRetrying(const absl::Status& status) {
  if (absl::IsResourceExhausted(status)) return absl::EndsWith(status.message(), "try again later");
  return absl::IsUnavailable(status) || absl::IsDeadlineExceeded(status) ||
         absl::IsCancelled(status) || absl::IsUnknown(status);
}

gpr_timespec DeadlineIn(Clock::duration span) {
  return gpr_time_add(gpr_now(GPR_CLOCK_MONOTONIC),
                      gpr_time_from_nanos(std::chrono::nanoseconds(span).count(), GPR_TIMESPAN));
}

}  // namespace

struct Caller::Node {
  explicit Node(const Link& link) : channel(link.channel), stub(channel) {}

  std::shared_ptr<grpc::Channel> channel;
  Stub stub;
};

Caller::Caller(Servers servers, std::shared_ptr<Identity> identity, const ClientOptions& options)
    : options_(options),
      identity_(std::move(identity)),
      namespace_(NamespaceOrDefault(options.namespace_name)),
      server_names_(servers.ToString()),
      servers_(std::move(servers)) {}

// The time comes first, so that new ids lie together in the database's index.
std::string Caller::NewRequestId() {
  thread_local absl::BitGen random;
  return absl::StrCat(absl::Hex(absl::ToUnixMillis(absl::Now()), absl::kZeroPad12),
                      absl::Hex(absl::Uniform<uint16_t>(random), absl::kZeroPad4),
                      absl::Hex(absl::Uniform<uint64_t>(random), absl::kZeroPad16));
}

void Caller::FillNamespaces(v1::BatchScheduleJobsRequest& batch) const {
  if (batch.namespace_().empty() && !batch.requests().empty()) {
    batch.set_namespace_(batch.requests(0).namespace_());
  }
  if (batch.namespace_().empty()) batch.set_namespace_(namespace_);
  for (v1::ScheduleJobRequest& member : *batch.mutable_requests()) {
    if (member.namespace_().empty()) member.set_namespace_(batch.namespace_());
  }
}

absl::Status Caller::Watch(v1::WatchFiredRequest& request,
                           const std::function<bool(const v1::WatchFiredResponse&)>& on_response,
                           const std::stop_token& stop) {
  if (request.namespace_().empty()) request.set_namespace_(namespace_);
  bool wanted = true;
  // A frozen node looks like a quiet one. So each stream ends at the deadline of a try, and the
  // first message of the next shows that the node is alive.
  const Try read_one_stream = [&](Stub& stub, grpc::ClientContext& context) {
    const std::stop_callback cancel(stop, [&context] { context.TryCancel(); });
    const auto reader = stub.WatchFired(&context, request);
    bool answered = false;
    for (v1::WatchFiredResponse response; wanted && reader->Read(&response);) {
      answered = true;
      request.set_cursor(response.cursor());
      wanted = on_response(response);
    }
    if (!wanted) context.TryCancel();
    const grpc::Status status = reader->Finish();
    const bool go_on = answered && IsWorthRetrying(FromGrpc(status));
    return go_on || !wanted ? grpc::Status::OK : status;
  };
  // Keeps a node that ends each stream at once from being called in a tight loop.
  constexpr std::chrono::milliseconds kPause(10);
  absl::Status status;
  do {
    status = Retry(read_one_stream, stop);
  } while (status.ok() && wanted && Sleep(kPause, stop));
  return status;
}

absl::Status Caller::Retry(const Try& try_once, const std::stop_token& stop) {
  const Clock::time_point start = Clock::now();
  const Clock::time_point deadline = start + ToChrono(options_.deadline);
  Clock::duration try_deadline = ToChrono(options_.try_deadline);
  Backoff backoff;
  size_t refusals_in_a_row = 0;
  absl::Status failure;
  const std::string traceparent = Traceparent();
  do {
    const absl::StatusOr<std::shared_ptr<Node>> node = CurrentNode();
    absl::Status status = node.status();
    if (absl::IsFailedPrecondition(status)) return status;
    bool connected = false;
    if (node.ok()) {
      grpc::ClientContext context;
      context.set_deadline(DeadlineIn(std::min(try_deadline, deadline - Clock::now())));
      AddToken(*identity_, context);
      if (!traceparent.empty()) context.AddMetadata("traceparent", traceparent);
      status = FromGrpc(try_once((*node)->stub, context));
      if (stop.stop_requested()) return absl::OkStatus();
      if (!IsWorthRetrying(status)) {
        ever_reached_ = true;
        return status;
      }
      connected = (*node)->channel->GetState(false) == GRPC_CHANNEL_READY;
      Abandon(*node);
    }
    if (connected) ever_reached_ = true;
    const bool timed_out = absl::IsDeadlineExceeded(status);
    if (timed_out) try_deadline *= 2;
    // A try that the deadline cut short says less than the one before it.
    if (failure.ok() || !timed_out) failure = status;

    refusals_in_a_row = timed_out ? 0 : refusals_in_a_row + 1;
    if (!ever_reached_ && refusals_in_a_row >= RoundLength() &&
        Clock::now() - start >= ToChrono(options_.first_contact_deadline)) {
      return absl::UnavailableError(absl::StrCat("cannot reach a node at ", server_names_, "; ",
                                                 identity_->Advice(), " (", failure.message(),
                                                 ")"));
    }
    if (!Sleep(std::min(backoff.Next(), deadline - Clock::now()), stop)) return absl::OkStatus();
  } while (Clock::now() < deadline);
  return OutOfTime(failure);
}

std::string Caller::Traceparent() const {
  const std::string header = options_.traceparent ? options_.traceparent() : "";
  // gRPC would end the program at anything else.
  return std::ranges::all_of(header, absl::ascii_isgraph) ? header : "";
}

absl::Status Caller::OutOfTime(const absl::Status& failure) const {
  const bool tells_more = absl::IsDeadlineExceeded(failure) || absl::IsResourceExhausted(failure);
  return {tells_more ? failure.code() : absl::StatusCode::kUnavailable,
          absl::StrCat("no node at ", server_names_, " served the call within ",
                       absl::FormatDuration(options_.deadline), " (", failure.message(), ")")};
}

absl::StatusOr<std::shared_ptr<Caller::Node>> Caller::CurrentNode() {
  const std::scoped_lock lock(mutex_);
  if (current_ == nullptr) {
    const absl::StatusOr<Link> link = OpenLink(servers_, *identity_);
    if (!link.ok()) return link.status();
    current_ = std::make_shared<Node>(*link);
  }
  return current_;
}

void Caller::Abandon(const std::shared_ptr<Node>& node) {
  const std::scoped_lock lock(mutex_);
  // Calls that fail together move on by one node, not by one each.
  if (current_ == node) current_ = nullptr;
}

size_t Caller::RoundLength() {
  const std::scoped_lock lock(mutex_);
  return servers_.RoundLength();
}

}  // namespace detent::internal
