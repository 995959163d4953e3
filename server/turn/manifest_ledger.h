#pragma once

#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "detent/v1/apply.pb.h"
#include "store/manifest_items.h"

namespace detent::server {

inline constexpr char kRedefinedElsewhere[] = "it has been redefined by other means";

v1::ItemChange ChangeOf(const store::ItemKey& key, v1::ItemAction action);

// The accounts of one Apply: what its set listed before, what it lists now, and what changed.
class ManifestLedger {
 public:
  // An item that the set created and no longer lists.
  struct Dropped {
    const store::ManifestItem* item;
    // Why it must stay, as far as the request and other sets go.
    std::string kept_because;
  };

  ManifestLedger(store::Namespace& db, const v1::ApplyRequest& request);

  // As the set listed it before; null if it did not.
  [[nodiscard]] const store::ManifestItem* Before(const store::ItemKey& key) const;

  // By name.
  [[nodiscard]] std::vector<Dropped> DroppedOf(v1::ItemKind kind) const;

  // One of these for each listed item. `change` has no action if the item was already so.
  void List(store::ManifestItem item, v1::ItemChange change);

  // One of these for each dropped item.
  void Prune(const store::ItemKey& key);
  void Forget(const store::ItemKey& key) { forgotten_.push_back(key); }
  void Keep(const store::ItemKey& key, const std::string& reason);

  [[nodiscard]] int deletions() const { return response_.deleted(); }

  void Save();

  v1::ApplyResponse TakeResponse();

 private:
  store::Namespace& db_;
  std::string set_;
  absl::flat_hash_map<store::ItemKey, store::ManifestItem> before_;
  std::vector<Dropped> dropped_;
  std::vector<store::ManifestItem> unsaved_;
  std::vector<store::ItemKey> forgotten_;
  std::vector<v1::ItemChange> changes_of_listed_;
  std::vector<v1::ItemChange> changes_of_unlisted_;
  v1::ApplyResponse response_;
};

}  // namespace detent::server
