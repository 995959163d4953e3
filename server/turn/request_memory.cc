#include "server/turn/request_memory.h"

#include <fmt/format.h>

#include <utility>

#include "server/turn/fingerprint.h"

namespace detent::server {

RequestKey MakeRequestKey(const google::protobuf::Message& request, const std::string& id) {
  if (id.empty()) return {};
  return {.id = id, .hash = TypedFingerprint(request)};
}

void RequestMemory::Load(std::span<const RequestKey> keys) {
  std::vector<std::string> ids;
  for (const RequestKey& key : keys) {
    if (!key.id.empty()) ids.push_back(key.id);
  }
  requested_.push_back(store::RequestAnswers(db_, ids));
}

std::optional<absl::StatusOr<std::string>> RequestMemory::Recall(const RequestKey& key) {
  for (const auto& rows : std::exchange(requested_, {})) {
    for (const store::RequestRow& row : rows()) known_[row.id] = row;
  }
  const auto known = known_.find(key.id);
  if (known == known_.end()) return std::nullopt;
  if (known->second.hash == key.hash) return known->second.response;
  return absl::InvalidArgumentError(fmt::format(
      "request_id: \"{}\" was used for a different request; give each request its own", key.id));
}

void RequestMemory::Remember(const RequestKey& key, const std::string& response) {
  if (key.id.empty()) return;
  const store::RequestRow row{.id = key.id, .hash = key.hash, .response = response};
  if (known_.emplace(key.id, row).second) unsaved_.push_back(row);
}

void RequestMemory::Save(absl::Time now) {
  store::InsertRequests(db_, unsaved_, now);
  unsaved_.clear();
}

}  // namespace detent::server
