// detentd's command line and environment. docs/configuration.md lists them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "absl/time/time.h"
#include "server/access/grant.h"
#include "server/adoption/commands.h"

namespace detent::server {

struct Address {
  // Without the brackets of an IPv6 address.
  std::string host;
  int port = 0;

  [[nodiscard]] std::string WithPort(int actual_port) const;
  [[nodiscard]] bool IsLoopback() const;
};

struct Options {
  enum class Command : uint8_t { kServe, kMigrate, kToken, kHandOver };

  Command command = Command::kServe;
  // For kHandOver: `adopt` or `release`.
  DatabaseCommand handover;
  // Exactly one of these three is set, except for kToken.
  std::string database_url;
  std::string database_url_file;
  std::string data_dir;

  Address listen;
  Address http_listen;
  bool http_listen_given = false;
  std::vector<std::string> http_hosts;
  std::optional<Address> probe_listen;

  // The first two are set together, and the third only with them.
  std::string tls_cert_file;
  std::string tls_key_file;
  std::string tls_client_ca_file;
  std::string access_file;

  size_t max_queued_bytes = 0;
  // Zero means none.
  absl::Duration max_connection_age;
  absl::Duration history_retention;
  absl::Duration shutdown_delay;
  absl::Duration shutdown_grace;
  std::string log_level = "info";
  std::string log_format = "text";

  // For kToken.
  Grant grant;
};

// Returns the options, or the exit code after it has printed help or an error.
std::variant<Options, int> ParseOptions(int argc, char** argv);

}  // namespace detent::server
