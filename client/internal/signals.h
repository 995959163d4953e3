// Turns SIGTERM and SIGINT into a count.
#pragma once

namespace detent::internal {

// Catches both signals while any instance lives, then puts the earlier handlers back. The third
// signal has its default effect, so that a stuck program can still be ended.
class ShutdownSignals {
 public:
  ShutdownSignals();
  ~ShutdownSignals();
  ShutdownSignals(const ShutdownSignals&) = delete;
  ShutdownSignals& operator=(const ShutdownSignals&) = delete;

  // How many have arrived since the oldest of the overlapping instances was made.
  [[nodiscard]] static int Count();
};

}  // namespace detent::internal
