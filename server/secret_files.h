// The files that hold a node's secrets.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "server/access/access_list.h"
#include "server/access/certificates.h"
#include "server/access/guard.h"
#include "server/options.h"

namespace detent::server {

// Keeps the guard and the certificates in step with their files.
class SecretFiles {
 public:
  explicit SecretFiles(const Options& options);

  // Fails, naming the flag, unless every file is usable.
  absl::Status Load();

  // Takes up a change once two calls in a row have seen it, since a file may be half written. An
  // unusable one is logged, and what was in use stays. Not thread-safe.
  void Reload();

  [[nodiscard]] const Guard& guard() const { return guard_; }
  // Null without TLS.
  [[nodiscard]] const Certificates* certificates() const { return tls_ ? &certificates_ : nullptr; }

 private:
  using Texts = std::vector<std::string>;
  struct File {
    std::string flag;
    std::string path;
  };
  // Files that change together.
  struct Set {
    std::string name;
    std::vector<File> files;
    std::function<absl::Status(const Texts&)> use;
    absl::StatusOr<Texts> last_read = Texts();
    absl::StatusOr<Texts> last_tried = Texts();
  };

  static absl::StatusOr<Texts> Read(const Set& set);

  const bool tls_;
  Guard guard_;
  Certificates certificates_;
  std::vector<Set> sets_;
};

// From --database-url, or from the file that --database-url-file names.
absl::StatusOr<std::string> ReadDatabaseUrl(const Options& options);

// Appends an entry for a new token to the file, which it creates if need be. Returns the token.
absl::StatusOr<std::string> AddToken(const std::string& access_file, const Grant& grant);

}  // namespace detent::server
