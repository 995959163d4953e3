// why and next.

#include <iostream>

#include "absl/strings/str_cat.h"
#include "client/cli/command.h"
#include "client/cli/dates.h"
#include "client/cli/describe.h"
#include "client/cli/listing.h"

namespace detent::cli {
namespace {

constexpr int kDefaultUpcoming = 50;

std::string BackfillArguments(const v1::FireRecord& record) {
  const auto word = [](const google::protobuf::Timestamp& time) {
    return ShellWord(FormatInstant(FromProto(time), absl::UTCTimeZone()));
  };
  return absl::StrCat("backfill ", ShellWord(std::string(record.job_name())),
                      GroupOption(record.job_group()), " --from ", word(record.scheduled_time()),
                      " --to ",
                      word(record.has_last_scheduled_time() ? record.last_scheduled_time()
                                                            : record.scheduled_time()));
}

// The arguments of the commands that take a finding's next step.
std::vector<std::string> Remedies(const v1::Finding& finding, const v1::Job& job) {
  const std::string fire = ShellWord(std::string(finding.fire().fire_id()));
  if (finding.has_pause()) {
    v1::Trigger paused;
    paused.set_name(finding.trigger_name());
    paused.set_group(finding.trigger_group());
    paused.set_job_name(job.name());
    paused.set_job_group(job.group());
    return {ResumeArguments(finding.pause(), paused)};
  }
  const v1::Cause cause = finding.cause();
  if (cause == v1::CAUSE_NO_WORKER && !job.handler().empty())
    return {WorkerArguments(job.handler())};
  if (cause == v1::CAUSE_NO_FREE_SLOT) return {"status"};
  if (cause == v1::CAUSE_EXCLUDED)
    return {"calendar show " + ShellWord(std::string(finding.calendar_name()))};
  if (cause == v1::CAUSE_ERROR && !finding.trigger_name().empty()) {
    return {"trigger reset " + ShellWord(std::string(finding.trigger_name())) +
            GroupOption(finding.trigger_group())};
  }
  if (!finding.has_fire()) return {};
  const v1::FireState state = finding.fire().state();
  if (cause == v1::CAUSE_FAILED || cause == v1::CAUSE_CANCELLED || cause == v1::CAUSE_RETRYING)
    return {"fired --fire " + fire, "retry " + fire};
  // Here the fire is the run that is, or was, in the way.
  if (cause == v1::CAUSE_BLOCKED && state == v1::FIRE_STATE_RUNNING) return {"cancel " + fire};
  if (state != v1::FIRE_STATE_MISSED && state != v1::FIRE_STATE_SKIPPED) return {};
  return {finding.fire().trigger_name().empty() ? "retry " + fire
                                                : BackfillArguments(finding.fire())};
}

void Why(const Invocation& call) {
  const Client client = call.Connect();
  auto request = Named<v1::ExplainRequest>(call);
  if (call.Has("--tz")) request.set_time_zone(NameOf(call.Zone()));
  if (call.Has("--at")) {
    const absl::TimeZone zone = ZoneForJob(call, client, request.name(), request.group());
    *request.mutable_time() = ToProto(call.PastInstant("--at", zone));
  }
  const v1::ExplainResponse response = Must(client.Explain(request));
  if (call.PrintJson(response)) return;
  for (const v1::Finding& finding : response.findings()) {
    if (&finding != &response.findings(0)) Say("");
    const Tone calm = finding.cause() == v1::CAUSE_PAUSED ? Tone::kWarning : Tone::kPlain;
    Say(std::string(finding.text()), finding.problem() ? Tone::kBad : calm);
    if (finding.next_step().empty()) continue;
    Say(absl::StrCat("  ", finding.next_step()));
    for (const std::string& arguments : Remedies(finding, response.job()))
      Say("    " + call.Suggestion(arguments), Tone::kStrong);
  }
}

// To the second, and to the minute from an hour on.
std::string FromNow(absl::Duration wait) {
  const absl::Duration length = absl::AbsDuration(wait);
  const std::string text = FormatSpan(
      absl::Trunc(length, length < absl::Hours(1) ? absl::Seconds(1) : absl::Minutes(1)));
  return wait < absl::ZeroDuration() ? text + " ago" : "in " + text;
}

void Next(const Invocation& call) {
  v1::ListUpcomingRequest request;
  request.set_job_name(call.Text("JOB"));
  request.set_job_group(call.Text("--group"));
  request.set_handler(call.Text("--handler"));
  const std::string bound = call.OneOf({"--within", "--until"});
  if (bound == "--within") *request.mutable_end_time() = ToProto(call.now() + call.Span(bound));
  if (bound == "--until") *request.mutable_end_time() = ToProto(call.Instant(bound, call.Zone()));
  if (call.Has("--each")) request.set_max_times_per_trigger(call.Integer("--each", 1, 1000));
  const absl::TimeZone zone = call.Zone();
  const Client client = call.Connect();
  const v1::ListUpcomingResponse response =
      ListUpTo(Limit(call, kDefaultUpcoming), client, &Client::ListUpcoming, request);
  if (!call.PrintJson(response)) {
    Table table({"DUE", "WHEN", "JOB", "TRIGGER", "HANDLER", "STATE"});
    for (const v1::UpcomingFire& fire : response.fires()) {
      const absl::Time due = FromProto(fire.due_time());
      const absl::TimeZone own =
          call.Has("--tz") ? zone : ParseZone(std::string(fire.time_zone())).value_or(zone);
      table.Add({WithWeekday(due, own), FromNow(due - call.now()),
                 Qualified(fire.job_name(), fire.job_group()),
                 Qualified(fire.trigger_name(), fire.trigger_group()), std::string(fire.handler()),
                 fire.no_worker() ? "no worker"
                 : fire.overdue() ? "overdue"
                                  : "waiting"});
    }
    if (response.fires().empty()) {
      Say(bound.empty() ? "Nothing is going to fire." : "Nothing is going to fire in that time.");
    } else {
      table.Print(std::cout);
    }
  }
  NoteIfCutShort(response);
  if (response.truncated() && response.next_page_token().empty())
    Note(
        "the list ends early, as there are so many triggers; name a job or --handler to see "
        "further");
}

}  // namespace

Commands ExplainCommands() {
  return {
      {"why",
       "Say why a job is or is not running, and what to do about it",
       {"why billing", "why billing --at 'yesterday 02:30'"},
       NameFlags("job") +
           Flags{{"--at", "TIME", "Answer for this past time; 2h means two hours ago"},
                 JobZoneFlag()},
       Why},
      {"next",
       "List what is going to fire, earliest first; paused triggers are left out",
       {"next --within 1h", "next billing --limit 5", "next --until 'tomorrow 06:00' --each 1"},
       {JobFilterFlag(),
        {"--group", "GROUP", "The job's group; alone, every job in it"},
        {"--handler", "NAME", "Only jobs with this handler"},
        {"--within", "DURATION", "Only this far ahead"},
        {"--until", "TIME", "Only before this time"},
        {"--each", "N", "At most this many times of each trigger"},
        {"--tz", "ZONE", "For all times (default: each schedule's zone, and UTC for --until)"},
        LimitFlag(kDefaultUpcoming)},
       Next},
  };
}

}  // namespace detent::cli
