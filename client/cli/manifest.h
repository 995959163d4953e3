// Manifests: jobs, calendars and listeners in YAML or JSON. docs/manifests.md gives the format.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "client/cli/document.h"
#include "detent/v1/apply.pb.h"

namespace detent::cli {

class Manifest {
 public:
  // Each path is a file, a folder of files, or `-`. Throws a Failure that names the file and line.
  explicit Manifest(const std::vector<std::string>& paths);
  Manifest(const Manifest&) = delete;
  Manifest& operator=(const Manifest&) = delete;

  // With the items, and with `manifest_set` if a file names one.
  [[nodiscard]] const v1::ApplyRequest& request() const { return request_; }

  // Puts the file and line before an error that begins with a path in the request.
  [[nodiscard]] absl::Status Locate(const absl::Status& status) const;

 private:
  void ReadDocument(const Value& document);

  std::vector<Value> documents_;
  // Where each item of `jobs`, `calendars` and `listeners` was written.
  std::map<std::string, std::vector<const Value*>> items_;
  v1::ApplyRequest request_;
};

// Returns the shortest manifest that reads back as `request`, which may hold what List calls
// return.
Value WriteManifest(const v1::ApplyRequest& request);

}  // namespace detent::cli
