#include "client/cli/describe.h"

#include <iostream>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "client/cli/command.h"
#include "client/cli/dates.h"

namespace detent::cli {
namespace {

std::string Every(int interval, v1::Unit unit) {
  return interval == 1 ? "every " + EnumWord(unit)
                       : absl::StrCat("every ", interval, " ", EnumWord(unit), "s");
}

template <typename Schedule>
std::string Count(const Schedule& schedule) {
  return schedule.has_repeat_count()
             ? absl::StrCat(", ", int64_t{schedule.repeat_count()} + 1, " in all")
             : "";
}

std::string DescribeDaily(const v1::DailyTimeIntervalSchedule& daily) {
  std::string text =
      absl::StrCat(Every(daily.interval(), daily.unit()), " ",
                   daily.start_time_of_day().empty() ? "00:00:00" : daily.start_time_of_day(), "-",
                   daily.end_time_of_day().empty() ? "23:59:59" : daily.end_time_of_day());
  if (!daily.days_of_week().empty())
    absl::StrAppend(&text, " ", absl::StrJoin(daily.days_of_week(), ","));
  return text + Count(daily);
}

std::string DescribeRetry(const v1::RetryPolicy& retry) {
  std::string text = absl::StrCat(retry.max_retries());
  if (retry.has_initial_backoff())
    absl::StrAppend(&text, ", backoff ", FormatSpan(FromProto(retry.initial_backoff())));
  if (retry.multiplier() != 0) absl::StrAppend(&text, ", times ", retry.multiplier());
  if (retry.has_max_backoff())
    absl::StrAppend(&text, ", up to ", FormatSpan(FromProto(retry.max_backoff())));
  if (retry.has_jitter()) absl::StrAppend(&text, ", jitter ", retry.jitter());
  return text;
}

void AddData(const google::protobuf::Map<std::string, std::string>& data, Table& table) {
  for (const auto& [key, value] : std::map<std::string, std::string>(data.begin(), data.end())) {
    table.Add({"Data:", absl::StrCat(key, "=", value)});
  }
}

}  // namespace

bool IsDefaultGroup(std::string_view group) { return group.empty() || group == "DEFAULT"; }

std::string Qualified(std::string_view name, std::string_view group) {
  return IsDefaultGroup(group) ? std::string(name)
                               : std::string(name) + " (" + std::string(group) + ")";
}

std::string GroupOption(std::string_view group) {
  return IsDefaultGroup(group) ? "" : " --group " + ShellWord(std::string(group));
}

absl::TimeZone ZoneOf(const v1::Trigger& trigger, absl::TimeZone otherwise) {
  return ParseZone(ZoneNameOf(trigger)).value_or(otherwise);
}

std::string DescribeSchedule(const v1::Trigger& trigger, absl::TimeZone zone) {
  std::string text = "unreadable";
  if (trigger.has_at()) text = "at " + FormatInstant(FromProto(trigger.at()), zone);
  if (trigger.has_cron()) text = absl::StrCat("cron '", trigger.cron().expression(), "'");
  if (trigger.has_daily_time_interval()) text = DescribeDaily(trigger.daily_time_interval());
  if (trigger.has_calendar_interval())
    text = Every(trigger.calendar_interval().interval(), trigger.calendar_interval().unit());
  if (trigger.has_simple()) {
    const absl::Duration interval = FromProto(trigger.simple().interval());
    text = interval == absl::ZeroDuration()
               ? "once"
               : "every " + FormatSpan(interval) + Count(trigger.simple());
  }
  if (const std::string name = ZoneNameOf(trigger); !name.empty() && name != "UTC")
    absl::StrAppend(&text, " in ", name);
  if (!trigger.calendar_name().empty()) absl::StrAppend(&text, " except ", trigger.calendar_name());
  return text;
}

std::string DescribePause(const v1::Pause& pause) {
  std::string text = EnumWord(pause.scope());
  if (!pause.group().empty()) absl::StrAppend(&text, " ", pause.group());
  absl::StrAppend(&text, " paused since ",
                  FormatInstant(FromProto(pause.pause_time()), absl::UTCTimeZone()));
  if (!pause.reason().empty()) absl::StrAppend(&text, ": ", pause.reason());
  return text;
}

Table::Row TriggerCells(const v1::Trigger& trigger, absl::TimeZone zone) {
  zone = ZoneOf(trigger, zone);
  return {
      DescribeSchedule(trigger, zone), EnumWord(trigger.state()),
      trigger.has_next_fire_time() ? FormatInstant(FromProto(trigger.next_fire_time()), zone) : "-",
      Excerpt(trigger.state_reason())};
}

void PrintJob(const v1::Job& job) {
  Table table;
  table.Add({"Job:", Qualified(job.name(), job.group())});
  if (!job.description().empty()) table.Add({"Description:", std::string(job.description())});
  table.Add({"Handler:", std::string(job.handler())});
  table.Add({"Overlap:", EnumWord(job.overlap() == v1::OVERLAP_UNSPECIFIED ? v1::OVERLAP_ALLOW
                                                                           : job.overlap())});
  if (job.max_concurrent_runs() > 0)
    table.Add({"Max concurrent:", absl::StrCat(job.max_concurrent_runs())});
  if (job.has_retry()) table.Add({"Retries:", DescribeRetry(job.retry())});
  if (job.has_timeout()) table.Add({"Timeout:", FormatSpan(FromProto(job.timeout()))});
  if (job.pause_after_failures() > 0) {
    table.Add({"Pause after:", absl::StrCat(job.pause_after_failures(), " failures in a row (now ",
                                            job.consecutive_failures(), ")")});
  }
  if (job.at_most_once()) table.Add({"At most once:", "yes"});
  if (job.durable()) table.Add({"Durable:", "yes"});
  AddData(job.data(), table);
  if (!job.payload().empty()) table.Add({"Payload:", absl::StrCat(job.payload().size(), " bytes")});
  if (job.has_pause()) table.Add({"Pause:", DescribePause(job.pause())});
  table.Print(std::cout);
}

void PrintTrigger(const v1::Trigger& trigger, absl::TimeZone zone) {
  zone = ZoneOf(trigger, zone);
  Table table;
  table.Add({"Trigger:", Qualified(trigger.name(), trigger.group())});
  table.Add({"Of job:", Qualified(trigger.job_name(), trigger.job_group())});
  if (!trigger.description().empty())
    table.Add({"Description:", std::string(trigger.description())});
  table.Add({"Schedule:", DescribeSchedule(trigger, zone)});
  if (!trigger.schedule_text().empty()) table.Add({"", std::string(trigger.schedule_text())});
  table.Add({"State:", EnumWord(trigger.state())});
  if (!trigger.state_reason().empty()) table.Add({"Reason:", std::string(trigger.state_reason())});
  for (const v1::Pause& pause : trigger.pauses()) table.Add({"Pause:", DescribePause(pause)});
  const auto add_time = [&](const char* label, bool present,
                            const google::protobuf::Timestamp& time) {
    if (present) table.Add({label, FormatInstant(FromProto(time), zone)});
  };
  add_time("Next:", trigger.has_next_fire_time(), trigger.next_fire_time());
  add_time("Previous:", trigger.has_previous_fire_time(), trigger.previous_fire_time());
  add_time("Start:", trigger.has_start_time(), trigger.start_time());
  add_time("End:", trigger.has_end_time(), trigger.end_time());
  if (trigger.has_priority()) table.Add({"Priority:", absl::StrCat(trigger.priority())});
  if (trigger.misfire() != v1::MISFIRE_UNSPECIFIED)
    table.Add({"Misfire:", EnumWord(trigger.misfire())});
  if (trigger.has_misfire_threshold())
    table.Add({"Misfire after:", FormatSpan(FromProto(trigger.misfire_threshold()))});
  if (trigger.has_jitter()) table.Add({"Jitter:", FormatSpan(FromProto(trigger.jitter()))});
  AddData(trigger.data(), table);
  table.Print(std::cout);
}

std::string ResumeArguments(const v1::Pause& pause, const v1::Trigger& trigger) {
  switch (pause.scope()) {
    case v1::PAUSE_SCOPE_TRIGGER:
      return "resume --trigger " + ShellWord(std::string(trigger.name())) +
             GroupOption(trigger.group());
    case v1::PAUSE_SCOPE_JOB:
      return "resume " + ShellWord(std::string(trigger.job_name())) +
             GroupOption(trigger.job_group());
    case v1::PAUSE_SCOPE_TRIGGER_GROUP:
      return "resume --group " + ShellWord(std::string(trigger.group()));
    case v1::PAUSE_SCOPE_JOB_GROUP:
      return "resume --job-group " + ShellWord(std::string(trigger.job_group()));
    default:
      return "resume --all";
  }
}

std::string WorkerArguments(std::string_view handler) {
  return "worker --handler " + ShellWord(std::string(handler)) + " -- COMMAND";
}

std::string WithWeekday(absl::Time time, absl::TimeZone zone) {
  return absl::FormatTime("%a  ", time, zone) + FormatInstant(time, zone);
}

void PrintPreview(const v1::PreviewScheduleResponse& preview, absl::TimeZone zone) {
  if (!preview.schedule_text().empty()) Say(std::string(preview.schedule_text()), Tone::kStrong);
  if (preview.dialect() == v1::CRON_DIALECT_UNIX)
    Say("Read as Unix cron: the minute comes first, and Sunday is 0 or 7.");
  if (preview.dialect() == v1::CRON_DIALECT_QUARTZ)
    Say("Read as Quartz cron: the second comes first, and Sunday is 1.");
  for (const v1::ClockChange& change : preview.clock_changes())
    Say(absl::StrCat("Clock change: ", change.text()), Tone::kWarning);
  for (const std::string& note : preview.notes()) Say("Note: " + note, Tone::kWarning);
  if (!preview.fire_times().empty()) Say("Next:");
  for (const google::protobuf::Timestamp& time : preview.fire_times())
    Say("  " + WithWeekday(FromProto(time), zone));
}

void PrintNextTimes(const Client& client, const v1::Trigger& trigger, absl::TimeZone zone) {
  constexpr int kShownTimes = 3;
  if (!trigger.has_next_fire_time()) {
    Say("It has no time left to fire.");
    return;
  }
  v1::PreviewScheduleResponse preview;
  const absl::Time next = FromProto(trigger.next_fire_time());
  if (!trigger.has_at()) {
    v1::PreviewScheduleRequest request;
    *request.mutable_trigger() = trigger;
    *request.mutable_after() = ToProto(next - absl::Milliseconds(1));
    request.set_count(kShownTimes);
    // The trigger is stored whether or not this succeeds, so its failure is not the command's.
    preview = client.PreviewSchedule(request).value_or(preview);
  }
  if (preview.fire_times().empty() || FromProto(preview.fire_times(0)) != next) {
    preview.clear_fire_times();
    *preview.add_fire_times() = trigger.next_fire_time();
  }
  PrintPreview(preview, ZoneOf(trigger, zone));
  if (!trigger.state_reason().empty())
    Say(absl::StrCat("Note: ", trigger.state_reason()), Tone::kWarning);
}

}  // namespace detent::cli
