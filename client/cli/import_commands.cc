// import crontab.

#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <map>
#include <random>
#include <system_error>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "client/cli/command.h"
#include "client/cli/crontab.h"
#include "client/cli/dates.h"
#include "client/cli/describe.h"
#include "client/cli/files.h"
#include "client/cli/launcher.h"
#include "client/cli/manifest.h"

namespace detent::cli {
namespace {

// cron starts every line that is due, however many are running.
constexpr int kCronSlots = 100;

// The zone in which this machine's cron reads its lines.
std::string MachineZone() {
  const auto need_flag = [](const std::string& why) {
    return Failure("cron reads a line without CRON_TZ in its machine's zone, but " + why +
                   "; name the zone with --tz");
  };
  std::error_code unreadable;
  const std::string link = std::filesystem::read_symlink("/etc/localtime", unreadable);
  const std::pair<std::string, std::string> parts = absl::StrSplit(link, "zoneinfo/");
  const absl::StatusOr<absl::TimeZone> zone =
      ParseZone(parts.second == "Etc/UTC" ? "UTC" : parts.second);
  if (!zone.ok()) throw need_flag("/etc/localtime does not name one");
  const char* own = std::getenv("TZ");  // NOLINT(concurrency-mt-unsafe): nothing sets it.
  if (own != nullptr && *own != '\0' && own != parts.second && own != NameOf(*zone) &&
      own != std::string(":/etc/localtime")) {
    throw need_flag("this machine's is " + NameOf(*zone) + " while TZ is " + own);
  }
  return NameOf(*zone);
}

// Names the crontab among all machines, so that the same line on two of them stays two jobs.
std::string DefaultSet(const Invocation& call, const std::string& stem) {
  std::array<char, HOST_NAME_MAX + 1> host{};
  gethostname(host.data(), host.size() - 1);
  const std::string user = call.Text("--user", FindAccount("").value_or(Account()).name);
  return absl::StrCat(user, "@", host.data(), ":", stem);
}

// Keeps what needs no quotes anywhere.
std::string Slug(std::string text, const std::string& otherwise) {
  std::erase_if(text,
                [](unsigned char c) { return !absl::ascii_isalnum(c) && c != '-' && c != '_'; });
  return text.empty() || text.front() == '-' ? otherwise : text.substr(0, 40);
}

// The command's program, and a hash that stays the same when lines move or their times change.
std::string JobNameFor(const CronLine& line, const std::string& set) {
  std::string program;
  bool is_folder = false;
  for (const absl::string_view word :
       absl::StrSplit(line.command, absl::ByAnyChar(" \t;&|(){}"), absl::SkipEmpty())) {
    const bool skipped = std::exchange(is_folder, word == "cd") || is_folder ||
                         word.find('=') != absl::string_view::npos;
    if (!skipped && program.empty()) program = std::filesystem::path(std::string(word)).stem();
  }
  const std::string identity = absl::StrCat(
      set, "\n", line.user, "\n", absl::StripAsciiWhitespace(line.command), "\n", line.input);
  // Unlike std::hash, its result is the same everywhere.
  std::array<uint32_t, 4> hash{};
  std::seed_seq(identity.begin(), identity.end()).generate(hash.begin(), hash.end());
  return absl::StrCat(Slug(program, "cron"), "-", absl::Hex(hash[0] & 0xFFFFFFU, absl::kZeroPad6));
}

Value HandlerFor(const CronLine& line) {
  Value handler;
  handler.Put("command", Value::Of(line.command));
  if (!line.input.empty()) handler.Put("input", Value::Of(line.input));
  if (!line.user.empty()) handler.Put("user", Value::Of(line.user));
  Value environment;
  for (const auto& [name, value] : line.variables) environment.Put(name, Value::Of(value));
  if (!line.variables.empty()) handler.Put("environment", std::move(environment));
  handler.Put("like_cron", Value::Literal("true"));
  return handler;
}

CrontabForm FormOf(const Invocation& call) {
  const std::string flag = call.OneOf({"--system", "--user"});
  if (flag == "--user") return CrontabForm::kUser;
  const std::filesystem::path path =
      std::filesystem::absolute(call.Path("FILE")).lexically_normal();
  return flag == "--system" || path == "/etc/crontab" || path.parent_path() == "/etc/cron.d"
             ? CrontabForm::kSystem
             : CrontabForm::kUnknown;
}

Value RemarksAsList(const std::vector<Crontab::Remark>& remarks) {
  Value list{.kind = Value::Kind::kList};
  for (const auto& [line, text] : remarks) {
    list.children.emplace_back().Put("line", Value::Literal(absl::StrCat(line)));
    list.children.back().Put("text", Value::Of(text));
  }
  return list;
}

struct Import {
  Crontab crontab;
  std::string manifest_path;
  std::string worker_path;
  // One job for each of the crontab's lines.
  v1::ApplyRequest manifest;
  // Empty if every line has a zone of its own.
  std::string assumed_zone;
};

void PrintImportAsJson(const Import& import) {
  Value report;
  report.Put("manifest", Value::Of(import.manifest_path));
  report.Put("worker_file", Value::Of(import.worker_path));
  report.Put("user_column", Value::Literal(import.crontab.has_user_column ? "true" : "false"));
  if (!import.assumed_zone.empty()) report.Put("time_zone", Value::Of(import.assumed_zone));
  Value jobs{.kind = Value::Kind::kList};
  for (int i = 0; i < import.manifest.jobs_size(); ++i) {
    jobs.children.emplace_back().Put("line",
                                     Value::Literal(absl::StrCat(import.crontab.lines[i].number)));
    jobs.children.back().Put("name", Value::Of(std::string(import.manifest.jobs(i).job().name())));
  }
  report.Put("jobs", std::move(jobs));
  report.Put("notes", RemarksAsList(import.crontab.notes));
  report.Put("not_carried_over", RemarksAsList(import.crontab.refused));
  std::cout << WriteJson(report);
}

void PrintImport(const Invocation& call, const Import& import) {
  Table table({"LINE", "JOB", "SCHEDULE", "USER", "COMMAND"});
  for (int i = 0; i < import.manifest.jobs_size(); ++i) {
    const CronLine& line = import.crontab.lines[i];
    table.Add({absl::StrCat(line.number), std::string(import.manifest.jobs(i).job().name()),
               DescribeSchedule(line.trigger, absl::UTCTimeZone()),
               line.user.empty() ? "-" : line.user, Excerpt(line.command)});
  }
  table.Print(std::cout);
  for (const auto& [line, text] : import.crontab.notes)
    Say(absl::StrCat("Line ", line, ": ", text));
  if (!import.assumed_zone.empty() && !call.Has("--tz")) {
    Say("Lines without CRON_TZ are read in " + import.assumed_zone +
            ", this machine's zone. For another machine's crontab, give --tz.",
        Tone::kWarning);
  }
  Say("Wrote " + import.manifest_path + " and " + import.worker_path +
      ". Take the lines out of cron, then:");
  Say("  " + call.Suggestion("apply -f " + ShellWord(import.manifest_path)));
  Say("  " + call.Suggestion("worker -f " + ShellWord(import.worker_path)));
}

void ImportCrontab(const Invocation& call) {
  const std::string& path = call.Path("FILE");
  const std::string stem = Slug(path == "-" ? "" : std::filesystem::path(path).stem(), "crontab");
  Import import{.crontab = ReadCrontab(ReadText(path, 1), FormOf(call), call.now()),
                .manifest_path = call.Text("--manifest", stem + ".jobs.yaml"),
                .worker_path = call.Text("--worker-file", stem + ".worker.yaml")};
  for (const std::string& output : {import.manifest_path, import.worker_path}) {
    if (!std::filesystem::exists(output)) continue;
    if (!std::filesystem::is_regular_file(output))
      throw Failure(output + " is not an ordinary file");
    if (!call.Has("--replace"))
      throw Failure(absl::AlreadyExistsError(output + " exists; add --replace to write over it"));
  }
  if (import.manifest_path == import.worker_path)
    throw Failure("--manifest and --worker-file name the same file");

  const std::string set = call.Text("--set", DefaultSet(call, stem));
  import.manifest.set_manifest_set(set);
  Value handlers;
  std::map<std::string, int> uses;
  for (CronLine& line : import.crontab.lines) {
    if (call.Has("--user")) line.user = call.Text("--user");
    if (line.trigger.cron().time_zone().empty()) {
      if (import.assumed_zone.empty())
        import.assumed_zone = call.Has("--tz") ? NameOf(call.Zone()) : MachineZone();
      line.trigger.mutable_cron()->set_time_zone(import.assumed_zone);
    }
    std::string name = JobNameFor(line, set);
    if (const int use = ++uses[name]; use > 1) absl::StrAppend(&name, "-", use);
    v1::ManifestJob& item = *import.manifest.add_jobs();
    item.mutable_job()->set_name(name);
    item.mutable_job()->set_group(call.Text("--group"));
    // cron never starts a run again that a crash cut short.
    item.mutable_job()->set_at_most_once(true);
    *item.add_triggers() = line.trigger;
    handlers.Put(name, HandlerFor(line));
  }

  if (!import.crontab.lines.empty()) {
    Value worker;
    worker.Put("slots", Value::Literal(absl::StrCat(kCronSlots)));
    worker.Put("handlers", std::move(handlers));
    // Commands and variables often hold passwords.
    WriteFile(import.worker_path, WriteYaml(worker), 0600);
    WriteFile(import.manifest_path, WriteYaml(WriteManifest(import.manifest)), 0644);
    if (call.json()) {
      PrintImportAsJson(import);
    } else {
      PrintImport(call, import);
    }
  }
  for (const auto& [line, text] : import.crontab.refused)
    Note(absl::StrCat(FileLabel(path), ":", line, ": not carried over: ", text));
  if (import.crontab.lines.empty())
    throw Failure(FileLabel(path) +
                  " has no line that can be carried over, so nothing was written");
  if (!import.crontab.refused.empty()) {
    throw Failure(absl::DataLossError("the files leave out " +
                                      CountOf(std::ssize(import.crontab.refused), "line")));
  }
}

}  // namespace

Commands ImportCommands() {
  return {
      {"import", "Turn another scheduler's file into a manifest", {"import crontab my.cron"}},
      {"import crontab",
       "Write a manifest and a worker file that do what a crontab does",
       {"import crontab /etc/crontab", "import crontab my.cron --tz Europe/Berlin"},
       {{"FILE", "", "The crontab; - is standard input", Flag::Count::kRequired},
        {"--tz", "ZONE", "The zone of lines without CRON_TZ (default: this machine's)"},
        {"--system", "", "A user's name comes before each command, as in /etc/crontab"},
        {"--user", "NAME", "There is no user column, and the commands run as this user"},
        {"--group", "GROUP", "The jobs' group (default: DEFAULT)"},
        {"--set", "NAME", "The manifest set (default: USER@HOST:NAME, after the file's name)"},
        {"--manifest", "FILE", "Where the jobs go (default: NAME.jobs.yaml)"},
        {"--worker-file", "FILE", "Where the commands go (default: NAME.worker.yaml)"},
        {"--replace", "", "Write over those files if they exist"}},
       ImportCrontab},
  };
}

}  // namespace detent::cli
