#pragma once

#include <string>

namespace detent::test {

// A free loopback port that stays reserved while this object lives, so that a server can stop and
// start again on it. A server with SO_REUSEADDR can listen on it; until one does, it refuses.
class Port {
 public:
  Port();
  Port(const Port&) = delete;
  Port& operator=(const Port&) = delete;
  ~Port();

  [[nodiscard]] int number() const { return number_; }
  // 127.0.0.1:PORT
  [[nodiscard]] std::string address() const;
  // The bound socket that holds the port.
  [[nodiscard]] int socket() const { return socket_; }

 private:
  int socket_;
  int number_;
};

// Returns a socket connected to a loopback port, or -1.
int ConnectToLoopback(int port);

}  // namespace detent::test
