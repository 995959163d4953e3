// QRTZ_MANIFEST_ITEMS: what each manifest set listed when it was last applied.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "detent/v1/apply.pb.h"
#include "store/key.h"
#include "store/transaction.h"

namespace detent::store {

struct ListedTrigger {
  int64_t name_hash = 0;
  // The hashes of its schedule as the set listed it and as it was first submitted, which differ if
  // only one of them spelt out the start time.
  int64_t listed_hash = 0;
  int64_t stored_hash = 0;
  // Since when the set has listed it with this schedule.
  absl::Time since;

  bool operator==(const ListedTrigger&) const = default;
};

using ItemKey = std::pair<v1::ItemKind, Key>;

struct ManifestItem {
  ItemKey key;
  // By this set.
  bool created = false;
  // Of what was stored once the set had been applied.
  int64_t definition_hash = 0;
  // Of a job, by `name_hash`.
  std::vector<ListedTrigger> triggers;

  bool operator==(const ManifestItem&) const = default;
};

std::vector<ManifestItem> LoadManifestItems(Namespace& db, const std::string& set);

// Inserts or overwrites.
void SaveManifestItems(Namespace& db, const std::string& set, std::span<const ManifestItem> items);
void DeleteManifestItems(Namespace& db, const std::string& set, std::span<const ItemKey> keys);

// For each item, a set other than `set` that lists it; otherwise empty.
std::vector<std::string> FindOtherSets(Namespace& db, const std::string& set,
                                       std::span<const ItemKey> keys);

// For each job, a listener that watches or runs it; otherwise an empty key.
std::vector<Key> FindListenersUsing(Namespace& db, std::span<const Key> jobs);

// Deletes those of `jobs` that exist. No trigger or listener may use them.
void DeletePrunedJobs(Namespace& db, std::span<const Key> jobs);

}  // namespace detent::store
