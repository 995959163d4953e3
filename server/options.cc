#include "server/options.h"

#include <arpa/inet.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <CLI/CLI.hpp>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "server/limits.h"

namespace detent::server {
namespace {

constexpr int kUsageError = 2;
constexpr int kCenturyInDays = 36500;

Address ParseAddress(const std::string& flag, const std::string& text) {
  constexpr int kHighestPort = 65535;
  const size_t colon = text.rfind(':');
  Address address{.host = absl::StrReplaceAll(text.substr(0, colon), {{"[", ""}, {"]", ""}})};
  if (colon == std::string::npos || address.host.empty() ||
      !absl::SimpleAtoi(text.substr(colon + 1), &address.port) || address.port < 0 ||
      address.port > kHighestPort) {
    throw CLI::ValidationError(flag,
                               fmt::format("\"{}\" is not HOST:PORT, like 127.0.0.1:7070", text));
  }
  return address;
}

// Abseil's spans, such as 90s or 1h30m, and whole days.
absl::Duration ParseSpan(const std::string& flag, const std::string& given, absl::Duration shortest,
                         int most_days = kCenturyInDays) {
  const std::string text = absl::AsciiStrToLower(absl::StripAsciiWhitespace(given));
  absl::Duration span;
  int days = 0;
  if (text.ends_with('d') && absl::SimpleAtoi(text.substr(0, text.size() - 1), &days)) {
    span = absl::Hours(24) * days;
  } else if (!absl::ParseDuration(text, &span)) {
    throw CLI::ValidationError(flag,
                               fmt::format("\"{}\" is not a span like 45s, 12h or 30d", given));
  }
  if (span < shortest || span > absl::Hours(24) * most_days) {
    throw CLI::ValidationError(flag, fmt::format("{} is out of range; give {} to {}d", given,
                                                 absl::FormatDuration(shortest), most_days));
  }
  return span;
}

// Zero stands for no limit. gRPC counts milliseconds in an int.
absl::Duration ParseAge(const std::string& flag, const std::string& given) {
  constexpr int kMostDays = 20;
  if (absl::Duration age; absl::ParseDuration(given, &age) && age == absl::ZeroDuration())
    return age;
  return ParseSpan(flag, given, absl::Seconds(1), kMostDays);
}

size_t ParseSize(const std::string& flag, const std::string& given, size_t least) {
  constexpr size_t kMost = kMiB * kMiB;
  std::string digits = given;
  size_t size = 0;
  if (!CLI::AsSizeValue(/*kb_is_1000=*/true)(digits).empty() || !absl::SimpleAtoi(digits, &size) ||
      size < least || size > kMost) {
    throw CLI::ValidationError(
        flag, fmt::format("\"{}\" is not a size from {}MiB to 1TiB", given, least / kMiB));
  }
  return size;
}

// Every flag is also a variable.
CLI::Option* WithVariable(CLI::Option* option) {
  const std::string name = absl::StrReplaceAll(option->get_lnames().front(), {{"-", "_"}});
  return option->envname("DETENT_" + absl::AsciiStrToUpper(name));
}

CLI::Option* AddText(CLI::App& app, const std::string& flag, std::string& value,
                     const std::string& help) {
  return WithVariable(app.add_option(flag, value, help))->capture_default_str();
}

CLI::Option* AddList(CLI::App& app, const std::string& flag, std::vector<std::string>& values,
                     const std::string& help) {
  return WithVariable(app.add_option(flag, values, help))->delimiter(',')->allow_extra_args(false);
}

// The flags whose text is not yet what Options holds.
struct RawFlags {
  std::string listen = "127.0.0.1:7070";
  std::string http_listen = "127.0.0.1:7071";
  std::string probe_listen;
  std::string max_queued_bytes = fmt::format("{}MiB", kDefaultQueuedBytes / kMiB);
  std::string max_connection_age = "10m";
  std::string history_retention = "30d";
  std::string shutdown_delay = "0s";
  std::string shutdown_grace = "8s";
  bool insecure = false;
};

void AddNodeFlags(CLI::App& app, Options& options, RawFlags& raw) {
  // A script's variable that is not set must not turn a check off.
  const CLI::Validator is_path(
      [](const std::string& path) { return path.empty() ? "it is empty; give a file" : ""; }, "");
  const auto add_file = [&](const std::string& flag, std::string& path, const std::string& help) {
    AddText(app, flag, path, help)->type_name("FILE")->check(is_path);
  };
  AddText(app, "--database-url", options.database_url,
          "The PostgreSQL database; it may list several hosts");
  add_file("--database-url-file", options.database_url_file, "Read that URL from a file");
  AddText(app, "--data-dir", options.data_dir, "Run a private PostgreSQL in this folder instead");
  AddText(app, "--listen", raw.listen, "The address for gRPC");
  AddText(app, "--http-listen", raw.http_listen,
          "The address for the console, JSON, /metrics, /healthz and /readyz");
  AddList(app, "--http-hosts", options.http_hosts,
          "Further host names under which a node without authentication answers HTTP");
  AddText(app, "--probe-listen", raw.probe_listen,
          "An address for the gRPC health service alone, without TLS");
  add_file("--tls-cert-file", options.tls_cert_file, "The node's certificate chain, in PEM");
  add_file("--tls-key-file", options.tls_key_file, "Its private key, in PEM");
  add_file("--tls-client-ca-file", options.tls_client_ca_file,
           "Require client certificates from these authorities");
  add_file("--access-file", options.access_file, "The callers, with their tokens and roles");
  WithVariable(app.add_flag("--insecure", raw.insecure,
                            "Allow addresses other than loopback without TLS or authentication"));
  AddText(app, "--max-queued-bytes", raw.max_queued_bytes,
          "The memory for waiting calls, past which calls are shed");
  AddText(app, "--max-connection-age", raw.max_connection_age,
          "When clients and workers are asked to connect again; 0s for never");
  AddText(app, "--history-retention", raw.history_retention,
          "How long the history of fires and the audit records are kept");
  AddText(app, "--shutdown-delay", raw.shutdown_delay,
          "How long to go on serving, while not ready, after SIGTERM");
  AddText(app, "--shutdown-grace", raw.shutdown_grace,
          "How long to wait for workers that cannot resume elsewhere");
  AddText(app, "--log-level", options.log_level, "The least severe messages to log")
      ->transform(CLI::IsMember({"debug", "info", "warn", "error"}, CLI::ignore_case));
  AddText(app, "--log-format", options.log_format, "How log lines are written")
      ->transform(CLI::IsMember({"text", "json"}, CLI::ignore_case));
}

CLI::App& AddCommand(CLI::App& app, const std::string& name, const std::string& help,
                     Options::Command command, Options& options) {
  return *app.add_subcommand(name, help)->fallthrough()->callback([&options, command] {
    options.command = command;
  });
}

void AddCommands(CLI::App& app, Options& options) {
  using Command = Options::Command;
  app.require_subcommand(0, 1);
  AddCommand(app, "migrate", "Create or upgrade the tables, and exit", Command::kMigrate, options);
  AddAdoptionCommands(app, WithVariable, options.handover);

  CLI::App& token = AddCommand(app, "token", "Add a new token to the --access-file, and print it",
                               Command::kToken, options);
  Grant& grant = options.grant;
  AddText(token, "--name", grant.name, "The caller's name in the audit records")->required();
  AddList(token, "--roles", grant.roles, "Any of read, schedule, work and admin")->required();
  AddList(token, "--namespaces", grant.namespaces, "Where they apply, or '*'")->required();
  AddList(token, "--handlers", grant.handlers, "What a worker may serve, or '*'");
}

void ReadRawFlags(const RawFlags& raw, Options& options) {
  options.listen = ParseAddress("--listen", raw.listen);
  options.http_listen = ParseAddress("--http-listen", raw.http_listen);
  if (!raw.probe_listen.empty()) {
    options.probe_listen = ParseAddress("--probe-listen", raw.probe_listen);
  }
  options.max_queued_bytes =
      ParseSize("--max-queued-bytes", raw.max_queued_bytes, kLeastQueuedBytes);
  options.max_connection_age = ParseAge("--max-connection-age", raw.max_connection_age);
  options.history_retention =
      ParseSpan("--history-retention", raw.history_retention, absl::Seconds(1));
  options.shutdown_delay = ParseSpan("--shutdown-delay", raw.shutdown_delay, absl::ZeroDuration());
  options.shutdown_grace = ParseSpan("--shutdown-grace", raw.shutdown_grace, absl::ZeroDuration());
}

void CheckDatabaseChoice(const Options& options) {
  if (!options.database_url.empty() && !options.database_url_file.empty()) {
    throw CLI::ValidationError("give either --database-url or --database-url-file, and not both");
  }
  const bool has_url = !options.database_url.empty() || !options.database_url_file.empty();
  if (has_url != options.data_dir.empty()) {
    throw CLI::ValidationError("give either --database-url URL or --data-dir DIR, and not both");
  }
}

void CheckExposure(const Options& options, bool insecure) {
  const bool tls = !options.tls_cert_file.empty();
  if (tls == options.tls_key_file.empty() || (!tls && !options.tls_client_ca_file.empty())) {
    throw CLI::ValidationError("TLS needs both --tls-cert-file and --tls-key-file");
  }
  const bool authenticates = !options.access_file.empty() || !options.tls_client_ca_file.empty();
  if (insecure || (tls && authenticates)) return;
  const char* lack =
      tls             ? "no authentication, so anyone who reaches it could run jobs; give "
                        "--access-file or --tls-client-ca-file"
      : authenticates ? "no TLS, so tokens and job data would travel in the clear; give "
                        "--tls-cert-file and --tls-key-file"
                      : "no TLS or authentication, so anyone who reaches it could run jobs; give "
                        "--tls-cert-file, --tls-key-file and --access-file";
  for (const auto& [flag, address] :
       {std::pair{"--listen", &options.listen}, {"--http-listen", &options.http_listen}}) {
    if (address->IsLoopback()) continue;
    throw CLI::ValidationError(
        flag, fmt::format("{} is not a loopback address, and the node has {}, or pass --insecure "
                          "to allow that",
                          address->host, lack));
  }
}

// CLI11's own message would repeat a misplaced URL, with its password.
CLI::ValidationError Unexpected(const std::vector<std::string>& arguments) {
  std::vector<std::string> shown;
  for (const std::string& argument : arguments) {
    const std::string word = argument.substr(0, argument.find('='));
    shown.push_back(word.find_first_of(":@") == std::string::npos ? word : "(a URL or address)");
  }
  return CLI::ValidationError(fmt::format("not expected: {}", fmt::join(shown, " ")));
}

}  // namespace

std::string Address::WithPort(int actual_port) const {
  const bool is_ipv6 = host.find(':') != std::string::npos;
  return fmt::format("{}:{}", is_ipv6 ? "[" + host + "]" : host, actual_port);
}

bool Address::IsLoopback() const {
  in_addr v4{};
  in6_addr v6{};
  if (inet_pton(AF_INET, host.c_str(), &v4) == 1) return ntohl(v4.s_addr) >> 24U == IN_LOOPBACKNET;
  if (inet_pton(AF_INET6, host.c_str(), &v6) == 1) return IN6_IS_ADDR_LOOPBACK(&v6);
  return absl::EqualsIgnoreCase(host, "localhost");
}

std::variant<Options, int> ParseOptions(int argc, char** argv) {
  Options options;
  RawFlags raw;
  CLI::App app("A node of the Detent scheduler. Any number of nodes can share one database.",
               "detentd");
  app.set_version_flag("--version", "detentd " DETENT_VERSION);
  app.footer(
      "Examples:\n  detentd --data-dir ~/.detent\n"
      "  detentd --database-url postgresql://detent@db.internal/detent");
  AddNodeFlags(app, options, raw);
  AddCommands(app, options);

  try {
    app.parse(argc, argv);
    if (options.handover) options.command = Options::Command::kHandOver;
    if (options.command == Options::Command::kToken) {
      if (options.access_file.empty()) throw CLI::RequiredError("--access-file");
      return options;
    }
    CheckDatabaseChoice(options);
    ReadRawFlags(raw, options);
    options.http_listen_given = app.count("--http-listen") > 0;
    if (options.command == Options::Command::kServe) CheckExposure(options, raw.insecure);
  } catch (const CLI::ExtrasError&) {
    app.exit(Unexpected(app.remaining(/*recurse=*/true)));
    return kUsageError;
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kUsageError;
  }
  return options;
}

}  // namespace detent::server
