#include "server/turn/audit_trail.h"

#include <map>
#include <string_view>
#include <utility>

#include "detent/v1/scheduler.pb.h"
#include "store/audit.h"

namespace detent::server {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

void AddSubject(v1::AuditRecord& record, v1::SubjectKind kind, std::string_view name,
                std::string_view group = "") {
  v1::AuditSubject& subject = *record.add_subjects();
  subject.set_kind(kind);
  subject.set_name(std::string(name));
  subject.set_group(std::string(group));
  record.set_subject_count(record.subject_count() + 1);
}

// A field has the same meaning in every request that has it. A missing one reads as empty or false.
std::string TextField(const Message& message, const std::string& name) {
  const FieldDescriptor* field = message.GetDescriptor()->FindFieldByName(name);
  return field == nullptr ? "" : message.GetReflection()->GetString(message, field);
}

bool FlagField(const Message& message, const std::string& name) {
  const FieldDescriptor* field = message.GetDescriptor()->FindFieldByName(name);
  return field != nullptr && message.GetReflection()->GetBool(message, field);
}

void AddScheduled(v1::AuditRecord& record, const v1::ScheduleJobRequest& request,
                  const v1::ScheduleJobResponse& response) {
  if (response.change() == v1::CHANGE_UNCHANGED) return;
  AddSubject(record, v1::SUBJECT_KIND_JOB, request.job().name(), request.job().group());
}

void AddApplied(v1::AuditRecord& record, const v1::ApplyResponse& response) {
  static const std::map<v1::ItemKind, v1::SubjectKind> kinds = {
      {v1::ITEM_KIND_JOB, v1::SUBJECT_KIND_JOB},
      {v1::ITEM_KIND_TRIGGER, v1::SUBJECT_KIND_TRIGGER},
      {v1::ITEM_KIND_CALENDAR, v1::SUBJECT_KIND_CALENDAR},
      {v1::ITEM_KIND_LISTENER, v1::SUBJECT_KIND_LISTENER}};
  for (const v1::ItemChange& change : response.changes()) {
    if (change.action() == v1::ITEM_ACTION_KEPT) continue;
    AddSubject(record, kinds.at(change.kind()), change.name(), change.group());
  }
  record.set_subject_count(record.subject_count() + response.omitted_changes());
}

// For a method that changes one thing, whose kind ends the method's name.
void AddNamed(v1::AuditRecord& record, const std::string& method, const Message& request) {
  const auto add = [&](v1::SubjectKind kind, const std::string& definition) {
    const FieldDescriptor* field = request.GetDescriptor()->FindFieldByName(definition);
    const Message& named =
        field == nullptr ? request : request.GetReflection()->GetMessage(request, field);
    AddSubject(record, kind, TextField(named, "name"), TextField(named, "group"));
  };
  if (method.ends_with("Job") || method == "Backfill") {
    add(v1::SUBJECT_KIND_JOB, "job");
  } else if (method.ends_with("Trigger")) {
    add(v1::SUBJECT_KIND_TRIGGER, "trigger");
  } else if (method.ends_with("Calendar")) {
    add(v1::SUBJECT_KIND_CALENDAR, "calendar");
  } else if (method.ends_with("Listener")) {
    add(v1::SUBJECT_KIND_LISTENER, "listener");
  } else if (method.ends_with("Fire")) {
    AddSubject(record, v1::SUBJECT_KIND_FIRE, TextField(request, "fire_id"));
  } else if (method.ends_with("Backfill")) {
    AddSubject(record, v1::SUBJECT_KIND_BACKFILL, TextField(request, "backfill_id"));
  } else if (method.ends_with("Group")) {
    AddSubject(
        record,
        FlagField(request, "of_jobs") ? v1::SUBJECT_KIND_JOB_GROUP : v1::SUBJECT_KIND_TRIGGER_GROUP,
        TextField(request, "group"));
  } else {
    AddSubject(record, v1::SUBJECT_KIND_NAMESPACE, TextField(request, "namespace"));
  }
}

}  // namespace

void AuditTrail::Record(const Author& author, const Message& request, const Message& response) {
  if (FlagField(request, "dry_run")) return;
  std::string method(request.GetDescriptor()->name());
  method.erase(method.rfind("Request"));
  v1::AuditRecord record;
  if (const auto* one = dynamic_cast<const v1::ScheduleJobRequest*>(&request)) {
    AddScheduled(record, *one, dynamic_cast<const v1::ScheduleJobResponse&>(response));
  } else if (const auto* batch = dynamic_cast<const v1::BatchScheduleJobsRequest*>(&request)) {
    const auto& responses = dynamic_cast<const v1::BatchScheduleJobsResponse&>(response);
    for (int i = 0; i < batch->requests_size(); ++i) {
      AddScheduled(record, batch->requests(i), responses.responses(i));
    }
  } else if (const auto* applied = dynamic_cast<const v1::ApplyResponse*>(&response)) {
    AddApplied(record, *applied);
  } else {
    AddNamed(record, method, request);
    record.set_reason(TextField(request, "reason"));
  }
  if (record.subject_count() == 0) return;
  record.set_request_id(TextField(request, "request_id"));
  Add(author, std::move(method), std::move(record));
}

void AuditTrail::RecordRegistration(const Author& author, const std::string& worker_id) {
  v1::AuditRecord record;
  AddSubject(record, v1::SUBJECT_KIND_WORKER, worker_id);
  Add(author, "Work", std::move(record));
}

void AuditTrail::Add(const Author& author, std::string method, v1::AuditRecord record) {
  record.set_caller(author.name);
  record.set_peer(author.peer);
  record.set_method(std::move(method));
  *records_.add_records() = std::move(record);
}

void AuditTrail::Save(store::Namespace& db, int64_t turn, absl::Time now) const {
  if (records_.records().empty()) return;
  store::InsertAudit(db, {.time = now, .turn = turn, .records = records_.SerializeAsString()});
}

}  // namespace detent::server
