#include "client/internal/registration.h"

#include <algorithm>
#include <exception>
#include <utility>
#include <vector>

#include "google/protobuf/util/time_util.h"

namespace detent::internal {
namespace {

using google::protobuf::util::TimeUtil;

google::protobuf::Duration LeaseToProto(absl::Duration span) {
  return TimeUtil::NanosecondsToDuration(std::chrono::nanoseconds(ToChrono(span)).count());
}

Clock::duration LeaseFromProto(const google::protobuf::Duration& span) {
  return std::chrono::milliseconds(TimeUtil::DurationToMilliseconds(span));
}

}  // namespace

Registration::Registration(const WorkerOptions& options, std::function<Clock::time_point()> now)
    : now_(std::move(now)), pool_(static_cast<size_t>(std::max(options.slots, 1)), mutex_) {
  greeting_.set_namespace_(options.namespace_name);
  v1::Hello& hello = *greeting_.mutable_hello();
  hello.set_name(options.name);
  hello.set_slots(options.slots);
  hello.set_resumable(true);
  if (options.lease != absl::ZeroDuration()) *hello.mutable_lease() = LeaseToProto(options.lease);
  if (options.exclusive_lease != absl::ZeroDuration()) {
    *hello.mutable_exclusive_lease() = LeaseToProto(options.exclusive_lease);
  }
}

void Registration::Handle(std::string name, Handler handler) {
  handlers_.insert_or_assign(std::move(name), std::move(handler));
}

v1::WorkRequest Registration::Open() {
  const std::scoped_lock lock(mutex_);
  stream_ = {.open = true, .drain_sent = draining_};
  v1::WorkRequest request = greeting_;
  for (const auto& [name, handler] : handlers_) request.mutable_hello()->add_handlers(name);
  fires_.Resume(*request.mutable_hello());
  request.set_drain(draining_);
  lease_.Restart(now_());
  request.set_sequence(lease_.Send(now_()));
  return request;
}

void Registration::Receive(v1::WorkResponse response) {
  std::vector<ThreadPool::Task> tasks;
  tasks.reserve(static_cast<size_t>(response.fires_size()));
  HeldFires::StopOrders orders;
  Lock lock(mutex_);
  if (response.has_welcome()) Welcome(response.welcome(), orders);
  if (response.renewed_sequence() > 0) lease_.Renew(response.renewed_sequence(), now_());
  for (v1::Fire& fire : *response.mutable_fires()) {
    if (std::shared_ptr<FireContext> context = fires_.Admit(std::move(fire))) {
      tasks.emplace_back([this, context = std::move(context)] { Run(*context); });
    }
  }
  for (const v1::Receipt& receipt : response.receipts()) fires_.Settle(receipt);
  for (const v1::Stop& stop : response.stops()) fires_.Stop(stop, orders);
  if (response.drained()) stream_.drained = true;
  if (response.has_welcome() || !response.stops().empty() || draining_) {
    Publish(lock, orders);
  } else {
    lock.unlock();
  }
  if (!tasks.empty()) pool_.Submit(std::move(tasks));
}

void Registration::Welcome(const v1::Welcome& welcome, HeldFires::StopOrders& orders) {
  if (welcome.worker_id() != worker_id_) {
    // The new leases do not cover what the former registration held.
    fires_.StopEach(HeldFires::Which::kAll, "the worker's lease ran out", orders);
    worker_id_ = welcome.worker_id();
  }
  StopWhatMayNotRun(orders);
  greeting_.mutable_hello()->set_resume_token(welcome.resume_token());
  lease_.Grant(LeaseFromProto(welcome.lease()), LeaseFromProto(welcome.exclusive_lease()), now_());
  stream_.welcomed = true;
  registered_.notify_all();
}

std::optional<v1::WorkRequest> Registration::AwaitRequest() {
  Lock lock(mutex_);
  while (stream_.open) {
    if (!stream_.welcomed) {
      sendable_.wait(lock);
      continue;
    }
    if (stream_.drained && fires_.size() == 0) {
      left_ = true;
      break;
    }
    const Clock::time_point now = now_();
    const bool drain = draining_ && !stream_.drain_sent;
    if (drain || fires_.HasUnsent() || now >= lease_.NextHeartbeat()) {
      v1::WorkRequest request;
      fires_.TakeUnsent(request);
      request.set_drain(drain);
      stream_.drain_sent = draining_;
      request.set_sequence(lease_.Send(now));
      return request;
    }
    sendable_.wait_for(lock, lease_.NextHeartbeat() - now);
  }
  return std::nullopt;
}

void Registration::Close() {
  Lock lock(mutex_);
  stream_ = {};
  Publish(lock, {});
}

void Registration::EnforceLease() {
  HeldFires::StopOrders orders;
  Lock lock(mutex_);
  if (lease_.MayRunExclusive(now_())) return;
  StopWhatMayNotRun(orders);
  Publish(lock, orders);
}

void Registration::Drain() {
  Lock lock(mutex_);
  draining_ = true;
  Publish(lock, {});
}

void Registration::Stop(const std::string& reason) {
  HeldFires::StopOrders orders;
  Lock lock(mutex_);
  draining_ = true;
  if (!stop_reason_) stop_reason_ = reason;
  StopWhatMayNotRun(orders);
  Publish(lock, orders);
}

Registration::State Registration::state() const {
  const std::scoped_lock lock(mutex_);
  return {.worker_id = worker_id_,
          .welcomed = stream_.welcomed,
          .node_silent = stream_.open && lease_.NodeIsSilent(now_()),
          .draining = draining_,
          .left = left_,
          .unfinished = fires_.unfinished(),
          .unreceipted = fires_.size() - fires_.unfinished(),
          .exclusive_lease = lease_.exclusive_term()};
}

bool Registration::WaitUntilRegistered(Clock::duration timeout) const {
  Lock lock(mutex_);
  return registered_.wait_for(lock, timeout, [this] { return !worker_id_.empty(); });
}

void Registration::Run(FireContext& context) {
  Lock lock(mutex_);
  if (!MayRun(context.fire())) {
    HeldFires::StopOrders orders;
    StopWhatMayNotRun(orders);
    Publish(lock, orders);
    return;
  }
  if (!fires_.Start(context.fire())) return;
  lock.unlock();
  v1::Result result = context.TakeResult(CallHandler(context));
  lock.lock();
  fires_.Finish(std::move(result));
  Publish(lock, {});
}

absl::Status Registration::CallHandler(FireContext& context) const {
  const auto handler = handlers_.find(context.fire().handler());
  if (handler == handlers_.end()) {
    return absl::NotFoundError("this worker has no handler " +
                               std::string(context.fire().handler()));
  }
  try {
    return handler->second(context);
  } catch (const std::exception& error) {
    return absl::UnknownError(std::string("the handler threw: ") + error.what());
  } catch (...) {
    return absl::UnknownError("the handler threw something that is not a std::exception");
  }
}

bool Registration::MayRun(const v1::Fire& fire) const {
  return !stop_reason_ && (!fire.exclusive() || lease_.MayRunExclusive(now_()));
}

void Registration::StopWhatMayNotRun(HeldFires::StopOrders& orders) {
  if (fires_.unfinished() == 0) return;
  if (stop_reason_) {
    fires_.StopEach(HeldFires::Which::kAll, *stop_reason_, orders);
  } else if (!lease_.MayRunExclusive(now_())) {
    fires_.StopEach(HeldFires::Which::kExclusive,
                    "the worker is cut off and its exclusive lease is running out", orders);
  }
}

void Registration::Publish(Lock& lock, const HeldFires::StopOrders& orders) {
  lock.unlock();
  sendable_.notify_one();
  for (const auto& [context, reason] : orders) context->RequestStop(reason);
}

}  // namespace detent::internal
