#include "store/requests.h"

namespace detent::store {
namespace {

constexpr char kLoadRequests[] = R"sql(
  SELECT u.id, r.*
    FROM unnest($2::text[]) AS u (id),
         LATERAL (SELECT request_hash, response FROM qrtz_requests
                   WHERE sched_name = $1 AND request_id = u.id LIMIT 1) r)sql";

constexpr char kInsertRequests[] = R"sql(
  INSERT INTO qrtz_requests (sched_name, recorded_time, request_id, request_hash, response)
  SELECT $1::text, $2::bigint, unnest($3::text[]), unnest($4::bigint[]), unnest($5::bytea[]))sql";

}  // namespace

Later<std::vector<RequestRow>> RequestAnswers(Namespace& db, std::span<const std::string> ids) {
  if (ids.empty()) return Nothing<std::vector<RequestRow>>;
  return Mapped(db.Request(kLoadRequests, Column(ids)), [](Row& row) {
    return RequestRow{.id = row.Text(), .hash = row.Int(), .response = row.Binary()};
  });
}

void InsertRequests(Namespace& db, std::span<const RequestRow> requests, absl::Time now) {
  if (requests.empty()) return;
  db.Post(kInsertRequests, now, Column(requests, &RequestRow::id),
          Column(requests, &RequestRow::hash),
          Column(requests, [](auto& request) { return Bytes{request.response}; }));
}

}  // namespace detent::store
