#pragma once

#include <cstdint>
#include <string>

#include "detent/v1/access.pb.h"
#include "store/transaction.h"

namespace detent::server {

// Who made a call, and from where.
struct Author {
  // Empty if the node runs without authentication.
  std::string name;
  std::string peer;
};

// The audit records of one turn.
class AuditTrail {
 public:
  // For a call that succeeded. It leaves out dry runs, and jobs that were already scheduled so.
  void Record(const Author& author, const google::protobuf::Message& request,
              const google::protobuf::Message& response);

  void RecordRegistration(const Author& author, const std::string& worker_id);

  // Writes one row, or none if nothing was recorded.
  void Save(store::Namespace& db, int64_t turn, absl::Time now) const;

 private:
  void Add(const Author& author, std::string method, v1::AuditRecord record);

  v1::ListAuditRecordsResponse records_;
};

}  // namespace detent::server
