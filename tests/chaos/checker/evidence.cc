#include "tests/chaos/checker/evidence.h"

#include <array>

#include "absl/strings/str_cat.h"

namespace detent::chaos {
namespace {

std::string DescribeFacts(const AttemptFacts& facts) {
  return absl::StrCat(facts.fire_id, "/", facts.attempt, facts.recovering ? " (recovering)" : "",
                      " of ", facts.trigger.empty() ? facts.job : facts.trigger, " for ",
                      Describe(facts.scheduled), facts.process.empty() ? "" : " on ",
                      facts.process);
}

std::string DescribeSpan(std::optional<absl::Time> from, std::optional<absl::Time> to) {
  return absl::StrCat("[", from ? Describe(*from) : "none", ", ", to ? Describe(*to) : "none", "]");
}

}  // namespace

std::string Describe(absl::Time time) {
  return absl::FormatTime("%H:%M:%E3S", time, absl::UTCTimeZone());
}

std::string Describe(const Call& call) {
  constexpr std::array kKinds = {"define", "malformed", "reschedule", "unschedule", "delete",
                                 "pause",  "resume",    "run",        "cancel"};
  std::string text =
      absl::StrCat("call ", DescribeSpan(call.sent, call.answered), " ",
                   kKinds.at(static_cast<size_t>(call.kind)), " ",
                   call.trigger.empty() ? call.job : call.trigger, " ", call.fire_id);
  for (const auto& [trigger, schedule] : call.schedules) {
    absl::StrAppend(&text, "{", trigger, " from ", Describe(schedule.start), " every ",
                    absl::FormatDuration(schedule.period),
                    schedule.cron_second ? absl::StrCat(" cron ", *schedule.cron_second) : "", "}");
  }
  if (call.kind == Call::Kind::kResume) text += v1::PausedTimes_Name(call.paused_times);
  return absl::StrCat(text, " -> ", call.status.ToString());
}

std::string Describe(const Record& record) {
  std::string text =
      absl::StrCat("record ", DescribeFacts(record), " ", DescribeSpan(record.start, record.end),
                   " ", v1::FireState_Name(record.state));
  if (record.count > 0) {
    absl::StrAppend(&text, " ", record.count, " times to ", Describe(record.last_scheduled));
  }
  if (!record.output.empty()) absl::StrAppend(&text, " by ", record.output);
  if (!record.reason.empty()) absl::StrAppend(&text, " (", record.reason, ")");
  return text;
}

std::string Describe(const Run& run) {
  return absl::StrCat("run ", DescribeFacts(run), " ", DescribeSpan(run.start, run.end), " ",
                      run.outcome);
}

std::string Describe(const Fault& fault) {
  return absl::StrCat("fault ", DescribeSpan(fault.begin, fault.end), " ", fault.name, " ",
                      fault.target);
}

}  // namespace detent::chaos
