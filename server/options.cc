#include "server/options.h"

#include <arpa/inet.h>
#include <fmt/format.h>

#include <CLI/CLI.hpp>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"

namespace detent::server {
namespace {

constexpr int kUsageError = 2;

bool IsLoopback(const std::string& host) {
  in_addr v4{};
  in6_addr v6{};
  if (inet_pton(AF_INET, host.c_str(), &v4) == 1) return ntohl(v4.s_addr) >> 24U == IN_LOOPBACKNET;
  if (inet_pton(AF_INET6, host.c_str(), &v6) == 1) return IN6_IS_ADDR_LOOPBACK(&v6);
  return absl::EqualsIgnoreCase(host, "localhost");
}

Address ParseAddress(const std::string& flag, const std::string& text, bool insecure) {
  constexpr int kHighestPort = 65535;
  const size_t colon = text.rfind(':');
  Address address{.host = absl::StrReplaceAll(text.substr(0, colon), {{"[", ""}, {"]", ""}})};
  if (colon == std::string::npos || address.host.empty() ||
      !absl::SimpleAtoi(text.substr(colon + 1), &address.port) || address.port < 0 ||
      address.port > kHighestPort) {
    throw CLI::ValidationError(flag,
                               fmt::format("\"{}\" is not HOST:PORT, like 127.0.0.1:7070", text));
  }
  if (!insecure && !IsLoopback(address.host)) {
    throw CLI::ValidationError(
        flag,
        fmt::format("{} is not a loopback address, and the node has no TLS or authentication, so "
                    "anyone who reaches it could run jobs; pass --insecure to allow that",
                    address.host));
  }
  return address;
}

// Abseil's spans, such as 90s or 1h30m, and whole days.
absl::Duration ParseSpan(const std::string& flag, const std::string& given,
                         absl::Duration shortest) {
  constexpr absl::Duration kLongest = absl::Hours(24 * 36500);
  const std::string text = absl::AsciiStrToLower(absl::StripAsciiWhitespace(given));
  absl::Duration span;
  int days = 0;
  if (text.ends_with('d') && absl::SimpleAtoi(text.substr(0, text.size() - 1), &days)) {
    span = absl::Hours(24) * days;
  } else if (!absl::ParseDuration(text, &span)) {
    throw CLI::ValidationError(flag,
                               fmt::format("\"{}\" is not a span like 45s, 12h or 30d", given));
  }
  if (span < shortest || span > kLongest) {
    throw CLI::ValidationError(flag, fmt::format("{} is out of range; give {} to 36500d", given,
                                                 absl::FormatDuration(shortest)));
  }
  return span;
}

}  // namespace

std::string Address::WithPort(int actual_port) const {
  const bool is_ipv6 = host.find(':') != std::string::npos;
  return fmt::format("{}:{}", is_ipv6 ? "[" + host + "]" : host, actual_port);
}

std::variant<Options, int> ParseOptions(int argc, char** argv) {
  Options options{.log_level = "info"};
  std::string listen = "127.0.0.1:7070";
  std::string http_listen = "127.0.0.1:7071";
  std::string history_retention = "30d";
  std::string shutdown_grace = "8s";
  bool insecure = false;

  CLI::App app("A node of the Detent scheduler. Any number of nodes can share one database.",
               "detentd");
  app.set_version_flag("--version", "detentd " DETENT_VERSION);
  app.footer(
      "Examples:\n  detentd --data-dir ~/.detent\n"
      "  detentd --database-url postgresql://detent@db.internal/detent");
  const auto add = [&](const std::string& name, std::string& value, const std::string& help) {
    return app.add_option("--" + name, value, help)
        ->envname("DETENT_" + absl::AsciiStrToUpper(absl::StrReplaceAll(name, {{"-", "_"}})))
        ->capture_default_str();
  };
  add("database-url", options.database_url, "The PostgreSQL database; it may list several hosts");
  add("data-dir", options.data_dir, "Run a private PostgreSQL in this folder instead");
  add("listen", listen, "The address for gRPC");
  const CLI::Option* http = add("http-listen", http_listen, "The address for /healthz and /readyz");
  app.add_flag("--insecure", insecure, "Allow addresses other than loopback")
      ->envname("DETENT_INSECURE");
  add("history-retention", history_retention, "How long the history of fires is kept");
  add("shutdown-grace", shutdown_grace,
      "How long to wait for workers that cannot resume elsewhere");
  add("log-level", options.log_level, "The least severe messages to log")
      ->transform(CLI::IsMember({"debug", "info", "warn", "error"}, CLI::ignore_case));
  const CLI::App* migrate =
      app.add_subcommand("migrate", "Create or upgrade the tables, and exit")->fallthrough();

  try {
    app.parse(argc, argv);
    if (options.database_url.empty() == options.data_dir.empty()) {
      throw CLI::ValidationError("give either --database-url URL or --data-dir DIR, and not both");
    }
    options.migrate_only = migrate->parsed();
    options.listen = ParseAddress("--listen", listen, insecure || options.migrate_only);
    options.http_listen =
        ParseAddress("--http-listen", http_listen, insecure || options.migrate_only);
    options.http_listen_given = http->count() > 0;
    options.history_retention =
        ParseSpan("--history-retention", history_retention, absl::Seconds(1));
    options.shutdown_grace = ParseSpan("--shutdown-grace", shutdown_grace, absl::ZeroDuration());
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kUsageError;
  }
  return options;
}

}  // namespace detent::server
