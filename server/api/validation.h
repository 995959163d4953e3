// Checks requests and fills in their defaults, before they join a batch.
#pragma once

#include <fmt/format.h>

#include "detent/v1/dispatch.pb.h"
#include "detent/v1/scheduler.pb.h"
#include "server/api/checker.h"
#include "server/limits.h"
#include "store/fire_id.h"

namespace detent::server {

// What only some requests have.
void CheckParticulars(v1::ScheduleJobRequest& request, const Checker& check);
void CheckParticulars(v1::BatchScheduleJobsRequest& request, const Checker& check);
void CheckParticulars(v1::AddJobRequest& request, const Checker& check);
void CheckParticulars(v1::TriggerJobRequest& request, const Checker& check);
void CheckParticulars(v1::AddTriggerRequest& request, const Checker& check);
void CheckParticulars(v1::RescheduleTriggerRequest& request, const Checker& check);
void CheckParticulars(v1::PauseGroupRequest& request, const Checker& check);
void CheckParticulars(v1::ResumeGroupRequest& request, const Checker& check);
void CheckParticulars(v1::PutCalendarRequest& request, const Checker& check);
void CheckParticulars(v1::PutJobListenerRequest& request, const Checker& check);
void CheckParticulars(v1::PreviewScheduleRequest& request, const Checker& check);
void CheckParticulars(v1::ListJobsRequest& request, const Checker& check);
void CheckParticulars(v1::ListTriggersRequest& request, const Checker& check);
void CheckParticulars(v1::ListFiredRequest& request, const Checker& check);
void CheckParticulars(v1::WatchFiredRequest& request, const Checker& check);

// Definitions, as a manifest has them too.
void CheckJobWithTriggers(v1::Job& job, google::protobuf::RepeatedPtrField<v1::Trigger>& triggers,
                          const Checker& check);
void CheckNamedCalendar(const v1::Calendar& calendar, const Checker& check);
void CheckListener(v1::JobListener& listener, const Checker& check);

// A name and group by which to filter. The group has its default only beside a name.
void CheckFilter(const Checker& check, const std::string& kind, const std::string& name,
                 std::string* group);

// A field has the same rule in every request that has it.
template <typename Request>
void CheckRequest(Request& request, const Checker& check) {
  if constexpr (requires { request.request_id(); }) {
    check.OptionalName("request_id", request.request_id(), kMaxNameLength);
  }
  if constexpr (requires { request.name(); }) {
    check.Name("name", request.name(), kMaxNameLength);
    if constexpr (requires { request.group(); }) check.Group("group", request.mutable_group());
  }
  if constexpr (requires { request.job_name(); }) {
    CheckFilter(check, "job", request.job_name(), request.mutable_job_group());
  }
  if constexpr (requires { request.trigger_name(); }) {
    CheckFilter(check, "trigger", request.trigger_name(), request.mutable_trigger_group());
  }
  if constexpr (requires { request.reason(); })
    check.Text("reason", request.reason(), kMaxReasonLength);
  if constexpr (requires { request.missed(); }) {
    check.Enum("missed", request.missed(), v1::PausedTimes_IsValid);
    check.Span("spread", request.mutable_spread(), absl::ZeroDuration(), absl::Hours(24));
  }
  if constexpr (requires { request.fire_id(); }) {
    const bool is_filter = requires { request.page_size(); };
    if (!(is_filter && request.fire_id().empty()) && !store::FireId::Parse(request.fire_id())) {
      check.Fail("fire_id", Quote(request.fire_id()) + " is not a fire's id; ListFired shows them");
    }
  }
  if constexpr (requires { request.page_size(); }) {
    constexpr int kDefaultPageSize = 100;
    if (request.page_size() < 0) check.Number("page_size", request.page_size(), 0, kMaxPageSize);
    request.set_page_size(request.page_size() == 0 ? kDefaultPageSize
                                                   : std::min(request.page_size(), kMaxPageSize));
  }
  if constexpr (requires { CheckParticulars(request, check); }) CheckParticulars(request, check);
  check.Namespace(request.mutable_namespace_());
}

template <typename Request>
absl::Status Validate(Request& request) {
  absl::Status status;
  // What a newer client adds must not change a request's fingerprint here, nor be stored unread.
  request.DiscardUnknownFields();
  CheckRequest(request, Checker(status));
  return status;
}

// Checks a worker's message, and cuts long output. Faulty results are removed from it.
absl::Status ValidateWork(v1::WorkRequest& request, bool is_first);

}  // namespace detent::server
