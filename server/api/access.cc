#include "server/api/access.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "detent/v1/dispatch.pb.h"
#include "detent/v1/scheduler.pb.h"
#include "server/access/guard.h"
#include "server/api/page_token.h"
#include "server/limits.h"
#include "server/status_macros.h"
#include "store/audit.h"
#include "store/schedule/proto_time.h"

namespace detent::server {
namespace {

// With the size of one load, this bounds the work for a page when few records match.
constexpr int kAuditLoadsPerPage = 20;
constexpr int kAuditRowsPerLoad = 1000;
constexpr int kSubjectsShown = 100;

// What is yet to be read: the first `unread` records of this row, and the rows before it.
struct AuditPosition {
  int64_t millis = INT64_MAX;
  int64_t turn = INT64_MAX;
  int unread = INT32_MAX;
};

absl::StatusOr<AuditPosition> FirstAuditPosition(const v1::ListAuditRecordsRequest& request,
                                                 const store::Key& after) {
  AuditPosition position;
  if (request.page_token().empty()) {
    // Stored times are whole milliseconds, and the end is left out.
    if (request.has_end_time()) {
      position.millis = absl::ToUnixMillis(FromProto(request.end_time()) - absl::Nanoseconds(1));
    }
    return position;
  }
  const std::pair<std::string, std::string> row = absl::StrSplit(after.name, '.');
  if (!absl::SimpleAtoi(row.first, &position.millis) ||
      !absl::SimpleAtoi(row.second, &position.turn) || position.turn < 0 ||
      !absl::SimpleAtoi(after.group, &position.unread)) {
    return BadPageToken();
  }
  return position;
}

// Returns whether `record` passes the filters, and leaves it only the subjects to show.
bool NarrowRecord(const v1::ListAuditRecordsRequest& filter, v1::AuditRecord& record) {
  if (!filter.caller().empty() && filter.caller() != record.caller()) return false;
  if (!filter.method().empty() && filter.method() != record.method()) return false;
  auto& subjects = *record.mutable_subjects();
  if (!filter.subject().empty()) {
    const auto others = std::ranges::remove_if(
        subjects, [&](const auto& subject) { return subject.name() != filter.subject(); });
    subjects.erase(others.begin(), others.end());
    if (subjects.empty()) return false;
  }
  subjects.erase(subjects.begin() + std::min(subjects.size(), kSubjectsShown), subjects.end());
  return true;
}

class AuditPage {
 public:
  AuditPage(const v1::ListAuditRecordsRequest& request, AuditPosition position)
      : request_(request), position_(position) {}

  // Returns whether any records may be left.
  bool Fill(store::Namespace& db) {
    const absl::Time earliest =
        FromProto(request_.start_time()) + absl::Milliseconds(1) - absl::Nanoseconds(1);
    for (int loads = 0; loads < kAuditLoadsPerPage; ++loads) {
      const std::vector<store::AuditRow> rows = store::LoadAudit(
          db, absl::FromUnixMillis(position_.millis), position_.turn, earliest, kAuditRowsPerLoad);
      if (rows.empty()) return false;
      if (!std::ranges::all_of(rows, [this](const auto& row) { return Take(row); })) break;
    }
    return true;
  }

  [[nodiscard]] store::Key position() const {
    return {fmt::format("{}.{}", position_.millis, position_.turn),
            std::to_string(position_.unread)};
  }
  v1::ListAuditRecordsResponse& response() { return response_; }

 private:
  // Returns false at a record for which the page has no room.
  bool Take(const store::AuditRow& row) {
    v1::ListAuditRecordsResponse stored;
    stored.ParseFromString(row.records);
    const int unread = row.turn == position_.turn ? position_.unread : INT32_MAX;
    position_ = {.millis = absl::ToUnixMillis(row.time),
                 .turn = row.turn,
                 .unread = std::min(unread, stored.records_size())};
    for (; position_.unread > 0; --position_.unread) {
      v1::AuditRecord& record = *stored.mutable_records(position_.unread - 1);
      if (!NarrowRecord(request_, record)) continue;
      if (response_.records_size() == request_.page_size() || bytes_ > kSoftReplyBytes)
        return false;
      *record.mutable_change_time() = ToProto(row.time);
      bytes_ += record.ByteSizeLong();
      *response_.add_records() = std::move(record);
    }
    position_ = {.millis = position_.millis, .turn = row.turn - 1};
    return true;
  }

  const v1::ListAuditRecordsRequest& request_;
  AuditPosition position_;
  v1::ListAuditRecordsResponse response_;
  size_t bytes_ = 0;
};

}  // namespace

void CheckParticulars(v1::ListAuditRecordsRequest& request, const Checker& check) {
  check.OptionalName("caller", request.caller(), kMaxHandlerLength);
  check.OptionalName("method", request.method(), kMaxNameLength);
  check.OptionalName("subject", request.subject(), kMaxHandlerLength);
  check.Instant("start_time", request.start_time());
  check.Instant("end_time", request.end_time());
  if (request.has_end_time() && FromProto(request.end_time()) < FromProto(request.start_time())) {
    check.Fail("end_time", "it is before start_time; swap them");
  }
}

absl::StatusOr<v1::GetCallerResponse> Read(store::Namespace& db,
                                           const v1::GetCallerRequest& /*request*/,
                                           const Caller& caller) {
  v1::GetCallerResponse response;
  response.set_name(caller.name);
  for (const v1::Role role : caller.roles) response.add_roles(role);
  for (const std::string& name : caller.namespaces.names) response.add_namespaces(name);
  for (const std::string& name : caller.handlers.names) response.add_handlers(name);
  for (const auto* type : {v1::ScheduleJobRequest::descriptor(), v1::WorkRequest::descriptor()}) {
    const google::protobuf::ServiceDescriptor& service = *type->file()->service(0);
    for (int i = 0; i < service.method_count(); ++i) {
      if (MayUse(caller, RouteOf(*service.method(i)), db.name())) {
        response.add_methods(std::string(service.method(i)->name()));
      }
    }
  }
  return response;
}

absl::StatusOr<v1::ListAuditRecordsResponse> Read(store::Namespace& db,
                                                  const v1::ListAuditRecordsRequest& request) {
  const Pager pager(request);
  ASSIGN_OR_RETURN(const store::Key after, pager.After());
  ASSIGN_OR_RETURN(const AuditPosition first, FirstAuditPosition(request, after));
  AuditPage page(request, first);
  if (page.Fill(db)) page.response().set_next_page_token(pager.TokenAfter(page.position()));
  return std::move(page.response());
}

}  // namespace detent::server
