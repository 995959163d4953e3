// apply and export.

#include <filesystem>
#include <iostream>
#include <map>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "client/cli/command.h"
#include "client/cli/describe.h"
#include "client/cli/listing.h"
#include "client/cli/manifest.h"

namespace detent::cli {
namespace {

// The whole path, since two unrelated files called jobs.yaml must not prune each other's jobs.
std::string SetOfPath(const std::vector<std::string>& paths) {
  constexpr size_t kLongestSet = 200;
  if (paths.size() != 1) return "";
  // Standard input and pipes have no lasting name.
  const std::filesystem::path& path = paths.front();
  if (path == "-" || path.string().starts_with("/dev/")) return "";
  std::string name = Escape(std::filesystem::absolute(path).lexically_normal().string());
  if (name.ends_with('/')) name.pop_back();
  return name.size() <= kLongestSet ? name : "";
}

void PrintChange(const v1::ItemChange& change, const std::string& indent) {
  const std::string item = EnumWord(change.kind()) + " " + Qualified(change.name(), change.group());
  switch (change.action()) {
    case v1::ITEM_ACTION_CREATED:
      Say(indent + "+ " + item, Tone::kGood);
      break;
    case v1::ITEM_ACTION_DELETED:
      Say(indent + "- " + item, Tone::kBad);
      break;
    case v1::ITEM_ACTION_KEPT:
      Say(absl::StrCat(indent, "? ", item, " stays: ", change.reason()));
      break;
    default:
      Say(indent + "~ " + item, Tone::kWarning);
  }
  for (const v1::FieldChange& field : change.fields()) {
    Say(absl::StrCat(indent, "    ", field.path(), ": ",
                     field.before().empty() ? "(none)" : field.before(), " -> ",
                     field.after().empty() ? "(none)" : field.after()));
  }
  for (const v1::ItemChange& trigger : change.triggers()) PrintChange(trigger, indent + "    ");
}

void PrintChanges(const v1::ApplyResponse& response) {
  for (const v1::ItemChange& change : response.changes()) PrintChange(change, "");
  if (response.omitted_changes() > 0)
    Say(absl::StrCat("and ", response.omitted_changes(), " more"));
}

void ApplyManifest(const Invocation& call) {
  if (!call.Has("--file")) throw Failure("name the manifest with -f FILE");
  Progress progress;
  progress.Show("Reading the manifest");
  const Manifest manifest(call.Paths("--file"));
  v1::ApplyRequest request = manifest.request();
  if (call.Has("--set")) request.set_manifest_set(call.Text("--set"));
  const bool named = !request.manifest_set().empty();
  if (!named) request.set_manifest_set(SetOfPath(call.Paths("--file")));
  request.set_prune(call.Has("--prune"));
  if (request.prune() && request.manifest_set().empty()) {
    throw Failure(
        "--prune deletes only what the same manifest set created, and this manifest has no "
        "name; give it one with `set: NAME` or --set");
  }

  const Client client = call.Connect();
  const auto send = [&](bool dry_run) {
    progress.Show((dry_run ? "Comparing " : "Applying ") + CountOf(request.jobs_size(), "job"));
    request.set_dry_run(dry_run);
    absl::StatusOr<v1::ApplyResponse> answer = client.Apply(request);
    progress.Clear();
    Must(manifest.Locate(answer.status()));
    return *std::move(answer);
  };
  bool shown = false;
  if (request.prune() && !call.Has("--dry-run") && !call.Has("--yes")) {
    const v1::ApplyResponse plan = send(true);
    // So that nothing is deleted that was not asked about.
    request.set_max_deletions(plan.deleted());
    shown = plan.deleted() > 0;
    if (shown && !call.json()) PrintChanges(plan);
    if (shown) call.Confirm("delete " + CountOf(plan.deleted(), "item"));
  }
  const v1::ApplyResponse response = send(call.Has("--dry-run"));
  if (!call.PrintJson(response)) {
    if (!shown) PrintChanges(response);
    Say(absl::StrCat(request.dry_run() ? "Dry run, so nothing was stored: " : "Applied: ",
                     response.created(), " created, ", response.updated(), " updated, ",
                     response.deleted(), " deleted, ", response.unchanged(), " unchanged."));
  }
  if (request.prune() && !named) {
    Note(absl::StrCat("the manifest has no `set:`, so this prunes only what was created from ",
                      request.manifest_set()));
  }
}

using JobKey = std::pair<std::string, std::string>;

// The triggers of `jobs` that have a time left.
std::map<JobKey, std::vector<v1::Trigger>> LiveTriggers(const Invocation& call,
                                                        const Client& client,
                                                        const v1::ListJobsResponse& jobs) {
  std::map<JobKey, std::vector<v1::Trigger>> by_job;
  const auto keep = [&](v1::ListTriggersResponse found) {
    for (v1::Trigger& trigger : *found.mutable_triggers()) {
      if (trigger.state() == v1::TRIGGER_STATE_COMPLETE) continue;
      // It has no effect any more, and only says when the trigger was made.
      if (trigger.has_cron() && FromProto(trigger.start_time()) <= call.now())
        trigger.clear_start_time();
      by_job[JobKey(trigger.job_name(), trigger.job_group())].push_back(std::move(trigger));
    }
  };
  if (!call.Has("PREFIX") && !call.Has("--handler")) {
    keep(TriggersOf(client, "", call.Text("--group"), kNoLimit));
    return by_job;
  }
  for (Progress progress; const v1::Job& job : jobs.jobs()) {
    progress.Show(absl::StrCat("Read ", by_job.size(), " of ", jobs.jobs_size(), " jobs"));
    keep(TriggersOf(client, job.name(), job.group(), kNoLimit));
  }
  return by_job;
}

void ExportManifest(const Invocation& call) {
  const Client client = call.Connect();
  const v1::ListJobsResponse jobs = SelectedJobs(call, client, "PREFIX", kNoLimit);
  std::map<JobKey, std::vector<v1::Trigger>> triggers = LiveTriggers(call, client, jobs);

  v1::ApplyRequest manifest;
  manifest.set_manifest_set(call.Text("--set"));
  std::set<JobKey> exported;
  std::set<std::string> used_calendars;
  int unreadable = 0;
  for (const v1::Job& job : jobs.jobs()) {
    const JobKey key(job.name(), job.group());
    std::vector<v1::Trigger>& own = triggers[key];
    if (own.empty() && !job.durable()) continue;
    // Applying the job without that trigger would delete the trigger.
    if (std::ranges::count(own, v1::Trigger::SCHEDULE_NOT_SET, &v1::Trigger::schedule_case) > 0) {
      Note("job " + Qualified(job.name(), job.group()) + " has a trigger that cannot be read");
      ++unreadable;
      continue;
    }
    exported.insert(key);
    v1::ManifestJob& item = *manifest.add_jobs();
    *item.mutable_job() = job;
    for (v1::Trigger& trigger : own) {
      used_calendars.emplace(trigger.calendar_name());
      *item.add_triggers() = std::move(trigger);
    }
  }
  const bool whole = !call.Has("PREFIX") && !call.Has("--group") && !call.Has("--handler");
  const auto calendars = ListUpTo(kNoLimit, client, &Client::ListCalendars, {});
  for (const v1::Calendar& calendar : calendars.calendars()) {
    if (whole || used_calendars.contains(std::string(calendar.name())))
      *manifest.add_calendars() = calendar;
  }
  const auto listeners = ListUpTo(kNoLimit, client, &Client::ListJobListeners, {});
  for (const v1::JobListener& listener : listeners.listeners()) {
    if (exported.contains(JobKey(listener.job_name(), listener.job_group())))
      *manifest.add_listeners() = listener;
  }

  const Value document = WriteManifest(manifest);
  std::cout << (call.json() ? WriteJson(document) : WriteYaml(document));
  if (unreadable > 0)
    throw Failure(absl::DataLossError("the export leaves out " + CountOf(unreadable, "job")));
}

}  // namespace

Commands ManifestCommands() {
  return {
      {"apply",
       "Make jobs, calendars and listeners match a manifest: wholly, or not at all",
       {"apply -f jobs.yaml --dry-run", "apply -f manifests/ --set shop --prune --yes"},
       {{"--file", "FILE",
         "YAML or JSON, a folder of them, or - for standard input; may be repeated",
         Flag::Count::kRepeated},
        {"--dry-run", "", "Only show what would change"},
        {"--prune", "", "Delete what this manifest set created and no longer lists"},
        {"--set", "NAME", "The manifest set (default: the manifest's `set:`, or else its path)"},
        YesFlag()},
       ApplyManifest},
      {"export",
       "Print jobs, calendars and listeners as a manifest",
       {"export > jobs.yaml", "export --group reports -o json"},
       {{"PREFIX", "", "Only jobs whose name begins with this"},
        {"--group", "GROUP", "Only jobs in this group"},
        {"--handler", "NAME", "Only jobs with this handler"},
        {"--set", "NAME", "Write this as the manifest's set"}},
       ExportManifest},
  };
}

}  // namespace detent::cli
