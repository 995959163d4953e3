#include "server/access/access_list.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <openssl/evp.h>
#include <openssl/rand.h>
#include <openssl/sha.h>
#include <utf8.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <array>
#include <map>
#include <stdexcept>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_replace.h"
#include "server/limits.h"
#include "server/status_macros.h"

// Faults travel as exceptions within this file, as yaml-cpp's do, up to Parse().

namespace detent::server {
namespace {

constexpr size_t kShortestToken = 16;
constexpr std::array kEntryFields = {"name",  "token",      "token_sha256", "certificate",
                                     "roles", "namespaces", "handlers"};
constexpr std::array kRoles = {v1::ROLE_READ, v1::ROLE_SCHEDULE, v1::ROLE_WORK, v1::ROLE_ADMIN};

[[noreturn]] void RefuseAt(const YAML::Node& where, const std::string& problem) {
  throw std::invalid_argument(fmt::format("line {}: {}", where.Mark().line + 1, problem));
}

// The fields of one item of the list.
class AccessEntry {
 public:
  explicit AccessEntry(const YAML::Node& node) : node_(node) {
    if (!node.IsMap()) RefuseAt(node, "an entry must have fields, as in \"- name: billing\"");
    for (const auto& field : node) {
      const std::string key = absl::AsciiStrToLower(field.first.Scalar());
      if (std::ranges::count(kEntryFields, key) == 0) {
        RefuseAt(field.first, fmt::format("unknown field; use {}, with a space after the colon",
                                          fmt::join(kEntryFields, ", ")));
      }
      if (!fields_.emplace(key, field.second).second) {
        RefuseAt(field.first, key + " is given twice; begin each entry with \"- \"");
      }
    }
  }

  [[nodiscard]] bool Has(const std::string& key) const { return fields_.contains(key); }

  [[noreturn]] void Refuse(const std::string& key, const std::string& problem) const {
    // An empty value has no line of its own.
    const bool has_value = Has(key) && !fields_.at(key).IsNull();
    RefuseAt(has_value ? fields_.at(key) : node_, key + ": " + problem);
  }

  [[nodiscard]] std::string Text(const std::string& key) const {
    if (!Has(key)) Refuse(key, "it is required");
    return TextOf(key, fields_.at(key));
  }

  // One name stands for a list of one.
  [[nodiscard]] NameSet Names(const std::string& key) const {
    NameSet set;
    if (Has(key) && fields_.at(key).IsSequence()) {
      for (const YAML::Node& item : fields_.at(key)) set.names.insert(TextOf(key, item));
    } else if (Has(key)) {
      const std::string name = Text(key);
      if (name.find(',') != std::string::npos) Refuse(key, "put several in brackets, as in [a, b]");
      set.names.insert(name);
    }
    if (set.names.empty()) Refuse(key, "it is required; list at least one");
    for (const std::string& name : set.names) {
      if (name != NameSet::kAll && name.find('*') != std::string::npos) {
        Refuse(key, "there are no patterns; give whole names, or \"*\" for all");
      }
    }
    return set;
  }

 private:
  [[nodiscard]] std::string TextOf(const std::string& key, const YAML::Node& value) const {
    std::string text(absl::StripAsciiWhitespace(value.Scalar()));
    if (text.empty() || !utf8::is_valid(text.begin(), text.end()) ||
        std::ranges::any_of(text, absl::ascii_iscntrl)) {
      Refuse(key, "it must be one line of text in UTF-8");
    }
    return text;
  }

  YAML::Node node_;
  std::map<std::string, YAML::Node> fields_;
};

std::set<v1::Role> ReadRoles(const AccessEntry& entry) {
  std::set<v1::Role> roles;
  for (const std::string& name : entry.Names("roles").names) {
    const auto* role = std::ranges::find(kRoles, absl::AsciiStrToLower(name), RoleName);
    if (role == kRoles.end()) entry.Refuse("roles", "choose from read, schedule, work and admin");
    roles.insert(*role);
  }
  if (roles.contains(v1::ROLE_ADMIN)) roles.insert(kRoles.begin(), kRoles.end());
  // A change's answer shows what is stored, and a repeated request_id gets that answer too.
  if (roles.contains(v1::ROLE_SCHEDULE)) roles.insert(v1::ROLE_READ);
  return roles;
}

CallerPtr ReadCaller(const AccessEntry& entry) {
  Caller caller{.name = entry.Text("name"),
                .roles = ReadRoles(entry),
                .namespaces = entry.Names("namespaces")};
  if (caller.name.size() > kMaxNameLength) {
    entry.Refuse("name", fmt::format("shorten it to {} bytes", kMaxNameLength));
  }
  if (caller.roles.contains(v1::ROLE_ADMIN) && !entry.Has("handlers")) {
    caller.handlers.names = {NameSet::kAll};
  } else if (caller.roles.contains(v1::ROLE_WORK)) {
    caller.handlers = entry.Names("handlers");
  } else if (entry.Has("handlers")) {
    entry.Refuse("handlers", "it limits only the role work; add that role, or leave it out");
  }
  return std::make_shared<const Caller>(std::move(caller));
}

std::string ReadDigest(const AccessEntry& entry) {
  if (entry.Has("token")) {
    const std::string token = entry.Text("token");
    if (token.size() < kShortestToken || !std::ranges::all_of(token, absl::ascii_isgraph)) {
      entry.Refuse("token", fmt::format("give at least {} ASCII characters without spaces, such as "
                                        "those of `openssl rand -hex 24`",
                                        kShortestToken));
    }
    return DigestOf(token);
  }
  const std::string digest = absl::AsciiStrToLower(entry.Text("token_sha256"));
  if (digest.size() != size_t{2} * SHA256_DIGEST_LENGTH ||
      !std::ranges::all_of(digest, absl::ascii_isxdigit)) {
    entry.Refuse("token_sha256", "give the 64 digits that `printf %s TOKEN | sha256sum` prints");
  }
  // What a script gets from a variable that is not set.
  if (digest == DigestOf("")) entry.Refuse("token_sha256", "it is the digest of an empty token");
  return digest;
}

void AddEntry(const YAML::Node& node, AccessList& list) {
  const AccessEntry entry(node);
  if (entry.Has("token") + entry.Has("token_sha256") + entry.Has("certificate") != 1) {
    RefuseAt(node, "give exactly one of token, token_sha256 and certificate");
  }
  const CallerPtr caller = ReadCaller(entry);
  const bool is_new = entry.Has("certificate")
                          ? list.by_certificate.emplace(entry.Text("certificate"), caller).second
                          : list.by_digest.emplace(ReadDigest(entry), caller).second;
  if (!is_new) RefuseAt(node, "an earlier entry has the same token or certificate; merge the two");
}

std::string Hex(const unsigned char* bytes, size_t size) {
  return absl::BytesToHexString({reinterpret_cast<const char*>(bytes), size});
}

}  // namespace

absl::StatusOr<AccessList> AccessList::Parse(const std::string& text) try {
  AccessList list;
  // yaml-cpp does not end a line at a lone CR, so a first comment would hide every entry.
  const bool has_line_feed = text.find('\n') != std::string::npos;
  for (const YAML::Node& document :
       YAML::LoadAll(has_line_feed ? text : absl::StrReplaceAll(text, {{"\r", "\n"}}))) {
    if (document.IsNull()) continue;
    if (!document.IsSequence()) {
      RefuseAt(document, "the file must be a list; begin each entry with \"- \"");
    }
    for (const YAML::Node& node : document) AddEntry(node, list);
  }
  return list;
} catch (const YAML::Exception& error) {
  return absl::InvalidArgumentError(fmt::format(
      "line {}, column {}: this is not YAML; use plain spaces, not tabs, and put \"*\" and "
      "tokens in quotes",
      error.mark.line + 1, error.mark.column + 1));
} catch (const std::invalid_argument& error) {
  return absl::InvalidArgumentError(error.what());
}

std::string DigestOf(std::string_view token) {
  // Fetched once, since that takes longer than hashing.
  static const EVP_MD* const sha256 = EVP_MD_fetch(nullptr, "SHA256", nullptr);
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  if (EVP_Digest(token.data(), token.size(), digest.data(), nullptr, sha256, nullptr) != 1) {
    throw std::runtime_error("OpenSSL cannot compute SHA-256");
  }
  return Hex(digest.data(), digest.size());
}

std::string RoleName(v1::Role role) {
  const std::string name(v1::Role_Name(role));
  return absl::AsciiStrToLower(name.substr(name.find('_') + 1));
}

CallerPtr MakeAdmin(std::string name) {
  const NameSet all{.names = {NameSet::kAll}};
  return std::make_shared<const Caller>(Caller{.name = std::move(name),
                                               .roles = {kRoles.begin(), kRoles.end()},
                                               .namespaces = all,
                                               .handlers = all});
}

absl::StatusOr<NewToken> MakeToken(const std::string& text, const Grant& grant) {
  ASSIGN_OR_RETURN(const AccessList before, AccessList::Parse(text));
  std::array<unsigned char, 24> random{};
  if (RAND_bytes(random.data(), random.size()) != 1) {
    return absl::InternalError("OpenSSL has no random numbers");
  }
  // The prefix lets scanners for leaked secrets recognise it.
  NewToken made{.token = "detent_" + Hex(random.data(), random.size())};

  YAML::Emitter entry;
  entry << YAML::BeginSeq << YAML::BeginMap << "name" << grant.name;
  entry << "token_sha256" << DigestOf(made.token);
  entry << "roles" << YAML::Flow << grant.roles << "namespaces" << YAML::Flow << grant.namespaces;
  if (!grant.handlers.empty()) entry << "handlers" << YAML::Flow << grant.handlers;
  entry << YAML::EndMap << YAML::EndSeq;
  if (const absl::Status fault = AccessList::Parse(entry.c_str()).status(); !fault.ok()) {
    // Each field has a flag of its name, which says more than the line.
    const std::string message(fault.message());
    return absl::InvalidArgumentError("--" + message.substr(message.find(": ") + 2));
  }

  made.entry =
      fmt::format("{}{}\n", text.empty() || text.ends_with('\n') ? "" : "\n", entry.c_str());
  const absl::StatusOr<AccessList> after = AccessList::Parse(text + made.entry);
  if (YAML::Load(text).Style() == YAML::EmitterStyle::Flow || !after.ok() ||
      after->size() != before.size() + 1) {
    return absl::FailedPreconditionError(
        "an entry can be added only to a file in UTF-8 whose entries begin a line with \"- \"");
  }
  return made;
}

}  // namespace detent::server
