#include "tests/support/raw_worker.h"

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <thread>

#include "detent/v1/dispatch.grpc.pb.h"
#include "tests/support/channel.h"
#include "tests/support/eventually.h"
#include "tests/support/requests.h"

namespace detent::test {

class RawWorker::Stream {
 public:
  // What has come, and how much of it the test has taken.
  struct Inbox {
    v1::WorkResponse all;
    std::optional<absl::Status> end;
    int fires_taken = 0;
    int receipts_taken = 0;
    int stops_taken = 0;
  };

  Stream(const std::string& address, const v1::WorkRequest& first, Results results,
         const std::string& token)
      : call_(v1::Dispatch::NewStub(OpenChannel(address))->Work(WithToken(context_, token))) {
    Write(first);
    reader_ = std::jthread(&Stream::Read, this, results);
    heart_ = std::jthread([this](const std::stop_token& stop) { Beat(stop); });
  }
  ~Stream() { Drop(); }

  void Write(const v1::WorkRequest& request) {
    const std::scoped_lock lock(write_mutex_);
    if (writable_) call_->Write(request);
  }

  void Close() {
    const std::scoped_lock lock(write_mutex_);
    if (std::exchange(writable_, false)) call_->WritesDone();
  }

  void Drop() { context_.TryCancel(); }
  void StopHeartbeats() { heart_.request_stop(); }

  template <typename Reader>
  auto Look(Reader reader) {
    const std::scoped_lock lock(mutex_);
    return reader(inbox_);
  }

  // Waits until `take` returns true.
  void Take(const std::string& what, const std::function<bool(Inbox&)>& take) {
    std::unique_lock lock(mutex_);
    bool taken = false;
    arrived_.wait_for(lock, absl::ToChronoSeconds(kPatience), [&] {
      taken = take(inbox_);
      return taken || inbox_.end;
    });
    if (taken) return;
    throw std::runtime_error(
        "waited in vain for " + what +
        (inbox_.end ? "; the stream ended with " + inbox_.end->ToString() : ""));
  }

  // Takes the next item of one of the response's lists.
  template <typename Item>
  Item Next(const google::protobuf::RepeatedPtrField<Item>& (v1::WorkResponse::*list)() const,
            int Inbox::* taken) {
    Item item;
    Take(std::string(item.GetTypeName()), [&](Inbox& inbox) {
      if (inbox.*taken == (inbox.all.*list)().size()) return false;
      item = (inbox.all.*list)()[(inbox.*taken)++];
      return true;
    });
    return item;
  }

 private:
  void Read(Results results) {
    for (v1::WorkResponse response; call_->Read(&response);) {
      Look([&](Inbox& inbox) { inbox.all.MergeFrom(response); });
      arrived_.notify_all();
      if (results == Results::kByHand || response.fires().empty()) continue;
      v1::WorkRequest request;
      for (const v1::Fire& fire : response.fires()) *request.add_results() = ResultOf(fire);
      Write(request);
    }
    const std::scoped_lock lock(write_mutex_);
    writable_ = false;
    const absl::Status status = ToStatus(call_->Finish());
    Look([&](Inbox& inbox) { inbox.end = status; });
    arrived_.notify_all();
  }

  void Beat(const std::stop_token& stop) {
    constexpr std::chrono::milliseconds kInterval(500);
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any pause;
    while (!pause.wait_for(lock, stop, kInterval, [&] { return stop.stop_requested(); })) Write({});
  }

  grpc::ClientContext context_;
  std::unique_ptr<grpc::ClientReaderWriter<v1::WorkRequest, v1::WorkResponse>> call_;
  std::mutex write_mutex_;
  bool writable_ = true;  // Guarded by write_mutex_.
  std::mutex mutex_;
  std::condition_variable arrived_;
  Inbox inbox_;  // Guarded by mutex_.
  std::jthread reader_;
  std::jthread heart_;
};

RawWorker::RawWorker(const std::string& address, const v1::WorkRequest& first, Results results,
                     const std::string& token)
    : stream_(std::make_unique<Stream>(address, first, results, token)) {}

RawWorker::~RawWorker() = default;

void RawWorker::Send(const v1::WorkRequest& request) { stream_->Write(request); }

void RawWorker::Send(const v1::Result& result) {
  v1::WorkRequest request;
  *request.add_results() = result;
  Send(request);
}

void RawWorker::Finish(const v1::Fire& fire, v1::Outcome outcome) { Send(ResultOf(fire, outcome)); }
void RawWorker::StopHeartbeats() { stream_->StopHeartbeats(); }
void RawWorker::Close() { stream_->Close(); }
void RawWorker::Drop() { stream_->Drop(); }

v1::Fire RawWorker::NextFire() {
  return stream_->Next<v1::Fire>(&v1::WorkResponse::fires, &Stream::Inbox::fires_taken);
}

std::vector<v1::Fire> RawWorker::NextFires(size_t count) {
  std::vector<v1::Fire> fires;
  while (fires.size() < count) fires.push_back(NextFire());
  return fires;
}

v1::Receipt RawWorker::NextReceipt() {
  return stream_->Next<v1::Receipt>(&v1::WorkResponse::receipts, &Stream::Inbox::receipts_taken);
}

v1::Stop RawWorker::NextStop() {
  return stream_->Next<v1::Stop>(&v1::WorkResponse::stops, &Stream::Inbox::stops_taken);
}

v1::Welcome RawWorker::AwaitWelcome() {
  stream_->Take("a welcome", [](const Stream::Inbox& inbox) { return inbox.all.has_welcome(); });
  return received().welcome();
}

absl::Status RawWorker::AwaitEnd() {
  absl::Status status;
  stream_->Take("the stream to end", [&](const Stream::Inbox& inbox) {
    status = inbox.end.value_or(status);
    return inbox.end.has_value();
  });
  return status;
}

v1::WorkResponse RawWorker::received() const {
  return stream_->Look([](const Stream::Inbox& inbox) { return inbox.all; });
}

size_t RawWorker::fire_count() const {
  return stream_->Look([](const Stream::Inbox& inbox) { return inbox.all.fires_size(); });
}

bool RawWorker::ended() const {
  return stream_->Look([](const Stream::Inbox& inbox) { return inbox.end.has_value(); });
}

}  // namespace detent::test
