// The file that --access-file names.
#pragma once

#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "server/access/caller.h"
#include "server/access/grant.h"

namespace detent::server {

struct AccessList {
  // Returns InvalidArgument with the line and the fault. It quotes nothing, since any misplaced
  // word may be a token.
  static absl::StatusOr<AccessList> Parse(const std::string& text);

  [[nodiscard]] size_t size() const { return by_digest.size() + by_certificate.size(); }

  // Tokens are only ever compared as digests, so the time that it takes tells nothing of them.
  absl::flat_hash_map<std::string, CallerPtr> by_digest;
  absl::flat_hash_map<std::string, CallerPtr> by_certificate;
};

// SHA-256, in lower case hexadecimal.
std::string DigestOf(std::string_view token);

// Such as "schedule".
std::string RoleName(v1::Role role);

// Has every role everywhere.
CallerPtr MakeAdmin(std::string name);

struct NewToken {
  std::string token;
  // To append to the file. It holds only the token's digest.
  std::string entry;
};

// Makes a random token for a file that now holds `text`.
absl::StatusOr<NewToken> MakeToken(const std::string& text, const Grant& grant);

}  // namespace detent::server
