#pragma once

#include <memory>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "store/schedule/calendar.h"
#include "store/transaction.h"

namespace detent::server {

// A namespace's calendars within one transaction, read when first needed.
class CalendarBook {
 public:
  using Compiled = absl::StatusOr<std::shared_ptr<const schedule::Calendar>>;

  explicit CalendarBook(store::Namespace& db) : db_(db) {}

  // Null for an empty name. NotFound if it is missing, DataLoss if it cannot be read.
  Compiled Get(const std::string& name);

  void Forget(const std::string& name) { calendars_.erase(name); }

 private:
  store::Namespace& db_;
  absl::flat_hash_map<std::string, Compiled> calendars_;
};

absl::Status CalendarNotFound(const std::string& name);

}  // namespace detent::server
