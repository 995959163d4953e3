#include "client/internal/servers.h"

#include <netdb.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <regex>
#include <set>

#include "absl/random/random.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace detent::internal {
namespace {

constexpr size_t kMaxServerLength = 300;
constexpr int kMaxPort = 65535;

std::string JoinHostPort(const std::string& host, const std::string& port) {
  return host.find(':') == std::string::npos ? absl::StrCat(host, ":", port)
                                             : absl::StrCat("[", host, "]:", port);
}

// gRPC could resolve the name, but would then always pick the same address, even a frozen one.
absl::StatusOr<std::vector<std::string>> Resolve(const std::string& host, const std::string& port) {
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(host.c_str(), nullptr, &hints, &found); error != 0) {
    return absl::UnavailableError(absl::StrCat("cannot resolve ", host, ": ", gai_strerror(error)));
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, freeaddrinfo);
  std::set<std::string> addresses;
  for (const addrinfo* entry = found; entry != nullptr; entry = entry->ai_next) {
    std::array<char, NI_MAXHOST> number{};
    getnameinfo(entry->ai_addr, entry->ai_addrlen, number.data(), number.size(), nullptr, 0,
                NI_NUMERICHOST);
    addresses.insert(JoinHostPort(number.data(), port));
  }
  return std::vector<std::string>(addresses.begin(), addresses.end());
}

}  // namespace

std::string Environment(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nothing here sets it.
  return value == nullptr ? "" : std::string(absl::StripAsciiWhitespace(value));
}

std::string NamespaceOrDefault(const std::string& configured) {
  return configured.empty() ? Environment("DETENT_NAMESPACE") : configured;
}

absl::StatusOr<Servers> Servers::Parse(const std::vector<std::string>& servers) {
  std::string list = servers.empty() ? Environment("DETENT_SERVER") : absl::StrJoin(servers, ",");
  if (servers.empty() && list.empty()) list = "127.0.0.1:7070";

  const std::regex form(R"((?:\[([0-9A-Fa-f:.]+)\]|([\w.-]+))(?::(\d{1,5}))?)");
  Servers parsed;
  for (const absl::string_view item : absl::StrSplit(list, ',', absl::SkipWhitespace())) {
    const std::string text(absl::StripAsciiWhitespace(item));
    std::smatch match;
    const bool well_formed = text.size() <= kMaxServerLength && std::regex_match(text, match, form);
    const int port = well_formed && match[3].matched ? std::stoi(match[3]) : 7070;
    if (!well_formed || port < 1 || port > kMaxPort) {
      return absl::InvalidArgumentError(absl::StrCat(
          "server \"", absl::CHexEscape(text.substr(0, kMaxServerLength)),
          "\" is not HOST:PORT; write it like 127.0.0.1:7070, detent.internal:7070 or [::1]:7070"));
    }
    parsed.servers_.push_back(
        {.host = match[match[1].matched ? 1 : 2], .port = std::to_string(port)});
  }
  if (parsed.servers_.empty()) {
    return absl::InvalidArgumentError("the list of servers is empty; give at least one HOST:PORT");
  }
  parsed.offset_ = absl::Uniform<uint32_t>(absl::BitGen());
  return parsed;
}

absl::StatusOr<std::string> Servers::Next() {
  if (untried_.empty()) {
    Server& server = servers_[(offset_ + turn_++) % servers_.size()];
    const absl::StatusOr<std::vector<std::string>> resolved = Resolve(server.host, server.port);
    if (resolved.ok()) server.addresses = *resolved;
    if (server.addresses.empty()) return resolved.status();
    host_ = server.host;
    untried_ = server.addresses;
    const auto first = static_cast<ptrdiff_t>(offset_ / servers_.size() % untried_.size());
    std::ranges::rotate(untried_, untried_.begin() + first);
  }
  std::string address = std::move(untried_.back());
  untried_.pop_back();
  return address;
}

void Servers::StartOver() {
  untried_.clear();
  if (servers_.size() == 1) offset_ = absl::Uniform<uint32_t>(absl::BitGen());
}

size_t Servers::RoundLength() const {
  size_t length = 0;
  for (const Server& server : servers_) length += std::max<size_t>(server.addresses.size(), 1);
  return length;
}

std::string Servers::ToString() const {
  return absl::StrJoin(servers_, ", ", [](std::string* out, const Server& server) {
    out->append(JoinHostPort(server.host, server.port));
  });
}

}  // namespace detent::internal
