// backfill, with its list, show and cancel.

#include <algorithm>
#include <iostream>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "client/cli/command.h"
#include "client/cli/dates.h"
#include "client/cli/describe.h"
#include "client/cli/listing.h"

namespace detent::cli {
namespace {

constexpr int kDefaultBackfills = 20;

// `5 times: 3 succeeded, 2 waiting`.
std::string Tally(const v1::BackfillRecord& record) {
  std::string text = CountOf(record.total(), "time");
  const char* separator = ": ";
  for (const auto& [count, word] : {std::pair{record.succeeded(), " succeeded"},
                                    {record.failed(), " failed"},
                                    {record.skipped(), " skipped"},
                                    {record.cancelled(), " cancelled"},
                                    {record.running(), " running"},
                                    {record.waiting(), " waiting"}}) {
    if (count > 0) absl::StrAppend(&text, std::exchange(separator, ", "), count, word);
  }
  return text;
}

Table TimesTable() {
  Table table({"SCHEDULED", "STATE", "FIRE", "NOTE"});
  // Rows come one by one, so the first must leave room for any state.
  table.Widen(1, EnumWord(v1::BACKFILL_TIME_STATE_SUCCEEDED).size());
  return table;
}

Table::Row TimeRow(const v1::BackfillTime& time, absl::TimeZone zone) {
  return {WithWeekday(FromProto(time.scheduled_time()), zone), EnumWord(time.state()),
          time.fire_id().empty() ? "-" : std::string(time.fire_id()), Excerpt(time.reason())};
}

bool HasEnded(const v1::BackfillTime& time) {
  return time.state() != v1::BACKFILL_TIME_STATE_WAITING &&
         time.state() != v1::BACKFILL_TIME_STATE_RUNNING;
}

void PrintStanding(const v1::BackfillRecord& record) {
  Say(absl::StrCat("Backfill ", record.backfill_id(), " of job ",
                   Qualified(record.job_name(), record.job_group()), ": ", EnumWord(record.state()),
                   ". ", Tally(record), "."));
  if (!record.state_reason().empty())
    Say(absl::StrCat("Note: ", record.state_reason()), Tone::kWarning);
}

// Prints the times in order, each once it has ended or, unless `wait`, as it stands.
v1::BackfillRecord PrintBackfill(const Invocation& call, const Client& client,
                                 const std::string& id, bool wait) {
  v1::GetBackfillRequest request;
  request.set_backfill_id(id);
  v1::GetBackfillResponse all = Must(client.GetBackfill(request));
  all.clear_times();
  all.clear_next_page_token();
  const absl::TimeZone zone =
      ZoneForJob(call, client, all.backfill().job_name(), all.backfill().job_group());
  Table table = TimesTable();
  Progress progress;
  std::string hindrance;
  for (absl::Duration rest = absl::Milliseconds(20);;) {
    request.set_start_index(all.times_size());
    request.set_page_size(wait ? 100 : 1000);
    const v1::GetBackfillResponse page = Must(client.GetBackfill(request));
    const v1::BackfillRecord& record = *all.mutable_backfill() = page.backfill();
    progress.Clear();
    const auto end = wait ? std::ranges::find_if_not(page.times(), HasEnded) : page.times().end();
    for (auto time = page.times().begin(); time != end; ++time) {
      *all.add_times() = *time;
      table.Add(TimeRow(*time, zone));
    }
    const bool moved = end != page.times().begin();
    if (moved && !call.json()) table.Print(std::cout);
    if (end == page.times().end()) {
      if (!page.next_page_token().empty()) continue;
      if (!wait || record.state() != v1::BACKFILL_STATE_RUNNING) break;
    }
    if (std::exchange(hindrance, record.state_reason()) != record.state_reason() &&
        !hindrance.empty())
      Note(hindrance);
    progress.Show(Tally(record));
    rest = moved ? absl::Milliseconds(50) : std::min(2 * rest, absl::Seconds(1));
    absl::SleepFor(rest);
  }
  if (!call.PrintJson(all)) PrintStanding(all.backfill());
  return all.backfill();
}

void AwaitBackfill(const Invocation& call, const Client& client, const std::string& id) {
  const v1::BackfillRecord record = PrintBackfill(call, client, id, /*wait=*/true);
  if (record.state() != v1::BACKFILL_STATE_SUCCEEDED) {
    throw Failure(absl::AbortedError(
        "not every time succeeded; the same backfill again runs only those that did not"));
  }
}

// The first instant after the period. A day counts as a whole, and a time is included.
absl::Time EndOfPeriod(const Invocation& call, absl::TimeZone zone) {
  const absl::StatusOr<absl::CivilDay> day =
      ParseDay(call.Text("--to"), absl::ToCivilDay(call.now(), zone));
  return day.ok() ? absl::FromCivil(*day + 1, zone)
                  : call.PastInstant("--to", zone) + absl::Milliseconds(1);
}

void StartBackfill(const Invocation& call) {
  const std::string job_flag = call.OneOf({"JOB", "--job"});
  if (job_flag.empty() || !call.Has("--from"))
    throw Failure("name a job and a start, as in: detent backfill billing --from 2030-03-01");
  v1::BackfillRequest request;
  request.set_name(call.Text(job_flag));
  request.set_group(call.Text("--group"));
  request.set_trigger_name(call.Text("--trigger"));
  request.set_trigger_group(call.Text("--trigger-group"));
  const Client client = call.Connect();
  const absl::TimeZone zone = ZoneForJob(call, client, request.name(), request.group());
  *request.mutable_start_time() = ToProto(call.PastInstant("--from", zone));
  if (call.Has("--to")) *request.mutable_end_time() = ToProto(EndOfPeriod(call, zone));
  request.set_rerun_succeeded(call.Has("--rerun"));
  if (call.Has("--parallel")) request.set_parallelism(call.Integer("--parallel", 1));
  request.set_stop_on_failure(call.Has("--stop-on-failure"));
  request.set_dry_run(call.Has("--dry-run"));
  const v1::BackfillResponse response = Must(client.Backfill(request));
  const v1::BackfillRecord& record = response.backfill();

  if (request.dry_run()) {
    if (call.PrintJson(response)) return;
    Table table = TimesTable();
    for (const v1::BackfillTime& time : response.times()) table.Add(TimeRow(time, zone));
    table.Print(std::cout);
    if (record.total() > response.times_size())
      Say(absl::StrCat("and ", record.total() - response.times_size(), " more"));
    Say("Dry run, so nothing was started. " + Tally(record) + ".");
    return;
  }
  const std::string id = absl::StrCat(record.backfill_id());
  if (call.Has("--detach")) {
    if (call.PrintJson(response)) return;
    PrintStanding(record);
    Say("To follow it: " + call.Suggestion("backfill show " + id + " --follow"));
    return;
  }
  Note(absl::StrCat(CountOf(record.total(), "time"),
                    " to go through. That goes on if you leave; to stop it: ",
                    call.Suggestion("backfill cancel " + id)));
  AwaitBackfill(call, client, id);
}

std::string BackfillId(const Invocation& call) {
  return std::string(absl::StripAsciiWhitespace(call.Text("ID")));
}

void ShowBackfill(const Invocation& call) {
  if (call.Has("--follow")) {
    AwaitBackfill(call, call.Connect(), BackfillId(call));
  } else {
    PrintBackfill(call, call.Connect(), BackfillId(call), /*wait=*/false);
  }
}

void CancelBackfill(const Invocation& call) {
  v1::CancelBackfillRequest request;
  request.set_backfill_id(BackfillId(call));
  request.set_reason(call.Text("--reason"));
  const v1::CancelBackfillResponse response = Must(call.Connect().CancelBackfill(request));
  if (!call.PrintJson(response)) PrintStanding(response.backfill());
}

void ListBackfills(const Invocation& call) {
  v1::ListBackfillsRequest request;
  request.set_job_name(call.Text("JOB"));
  request.set_job_group(call.Text("--group"));
  const absl::TimeZone zone = call.Zone();
  const Client client = call.Connect();
  const v1::ListBackfillsResponse response =
      ListUpTo(Limit(call, kDefaultBackfills), client, &Client::ListBackfills, request);
  if (response.backfills().empty()) NoteIfNoSuchJob(client, request);
  if (call.PrintJson(response)) return;
  Table table({"BACKFILL", "JOB", "FROM", "BEFORE", "STATE", "PROGRESS", "NOTE"});
  for (const v1::BackfillRecord& record : response.backfills()) {
    table.Add({std::string(record.backfill_id()), Qualified(record.job_name(), record.job_group()),
               FormatInstant(FromProto(record.start_time()), zone),
               FormatInstant(FromProto(record.end_time()), zone), EnumWord(record.state()),
               Tally(record), Excerpt(record.state_reason())});
  }
  table.Print(std::cout);
  NoteIfCutShort(response);
}

}  // namespace

Commands BackfillCommands() {
  const Flag id = {"ID", "", "The backfill, as `detent backfill list` shows it",
                   Flag::Count::kRequired};
  return {
      {"backfill",
       "Run a job for its times in a past period, in order, and show each outcome",
       {"backfill billing --from 2030-03-01 --to 2030-03-05",
        "backfill billing --from 3d --dry-run"},
       {JobFilterFlag("JOB", "The job"),
        {"--job", "NAME", "The same, for a job called list, show or cancel"},
        {"--group", "GROUP", "The job's group (default: DEFAULT)"},
        {"--from", "TIME", "The first day or time; 3d means three days ago"},
        {"--to", "TIME", "The last day or time, which is included (default: now)"},
        JobZoneFlag(),
        {"--trigger", "NAME", "Only the times of this trigger"},
        {"--trigger-group", "GROUP", "The trigger's group"},
        {"--rerun", "", "Also run the times that have succeeded, or whose history has expired"},
        {"--parallel", "N", "How many runs may be under way at once (default: 1)"},
        {"--stop-on-failure", "", "Start no further run once one has failed"},
        {"--dry-run", "", "Only show what would run"},
        {"--detach", "", "Do not wait for it"}},
       StartBackfill},
      {"backfill list",
       "List backfills, newest first",
       {"backfill list billing"},
       {JobFilterFlag(),
        {"--group", "GROUP", "The job's group; alone, every job in it"},
        DisplayZoneFlag(),
        LimitFlag(kDefaultBackfills)},
       ListBackfills},
      {"backfill show",
       "Show the outcome of each time of a backfill",
       {"backfill show ID --follow"},
       {id, {"--follow", "", "Wait for each time to end"}, JobZoneFlag()},
       ShowBackfill},
      {"backfill cancel",
       "Stop a backfill from starting further runs",
       {"backfill cancel ID --reason 'wrong month'"},
       {id, {"--reason", "TEXT", "Kept with the backfill"}},
       CancelBackfill},
  };
}

}  // namespace detent::cli
