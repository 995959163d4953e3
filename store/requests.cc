#include "store/requests.h"

namespace detent::store {
namespace {

constexpr char kLoad[] = R"sql(
  SELECT u.id, r.*
    FROM unnest($2::text[]) AS u (id),
         LATERAL (SELECT request_hash, response FROM qrtz_requests
                   WHERE sched_name = $1 AND request_id = u.id LIMIT 1) r)sql";

constexpr char kInsert[] = R"sql(
  INSERT INTO qrtz_requests (sched_name, recorded_time, request_id, request_hash, response)
  SELECT $1::text, $2::bigint, * FROM unnest($3::text[], $4::bigint[], $5::bytea[]))sql";

}  // namespace

std::vector<RequestRow> LoadRequests(Namespace& db, std::span<const std::string> ids) {
  if (ids.empty()) return {};
  return db.Read(kLoad, Column(ids)).Map([](Row& row) {
    return RequestRow{.id = row.Text(), .hash = row.Int(), .response = row.Binary()};
  });
}

void InsertRequests(Namespace& db, std::span<const RequestRow> requests, absl::Time now) {
  if (requests.empty()) return;
  db.Write(kInsert, now, Column(requests, &RequestRow::id), Column(requests, &RequestRow::hash),
           Column(requests, [](auto& request) { return Bytes{request.response}; }));
}

}  // namespace detent::store
