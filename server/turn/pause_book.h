#pragma once

#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/node_hash_map.h"
#include "store/pauses.h"
#include "store/triggers.h"

namespace detent::server {

// A namespace's pauses within one transaction, read when first needed.
class PauseBook {
 public:
  // The flags may say that there is nothing of a kind to read.
  explicit PauseBook(store::Namespace& db, bool has_group_pauses = true, bool has_past = true);

  // Of a group, or of the namespace with an empty `group`. Null if there is none.
  const v1::Pause* Find(v1::PauseScope scope, const std::string& group);
  void Add(const v1::Pause& pause);
  void Remove(const v1::Pause& pause);

  // Every layer over a trigger of the group `trigger_group` in `job`, except the trigger's own.
  std::vector<v1::Pause> Inherited(const std::string& trigger_group, const v1::Job& job);
  // The same for one trigger. A pause that Java made leaves out those that Java has resumed since.
  std::vector<v1::Pause> Over(const store::TriggerRow& trigger, const v1::Job& job);

  void AddPast(const store::PastPauseRow& pause);

  // Reads the past pauses of all `triggers` at once.
  void Prefetch(std::span<const store::TriggerRow> triggers);

  // The ended pauses that the trigger has not moved beyond.
  std::vector<store::PastPauseRow> PastOf(const store::TriggerRow& trigger);

 private:
  using Groups = absl::flat_hash_map<std::pair<v1::PauseScope, std::string>, v1::Pause>;

  Groups& groups();

  store::Namespace& db_;
  std::optional<Groups> groups_;
  bool has_past_;
  // By the name of the subject.
  absl::node_hash_map<std::string, std::vector<store::PastPauseRow>> past_;
};

// Says what was paused, and why: `job "billing" was paused: audit`.
std::string DescribePause(v1::PauseScope scope, const store::Key& subject, std::string_view verb,
                          const std::string& reason);

}  // namespace detent::server
