#include "server/turn/manifest_ledger.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "server/limits.h"

namespace detent::server {
namespace {

using store::ItemKey;

absl::flat_hash_set<ItemKey> ItemsListedIn(const v1::ApplyRequest& request) {
  absl::flat_hash_set<ItemKey> keys;
  for (const v1::ManifestJob& entry : request.jobs()) {
    keys.emplace(v1::ITEM_KIND_JOB, store::KeyOf(entry.job()));
  }
  for (const v1::Calendar& calendar : request.calendars()) {
    keys.emplace(v1::ITEM_KIND_CALENDAR, store::Key{.name = std::string(calendar.name())});
  }
  for (const v1::JobListener& listener : request.listeners()) {
    keys.emplace(v1::ITEM_KIND_LISTENER, store::KeyOf(listener));
  }
  return keys;
}

}  // namespace

v1::ItemChange ChangeOf(const ItemKey& key, v1::ItemAction action) {
  v1::ItemChange change;
  change.set_kind(key.first);
  change.set_name(key.second.name);
  change.set_group(key.second.group);
  change.set_action(action);
  return change;
}

ManifestLedger::ManifestLedger(store::Namespace& db, const v1::ApplyRequest& request)
    : db_(db), set_(request.manifest_set()) {
  if (set_.empty()) return;
  std::vector<store::ManifestItem> items = store::LoadManifestItems(db, set_);
  if (items.empty()) return;
  const absl::flat_hash_set<ItemKey> listed = ItemsListedIn(request);
  std::vector<ItemKey> dropped;
  before_.reserve(items.size());
  for (store::ManifestItem& item : items) {
    ItemKey key = item.key;
    if (!listed.contains(key)) (item.created ? dropped : forgotten_).push_back(key);
    before_.emplace(std::move(key), std::move(item));
  }
  const std::vector<std::string> others = store::FindOtherSets(db, set_, dropped);
  for (size_t i = 0; i < dropped.size(); ++i) {
    dropped_.push_back({Before(dropped[i]),
                        !others[i].empty() ? fmt::format("set \"{}\" lists it too", others[i])
                        : request.prune()  ? ""
                                           : "it is no longer listed, and prune would delete it"});
  }
}

const store::ManifestItem* ManifestLedger::Before(const ItemKey& key) const {
  const auto found = before_.find(key);
  return found == before_.end() ? nullptr : &found->second;
}

std::vector<ManifestLedger::Dropped> ManifestLedger::DroppedOf(v1::ItemKind kind) const {
  std::vector<Dropped> of_kind;
  std::ranges::copy_if(dropped_, std::back_inserter(of_kind),
                       [&](const Dropped& dropped) { return dropped.item->key.first == kind; });
  return of_kind;
}

void ManifestLedger::List(store::ManifestItem item, v1::ItemChange change) {
  const store::ManifestItem* before = Before(item.key);
  const bool is_new = change.action() == v1::ITEM_ACTION_CREATED;
  item.created = is_new || (before != nullptr && before->created);
  if (!set_.empty() && (before == nullptr || *before != item)) unsaved_.push_back(std::move(item));
  if (change.action() == v1::ITEM_ACTION_UNSPECIFIED) {
    response_.set_unchanged(response_.unchanged() + 1);
    return;
  }
  is_new ? response_.set_created(response_.created() + 1)
         : response_.set_updated(response_.updated() + 1);
  changes_of_listed_.push_back(std::move(change));
}

void ManifestLedger::Prune(const ItemKey& key) {
  Forget(key);
  response_.set_deleted(response_.deleted() + 1);
  changes_of_unlisted_.push_back(ChangeOf(key, v1::ITEM_ACTION_DELETED));
}

void ManifestLedger::Keep(const ItemKey& key, const std::string& reason) {
  changes_of_unlisted_.emplace_back(ChangeOf(key, v1::ITEM_ACTION_KEPT)).set_reason(reason);
}

void ManifestLedger::Save() {
  store::DeleteManifestItems(db_, set_, forgotten_);
  store::SaveManifestItems(db_, set_, unsaved_);
}

v1::ApplyResponse ManifestLedger::TakeResponse() {
  // Each list has half the room, so that a great many new items cannot hide what is deleted.
  for (std::vector<v1::ItemChange>* changes : {&changes_of_listed_, &changes_of_unlisted_}) {
    size_t bytes = 0;
    for (v1::ItemChange& change : *changes) {
      bytes += change.ByteSizeLong();
      if (bytes <= kSoftReplyBytes / 2) {
        *response_.add_changes() = std::move(change);
      } else if (change.action() != v1::ITEM_ACTION_KEPT) {
        response_.set_omitted_changes(response_.omitted_changes() + 1);
      }
    }
  }
  return std::move(response_);
}

}  // namespace detent::server
