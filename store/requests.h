// QRTZ_REQUESTS: the answers to calls that carried a request id.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "store/transaction.h"

namespace detent::store {

struct RequestRow {
  std::string id;
  int64_t hash = 0;
  std::string response;
};

Later<std::vector<RequestRow>> RequestAnswers(Namespace& db, std::span<const std::string> ids);
void InsertRequests(Namespace& db, std::span<const RequestRow> requests, absl::Time now);

}  // namespace detent::store
