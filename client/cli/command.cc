#include "client/cli/command.h"

#include <cerrno>
#include <fstream>
#include <iostream>
#include <system_error>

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

std::string Invocation::File(const std::string& flag, int max_mebibytes) const {
  const std::string& path = values_.at(flag).back();
  std::ifstream file;
  if (path != "-") file.open(path, std::ios::binary);
  std::istream& in = path == "-" ? std::cin : file;
  const size_t limit = static_cast<size_t>(max_mebibytes) * 1024 * 1024;
  std::string contents(limit + 1, '\0');
  in.read(contents.data(), static_cast<std::streamsize>(contents.size()));
  contents.resize(static_cast<size_t>(in.gcount()));
  if (contents.size() > limit)
    throw Failure(absl::StrCat(flag, ": ", path, " is over the limit of ", max_mebibytes, " MiB"));
  if (!in.eof())
    throw Failure(
        absl::StrCat(flag, ": cannot read ", path, ": ", std::generic_category().message(errno)));
  return contents;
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

ClientOptions Invocation::client_options() const {
  ClientOptions options{.namespace_name = Text("--namespace")};
  if (Has("--server")) options.servers = {Text("--server")};
  if (Has("--deadline")) options.deadline = Span("--deadline");
  return options;
}

bool Invocation::PrintJson(const google::protobuf::Message& message, bool one_line) const {
  if (!json_) return false;
  google::protobuf::util::JsonPrintOptions options;
  options.add_whitespace = !one_line;
  options.preserve_proto_field_names = true;
  std::string text;
  if (const auto status = google::protobuf::util::MessageToJsonString(message, &text, options);
      !status.ok()) {
    throw Failure(absl::InternalError("cannot write the answer as JSON: " + status.ToString()));
  }
  std::cout << text << (one_line ? "\n" : "") << std::flush;
  return true;
}

void Invocation::Report(const google::protobuf::Message& message, const std::string& line) const {
  if (!PrintJson(message)) Say(line);
}

void Say(const std::string& line) { std::cout << Escape(line) + "\n" << std::flush; }

void Note(const std::string& line) { std::cerr << "detent: " + Escape(line) + "\n"; }

Flags NameFlags(const std::string& thing) {
  return {{"NAME", "", "The " + thing, Flag::Count::kRequired},
          {"--group", "GROUP", "The " + thing + "'s group (default: DEFAULT)"}};
}

}  // namespace detent::cli
