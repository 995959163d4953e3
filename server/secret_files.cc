#include "server/secret_files.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <memory>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "server/limits.h"
#include "server/status_macros.h"

namespace detent::server {
namespace {

constexpr char kAccessFileFlag[] = "--access-file";

// The path is left out, since a secret is easily given in its place.
absl::Status FileFault(const std::string& flag, const std::string& problem) {
  return absl::FailedPreconditionError(fmt::format("{}: {}", flag, problem));
}

absl::StatusOr<std::string> ReadSecretFile(const std::string& flag, const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  std::string text;
  std::array<char, 4 * kKiB> block{};
  while (file && text.size() <= kMaxSecretFileBytes) {
    file.read(block.data(), block.size());
    text.append(block.data(), file.gcount());
  }
  if (text.size() > kMaxSecretFileBytes) {
    return FileFault(flag, fmt::format("the file is over {} MiB", kMaxSecretFileBytes / kMiB));
  }
  if (!file.eof()) return FileFault(flag, std::string("cannot read it: ") + std::strerror(errno));
  return text;
}

absl::Status InAccessFile(const absl::Status& fault) {
  const std::string problem(fault.message());
  return problem.starts_with("--") ? fault : FileFault(kAccessFileFlag, problem);
}

// libpq ends the password at the first `@` or `/`, and would log the rest as a host or a database.
bool HasUnescapedPassword(const std::string& url) {
  const size_t scheme_end = url.find("://");
  if (!url.starts_with("postgres") || scheme_end == std::string::npos) return false;
  const size_t start = scheme_end + 3;
  const size_t cut = url.find_first_of("@/", start);
  return url.find(':', start) < cut && url.find('@', cut + 1) < url.find('?', cut) &&
         cut != std::string::npos;
}

}  // namespace

SecretFiles::SecretFiles(const Options& options)
    : tls_(!options.tls_cert_file.empty()), guard_(!options.tls_client_ca_file.empty()) {
  if (!options.access_file.empty()) {
    sets_.push_back({.name = "the access file",
                     .files = {{kAccessFileFlag, options.access_file}},
                     .use = [this](const Texts& texts) {
                       absl::StatusOr<AccessList> list = AccessList::Parse(texts[0]);
                       if (!list.ok()) return InAccessFile(list.status());
                       if (list->size() == 0) spdlog::warn("the access file lets nobody in");
                       guard_.SetAccessList(std::make_shared<AccessList>(*std::move(list)));
                       return absl::OkStatus();
                     }});
  }
  if (!tls_) return;
  sets_.push_back({.name = "the certificates",
                   .files = {{"--tls-cert-file", options.tls_cert_file},
                             {"--tls-key-file", options.tls_key_file}},
                   .use = [this](const Texts& texts) {
                     TlsMaterial material{.chain = texts[0], .key = texts[1]};
                     if (texts.size() > 2) material.client_authorities = texts[2];
                     return certificates_.Replace(material);
                   }});
  if (!options.tls_client_ca_file.empty()) {
    sets_.back().files.push_back({"--tls-client-ca-file", options.tls_client_ca_file});
  }
}

absl::StatusOr<SecretFiles::Texts> SecretFiles::Read(const Set& set) {
  Texts texts;
  for (const File& file : set.files) {
    ASSIGN_OR_RETURN(texts.emplace_back(), ReadSecretFile(file.flag, file.path));
  }
  return texts;
}

absl::Status SecretFiles::Load() {
  for (Set& set : sets_) {
    set.last_tried = set.last_read = Read(set);
    RETURN_IF_ERROR(set.last_read.ok() ? set.use(*set.last_read) : set.last_read.status());
  }
  return absl::OkStatus();
}

void SecretFiles::Reload() {
  for (Set& set : sets_) {
    const absl::StatusOr<Texts> texts = Read(set);
    if (std::exchange(set.last_read, texts) != texts) continue;
    if (std::exchange(set.last_tried, texts) == texts) continue;
    if (const absl::Status status = texts.ok() ? set.use(*texts) : texts.status(); status.ok()) {
      spdlog::info("reloaded {}", set.name);
    } else {
      spdlog::error("could not reload {}, so nothing has changed: {}", set.name,
                    std::string(status.message()));
    }
  }
}

absl::StatusOr<std::string> ReadDatabaseUrl(const Options& options) {
  std::string text = options.database_url;
  if (!options.database_url_file.empty()) {
    ASSIGN_OR_RETURN(text, ReadSecretFile("--database-url-file", options.database_url_file));
  }
  std::string url(absl::StripAsciiWhitespace(absl::StripPrefix(text, "\xEF\xBB\xBF")));
  if (url.empty()) return absl::InvalidArgumentError("the database URL is empty");
  if (HasUnescapedPassword(url)) {
    return absl::InvalidArgumentError(
        "--database-url: it has an @ out of place; in a password or a name, write @ as %40 and / "
        "as %2F");
  }
  return url;
}

absl::StatusOr<std::string> AddToken(const std::string& access_file, const Grant& grant) {
  std::string text;
  if (access(access_file.c_str(), F_OK) == 0) {
    ASSIGN_OR_RETURN(text, ReadSecretFile(kAccessFileFlag, access_file));
  }
  const absl::StatusOr<NewToken> made = MakeToken(text, grant);
  if (!made.ok()) return InAccessFile(made.status());
  const int file = open(access_file.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
  const absl::Cleanup close_file = [file] { close(file); };
  if (file < 0 || write(file, made->entry.data(), made->entry.size()) != std::ssize(made->entry) ||
      fsync(file) != 0) {
    return FileFault(kAccessFileFlag, std::string("cannot write it: ") + std::strerror(errno));
  }
  return made->token;
}

}  // namespace detent::server
