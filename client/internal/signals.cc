#include "client/internal/signals.h"

#include <atomic>
#include <csignal>
#include <mutex>

namespace detent::internal {
namespace {

std::atomic<int> signal_count = 0;

std::mutex mutex;  // Guards the three below.
int instances = 0;
struct sigaction earlier_term;
struct sigaction earlier_int;

void OnSignal(int number) {
  if (++signal_count < 3) return;
  static_cast<void>(std::signal(number, SIG_DFL));
  static_cast<void>(std::raise(number));
}

}  // namespace

ShutdownSignals::ShutdownSignals() {
  const std::scoped_lock lock(mutex);
  if (instances++ > 0) return;
  signal_count = 0;
  struct sigaction action{};
  action.sa_handler = OnSignal;
  action.sa_flags = SA_RESTART;
  sigaction(SIGTERM, &action, &earlier_term);
  sigaction(SIGINT, &action, &earlier_int);
}

ShutdownSignals::~ShutdownSignals() {
  const std::scoped_lock lock(mutex);
  if (--instances > 0) return;
  sigaction(SIGTERM, &earlier_term, nullptr);
  sigaction(SIGINT, &earlier_int, nullptr);
}

int ShutdownSignals::Count() { return signal_count; }

}  // namespace detent::internal
