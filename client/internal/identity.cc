#include "client/internal/identity.h"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <tuple>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "client/internal/servers.h"

namespace detent::internal {
namespace {

constexpr std::chrono::milliseconds kTokenFileInterval(500);
constexpr size_t kLargestTokenFile = 4096;
constexpr size_t kLargestPemFile = 1024 * 1024;

// The path is left out of the message, since a secret is easily given in its place.
absl::StatusOr<std::string> ReadCredential(const char* what, const std::string& path,
                                           size_t largest) {
  if (path.empty()) return "";
  std::ifstream file(path, std::ios::binary);
  std::string text(largest, '\0');
  text.resize(static_cast<size_t>(file.read(text.data(), std::ssize(text)).gcount()));
  if (file.eof()) return text;
  return absl::InvalidArgumentError(absl::StrCat("cannot read the ", what, ": ",
                                                 file ? "it is too large" : std::strerror(errno)));
}

absl::Status ReadSwitch(const char* variable, bool& value) {
  const std::string text = Environment(variable);
  if (value || text.empty() || absl::SimpleAtob(text, &value)) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(variable, " must be true or false"));
}

bool IsLoopback(const std::string& address) {
  return address.starts_with("127.") || address.starts_with("[::1]:");
}

}  // namespace

absl::StatusOr<std::shared_ptr<Identity>> Identity::Create(Credentials credentials) {
  if (credentials.token.empty() && credentials.token_file.empty()) {
    credentials.token = Environment("DETENT_TOKEN");
    credentials.token_file = Environment("DETENT_TOKEN_FILE");
  }
  absl::Status status = ReadSwitch("DETENT_TLS", credentials.tls);
  status.Update(ReadSwitch("DETENT_ALLOW_PLAINTEXT_TOKEN", credentials.allow_plaintext_token));
  for (const auto& [variable, value] :
       {std::pair{"DETENT_TLS_CA_FILE", &credentials.tls_ca_file},
        {"DETENT_TLS_CLIENT_CERT_FILE", &credentials.tls_client_cert_file},
        {"DETENT_TLS_CLIENT_KEY_FILE", &credentials.tls_client_key_file},
        {"DETENT_TLS_SERVER_NAME", &credentials.tls_server_name}}) {
    if (value->empty()) *value = Environment(variable);
    if (!value->empty()) credentials.tls = true;
  }
  if (!credentials.token.empty() && !credentials.token_file.empty()) {
    return absl::InvalidArgumentError("give a token or a token file, and not both");
  }
  if (credentials.tls_client_cert_file.empty() != credentials.tls_client_key_file.empty()) {
    return absl::InvalidArgumentError(
        "give the client's certificate file and its key file together");
  }
  auto identity = std::make_shared<Identity>(std::move(credentials));
  status.Update(identity->ReadToken());
  status.Update(identity->ReadTls().status());
  if (!status.ok()) return status;
  return identity;
}

absl::Status Identity::ReadToken() {
  if (credentials_.token.empty() && credentials_.token_file.empty()) return absl::OkStatus();
  const absl::StatusOr<std::string> text =
      credentials_.token.empty()
          ? ReadCredential("token file", credentials_.token_file, kLargestTokenFile)
          : credentials_.token;
  if (!text.ok()) return text.status();
  const auto token = absl::StripAsciiWhitespace(absl::StripPrefix(*text, "\xEF\xBB\xBF"));
  if (token.empty() || !std::ranges::all_of(token, absl::ascii_isgraph)) {
    return absl::InvalidArgumentError("the token must be one word of ASCII characters");
  }
  authorization_ = absl::StrCat("Bearer ", token);
  return absl::OkStatus();
}

std::string Identity::Authorization() {
  const std::scoped_lock lock(mutex_);
  if (!credentials_.token_file.empty() && Clock::now() >= next_reading_) {
    // While the file is being replaced, the last token serves.
    ReadToken().IgnoreError();
    next_reading_ = Clock::now() + kTokenFileInterval;
  }
  return authorization_;
}

absl::StatusOr<TlsSettings> Identity::ReadTls() const {
  TlsSettings tls{.server_name = credentials_.tls_server_name};
  for (const auto& [what, path, text] :
       {std::tuple{"CA file", &credentials_.tls_ca_file, &tls.authorities},
        {"client's certificate file", &credentials_.tls_client_cert_file, &tls.chain},
        {"client's key file", &credentials_.tls_client_key_file, &tls.key}}) {
    absl::StatusOr<std::string> read = ReadCredential(what, *path, kLargestPemFile);
    if (!read.ok()) return read.status();
    // gRPC would take an empty one as the wish to trust the system's authorities.
    if (!path->empty() && read->find("-----END ") == std::string::npos) {
      return absl::InvalidArgumentError(absl::StrCat("the ", what, " is not in PEM"));
    }
    *text = *std::move(read);
  }
  return tls;
}

absl::StatusOr<std::optional<TlsSettings>> Identity::TlsFor(const std::string& host,
                                                            const std::string& address) const {
  if (credentials_.tls) {
    absl::StatusOr<TlsSettings> tls = ReadTls();
    // They were there at first, so they are probably being replaced.
    if (!tls.ok()) return absl::UnavailableError(tls.status().message());
    if (tls->server_name.empty()) tls->server_name = host;
    return *std::move(tls);
  }
  const bool has_token = !credentials_.token.empty() || !credentials_.token_file.empty();
  if (has_token && !credentials_.allow_plaintext_token && !IsLoopback(address)) {
    return absl::FailedPreconditionError(absl::StrCat(
        "the token would travel to ", address,
        " without TLS; set DETENT_TLS=true or DETENT_TLS_CA_FILE, or, if the network itself "
        "encrypts, DETENT_ALLOW_PLAINTEXT_TOKEN=true"));
  }
  return std::optional<TlsSettings>();
}

const char* Identity::Advice() const {
  return credentials_.tls ? "check that detentd is running there with TLS, and that each side "
                            "accepts the other's certificate"
                          : "check that detentd is running there, and whether it needs TLS";
}

}  // namespace detent::internal
