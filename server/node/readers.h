#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "server/node/connection_pool.h"
#include "server/node/engine.h"

namespace detent::server {

// A validated call that changes nothing.
struct Query {
  std::string ns;
  std::function<Answer(store::Namespace&)> read;
  Clock::time_point deadline;
  std::function<void(Answer)> reply;
};

// The threads that answer queries, each from one snapshot and without the lock. Thread-safe.
class Readers {
 public:
  Readers(Engine& engine, store::Database& database);

  void Submit(Query query);

 private:
  Answer Read(const Query& query);

  Engine& engine_;
  ConnectionPool connections_;
  std::mutex mutex_;
  std::condition_variable_any submitted_;
  std::deque<Query> queries_;  // Guarded by mutex_.
  std::vector<std::jthread> threads_;
};

}  // namespace detent::server
