// fired, run, cancel and retry.

#include <algorithm>
#include <iostream>
#include <ranges>
#include <set>
#include <tuple>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "client/cli/command.h"
#include "client/cli/describe.h"
#include "client/cli/listing.h"

namespace detent::cli {
namespace {

constexpr int kDefaultRecords = 20;

std::set<v1::FireState> ReadStates(const Invocation& call) {
  std::set<v1::FireState> states;
  if (call.Has("--failed"))
    states = {v1::FIRE_STATE_FAILED, v1::FIRE_STATE_TIMED_OUT, v1::FIRE_STATE_LOST};
  for (const std::string& word : call.Items("--state")) {
    states.insert(
        static_cast<v1::FireState>(Must(ParseEnum(*v1::FireState_descriptor(), word), "--state")));
  }
  return states;
}

template <typename Request>
Request Filtered(const Invocation& call) {
  Request request;
  request.set_job_name(call.Text("JOB"));
  request.set_job_group(call.Text("--group"));
  request.set_trigger_name(call.Text("--trigger"));
  request.set_trigger_group(call.Text("--trigger-group"));
  return request;
}

std::string FireId(const Invocation& call, const std::string& flag) {
  return std::string(absl::StripAsciiWhitespace(call.Text(flag)));
}

// Newest first. The API filters by one state, so several are merged here.
v1::ListFiredResponse History(const Invocation& call, const Client& client) {
  auto request = Filtered<v1::ListFiredRequest>(call);
  request.set_fire_id(FireId(call, "--fire"));
  if (call.Has("--since"))
    *request.mutable_start_time() = ToProto(call.PastInstant("--since", call.Zone()));
  if (call.Has("--until"))
    *request.mutable_end_time() = ToProto(call.PastInstant("--until", call.Zone()));
  const int limit = Limit(call, kDefaultRecords);
  std::set<v1::FireState> states = ReadStates(call);
  if (states.empty()) states = {v1::FIRE_STATE_UNSPECIFIED};
  v1::ListFiredResponse all;
  for (const v1::FireState state : states) {
    request.set_state(state);
    all.MergeFrom(ListUpTo(limit, client, &Client::ListFired, request));
  }
  if (all.fires().empty()) NoteIfNoSuchJob(client, request);
  if (states.size() == 1) return all;

  auto& records = *all.mutable_fires();
  std::ranges::sort(records.pointer_begin(), records.pointer_end(), std::greater(),
                    [](const v1::FireRecord* record) {
                      return std::tuple(FromProto(record->scheduled_time()),
                                        std::string_view(record->fire_id()), record->attempt());
                    });
  if (records.size() > limit) {
    records.DeleteSubrange(limit, records.size() - limit);
    all.set_next_page_token("more");
  }
  return all;
}

std::string Remark(const v1::FireRecord& record, absl::TimeZone zone) {
  std::string remark = Excerpt(record.error());
  if (!record.reason().empty())
    absl::StrAppend(&remark, remark.empty() ? "" : "; ", record.reason());
  if (record.count() > 1) {
    return absl::StrCat(record.count(), " times up to ",
                        FormatInstant(FromProto(record.last_scheduled_time()), zone), ": ", remark);
  }
  return remark.empty() ? Excerpt(record.output()) : remark;
}

std::string Took(const v1::FireRecord& record) {
  if (!record.has_start_time() || !record.has_end_time() || record.worker_id().empty()) return "-";
  return FormatSpan(FromProto(record.end_time()) - FromProto(record.start_time()));
}

Table FireTable() {
  return Table({"SCHEDULED", "JOB", "STATE", "ATTEMPT", "TOOK", "FIRE", "NOTE"});
}

Table::Row FireRow(const v1::FireRecord& record, absl::TimeZone zone) {
  return {FormatInstant(FromProto(record.scheduled_time()), zone),
          Qualified(record.job_name(), record.job_group()),
          EnumWord(record.state()),
          record.attempt() > 0 ? absl::StrCat(record.attempt()) : "-",
          Took(record),
          std::string(record.fire_id()),
          Remark(record, zone)};
}

Table::Row EventRow(const v1::Event& event, absl::TimeZone zone) {
  if (event.has_fire()) return FireRow(event.fire(), zone);
  const v1::TriggerEvent& change = event.trigger();
  return {FormatInstant(FromProto(event.event_time()), zone),
          Qualified(change.job_name(), change.job_group()),
          "-",
          "-",
          "-",
          "-",
          absl::StrCat("trigger ", Qualified(change.trigger_name(), change.trigger_group()), " ",
                       EnumWord(change.change()), change.reason().empty() ? "" : ": ",
                       change.reason())};
}

void PrintInFull(const v1::FireRecord& record, absl::TimeZone zone) {
  Table table;
  const auto add_lines = [&table](std::string label, const absl::string_view text) {
    if (text.empty()) return;
    for (const absl::string_view line :
         absl::StrSplit(absl::StripTrailingAsciiWhitespace(text), '\n')) {
      table.Add({std::exchange(label, ""), std::string(absl::StripTrailingAsciiWhitespace(line))});
    }
  };
  table.Add({"Fire:", absl::StrCat(record.fire_id(), ", attempt ", record.attempt())});
  table.Add({"Job:", Qualified(record.job_name(), record.job_group())});
  table.Add(
      {"Cause:", record.trigger_name().empty()
                     ? EnumWord(record.origin())
                     : "trigger " + Qualified(record.trigger_name(), record.trigger_group())});
  table.Add(
      {"State:", EnumWord(record.state()) + (record.recovering() ? ", after a lost attempt" : "")});
  table.Add({"Scheduled:", FormatInstant(FromProto(record.scheduled_time()), zone)});
  if (record.count() > 1)
    table.Add({"Up to:", absl::StrCat(FormatInstant(FromProto(record.last_scheduled_time()), zone),
                                      ", ", record.count(), " times")});
  if (record.has_start_time())
    table.Add({"Start:", FormatInstant(FromProto(record.start_time()), zone)});
  if (record.has_end_time()) table.Add({"End:", FormatInstant(FromProto(record.end_time()), zone)});
  add_lines("Worker:", record.worker_id());
  add_lines("Reason:", record.reason());
  add_lines("Error:", record.error());
  add_lines("Output:", record.output());
  table.Print(std::cout);
}

// The history is read once the watch has begun, so that nothing falls between the two.
void Follow(const Invocation& call, const Client& client, absl::TimeZone zone) {
  call.Refuse({"--until", "--fire", "--full"}, "does not go with --follow");
  auto request = Filtered<v1::WatchFiredRequest>(call);
  for (const v1::FireState state : ReadStates(call)) request.add_states(state);
  request.set_cursor(call.Text("--cursor"));

  bool wants_history = !call.json() && !call.Has("--cursor");
  if (!wants_history)
    call.Refuse({"--since", "--limit"},
                "selects history, which --follow leaves out with --cursor or -o json");
  Table table = FireTable();
  std::set<std::tuple<std::string, int, int>> in_history;
  const auto key = [](const v1::FireRecord& record) {
    return std::tuple<std::string, int, int>(record.fire_id(), record.attempt(), record.state());
  };
  bool printed = false;
  Must(client.WatchFired(request, [&](const v1::WatchFiredResponse& response) {
    bool has_rows = false;
    if (std::exchange(wants_history, false)) {
      const v1::ListFiredResponse history = History(call, client);
      for (const v1::FireRecord& record : std::views::reverse(history.fires())) {
        table.Add(FireRow(record, zone));
        in_history.insert(key(record));
        has_rows = true;
      }
    }
    for (const v1::Event& event : response.events()) {
      if (call.PrintJson(event, true) || in_history.erase(key(event.fire())) > 0) continue;
      table.Add(EventRow(event, zone));
      has_rows = true;
    }
    // The heading waits for the first row, which sets the widths.
    if (has_rows) table.Print(std::cout);
    if (!std::exchange(printed, true) && !has_rows) Note("waiting for events");
    return std::cout.good();
  }));
}

void Fired(const Invocation& call) {
  const absl::TimeZone zone = call.Zone();
  const Client client = call.Connect();
  if (call.Has("--follow")) {
    Follow(call, client, zone);
    return;
  }
  call.Refuse({"--cursor"}, "needs --follow");
  v1::ListFiredResponse history = History(call, client);
  if (call.Has("--fire") && history.fires().empty()) {
    throw Failure(
        absl::NotFoundError("the history has no such record of fire " + call.Text("--fire")));
  }
  if (call.json()) {
    NoteIfCutShort(history);
    history.clear_next_page_token();
    static_cast<void>(call.PrintJson(history));
    return;
  }
  Table table = FireTable();
  const bool full = call.Has("--full") || call.Has("--fire");
  for (const v1::FireRecord& record : history.fires()) {
    if (full) {
      PrintInFull(record, zone);
      Say("");
    } else {
      table.Add(FireRow(record, zone));
    }
  }
  if (!full) table.Print(std::cout);
  NoteIfCutShort(history);
}

void ReportFire(const Invocation& call, const v1::FireRecord& record) {
  call.Report(record, absl::StrCat("Fire ", record.fire_id(), " of job ",
                                   Qualified(record.job_name(), record.job_group()), ": attempt ",
                                   record.attempt(), " is ", EnumWord(record.state()), "."));
}

void Run(const Invocation& call) {
  auto request = Named<v1::TriggerJobRequest>(call);
  call.ReadData(*request.mutable_data());
  ReportFire(call, Must(call.Connect().TriggerJob(request)));
}

// The job's records that the command could mean by the job's name.
using Candidates = v1::ListFiredResponse (*)(const Client&, v1::ListFiredRequest);

v1::ListFiredResponse Unfinished(const Client& client, v1::ListFiredRequest request) {
  v1::ListFiredResponse all;
  for (const v1::FireState state : {v1::FIRE_STATE_RUNNING, v1::FIRE_STATE_PENDING}) {
    request.set_state(state);
    all.MergeFrom(ListUpTo(kDefaultRecords, client, &Client::ListFired, request));
  }
  return all;
}

v1::ListFiredResponse Latest(const Client& client, v1::ListFiredRequest request) {
  return ListUpTo(1, client, &Client::ListFired, std::move(request));
}

// Returns FIRE or, if that names a job, the one fire among its candidates, which are `what`.
std::string ChosenFire(const Invocation& call, const Client& client, Candidates candidates,
                       const std::string& what) {
  v1::ListFiredRequest request;
  request.set_fire_id(FireId(call, "FIRE"));
  // What does not have the form of an id is refused.
  const absl::StatusOr<v1::ListFiredResponse> attempts = client.ListFired(request);
  if (!absl::IsInvalidArgument(attempts.status()) && !Must(attempts).fires().empty())
    return FireId(call, "FIRE");
  request.clear_fire_id();
  request.set_job_name(call.Text("FIRE"));
  request.set_job_group(call.Text("--group"));
  const v1::ListFiredResponse found = candidates(client, request);
  std::set<std::string> ids;
  for (const v1::FireRecord& record : found.fires()) ids.emplace(record.fire_id());
  if (ids.size() == 1) return *ids.begin();

  const std::string job = "job " + Qualified(request.job_name(), request.job_group());
  if (!ids.empty()) {
    throw Failure(absl::FailedPreconditionError(
        absl::StrCat(job, " has several ", what, "; name one: ", absl::StrJoin(ids, ", "))));
  }
  NoteIfNoSuchJob(client, request);
  throw Failure(absl::NotFoundError(
      absl::StrCat("there is no fire ", FireId(call, "FIRE"), ", and ", job, " has no ", what)));
}

void Cancel(const Invocation& call) {
  const Client client = call.Connect();
  v1::CancelFireRequest request;
  request.set_fire_id(ChosenFire(call, client, Unfinished, "pending or running fires"));
  request.set_reason(call.Text("--reason"));
  ReportFire(call, Must(client.CancelFire(request)));
}

void Retry(const Invocation& call) {
  const Client client = call.Connect();
  v1::RetryFireRequest request;
  request.set_fire_id(ChosenFire(call, client, Latest, "fires"));
  ReportFire(call, Must(client.RetryFire(request)));
}

}  // namespace

Commands FireCommands() {
  const auto fire_flags = [](const std::string& of_job) {
    return Flags{
        {"FIRE", "", "A fire's id, as `detent fired` shows it, or a job's name for " + of_job,
         Flag::Count::kRequired, Flag::Names::kJob},
        {"--group", "GROUP", "The job's group (default: DEFAULT)"}};
  };
  return {
      {"fired",
       "Show running and past fires, newest first",
       {"fired billing --follow", "fired --failed --since 2h --full",
        "fired --state running,pending"},
       {JobFilterFlag(),
        {"--group", "GROUP", "The job's group; alone, every job in it"},
        {"--trigger", "NAME", "Only this trigger"},
        {"--trigger-group", "GROUP", "The trigger's group; alone, every trigger in it"},
        ChoiceFlag("--state", "STATES", "Only these, with commas",
                   EnumWords(*v1::FireState_descriptor()), Flag::Count::kRepeated),
        {"--failed", "", "The same as --state failed,timed-out,lost"},
        {"--since", "TIME", "Only those scheduled from this time on; 2h means two hours ago"},
        {"--until", "TIME", "Only those scheduled before this time"},
        {"--fire", "ID", "Only the attempts of this fire, in full"},
        {"--full", "", "Show each record with its whole output and error"},
        {"--follow", "", "Show the latest records, oldest first, and then events as they happen"},
        {"--cursor", "CURSOR", "With --follow: continue after this event"},
        DisplayZoneFlag(),
        LimitFlag(kDefaultRecords)},
       Fired},
      {"run",
       "Run a job now, even if it is paused",
       {"run billing --data month=2030-02"},
       NameFlags("job") +
           Flags{{"--data", "KEY=VALUE", "Overrides the job's data for this run; may be repeated",
                  Flag::Count::kRepeated}},
       Run},
      {"cancel",
       "End a pending or running fire",
       {"cancel billing --reason 'wrong input'", "cancel FIRE"},
       fire_flags("its only such fire") + Flags{{"--reason", "TEXT", "Kept in the history"}},
       Cancel},
      {"retry",
       "Give a fire that did not succeed another attempt",
       {"retry billing", "retry FIRE"},
       fire_flags("its latest fire"),
       Retry},
  };
}

}  // namespace detent::cli
