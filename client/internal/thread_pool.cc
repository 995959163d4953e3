#include "client/internal/thread_pool.h"

#include <algorithm>
#include <chrono>
#include <system_error>
#include <utility>

namespace detent::internal {
namespace {

// A further thread does not help a queue that starts this many tasks within one look.
constexpr uint64_t kQuickTasksPerLook = 8;
constexpr std::chrono::microseconds kLook(100);
constexpr size_t kMaxGrowth = 63;

}  // namespace

ThreadPool::ThreadPool(size_t max_threads, std::mutex& mutex)
    : max_threads_(max_threads), mutex_(mutex) {
  threads_.emplace_back(&ThreadPool::Work, this, false);
}

ThreadPool::~ThreadPool() {
  Lock lock(mutex_);
  closing_ = true;
  wake_.notify_all();
  while (!threads_.empty()) {
    std::thread thread = std::move(threads_.back());
    threads_.pop_back();
    lock.unlock();
    thread.join();
    lock.lock();
  }
}

void ThreadPool::Submit(std::vector<Task> tasks) {
  Lock lock(mutex_);
  // Nothing says that a thread is about to take the first of them.
  if (queue_.empty()) joins_without_look_ = std::max<size_t>(joins_without_look_, 1);
  for (Task& task : tasks) queue_.push_back(std::move(task));
  CallSpare(lock);
}

void ThreadPool::Work(bool is_spare) {
  Lock lock(mutex_);
  while (true) {
    if (is_spare) {
      StandBy(lock);
      spare_called_ = false;
    }
    while (!queue_.empty()) {
      Task task = std::move(queue_.front());
      queue_.pop_front();
      ++taken_;
      CallSpare(lock);
      task();
      task = nullptr;
      lock.lock();
    }
    if (closing_) return;
    ++idle_;
    wake_.wait(lock, [this] { return wake_one_ || closing_; });
    --idle_;
    is_spare = std::exchange(wake_one_, false);
  }
}

void ThreadPool::StandBy(Lock& lock) {
  if (joins_without_look_ > 0) {
    --joins_without_look_;
    return;
  }
  while (!queue_.empty()) {
    const uint64_t taken_before = taken_;
    lock.unlock();
    std::this_thread::sleep_for(kLook);
    lock.lock();
    if (!queue_.empty() && taken_ - taken_before < kQuickTasksPerLook) {
      joins_without_look_ = growth_;
      growth_ = std::min(2 * growth_ + 1, kMaxGrowth);
      return;
    }
    growth_ = 0;
  }
}

void ThreadPool::CallSpare(Lock& lock) {
  if (queue_.empty() || spare_called_ || (idle_ == 0 && started_ >= max_threads_)) {
    lock.unlock();
    return;
  }
  spare_called_ = true;
  if (idle_ > 0) {
    wake_one_ = true;
    lock.unlock();
    wake_.notify_one();
    return;
  }
  ++started_;
  lock.unlock();
  try {
    std::thread thread(&ThreadPool::Work, this, true);
    const std::scoped_lock relock(mutex_);
    threads_.push_back(std::move(thread));
  } catch (const std::system_error&) {
    // The system has no thread to give, so those that exist must do.
    const std::scoped_lock relock(mutex_);
    --started_;
    spare_called_ = wake_one_ = idle_ > 0;
    wake_.notify_one();
  }
}

}  // namespace detent::internal
