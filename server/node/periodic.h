#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>
#include <utility>

namespace detent::server {

// A thread that calls `run` again and again, resting for as long as it returns.
class Periodic {
 public:
  using Rest = std::chrono::steady_clock::duration;

  explicit Periodic(std::function<Rest()> run)
      : thread_([this, run = std::move(run)](const std::stop_token& stop) {
          while (!stop.stop_requested()) {
            const Rest rest = run();
            std::unique_lock lock(mutex_);
            woken_.wait_for(lock, stop, rest, [this] { return poked_; });
            poked_ = false;
          }
        }) {}

  // Cuts the present or the next rest short.
  void Poke() {
    const std::scoped_lock lock(mutex_);
    poked_ = true;
    woken_.notify_one();
  }

  void RequestStop() { thread_.request_stop(); }

 private:
  std::mutex mutex_;
  std::condition_variable_any woken_;
  bool poked_ = false;  // Guarded by mutex_.
  std::jthread thread_;
};

}  // namespace detent::server
