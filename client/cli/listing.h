// What the commands that list things share.
#pragma once

#include <algorithm>
#include <limits>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "client/cli/command.h"
#include "client/cli/describe.h"

namespace detent::cli {

inline constexpr int kNoLimit = std::numeric_limits<int>::max();

inline Flag LimitFlag(int otherwise) {
  return {"--limit", "N",
          "Show at most this many; 0 is all (default: " + std::to_string(otherwise) + ")"};
}

inline Flag JobFilterFlag(std::string name = "JOB", std::string help = "Only this job") {
  return {.name = std::move(name), .help = std::move(help), .names = Flag::Names::kJob};
}

inline Flag DisplayZoneFlag() {
  return {"--tz", "ZONE", "For times that have no zone of their own (default: UTC)"};
}

inline int Limit(const Invocation& call, int otherwise) {
  const int limit = call.Has("--limit") ? call.Integer("--limit") : otherwise;
  return limit == 0 ? kNoLimit : limit;
}

// Joins pages until there are `limit` items. The result has a page token if there are more.
template <typename Request, typename Response>
Response ListUpTo(int limit, const Client& client,
                  absl::StatusOr<Response> (Client::*list)(Request) const, Request request) {
  // Every list answers with its items in field 1.
  const google::protobuf::FieldDescriptor* items = Response::descriptor()->FindFieldByNumber(1);
  Response all;
  Progress progress;
  for (int count = 0; count < limit; count = Response::GetReflection()->FieldSize(all, items)) {
    if (count > 0) progress.Show(absl::StrCat("Read ", count, " ", items->name()));
    request.set_page_size(std::min(limit - count, 1000));
    const Response page = Must((client.*list)(request));
    all.MergeFrom(page);
    all.set_next_page_token(page.next_page_token());
    if (page.next_page_token().empty()) break;
    request.set_page_token(page.next_page_token());
  }
  return all;
}

// The jobs that `prefix_flag`, --group and --handler select.
inline v1::ListJobsResponse SelectedJobs(const Invocation& call, const Client& client,
                                         const std::string& prefix_flag, int limit) {
  v1::ListJobsRequest request;
  request.set_name_prefix(call.Text(prefix_flag));
  request.set_group(call.Text("--group"));
  request.set_handler(call.Text("--handler"));
  return ListUpTo(limit, client, &Client::ListJobs, request);
}

inline v1::ListTriggersResponse TriggersOf(const Client& client, std::string_view job,
                                           std::string_view group, int limit) {
  v1::ListTriggersRequest request;
  request.set_job_name(std::string(job));
  request.set_job_group(std::string(group));
  return ListUpTo(limit, client, &Client::ListTriggers, request);
}

inline Flag JobZoneFlag() {
  return {"--tz", "ZONE", "For the times given and shown (default: the schedule's zone, or UTC)"};
}

// JobZoneFlag's value.
inline absl::TimeZone ZoneForJob(const Invocation& call, const Client& client, std::string_view job,
                                 std::string_view group) {
  constexpr int kExaminedTriggers = 100;
  if (call.Has("--tz")) return call.Zone();
  const v1::ListTriggersResponse found = TriggersOf(client, job, group, kExaminedTriggers);
  for (const v1::Trigger& trigger : found.triggers()) {
    if (!ZoneNameOf(trigger).empty()) return ZoneOf(trigger, absl::UTCTimeZone());
  }
  return absl::UTCTimeZone();
}

// For a list that `request` narrowed to one job and that came back empty, as the name may be
// mistyped.
template <typename Request>
void NoteIfNoSuchJob(const Client& client, const Request& request) {
  if (request.job_name().empty()) return;
  v1::GetJobRequest job;
  job.set_name(request.job_name());
  job.set_group(request.job_group());
  if (const absl::Status status = client.GetJob(job).status(); absl::IsNotFound(status))
    Note(std::string(status.message()));
}

template <typename Response>
void NoteIfCutShort(const Response& response) {
  if (!response.next_page_token().empty()) Note("there are more; raise --limit, or use 0 for all");
}

}  // namespace detent::cli
