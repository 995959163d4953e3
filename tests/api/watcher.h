#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "detent/v1/scheduler.pb.h"

namespace detent::test {

// One WatchFired stream on a connection of its own. It reads only when asked to, and unlike the
// client library it never reconnects.
class Watcher {
 public:
  // Waits for the first message, or for the refusal. `request` is in text format.
  explicit Watcher(const std::string& address, const std::string& request = "");
  ~Watcher();

  // OK until a read has found the end of the stream.
  [[nodiscard]] const absl::Status& status() const { return status_; }
  // That of the last message read.
  [[nodiscard]] std::string cursor() const { return std::string(message_.cursor()); }

  // Throws if the stream ends first.
  std::vector<v1::Event> Next(size_t count);

 private:
  struct Stream;

  bool Read();

  std::unique_ptr<Stream> stream_;
  absl::Status status_;
  v1::WatchFiredResponse message_;
  int taken_ = 0;  // Of the events in message_.
};

}  // namespace detent::test
