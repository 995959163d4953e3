// listener add, list and delete.

#include <iostream>

#include "absl/strings/str_cat.h"
#include "client/cli/command.h"
#include "client/cli/describe.h"
#include "client/cli/listing.h"
#include "google/protobuf/empty.pb.h"

namespace detent::cli {
namespace {

constexpr int kDefaultListeners = 100;

void AddListener(const Invocation& call) {
  v1::PutJobListenerRequest request;
  v1::JobListener& listener = *request.mutable_listener() = Named<v1::JobListener>(call);
  listener.set_job_name(call.Text("--job"));
  listener.set_job_group(call.Text("--job-group"));
  listener.set_condition(call.Choice<v1::ListenerCondition>("--on"));
  listener.set_target_job_name(call.Text("--run"));
  listener.set_target_job_group(call.Text("--run-group"));
  request.set_replace(call.Has("--replace"));
  call.Report(Must(call.Connect().PutJobListener(request)),
              absl::StrCat(
                  "Job ", Qualified(listener.target_job_name(), listener.target_job_group()),
                  " runs whenever a fire of ", Qualified(listener.job_name(), listener.job_group()),
                  " has ", EnumWord(listener.condition()), "."));
}

void ListListeners(const Invocation& call) {
  const v1::ListJobListenersResponse response =
      ListUpTo(Limit(call, kDefaultListeners), call.Connect(), &Client::ListJobListeners, {});
  if (call.PrintJson(response)) return;
  Table table({"LISTENER", "JOB", "ON", "RUN"});
  for (const v1::JobListener& listener : response.listeners()) {
    table.Add({Qualified(listener.name(), listener.group()),
               Qualified(listener.job_name(), listener.job_group()), EnumWord(listener.condition()),
               Qualified(listener.target_job_name(), listener.target_job_group())});
  }
  table.Print(std::cout);
  NoteIfCutShort(response);
}

void DeleteListener(const Invocation& call) {
  const auto request = Named<v1::DeleteJobListenerRequest>(call);
  Must(call.Connect().DeleteJobListener(request));
  call.Report(google::protobuf::Empty(),
              "Deleted listener " + Qualified(request.name(), request.group()) + ".");
}

}  // namespace

Commands ListenerCommands() {
  constexpr Flag::Count kRequired = Flag::Count::kRequired;
  return {
      {"listener", "Run one job when a fire of another ends", {"listener list"}},
      {"listener add",
       "Store a listener",
       {"listener add page-on-failure --job billing --on failed --run page"},
       NameFlags("listener") +
           Flags{{"--job", "NAME", "The job to watch", kRequired, Flag::Names::kJob},
                 {"--job-group", "GROUP", "Its group"},
                 ChoiceFlag("--on", "ENDING", "Which fires count",
                            EnumWords(*v1::ListenerCondition_descriptor()), kRequired),
                 {"--run", "NAME", "The job to run", kRequired, Flag::Names::kJob},
                 {"--run-group", "GROUP", "Its group"},
                 {"--replace", "", "Redefine the listener if it exists"}},
       AddListener},
      {"listener list",
       "List listeners",
       {"listener list"},
       {LimitFlag(kDefaultListeners)},
       ListListeners},
      {"listener delete",
       "Delete a listener",
       {"listener delete page-on-failure"},
       NameFlags("listener"),
       DeleteListener},
  };
}

}  // namespace detent::cli
