#include "tests/api/watcher.h"

#include <stdexcept>

#include "absl/time/clock.h"
#include "detent/v1/scheduler.grpc.pb.h"
#include "tests/support/channel.h"
#include "tests/support/eventually.h"
#include "tests/support/requests.h"

namespace detent::test {

struct Watcher::Stream {
  grpc::ClientContext context;
  std::unique_ptr<grpc::ClientReader<v1::WatchFiredResponse>> reader;
};

Watcher::Watcher(const std::string& address, const std::string& request)
    : stream_(std::make_unique<Stream>()) {
  stream_->context.set_deadline(absl::ToChronoTime(absl::Now() + 2 * kPatience));
  stream_->reader = v1::Scheduler::NewStub(OpenChannel(address))
                        ->WatchFired(&stream_->context, Proto<v1::WatchFiredRequest>(request));
  Read();
}

Watcher::~Watcher() { stream_->context.TryCancel(); }

std::vector<v1::Event> Watcher::Next(size_t count) {
  std::vector<v1::Event> events;
  while (events.size() < count) {
    if (taken_ < message_.events_size()) {
      events.push_back(message_.events(taken_++));
    } else if (!status_.ok() || !Read()) {
      throw std::runtime_error("after " + std::to_string(events.size()) +
                               " events the watch ended with " + status_.ToString());
    }
  }
  return events;
}

bool Watcher::Read() {
  v1::WatchFiredResponse next;
  if (!stream_->reader->Read(&next)) {
    status_ = ToStatus(stream_->reader->Finish());
    return false;
  }
  message_.Swap(&next);
  taken_ = 0;
  return true;
}

}  // namespace detent::test
