#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <thread>

#include "absl/status/statusor.h"

namespace detent::store {

// Where the database is, and the watchdog over all connections to it. Thread-safe.
class Database {
 public:
  using Clock = std::chrono::steady_clock;

  // A connection's socket. The watchdog shuts it down once `deadline` has passed, because no
  // socket option notices a peer that acknowledges data and never answers.
  struct Watch {
    int socket = -1;
    std::atomic<Clock::time_point> deadline = Clock::time_point::max();
    std::atomic<bool> cut = false;
  };

  // `url` is a URL or a list of keywords, as libpq takes them. Does not connect.
  static absl::StatusOr<std::unique_ptr<Database>> Open(const std::string& url);

  explicit Database(std::map<std::string, std::string> options);

  // A deposed primary may still take connections, and even call itself writable. So with several
  // hosts only one connection searches them, and the others go where that one has committed.
  enum class Hosts : uint8_t { kPreferred, kAny };

  [[nodiscard]] std::string ConnectionString(Hosts hosts) const;

  // Breaks every open connection if that is a change.
  void Prefer(const std::string& host, const std::string& port);

  // Breaks every open connection, so that none waits on a server that is gone.
  void CutConnections();

  void PreferNextHost();

  // Watches `socket` until the result is destroyed.
  std::shared_ptr<Watch> StartWatching(int socket);

 private:
  void Rotate();
  void CutOverdue(const std::stop_token& stop);

  mutable std::mutex mutex_;
  std::map<std::string, std::string> options_;  // Guarded by mutex_.
  std::list<Watch> watches_;                    // Guarded by mutex_.
  std::condition_variable_any stopping_;
  std::jthread watchdog_;
};

}  // namespace detent::store
