#include "client/cli/command.h"

#include <iostream>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "client/cli/dates.h"
#include "client/cli/text.h"
#include "client/internal/utf8.h"
#include "google/protobuf/util/json_util.h"

namespace detent::cli {

Invocation::Invocation(Values values, std::vector<std::string> trailing)
    : values_(std::move(values)),
      trailing_(std::move(trailing)),
      now_(absl::FromUnixMillis(absl::ToUnixMillis(absl::Now()))) {
  const std::string format = Normalize(Text("--output", "text"));
  if (format != "json" && format != "text")
    throw Failure("--output: \"" + format + "\" is not one of text, json");
  json_ = format == "json";
}

std::string Invocation::Text(const std::string& flag, const std::string& otherwise) const {
  return Has(flag) ? Each(flag).back() : otherwise;
}

std::vector<std::string> Invocation::Each(const std::string& flag) const {
  for (const std::string& value : values_.at(flag)) {
    if (!internal::IsUtf8(value))
      throw Failure(flag, BadValue(value, "is not UTF-8; check the terminal's encoding"));
  }
  return values_.at(flag);
}

std::vector<std::string> Invocation::Items(const std::string& flag) const {
  std::vector<std::string> items;
  for (const std::string& value : Each(flag)) {
    for (const absl::string_view item : absl::StrSplit(value, ',', absl::SkipWhitespace()))
      items.emplace_back(item);
  }
  return items;
}

int32_t Invocation::Integer(const std::string& flag, int32_t min, int32_t max) const {
  return Must(ParseInteger(Text(flag), min, max), flag);
}

absl::Duration Invocation::Span(const std::string& flag) const {
  return Must(ParseDuration(Text(flag)), flag);
}

absl::Time Invocation::Instant(const std::string& flag, absl::TimeZone zone) const {
  return Must(ParseInstant(Text(flag), zone, now_), flag);
}

absl::Time Invocation::PastInstant(const std::string& flag, absl::TimeZone zone) const {
  const absl::StatusOr<absl::Duration> span = ParseDuration(Text(flag));
  return span.ok() ? now_ - *span : Instant(flag, zone);
}

absl::TimeZone Invocation::Zone() const { return Must(ParseZone(Text("--tz", "UTC")), "--tz"); }

void Invocation::ReadData(google::protobuf::Map<std::string, std::string>& data) const {
  for (const std::string& entry : Each("--data")) {
    auto [key, value] = Must(ParseKeyValue(entry), "--data");
    data[key] = std::move(value);
  }
}

std::string Invocation::OneOf(const std::vector<std::string>& flags) const {
  std::string given;
  for (const std::string& flag : flags) {
    if (!Has(flag)) continue;
    if (!given.empty())
      throw Failure(absl::StrCat(given, " and ", flag, " do not go together; give one"));
    given = flag;
  }
  return given;
}

void Invocation::Refuse(const std::vector<std::string>& flags, const std::string& why) const {
  for (const std::string& flag : flags) {
    if (Has(flag)) throw Failure(absl::StrCat(flag, " ", why));
  }
}

void Invocation::Confirm(const std::string& deed) const {
  if (Has("--yes")) return;
  if (!CanAsk())
    throw Failure("this would " + deed + "; nothing was changed, so add --yes to go on");
  if (!Ask("Really " + deed + "?")) throw Failure(absl::CancelledError("nothing was changed"));
}

std::string Invocation::Suggestion(const std::string& arguments) const {
  return absl::StrCat(
      "detent ", Has("--namespace") ? "--namespace " + ShellWord(Text("--namespace")) + " " : "",
      arguments);
}

ClientOptions Invocation::client_options() const {
  ClientOptions options{.namespace_name = Text("--namespace")};
  if (Has("--server")) options.servers = {Text("--server")};
  if (Has("--deadline")) options.deadline = Span("--deadline");
  options.credentials = {.token_file = Text("--token-file"),
                         .tls = Has("--tls"),
                         .tls_ca_file = Text("--tls-ca-file"),
                         .tls_client_cert_file = Text("--tls-client-cert-file"),
                         .tls_client_key_file = Text("--tls-client-key-file"),
                         .tls_server_name = Text("--tls-server-name"),
                         .allow_plaintext_token = Has("--allow-plaintext-token")};
  return options;
}

bool Invocation::PrintJson(const google::protobuf::Message& message, bool one_line) const {
  if (json_) std::cout << ToJson(message, one_line) << (one_line ? "\n" : "") << std::flush;
  return json_;
}

void Invocation::Report(const google::protobuf::Message& message, const std::string& line) const {
  if (!PrintJson(message)) Say(line);
}

std::string ToJson(const google::protobuf::Message& message, bool one_line) {
  google::protobuf::util::JsonPrintOptions options;
  options.add_whitespace = !one_line;
  options.preserve_proto_field_names = true;
  std::string text;
  if (const auto status = google::protobuf::util::MessageToJsonString(message, &text, options);
      !status.ok()) {
    throw Failure(absl::InternalError("cannot write the answer as JSON: " + status.ToString()));
  }
  return text;
}

std::string Flag::short_name() const {
  return name == "--output" || name == "--file" || name == "--yes" ? name.substr(1, 2) : "";
}

Flag ChoiceFlag(std::string name, std::string value, const std::string& help, std::string words,
                Flag::Count count) {
  return {.name = std::move(name),
          .value = std::move(value),
          .help = help + ": " + words,
          .count = count,
          .words = std::move(words)};
}

Flags GlobalFlags() {
  Flags flags = {
      {"--server", "HOST:PORT", "The nodes, with commas (default: 127.0.0.1:7070)"},
      {"--namespace", "NAME", "The namespace (default: default)"},
      {"--deadline", "DURATION", "How long a call may take, with its retries (default: 30s)"},
      ChoiceFlag("--output", "FORMAT", "What to print", "text, json")};
  for (Flag& flag : flags) flag.variable = "DETENT_" + absl::AsciiStrToUpper(flag.name.substr(2));
  // The client reads the variables of these itself, and knows how they combine.
  return flags +
         Flags{{"--token-file", "FILE",
                "Holds the bearer token; or set DETENT_TOKEN to the token itself"},
               {"--tls", "", "Use TLS; the four flags that follow imply it"},
               {"--tls-ca-file", "FILE",
                "Who may have signed the node's certificate (default: the system's)"},
               {"--tls-client-cert-file", "FILE", "The certificate for mutual TLS"},
               {"--tls-client-key-file", "FILE", "Its key"},
               {"--tls-server-name", "NAME",
                "The name in the node's certificate (default: the host)"},
               {"--allow-plaintext-token", "", "Send the token beyond loopback without TLS"}};
}

Flag YesFlag() { return {"--yes", "", "Do not ask before deleting"}; }

Flags NameFlags(const std::string& thing) {
  return {{"NAME", "", "The " + thing, Flag::Count::kRequired,
           thing == "job" ? Flag::Names::kJob : Flag::Names::kNothing},
          {"--group", "GROUP", "The " + thing + "'s group (default: DEFAULT)"}};
}

const Commands& AllCommands() {
  static const Commands kAll = [] {
    Commands all;
    for (const Commands& some :
         {JobCommands(), ExplainCommands(), PauseCommands(), FireCommands(), BackfillCommands(),
          ManifestCommands(), ImportCommands(), TriggerCommands(), CalendarCommands(),
          ListenerCommands(), WorkerCommands(), ClusterCommands(), CompletionCommands()}) {
      all.insert(all.end(), some.begin(), some.end());
    }
    return all;
  }();
  return kAll;
}

}  // namespace detent::cli
