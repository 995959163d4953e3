// pause, resume and pauses.

#include <algorithm>
#include <iostream>
#include <set>

#include "absl/strings/str_cat.h"
#include "client/cli/command.h"
#include "client/cli/describe.h"
#include "client/cli/listing.h"

namespace detent::cli {
namespace {

// How many triggers a resume looks at in order to say what follows.
constexpr int kReportedTriggers = 20;

// One layer of pause.
struct Target {
  v1::PauseScope scope;
  std::string name;
  std::string group;
};

Flags TargetFlags() {
  return {
      JobFilterFlag("NAME", "A job"),
      {"--trigger", "NAME", "One trigger"},
      {"--group", "GROUP",
       "Alone, every trigger in this group; otherwise the group of the job or trigger"},
      {"--job-group", "GROUP", "Alone, every job in this group; otherwise the group of the job"},
      {"--all", "", "The whole namespace"}};
}

Target ReadTarget(const Invocation& call) {
  const std::string what = call.OneOf({"NAME", "--trigger", "--all"});
  const std::string group_flag = call.OneOf({"--group", "--job-group", "--all"});
  if (what == "--all") return {.scope = v1::PAUSE_SCOPE_NAMESPACE};
  const std::string group = group_flag.empty() ? "" : call.Text(group_flag);
  if (what == "NAME")
    return {.scope = v1::PAUSE_SCOPE_JOB, .name = call.Text(what), .group = group};
  if (what == "--trigger") {
    call.Refuse({"--job-group"}, "does not go with --trigger; give the trigger's --group");
    return {.scope = v1::PAUSE_SCOPE_TRIGGER, .name = call.Text(what), .group = group};
  }
  if (group.empty())
    throw Failure("name a job, or give one of --trigger, --group, --job-group and --all");
  return {
      .scope = group_flag == "--group" ? v1::PAUSE_SCOPE_TRIGGER_GROUP : v1::PAUSE_SCOPE_JOB_GROUP,
      .group = group};
}

std::string Describe(const Target& target) {
  if (target.scope == v1::PAUSE_SCOPE_NAMESPACE) return "the namespace";
  return EnumWord(target.scope) + " " +
         (target.name.empty() ? target.group : Qualified(target.name, target.group));
}

// A request that names `target` in whichever fields it has.
template <typename Request>
Request About(const Target& target) {
  Request request;
  if constexpr (requires { request.name(); }) request.set_name(target.name);
  if constexpr (requires { request.group(); }) request.set_group(target.group);
  if constexpr (requires { request.of_jobs(); })
    request.set_of_jobs(target.scope == v1::PAUSE_SCOPE_JOB_GROUP);
  return request;
}

template <typename Request>
Request PauseRequest(const Invocation& call, const Target& target) {
  auto request = About<Request>(target);
  request.set_reason(call.Text("--reason"));
  return request;
}

template <typename Request>
Request ResumeRequest(const Invocation& call, const Target& target) {
  auto request = About<Request>(target);
  if (call.Has("--missed")) request.set_missed(call.Choice<v1::PausedTimes>("--missed"));
  if (call.Has("--spread")) *request.mutable_spread() = ToProto(call.Span("--spread"));
  return request;
}

// Selects the triggers that a pause of a job, a group or the namespace covers.
v1::ListTriggersRequest Covered(const Target& target) {
  v1::ListTriggersRequest request;
  request.set_job_name(target.name);
  if (target.scope == v1::PAUSE_SCOPE_TRIGGER_GROUP) {
    request.set_group(target.group);
  } else {
    request.set_job_group(target.group);
  }
  return request;
}

void Pause(const Invocation& call) {
  const Target target = ReadTarget(call);
  const Client client = call.Connect();
  const std::string done = "Paused " + Describe(target) + ".";
  if (target.scope == v1::PAUSE_SCOPE_JOB) {
    call.Report(Must(client.PauseJob(PauseRequest<v1::PauseJobRequest>(call, target))), done);
  } else if (target.scope == v1::PAUSE_SCOPE_TRIGGER) {
    call.Report(Must(client.PauseTrigger(PauseRequest<v1::PauseTriggerRequest>(call, target))),
                done);
  } else if (target.scope == v1::PAUSE_SCOPE_NAMESPACE) {
    call.Report(Must(client.PauseNamespace(PauseRequest<v1::PauseNamespaceRequest>(call, target))),
                done);
  } else {
    call.Report(Must(client.PauseGroup(PauseRequest<v1::PauseGroupRequest>(call, target))), done);
    // A group may be paused before it has members, so a typing mistake is no error.
    if (ListUpTo(1, client, &Client::ListTriggers, Covered(target)).triggers().empty()) {
      Note(Describe(target) + " has no triggers at present");
    }
  }
}

// Says when each trigger fires next, or which layers still hold it.
void PrintOutlook(const Invocation& call, const v1::ListTriggersResponse& response) {
  std::set<std::string> layers;
  for (const v1::Trigger& trigger : response.triggers()) {
    const std::string name = Qualified(trigger.name(), trigger.group());
    if (trigger.pauses().empty() && trigger.has_next_fire_time()) {
      Say(absl::StrCat(
          "Trigger ", name, " is next due at ",
          FormatInstant(FromProto(trigger.next_fire_time()), ZoneOf(trigger, absl::UTCTimeZone())),
          "."));
    }
    for (const v1::Pause& pause : trigger.pauses()) {
      const std::string arguments = ResumeArguments(pause, trigger);
      if (!layers.insert(arguments).second) continue;
      Say(absl::StrCat("Trigger ", name, " is still held: ", DescribePause(pause)));
      Say("  To lift that: " + call.Suggestion(arguments));
    }
  }
  if (!response.next_page_token().empty()) Say("For the other triggers: detent trigger list");
}

bool HasOwnPause(const v1::Trigger& trigger) {
  return std::ranges::any_of(trigger.pauses(), [](const v1::Pause& pause) {
    return pause.scope() == v1::PAUSE_SCOPE_TRIGGER;
  });
}

// Lifts the job's pause. If it has none, what is meant is the pauses of its triggers.
std::vector<Target> ResumeJob(const Invocation& call, const Client& client, const Target& job) {
  const auto request = ResumeRequest<v1::ResumeJobRequest>(call, job);
  if (Must(client.GetJob(About<v1::GetJobRequest>(job))).has_pause()) {
    Must(client.ResumeJob(request));
    return {job};
  }
  std::vector<Target> lifted;
  const v1::ListTriggersResponse triggers =
      ListUpTo(kNoLimit, client, &Client::ListTriggers, Covered(job));
  for (const v1::Trigger& trigger : triggers.triggers()) {
    if (!HasOwnPause(trigger)) continue;
    lifted.push_back({.scope = v1::PAUSE_SCOPE_TRIGGER,
                      .name = std::string(trigger.name()),
                      .group = std::string(trigger.group())});
    Must(client.ResumeTrigger(ResumeRequest<v1::ResumeTriggerRequest>(call, lifted.back())));
  }
  return lifted;
}

// Prints the triggers as they stand afterwards: for a group or the namespace, those still paused.
void Resume(const Invocation& call) {
  const Target target = ReadTarget(call);
  const Client client = call.Connect();
  std::vector<Target> lifted;
  v1::ListTriggersResponse after;
  if (target.scope == v1::PAUSE_SCOPE_TRIGGER) {
    const auto request = ResumeRequest<v1::ResumeTriggerRequest>(call, target);
    if (HasOwnPause(Must(client.GetTrigger(About<v1::GetTriggerRequest>(target)))))
      lifted = {target};
    *after.add_triggers() = Must(client.ResumeTrigger(request));
  } else if (target.scope == v1::PAUSE_SCOPE_JOB) {
    lifted = ResumeJob(call, client, target);
    after = ListUpTo(kReportedTriggers, client, &Client::ListTriggers, Covered(target));
  } else {
    const bool was_paused =
        target.scope == v1::PAUSE_SCOPE_NAMESPACE
            ? Must(client.ResumeNamespace(ResumeRequest<v1::ResumeNamespaceRequest>(call, target)))
                  .was_paused()
            : Must(client.ResumeGroup(ResumeRequest<v1::ResumeGroupRequest>(call, target)))
                  .was_paused();
    if (was_paused) lifted = {target};
    v1::ListTriggersRequest still_paused = Covered(target);
    still_paused.set_state(v1::TRIGGER_STATE_PAUSED);
    after = ListUpTo(kReportedTriggers, client, &Client::ListTriggers, still_paused);
  }
  if (call.PrintJson(after)) return;
  if (lifted.empty()) Say("There was no pause on " + Describe(target) + " itself.");
  for (const Target& layer : lifted) Say("Resumed " + Describe(layer) + ".");
  PrintOutlook(call, after);
}

void ListPauses(const Invocation& call) {
  const v1::ListPausesResponse response = Must(call.Connect().ListPauses({}));
  if (call.PrintJson(response)) return;
  Table table({"SCOPE", "GROUP", "SINCE", "REASON"});
  for (const v1::Pause& pause : response.pauses()) {
    table.Add({EnumWord(pause.scope()), pause.group().empty() ? "-" : std::string(pause.group()),
               FormatInstant(FromProto(pause.pause_time()), absl::UTCTimeZone()),
               std::string(pause.reason())});
  }
  table.Print(std::cout);
}

}  // namespace

Commands PauseCommands() {
  return {
      {"pause",
       "Pause a job, a trigger, a group or everything",
       {"pause billing --reason 'bank holiday'", "pause --job-group reports", "pause --all"},
       TargetFlags() + Flags{{"--reason", "TEXT", "Shown with the pause"}},
       Pause},
      {"resume",
       "Lift one pause, and say which others remain",
       {"resume billing", "resume --all --missed once --spread 5m"},
       TargetFlags() +
           Flags{ChoiceFlag("--missed", "RULE", "Which times inside the pause fire (default: skip)",
                            EnumWords(*v1::PausedTimes_descriptor())),
                 {"--spread", "DURATION", "Spread the catching up over this period"}},
       Resume},
      {"pauses", "List the pauses of groups and of the namespace", {"pauses"}, {}, ListPauses},
  };
}

}  // namespace detent::cli
