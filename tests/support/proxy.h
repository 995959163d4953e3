#pragma once

#include <condition_variable>
#include <cstdint>
#include <list>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <thread>

#include "absl/time/time.h"
#include "tests/support/port.h"

namespace detent::test {

// A fault that strikes one connection, once, when `pattern` next passes.
struct Trap {
  enum class Direction : uint8_t { kToServer, kToClient };
  enum class When : uint8_t {
    kBefore,  // Nothing of the packet with the pattern passes.
    kWithin,  // The packet passes up to the pattern, which leaves its message half sent.
    kAfter,   // The packet passes, and nothing after it in either direction.
  };
  enum class Action : uint8_t {
    kBreak,  // Both ends see the connection close.
    kHold,   // Neither end sees anything until Restore(), which delivers what was held.
  };

  std::string pattern;
  When when = When::kBefore;
  Action action = Action::kBreak;
  // If set, the pattern counts only after this has passed, either way, on the same connection.
  // That picks the COMMIT of one kind of transaction.
  std::string preceded_by;
  Direction direction = Direction::kToServer;
};

// Forwards a loopback port to another, and breaks the connections on demand. Thread-safe.
class Proxy {
 public:
  explicit Proxy(int target_port);
  ~Proxy();

  [[nodiscard]] int port() const { return port_.number(); }
  [[nodiscard]] std::string address() const { return port_.address(); }

  // Closes the present connections. New ones work.
  void Cut();
  // Closes the present connections, and new ones as they come.
  void Refuse();
  // Lets nothing through, not even a close, on present and new connections. The kernel still
  // acknowledges packets and keepalives, as it does for a frozen process.
  void BlackHole();
  // Ends Refuse(), BlackHole() and any hold, and removes a trap that has not sprung.
  void Restore();
  // Holds each packet to the server back this long.
  void Delay(absl::Duration delay);
  // Sends new connections to another port.
  void Retarget(int target_port);

  // Replaces any earlier trap.
  void Set(Trap trap);
  [[nodiscard]] bool sprung() const;
  void AwaitSprung() const;

 private:
  struct Connection;
  enum class Mode : uint8_t { kOpen, kRefusing, kBlackHole };

  void Accept();
  void Pump(Connection& connection, Trap::Direction direction);
  bool Forward(Connection& connection, Trap::Direction direction, std::string_view packet);
  std::optional<size_t> Spring(Connection& connection, Trap::Direction direction,
                               std::string_view packet);
  void CutLocked();

  Port port_;
  mutable std::mutex mutex_;  // Guards the fields below, and those of every Connection.
  std::condition_variable changed_;
  int target_port_;
  Mode mode_ = Mode::kOpen;
  absl::Duration delay_;
  std::optional<Trap> trap_;
  bool sprung_ = false;
  std::list<Connection> connections_;
  std::thread acceptor_;
};

}  // namespace detent::test
