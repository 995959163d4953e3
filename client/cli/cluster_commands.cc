// status, whoami and audit.

#include <iostream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "client/cli/command.h"
#include "client/cli/describe.h"
#include "client/cli/document.h"
#include "client/cli/listing.h"

namespace detent::cli {
namespace {

constexpr int kDefaultWorkers = 20;
constexpr int kDefaultAuditRecords = 50;

void PrintAttention(const Invocation& call, const v1::GetOverviewResponse& overview,
                    const v1::ListPausesResponse& pauses) {
  bool any = false;
  const auto say = [&any](const std::string& line, Tone tone) {
    any = true;
    Say(line, tone);
  };
  for (const v1::Pause& pause : pauses.pauses()) say("The " + DescribePause(pause), Tone::kWarning);
  for (const v1::HandlerBacklog& backlog : overview.backlogs()) {
    std::string line = absl::StrCat("Handler ", backlog.handler(),
                                    backlog.has_worker() ? " is behind" : " has no worker");
    if (backlog.overdue() > 0)
      absl::StrAppend(&line, ": ", backlog.overdue(), backlog.more_overdue() ? " or more" : "",
                      " overdue");
    say(line + ".", backlog.overdue() > 0 ? Tone::kBad : Tone::kWarning);
  }
  for (const auto& [jobs, word] : {std::pair{&overview.failing_jobs(), " is failing: "},
                                   {&overview.blocked_jobs(), " is blocked: "}}) {
    for (const v1::JobSummary& job : *jobs)
      say("Job " + Qualified(job.name(), job.group()) + word + Excerpt(job.status_reason()),
          Tone::kBad);
  }
  for (const v1::Trigger& trigger : overview.error_triggers()) {
    say("Trigger " + Qualified(trigger.name(), trigger.group()) +
            " is in the error state: " + Excerpt(trigger.state_reason()),
        Tone::kBad);
  }
  if (overview.more_backlogs() || overview.more_failing_jobs() || overview.more_blocked_jobs() ||
      overview.more_error_triggers()) {
    say("There may be more than is listed here.", Tone::kWarning);
  }
  if (!any) Say("Nothing needs attention.", Tone::kGood);
  if (any) Say("For a job's cause and next step: " + call.Suggestion("why JOB"));
}

void PrintLastHour(const v1::GetOverviewResponse& overview) {
  v1::Period sum;
  bool exact = true;
  for (const v1::Period& period : overview.periods()) {
    sum.set_succeeded(sum.succeeded() + period.succeeded());
    sum.set_failed(sum.failed() + period.failed());
    sum.set_missed(sum.missed() + period.missed());
    sum.set_skipped(sum.skipped() + period.skipped());
    exact = exact && period.precision() == v1::PRECISION_EXACT;
  }
  Say(absl::StrCat("The last hour", exact ? "" : ", too busy to count in full", ": ",
                   sum.succeeded(), " succeeded, ", sum.failed(), " failed, ", sum.missed(),
                   " missed, ", sum.skipped(), " skipped."));
}

void PrintMembers(const v1::ListNodesResponse& nodes, const v1::ListWorkersResponse& workers) {
  Table node_table({"NODE", "STATE", "HEARD", "WORKERS", "BUSY"});
  for (const v1::NodeRecord& node : nodes.nodes()) {
    const absl::Duration silence =
        FromProto(nodes.database_time()) - FromProto(node.checkin_time());
    node_table.Add({std::string(node.node_id()), node.alive() ? "alive" : "silent",
                    FormatSpan(absl::Trunc(silence, absl::Seconds(1))) + " ago",
                    absl::StrCat(node.workers()),
                    absl::StrCat(node.busy_slots(), "/", node.slots())});
  }
  node_table.Print(std::cout);
  Say("");
  if (workers.workers().empty()) {
    Say("There are no workers.", Tone::kWarning);
    return;
  }
  Table worker_table({"WORKER", "NODE", "BUSY", "HANDLERS"});
  for (const v1::WorkerRecord& worker : workers.workers()) {
    worker_table.Add({std::string(worker.worker_id()), std::string(worker.node_id()),
                      absl::StrCat(worker.busy_slots(), "/", worker.slots()),
                      Excerpt(absl::StrJoin(worker.handlers(), ", "))});
  }
  worker_table.Print(std::cout);
}

void ShowStatus(const Invocation& call) {
  const Client client = call.Connect();
  const v1::ListNodesResponse nodes = Must(client.ListNodes({}));
  v1::ListWorkersRequest serving;
  serving.set_handler(call.Text("--handler"));
  const v1::ListWorkersResponse workers = ListUpTo(Limit(call, call.json() ? 0 : kDefaultWorkers),
                                                   client, &Client::ListWorkers, serving);
  const v1::ListPausesResponse pauses = Must(client.ListPauses({}));
  const v1::GetOverviewResponse overview = Must(client.GetOverview({}));
  if (call.json()) {
    std::cout << JoinJson({ToJson(nodes), ToJson(workers), ToJson(pauses), ToJson(overview)});
    return;
  }
  PrintAttention(call, overview, pauses);
  PrintLastHour(overview);
  Say("");
  PrintMembers(nodes, workers);
  NoteIfCutShort(workers);
}

void WhoAmI(const Invocation& call) {
  const v1::GetCallerResponse caller = Must(call.Connect().GetCaller({}));
  if (call.PrintJson(caller)) return;
  if (caller.name().empty()) {
    Say("The node runs without authentication, so anyone who reaches it may do anything.");
    return;
  }
  std::vector<std::string> roles;
  for (const int role : caller.roles()) roles.push_back(EnumWord(*v1::Role_descriptor(), role));
  Table table;
  table.Add({"Caller:", std::string(caller.name())});
  table.Add({"Roles:", absl::StrJoin(roles, ", ")});
  table.Add({"Namespaces:", absl::StrJoin(caller.namespaces(), ", ")});
  if (!caller.handlers().empty()) table.Add({"Handlers:", absl::StrJoin(caller.handlers(), ", ")});
  table.Print(std::cout);
}

std::string DescribeSubjects(const v1::AuditRecord& record) {
  if (record.subjects().empty()) return "-";
  const v1::AuditSubject& first = record.subjects(0);
  return absl::StrCat(
      EnumWord(first.kind()), " ", Qualified(first.name(), first.group()),
      record.subject_count() > 1 ? absl::StrCat(" and ", record.subject_count() - 1, " more") : "");
}

void Audit(const Invocation& call) {
  const absl::TimeZone zone = call.Zone();
  v1::ListAuditRecordsRequest request;
  request.set_subject(call.Text("NAME"));
  request.set_caller(call.Text("--caller"));
  request.set_method(call.Text("--method"));
  if (call.Has("--since"))
    *request.mutable_start_time() = ToProto(call.PastInstant("--since", zone));
  if (call.Has("--until")) *request.mutable_end_time() = ToProto(call.PastInstant("--until", zone));
  const v1::ListAuditRecordsResponse response = ListUpTo(
      Limit(call, kDefaultAuditRecords), call.Connect(), &Client::ListAuditRecords, request);
  if (call.PrintJson(response)) return;
  Table table({"TIME", "CALLER", "FROM", "METHOD", "OF", "REASON"});
  for (const v1::AuditRecord& record : response.records()) {
    table.Add({FormatInstant(FromProto(record.change_time()), zone),
               record.caller().empty() ? "-" : std::string(record.caller()),
               std::string(record.peer()), std::string(record.method()), DescribeSubjects(record),
               Excerpt(record.reason())});
  }
  table.Print(std::cout);
  NoteIfCutShort(response);
}

}  // namespace

Commands ClusterCommands() {
  return {
      {"status",
       "Show what needs attention, and the nodes and workers",
       {"status", "status --handler bill"},
       {{"--handler", "NAME", "List only the workers of this handler"}, LimitFlag(kDefaultWorkers)},
       ShowStatus},
      {"whoami",
       "Say who the node takes you for, and what you may do",
       {"whoami --token-file token"},
       {},
       WhoAmI},
      {"audit",
       "List who changed what, newest first",
       {"audit billing", "audit --method DeleteJob --since 1d"},
       {JobFilterFlag("NAME", "Only changes to a job, or anything else, of this name"),
        {"--caller", "NAME", "Only changes by this caller"},
        {"--method", "NAME", "Only calls of this method of the API, such as PauseJob"},
        {"--since", "TIME", "Only from this time on; 2h means two hours ago"},
        {"--until", "TIME", "Only before this time"},
        DisplayZoneFlag(),
        LimitFlag(kDefaultAuditRecords)},
       Audit},
  };
}

}  // namespace detent::cli
