// Threads for handlers.
#pragma once

#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace detent::internal {

// Starts tasks in order. Quick tasks share a few threads, while tasks that block get one each, up
// to the limit. Thread-safe.
//
// Whenever tasks are queued, one spare thread is on its way. It stands by while the queue moves
// quickly; otherwise it takes a task, and calls the next spare. The longer the queue stays slow,
// the more spares join without looking.
class ThreadPool {
 public:
  using Task = std::function<void()>;

  // The pool guards itself with `mutex`, which callers of its methods must not hold. Give it the
  // one that the tasks take, so that waiting for that does not look like a need for more threads.
  ThreadPool(size_t max_threads, std::mutex& mutex);
  // Runs what is queued, and waits for it.
  ~ThreadPool();
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  // Tasks must not throw.
  void Submit(std::vector<Task> tasks);

 private:
  using Lock = std::unique_lock<std::mutex>;

  void Work(bool is_spare);
  void StandBy(Lock& lock);
  // Releases `lock`.
  void CallSpare(Lock& lock);

  const size_t max_threads_;
  std::mutex& mutex_;  // Guards all below.
  std::condition_variable wake_;
  std::deque<Task> queue_;
  std::vector<std::thread> threads_;
  size_t started_ = 1;  // Also counts a thread that is not yet in threads_.
  size_t idle_ = 0;
  uint64_t taken_ = 0;
  size_t joins_without_look_ = 0;
  size_t growth_ = 0;  // What the next look that finds a slow queue sets joins_without_look_ to.
  bool spare_called_ = false;  // From the call until that thread takes a task or finds none.
  bool wake_one_ = false;
  bool closing_ = false;
};

}  // namespace detent::internal
