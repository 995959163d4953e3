#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "detent/v1/dispatch.pb.h"

namespace detent::test {

// One Dispatch/Work stream, on a connection of its own, on which the test speaks the protocol by
// hand. It sends heartbeats, and nothing else unless told to. Thread-safe.
class RawWorker {
 public:
  enum class Results : uint8_t { kByHand, kSucceedAtOnce };

  // Sends `first`, which is normally Hello(...).
  RawWorker(const std::string& address, const v1::WorkRequest& first,
            Results results = Results::kByHand, const std::string& token = "");
  ~RawWorker();

  // A message on a stream that has ended is dropped; AwaitEnd() tells why it ended.
  void Send(const v1::WorkRequest& request);
  void Send(const v1::Result& result);
  void Finish(const v1::Fire& fire, v1::Outcome outcome = v1::OUTCOME_SUCCEEDED);

  void StopHeartbeats();
  // Ends our half of the stream in order.
  void Close();
  // Breaks the stream off.
  void Drop();

  // Each waits for the next that no earlier call returned, and throws if the stream ends first.
  v1::Fire NextFire();
  std::vector<v1::Fire> NextFires(size_t count);
  v1::Receipt NextReceipt();
  v1::Stop NextStop();

  v1::Welcome AwaitWelcome();
  absl::Status AwaitEnd();

  // Everything that came so far, merged into one message.
  [[nodiscard]] v1::WorkResponse received() const;
  [[nodiscard]] size_t fire_count() const;
  [[nodiscard]] bool ended() const;

 private:
  class Stream;

  std::unique_ptr<Stream> stream_;
};

}  // namespace detent::test
