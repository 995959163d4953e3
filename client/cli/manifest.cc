#include "client/cli/manifest.h"

#include <algorithm>
#include <filesystem>
#include <iterator>
#include <set>
#include <system_error>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "client/cli/dates.h"
#include "client/cli/describe.h"
#include "client/cli/fields.h"
#include "client/cli/files.h"
#include "client/cli/trigger_flags.h"

namespace detent::cli {
namespace {

namespace fs = std::filesystem;

// Hidden entries are left out: a Kubernetes volume has every file once more in one.
std::vector<std::string> ManifestFiles(const std::string& path) {
  if (std::error_code missing; path == "-" || !fs::is_directory(path, missing)) return {path};
  std::vector<std::string> files;
  for (fs::recursive_directory_iterator
           entry(path, fs::directory_options::follow_directory_symlink),
       end;
       entry != end; ++entry) {
    const std::string extension = absl::AsciiStrToLower(entry->path().extension().string());
    if (entry->path().filename().string().starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (extension == ".yaml" || extension == ".yml" || extension == ".json") {
      if (!entry->is_directory()) files.push_back(entry->path());
    }
  }
  if (files.empty()) throw Failure(path + " has no .yaml, .yml or .json file");
  std::ranges::sort(files);
  return files;
}

std::vector<std::string> Union(std::vector<std::string> names,
                               const std::vector<std::string>& more) {
  for (const std::string& name : more) {
    if (std::ranges::find(names, name) == names.end()) names.push_back(name);
  }
  return names;
}

const std::vector<std::string>& TriggerKeys() {
  static const std::vector<std::string> kKeys =
      Union(InputFields(*v1::Trigger::descriptor()), {"every", "time_zone", "except"});
  return kKeys;
}

const Value* Take(Value::Fields& fields, const std::string& name) {
  const auto node = fields.extract(name);
  return node ? node.mapped() : nullptr;
}

v1::Trigger ReadTrigger(Value::Fields fields, const Value& whole) {
  v1::Trigger trigger;
  if (const Value* every = Take(fields, "every"))
    SetInterval(every->Check(ParseInterval(every->Text())), trigger);
  if (const Value* except = Take(fields, "except")) {
    if (!fields.emplace("calendar_name", except).second)
      except->Fail("except and calendar_name are the same; give one");
  }
  const Value* named_zone = Take(fields, "time_zone");
  // The schedule may name the zone in which these are read.
  Value::Fields times;
  for (const char* name : {"at", "start_time", "end_time"}) times.insert(fields.extract(name));
  for (const auto& [name, value] : fields) ReadField(*value, name, trigger);

  absl::TimeZone zone = ZoneOf(trigger, absl::UTCTimeZone());
  if (named_zone != nullptr) {
    if (!ZoneNameOf(trigger).empty())
      named_zone->Fail("the schedule has a time_zone too; give one");
    zone = named_zone->Check(ParseZone(named_zone->Text()));
    SetZone(NameOf(zone), trigger);
  }
  for (const auto& [name, value] : times) ReadField(*value, name, trigger, zone);
  if (trigger.schedule_case() == v1::Trigger::SCHEDULE_NOT_SET) {
    whole.Fail(
        "there is no schedule; give one of cron, at, every, simple, calendar_interval and "
        "daily_time_interval");
  }
  return trigger;
}

// The keys of a job's only trigger may stand among the job's own.
v1::ManifestJob ReadManifestJob(const Value& value) {
  const std::vector<std::string>& own = InputFields(*v1::Job::descriptor());
  static const std::vector<std::string> kKeys = Union(Union(own, {"triggers"}), TriggerKeys());
  Value::Fields fields = value.Named(kKeys);
  v1::ManifestJob item;
  v1::Job& job = *item.mutable_job();
  for (const std::string& name : own) {
    if (const Value* field = Take(fields, name)) ReadField(*field, name, job);
  }
  if (value.Find("handler") == nullptr) job.set_handler(job.name());

  if (const Value* triggers = Take(fields, "triggers")) {
    if (!fields.empty()) {
      fields.begin()->second->Fail(fields.begin()->first +
                                   " belongs to a trigger; move it into one under triggers");
    }
    for (const Value& trigger : triggers->Items())
      *item.add_triggers() = ReadTrigger(trigger.Named(TriggerKeys()), trigger);
  } else if (!fields.empty() || !job.durable()) {
    *item.add_triggers() = ReadTrigger(std::move(fields), value);
  }
  return item;
}

// Follows one step of a path, such as `triggers[2]`, as far as the manifest has it.
const Value* Descend(const Value* value, const std::string& step) {
  const std::vector<std::string> parts = absl::StrSplit(step, absl::ByAnyChar("[]"));
  const Value* field = value->Find(parts[0]);
  if (field == nullptr && parts[0] == "calendar_name") field = value->Find("except");
  if (field != nullptr) value = field;
  size_t index = 0;
  const bool listed = parts.size() > 1 && value->kind == Value::Kind::kList &&
                      absl::SimpleAtoi(parts[1], &index) && index < value->children.size();
  return listed ? &value->children[index] : value;
}

void DropDefaults(v1::Job& job) {
  if (IsDefaultGroup(job.group())) job.clear_group();
  if (job.handler() == job.name()) job.clear_handler();
  if (job.overlap() == v1::OVERLAP_ALLOW) job.clear_overlap();
  if (!job.has_retry()) return;
  v1::RetryPolicy& retry = *job.mutable_retry();
  if (FromProto(retry.initial_backoff()) == absl::Seconds(1)) retry.clear_initial_backoff();
  if (FromProto(retry.max_backoff()) == absl::Hours(1)) retry.clear_max_backoff();
  if (retry.multiplier() == 2) retry.clear_multiplier();
  if (retry.jitter() == 0.2) retry.clear_jitter();
}

Value WriteTrigger(v1::Trigger trigger, const v1::Job& job) {
  if (IsDefaultGroup(trigger.group())) trigger.clear_group();
  if (trigger.name() == job.name() && trigger.group() == job.group()) {
    trigger.clear_name();
    trigger.clear_group();
  }
  if (trigger.priority() == 5) trigger.clear_priority();
  if (trigger.misfire() == v1::MISFIRE_FIRE_LATEST) trigger.clear_misfire();
  const absl::TimeZone zone = ZoneOf(trigger, absl::UTCTimeZone());
  const std::string zone_name = ZoneNameOf(trigger);
  SetZone("", trigger);

  Value map = WriteMessage(trigger, zone);
  for (Value& entry : map.children) {
    if (entry.key == "calendar_name") entry.key = "except";
    // In whole days, `every` would mean the calendar's.
    if (entry.key == "simple" && entry.kind == Value::Kind::kText && !entry.text.ends_with('d'))
      entry.key = "every";
  }
  if (!zone_name.empty() && zone_name != "UTC") map.Put("time_zone", Value::Of(zone_name));
  return map;
}

Value WriteManifestJob(const v1::ManifestJob& item) {
  v1::Job job = item.job();
  DropDefaults(job);
  Value map = WriteMessage(job);
  Value triggers{.kind = Value::Kind::kList};
  for (const v1::Trigger& trigger : item.triggers())
    triggers.children.push_back(WriteTrigger(trigger, job));
  const auto is_jobs_key = [](const Value& entry) {
    return v1::Job::descriptor()->FindFieldByName(entry.key) != nullptr;
  };
  if (triggers.children.size() == 1 &&
      std::ranges::none_of(triggers.children[0].children, is_jobs_key)) {
    std::ranges::move(triggers.children[0].children, std::back_inserter(map.children));
  } else if (!triggers.children.empty()) {
    map.Put("triggers", std::move(triggers));
  }
  return map;
}

Value WriteListener(v1::JobListener listener) {
  if (IsDefaultGroup(listener.group())) listener.clear_group();
  if (IsDefaultGroup(listener.job_group())) listener.clear_job_group();
  if (IsDefaultGroup(listener.target_job_group())) listener.clear_target_job_group();
  return WriteMessage(listener);
}

template <typename Items, typename Write>
Value WriteEach(const Items& items, Write write) {
  Value list{.kind = Value::Kind::kList};
  for (const auto& item : items) list.children.push_back(write(item));
  return list;
}

}  // namespace

Manifest::Manifest(const std::vector<std::string>& paths) {
  DocumentReader reader;
  for (const std::string& path : paths) {
    for (const std::string& file : ManifestFiles(path)) {
      std::vector<Value> documents = reader.Read(file);
      // More likely a failed export than a wish to prune everything.
      if (documents.empty())
        throw Failure(FileLabel(file) + " is empty; write `jobs: []` if that is meant");
      std::ranges::move(documents, std::back_inserter(documents_));
    }
  }
  for (const Value& document : documents_) ReadDocument(document);

  std::map<std::string, const Value*> places;
  for (int i = 0; i < request_.jobs_size(); ++i) {
    const v1::Job& job = request_.jobs(i).job();
    const Value* place = items_["jobs"][i];
    const auto [first, fresh] = places.emplace(
        absl::StrCat(job.name(), "\n", IsDefaultGroup(job.group()) ? "" : job.group()), place);
    if (!fresh && !job.name().empty()) {
      place->Fail(absl::StrCat("job ", Qualified(job.name(), job.group()), " is also at ",
                               first->second->Place()));
    }
  }
}

void Manifest::ReadDocument(const Value& document) {
  for (const auto& [name, value] : document.Named({"set", "jobs", "calendars", "listeners"})) {
    if (name == "set") {
      if (!request_.manifest_set().empty() && request_.manifest_set() != value->Text()) {
        value->Fail(absl::StrCat("an earlier document names the set \"", request_.manifest_set(),
                                 "\"; apply each set on its own"));
      }
      request_.set_manifest_set(value->Text());
      continue;
    }
    for (const Value& item : value->Items()) {
      items_[name].push_back(&item);
      if (name == "jobs") *request_.add_jobs() = ReadManifestJob(item);
      if (name == "calendars") ReadMessage(item, *request_.add_calendars());
      if (name == "listeners") ReadMessage(item, *request_.add_listeners());
    }
  }
}

absl::Status Manifest::Locate(const absl::Status& status) const {
  const std::pair<std::string, std::string> message =
      absl::StrSplit(status.message(), absl::MaxSplits(": ", 1));
  const std::vector<std::string> steps = absl::StrSplit(message.first, '.');
  const std::vector<std::string> item = absl::StrSplit(steps[0], absl::ByAnyChar("[]"));
  const auto list = items_.find(item[0]);
  size_t index = 0;
  if (list == items_.end() || item.size() < 2 || !absl::SimpleAtoi(item[1], &index) ||
      index >= list->second.size()) {
    return status;
  }
  const Value* value = list->second[index];
  for (size_t i = 1; i < steps.size(); ++i) value = Descend(value, steps[i]);
  return {status.code(), absl::StrCat(value->Place(), ": ",
                                      steps.size() > 1 ? steps.back() + ": " : "", message.second)};
}

Value WriteManifest(const v1::ApplyRequest& request) {
  Value root;
  if (!request.manifest_set().empty())
    root.Put("set", Value::Of(std::string(request.manifest_set())));
  if (!request.calendars().empty()) {
    root.Put("calendars", WriteEach(request.calendars(), [](const v1::Calendar& calendar) {
               return WriteMessage(calendar);
             }));
  }
  root.Put("jobs", WriteEach(request.jobs(), WriteManifestJob));
  if (!request.listeners().empty())
    root.Put("listeners", WriteEach(request.listeners(), WriteListener));
  return root;
}

}  // namespace detent::cli
