// add, batch, preview, list, show and delete.

#include <iostream>
#include <map>

#include "absl/strings/str_cat.h"
#include "client/cli/command.h"
#include "client/cli/describe.h"
#include "client/cli/files.h"
#include "client/cli/listing.h"
#include "client/cli/trigger_flags.h"
#include "google/protobuf/empty.pb.h"
#include "google/protobuf/util/json_util.h"

namespace detent::cli {
namespace {

constexpr int kDefaultJobs = 100;
constexpr int kTriggersPerListedJob = 5;
constexpr int kDefaultShownTriggers = 20;

Flags JobFlags() {
  return {
      {"--handler", "NAME", "What workers call the code (default: the job's name)"},
      {"--data", "KEY=VALUE", "Handed to every run; may be repeated", Flag::Count::kRepeated},
      {"--payload-file", "FILE", "Bytes handed to every run; - is standard input"},
      {"--description", "TEXT", "A note for people"},
      ChoiceFlag("--overlap", "POLICY", "When a run is due during another",
                 EnumWords(*v1::Overlap_descriptor())),
      {"--max-concurrent", "N", "The most runs at once across the cluster"},
      {"--retries", "N", "Further attempts after a failure"},
      {"--backoff", "DURATION", "The wait before the first retry (default: 1s)"},
      {"--max-backoff", "DURATION", "The longest wait (default: 1h)"},
      {"--backoff-multiplier", "X", "How much each wait grows (default: 2)"},
      {"--backoff-jitter", "SHARE", "How much longer a wait may be at random (default: 20%)"},
      {"--timeout", "DURATION", "How long one attempt may run"},
      {"--pause-after", "N", "Pause the job after this many failed fires in a row"},
      {"--at-most-once", "", "Do not run a fire again when its worker is lost"},
      {"--durable", "", "Keep the job when it has no trigger; it then needs no schedule"},
      {"--replace", "", "Redefine the job if it exists; with a schedule, drop its other triggers"},
  };
}

v1::RetryPolicy ReadRetry(const Invocation& call) {
  v1::RetryPolicy retry;
  retry.set_max_retries(call.Integer("--retries"));
  if (call.Has("--backoff")) *retry.mutable_initial_backoff() = ToProto(call.Span("--backoff"));
  if (call.Has("--max-backoff")) *retry.mutable_max_backoff() = ToProto(call.Span("--max-backoff"));
  if (call.Has("--backoff-multiplier"))
    retry.set_multiplier(
        Must(ParseNumber(call.Text("--backoff-multiplier")), "--backoff-multiplier"));
  if (call.Has("--backoff-jitter"))
    retry.set_jitter(Must(ParseNumber(call.Text("--backoff-jitter")), "--backoff-jitter"));
  return retry;
}

v1::Job ReadJob(const Invocation& call) {
  auto job = Named<v1::Job>(call);
  job.set_handler(call.Text("--handler", call.Text("NAME")));
  call.ReadData(*job.mutable_data());
  if (call.Has("--payload-file")) job.set_payload(ReadFile(call.Path("--payload-file"), 1));
  job.set_description(call.Text("--description"));
  if (call.Has("--overlap")) job.set_overlap(call.Choice<v1::Overlap>("--overlap"));
  if (call.Has("--max-concurrent")) job.set_max_concurrent_runs(call.Integer("--max-concurrent"));
  if (call.Has("--retries")) {
    *job.mutable_retry() = ReadRetry(call);
  } else {
    call.Refuse({"--backoff", "--max-backoff", "--backoff-multiplier", "--backoff-jitter"},
                "needs --retries");
  }
  if (call.Has("--timeout")) *job.mutable_timeout() = ToProto(call.Span("--timeout"));
  if (call.Has("--pause-after")) job.set_pause_after_failures(call.Integer("--pause-after"));
  job.set_at_most_once(call.Has("--at-most-once"));
  job.set_durable(call.Has("--durable"));
  return job;
}

void WarnIfNoWorker(const Invocation& call, const Client& client, const v1::Job& job) {
  v1::ListWorkersRequest request;
  request.set_handler(job.handler());
  request.set_page_size(1);
  // The job is stored whether or not this succeeds.
  const absl::StatusOr<v1::ListWorkersResponse> serving = client.ListWorkers(request);
  if (!serving.ok() || !serving->workers().empty()) return;
  Note(absl::StrCat(
      "warning: no worker serves handler \"", job.handler(),
      "\", so the job waits for one, such as: ", call.Suggestion(WorkerArguments(job.handler()))));
}

void AddWithoutSchedule(const Invocation& call) {
  if (!call.Has("--durable") && !call.Has("--replace")) {
    throw Failure(
        "there is no schedule; give one of --cron, --at, --in and --every, or --durable for a job "
        "that only runs on request");
  }
  for (const Flag& flag : ScheduleFlags() + FiringFlags()) {
    call.Refuse({flag.name}, "needs one of --cron, --at, --in and --every");
  }
  v1::AddJobRequest request;
  *request.mutable_job() = ReadJob(call);
  request.set_replace(call.Has("--replace"));
  const Client client = call.Connect();
  const v1::Job job = Must(client.AddJob(request));
  call.Report(job, absl::StrCat("Stored job ", Qualified(job.name(), job.group()), " for handler ",
                                job.handler(), "."));
  WarnIfNoWorker(call, client, job);
}

void AddJob(const Invocation& call) {
  if (!HasSchedule(call)) {
    AddWithoutSchedule(call);
    return;
  }
  v1::ScheduleJobRequest request;
  *request.mutable_job() = ReadJob(call);
  v1::Trigger& trigger = *request.add_triggers();
  ReadScheduleFlags(call, trigger);
  ReadFiringFlags(call, trigger);
  request.set_replace(call.Has("--replace"));
  const Client client = call.Connect();
  const v1::ScheduleJobResponse response = Must(client.ScheduleJob(request));
  const v1::Job& job = request.job();
  if (!call.PrintJson(response)) {
    Say(absl::StrCat("Job ", Qualified(job.name(), job.group()), " ", EnumWord(response.change()),
                     ": handler ", job.handler(), ", ", DescribeSchedule(trigger, call.Zone()),
                     "."));
    for (const v1::TriggerKey& removed : response.removed_triggers()) {
      Say("Removed its trigger " + Qualified(removed.name(), removed.group()) + ".");
    }
    for (const v1::Trigger& stored : response.triggers())
      PrintNextTimes(client, stored, call.Zone());
  }
  WarnIfNoWorker(call, client, job);
}

void Batch(const Invocation& call) {
  v1::BatchScheduleJobsRequest request;
  const std::string json = ReadText(call.Path("FILE"), 64);
  if (const auto status = google::protobuf::util::JsonStringToMessage(json, &request);
      !status.ok()) {
    throw Failure("FILE is not a BatchScheduleJobs request in JSON: " +
                  std::string(status.message()));
  }
  const v1::BatchScheduleJobsResponse response = Must(call.Connect().BatchScheduleJobs(request));
  std::map<v1::Change, int> counts;
  for (const v1::ScheduleJobResponse& one : response.responses()) ++counts[one.change()];
  call.Report(response, absl::StrCat("Jobs: ", counts[v1::CHANGE_CREATED], " created, ",
                                     counts[v1::CHANGE_UPDATED], " updated, ",
                                     counts[v1::CHANGE_UNCHANGED], " unchanged."));
}

void Preview(const Invocation& call) {
  static_cast<void>(call.OneOf({"EXPRESSION", "--cron", "--at", "--in", "--every"}));
  v1::PreviewScheduleRequest request;
  ReadScheduleFlags(call, *request.mutable_trigger(), call.Text("EXPRESSION"));
  RequireSchedule(request.trigger());
  if (call.Has("--after")) *request.mutable_after() = ToProto(call.Instant("--after", call.Zone()));
  request.set_count(call.Has("--count") ? call.Integer("--count", 1, 1000) : 10);
  const v1::PreviewScheduleResponse response = Must(call.Connect().PreviewSchedule(request));
  if (call.PrintJson(response)) return;
  PrintPreview(response, call.Zone());
  if (response.fire_times_size() < request.count()) Say("There are no more.");
}

void ListJobs(const Invocation& call) {
  const absl::TimeZone zone = call.Zone();
  const Client client = call.Connect();
  const v1::ListJobsResponse response =
      SelectedJobs(call, client, "PREFIX", Limit(call, kDefaultJobs));
  if (call.PrintJson(response)) return;

  Table table({"JOB", "HANDLER", "SCHEDULE", "STATE", "NEXT", "NOTE"});
  for (const v1::Job& job : response.jobs()) {
    const std::string name = Qualified(job.name(), job.group());
    const std::string handler = absl::StrCat(job.handler());
    const v1::ListTriggersResponse triggers =
        TriggersOf(client, job.name(), job.group(), kTriggersPerListedJob);
    if (triggers.triggers().empty())
      table.Add({name, handler, "-", job.has_pause() ? "paused" : "-", "-"});
    for (const v1::Trigger& trigger : triggers.triggers()) {
      Table::Row row = TriggerCells(trigger, zone);
      row.insert(row.begin(), {name, handler});
      table.Add(row);
    }
    if (!triggers.next_page_token().empty()) table.Add({name, handler, "(more triggers)"});
  }
  table.Print(std::cout);
  NoteIfCutShort(response);
}

void ShowJob(const Invocation& call) {
  const absl::TimeZone zone = call.Zone();
  const Client client = call.Connect();
  v1::ScheduleJobRequest whole;
  *whole.mutable_job() = Must(client.GetJob(Named<v1::GetJobRequest>(call)));
  const v1::ListTriggersResponse triggers =
      TriggersOf(client, whole.job().name(), whole.job().group(),
                 Limit(call, call.json() ? 0 : kDefaultShownTriggers));
  *whole.mutable_triggers() = triggers.triggers();
  if (!call.PrintJson(whole)) {
    PrintJob(whole.job());
    for (const v1::Trigger& trigger : whole.triggers()) {
      Say("");
      PrintTrigger(trigger, zone);
    }
  }
  NoteIfCutShort(triggers);
}

void DeleteMany(const Invocation& call) {
  constexpr int kNamedJobs = 20;
  const Client client = call.Connect();
  const v1::ListJobsResponse doomed = SelectedJobs(call, client, "--prefix", kNoLimit);
  const int count = doomed.jobs_size();
  if (count == 0) throw Failure(absl::NotFoundError("no job matches"));
  if (!call.json()) {
    for (int i = 0; i < std::min(count, kNamedJobs); ++i)
      Say("- job " + Qualified(doomed.jobs(i).name(), doomed.jobs(i).group()), Tone::kBad);
    if (count > kNamedJobs) Say(absl::StrCat("and ", count - kNamedJobs, " more"));
  }
  call.Confirm("delete " + CountOf(count, "job"));

  int done = 0;
  for (Progress progress; const v1::Job& job : doomed.jobs()) {
    progress.Show(absl::StrCat("Deleted ", done, " of ", count));
    v1::DeleteJobRequest request;
    request.set_name(job.name());
    request.set_group(job.group());
    // A one-off may have finished since it was listed.
    if (const absl::Status status = client.DeleteJob(request);
        !status.ok() && !absl::IsNotFound(status)) {
      throw Failure(absl::Status(status.code(), absl::StrCat("after deleting ", done, " of ", count,
                                                             ": ", status.message())));
    }
    ++done;
  }
  call.Report(doomed, "Deleted " + CountOf(count, "job") + ".");
}

void DeleteJob(const Invocation& call) {
  const std::string which = call.OneOf({"NAME", "--prefix", "--all"});
  if (which.empty()) throw Failure("name a job, or give --prefix or --all");
  if (which != "NAME") {
    DeleteMany(call);
    return;
  }
  call.Refuse({"--handler"}, "needs --prefix or --all");
  const auto request = Named<v1::DeleteJobRequest>(call);
  Must(call.Connect().DeleteJob(request));
  call.Report(google::protobuf::Empty(),
              "Deleted job " + Qualified(request.name(), request.group()) + ".");
}

}  // namespace

Commands JobCommands() {
  return {
      {"add",
       "Schedule a job",
       {"add billing --cron '30 2 * * MON-FRI' --tz Europe/Berlin --overlap skip --retries 3",
        "add remind-42 --at '2030-03-01 09:00' --tz Asia/Tokyo --handler remind --data user=42",
        "add poll --every 15m --between 09:00-17:30 --days MON-FRI",
        "add invoice --every 1mo --start '2030-01-31 06:00'"},
       NameFlags("job") + ScheduleFlags() + FiringFlags() + JobFlags(),
       AddJob},
      {"batch",
       "Schedule many jobs from a file: all of them, or none",
       {"batch jobs.json"},
       {{"FILE", "", R"({"requests": [{"job": ..., "triggers": [...]}, ...]}; - is standard input)",
         Flag::Count::kRequired}},
       Batch},
      {"preview",
       "Show when a schedule would fire",
       {"preview '0 9 * * 1-5' --tz Europe/Berlin",
        "preview --every 1mo --start 2030-01-31 --count 4"},
       Flags{{"EXPRESSION", "", "The same as --cron"},
             {"--after", "TIME", "Stands in for the present"},
             {"--count", "N", "How many times to show (default: 10)"}} +
           ScheduleFlags(),
       Preview},
      {"list",
       "List jobs with their next times",
       {"list", "list remind- --handler remind"},
       {{"PREFIX", "", "Only jobs whose name begins with this"},
        {"--group", "GROUP", "Only jobs in this group"},
        {"--handler", "NAME", "Only jobs with this handler"},
        DisplayZoneFlag(),
        LimitFlag(kDefaultJobs)},
       ListJobs},
      {"show",
       "Show a job and its triggers",
       {"show billing"},
       NameFlags("job") + Flags{DisplayZoneFlag(), LimitFlag(kDefaultShownTriggers)},
       ShowJob},
      {"delete",
       "Delete a job, or many, with their triggers; the history stays",
       {"delete billing", "delete --prefix remind-", "delete --all --group reports --yes"},
       {JobFilterFlag("NAME", "The job"),
        {"--group", "GROUP", "The job's group; with --prefix or --all, only jobs in it"},
        {"--prefix", "PREFIX", "Every job whose name begins with this"},
        {"--all", "", "Every job"},
        {"--handler", "NAME", "With --prefix or --all: only jobs with this handler"},
        YesFlag()},
       DeleteJob},
  };
}

}  // namespace detent::cli
