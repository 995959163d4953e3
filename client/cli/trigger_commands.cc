// trigger add, reschedule, remove, reset, list and show.

#include <iostream>

#include "absl/strings/str_cat.h"
#include "client/cli/command.h"
#include "client/cli/describe.h"
#include "client/cli/listing.h"
#include "client/cli/trigger_flags.h"

namespace detent::cli {
namespace {

constexpr int kDefaultTriggers = 100;

Flags DefinitionFlags() {
  return ScheduleFlags() + FiringFlags() +
         Flags{{"--data", "KEY=VALUE", "Overrides the job's data; may be repeated",
                Flag::Count::kRepeated},
               {"--description", "TEXT", "A note for people"}};
}

void ReadDefinition(const Invocation& call, v1::Trigger& trigger) {
  ReadScheduleFlags(call, trigger);
  RequireSchedule(trigger);
  ReadFiringFlags(call, trigger);
  call.ReadData(*trigger.mutable_data());
  if (call.Has("--description")) trigger.set_description(call.Text("--description"));
}

void ReportStored(const Invocation& call, const Client& client, const v1::Trigger& trigger,
                  absl::TimeZone zone) {
  if (call.PrintJson(trigger)) return;
  Say(absl::StrCat("Trigger ", Qualified(trigger.name(), trigger.group()), " of job ",
                   Qualified(trigger.job_name(), trigger.job_group()), ": ",
                   DescribeSchedule(trigger, zone), "."));
  PrintNextTimes(client, trigger, zone);
}

void AddTrigger(const Invocation& call) {
  v1::AddTriggerRequest request;
  v1::Trigger& trigger = *request.mutable_trigger() = Named<v1::Trigger>(call);
  trigger.set_job_name(call.Text("--job"));
  trigger.set_job_group(call.Text("--job-group"));
  ReadDefinition(call, trigger);
  request.set_replace(call.Has("--replace"));
  const Client client = call.Connect();
  ReportStored(call, client, Must(client.AddTrigger(request)), call.Zone());
}

void Reschedule(const Invocation& call) {
  const Client client = call.Connect();
  auto request = Named<v1::RescheduleTriggerRequest>(call);
  if (!call.Has("--fresh"))
    *request.mutable_trigger() = Must(client.GetTrigger(Named<v1::GetTriggerRequest>(call)));
  ReadDefinition(call, *request.mutable_trigger());
  ReportStored(call, client, Must(client.RescheduleTrigger(request)), call.Zone());
}

void Remove(const Invocation& call) {
  const auto request = Named<v1::UnscheduleTriggerRequest>(call);
  const v1::UnscheduleTriggerResponse response = Must(call.Connect().UnscheduleTrigger(request));
  call.Report(response,
              absl::StrCat("Removed trigger ", Qualified(request.name(), request.group()),
                           response.job_deleted() ? ", and its job, which had no other." : "."));
}

void Reset(const Invocation& call) {
  const Client client = call.Connect();
  ReportStored(call, client, Must(client.ResetTrigger(Named<v1::ResetTriggerRequest>(call))),
               absl::UTCTimeZone());
}

void ListTriggers(const Invocation& call) {
  v1::ListTriggersRequest request;
  request.set_job_name(call.Text("JOB"));
  request.set_job_group(call.Text("--job-group"));
  request.set_group(call.Text("--group"));
  if (call.Has("--state")) request.set_state(call.Choice<v1::TriggerState>("--state"));
  const absl::TimeZone zone = call.Zone();
  const Client client = call.Connect();
  const v1::ListTriggersResponse response =
      ListUpTo(Limit(call, kDefaultTriggers), client, &Client::ListTriggers, request);
  if (response.triggers().empty()) NoteIfNoSuchJob(client, request);
  if (call.PrintJson(response)) return;
  Table table({"TRIGGER", "JOB", "SCHEDULE", "STATE", "NEXT", "NOTE"});
  for (const v1::Trigger& trigger : response.triggers()) {
    Table::Row row = TriggerCells(trigger, zone);
    row.insert(row.begin(), {Qualified(trigger.name(), trigger.group()),
                             Qualified(trigger.job_name(), trigger.job_group())});
    table.Add(row);
  }
  table.Print(std::cout);
  NoteIfCutShort(response);
}

void ShowTrigger(const Invocation& call) {
  const v1::Trigger trigger = Must(call.Connect().GetTrigger(Named<v1::GetTriggerRequest>(call)));
  if (!call.PrintJson(trigger)) PrintTrigger(trigger, call.Zone());
}

}  // namespace

Commands TriggerCommands() {
  const Flags name = NameFlags("trigger");
  const Flag job_group = {"--job-group", "GROUP", "The job's group"};
  return {
      {"trigger", "Manage a job's triggers one by one", {"trigger list billing"}},
      {"trigger add",
       "Give a job a further trigger",
       {"trigger add month-end --job billing --cron '0 0 18 L * ?' --data kind=final"},
       name +
           Flags{{"--job", "NAME", "The job that it fires", Flag::Count::kRequired,
                  Flag::Names::kJob},
                 job_group,
                 {"--replace", "", "Redefine the trigger if the job has it"}} +
           DefinitionFlags(),
       AddTrigger},
      {"trigger reschedule",
       "Change a trigger, keeping what the flags do not mention",
       {"trigger reschedule billing --cron '0 3 * * MON-FRI'",
        "trigger reschedule billing --priority 9"},
       name + Flags{{"--fresh", "", "Keep nothing but its name, its job and its pauses"}} +
           DefinitionFlags(),
       Reschedule},
      {"trigger remove",
       "Delete a trigger, and its job if that has no other and is not durable",
       {"trigger remove month-end"},
       name,
       Remove},
      {"trigger reset",
       "Take a trigger out of the error state",
       {"trigger reset billing"},
       name,
       Reset},
      {"trigger list",
       "List triggers",
       {"trigger list billing", "trigger list --state error"},
       {JobFilterFlag(),
        job_group,
        {"--group", "GROUP", "Only triggers in this group"},
        ChoiceFlag("--state", "STATE", "Only those in this state",
                   EnumWords(*v1::TriggerState_descriptor())),
        DisplayZoneFlag(),
        LimitFlag(kDefaultTriggers)},
       ListTriggers},
      {"trigger show",
       "Show a trigger",
       {"trigger show billing"},
       name + Flags{DisplayZoneFlag()},
       ShowTrigger},
  };
}

}  // namespace detent::cli
