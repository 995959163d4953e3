// detentd's command line and environment.
#pragma once

#include <string>
#include <variant>

#include "absl/time/time.h"

namespace detent::server {

struct Address {
  // Without the brackets of an IPv6 address.
  std::string host;
  int port = 0;

  [[nodiscard]] std::string WithPort(int actual_port) const;
};

struct Options {
  bool migrate_only = false;
  // Exactly one of these two is set.
  std::string database_url;
  std::string data_dir;
  Address listen;
  Address http_listen;
  bool http_listen_given = false;
  absl::Duration history_retention;
  absl::Duration shutdown_grace;
  std::string log_level;
};

// Returns the options, or the exit code after it has printed help or an error.
std::variant<Options, int> ParseOptions(int argc, char** argv);

}  // namespace detent::server
