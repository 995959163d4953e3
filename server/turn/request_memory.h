#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "google/protobuf/message.h"
#include "store/requests.h"

namespace detent::server {

// A call's request id, which may be empty, and a hash of what it asked for.
struct RequestKey {
  std::string id;
  int64_t hash = 0;
};

RequestKey MakeRequestKey(const google::protobuf::Message& request, const std::string& id);

// Gives a repeated call its first answer.
class RequestMemory {
 public:
  explicit RequestMemory(store::Namespace& db) : db_(db) {}

  void Load(std::span<const RequestKey> keys);

  // The key must have been loaded. An error if its id was used for another request.
  [[nodiscard]] std::optional<absl::StatusOr<std::string>> Recall(const RequestKey& key);

  void Remember(const RequestKey& key, const std::string& response);
  void Save(absl::Time now);

 private:
  store::Namespace& db_;
  std::vector<store::Later<std::vector<store::RequestRow>>> requested_;
  absl::flat_hash_map<std::string, store::RequestRow> known_;
  std::vector<store::RequestRow> unsaved_;
};

}  // namespace detent::server
