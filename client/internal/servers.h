// Where the cluster is.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace detent::internal {

// A variable without the white space around it; empty if it is not set.
std::string Environment(const char* name);

// Returns `configured`, or $DETENT_NAMESPACE if that is empty.
std::string NamespaceOrDefault(const std::string& configured);

// Goes round the addresses of some servers for ever, from a random one. Not thread-safe.
class Servers {
 public:
  // Reads `servers` as ClientOptions describes. Returns InvalidArgument for a malformed one.
  static absl::StatusOr<Servers> Parse(const std::vector<std::string>& servers);

  // Returns the next numeric HOST:PORT. A name is resolved afresh in each round, which may block;
  // if that fails its earlier addresses serve, and without any the result is Unavailable.
  absl::StatusOr<std::string> Next();

  // The name or address, as it was given, from which Next made its last result.
  [[nodiscard]] const std::string& host() const { return host_; }

  // Forgets the addresses that are left of a name, since newer nodes may have come.
  void StartOver();

  // How many calls of Next make one round, as far as is known.
  [[nodiscard]] size_t RoundLength() const;

  // The servers as they were given, for messages.
  [[nodiscard]] std::string ToString() const;

 private:
  struct Server {
    std::string host;
    std::string port;
    std::vector<std::string> addresses;
  };

  Servers() = default;

  std::vector<Server> servers_;
  size_t offset_ = 0;  // Random, so that clients spread over the nodes.
  size_t turn_ = 0;
  std::string host_;
  std::vector<std::string> untried_;  // What is left of the current server's addresses.
};

}  // namespace detent::internal
