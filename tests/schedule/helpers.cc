#include "tests/schedule/helpers.h"

#include "absl/strings/str_replace.h"
#include "google/protobuf/util/json_util.h"
#include "store/schedule/compile.h"

namespace detent::schedule {
namespace {

template <typename Message>
Message FromJson(const std::string& json) {
  Message message;
  const auto status = google::protobuf::util::JsonStringToMessage(
      absl::StrReplaceAll(json, {{"'", "\""}}), &message);
  if (!status.ok()) {
    throw std::invalid_argument(status.ToString());
  }
  return message;
}

}  // namespace

absl::Time At(const std::string& text) {
  for (const char* format : {absl::RFC3339_full, "%Y-%m-%d", "%Y-%m-%d %H:%M"}) {
    if (absl::Time time; absl::ParseTime(format, text, &time, nullptr)) {
      return time;
    }
  }
  throw std::invalid_argument("not a time: " + text);
}

Times AtEach(const std::vector<std::string>& texts) {
  Times times;
  for (const std::string& text : texts) {
    times.push_back(At(text));
  }
  return times;
}

v1::Trigger TriggerOf(const std::string& json) { return FromJson<v1::Trigger>(json); }

v1::Calendar CalendarOf(const std::string& json) { return FromJson<v1::Calendar>(json); }

v1::Trigger CronTrigger(const std::string& expression, const std::string& zone) {
  v1::Trigger trigger;
  trigger.mutable_cron()->set_expression(expression);
  trigger.mutable_cron()->set_time_zone(zone);
  return trigger;
}

v1::Trigger Normalized(v1::Trigger trigger) {
  if (const absl::Status status = NormalizeSchedule(trigger); !status.ok()) {
    throw std::invalid_argument(status.ToString());
  }
  return trigger;
}

std::shared_ptr<const Calendar> CompiledCalendar(const std::string& json) {
  return json.empty() ? nullptr : Must(CompileCalendar(CalendarOf(json), TotalExclusion::kAllow));
}

Timeline TimelineOf(const v1::Trigger& trigger, absl::Time default_start,
                    const std::string& calendar) {
  return Must(CompileTimeline(Normalized(trigger), CompiledCalendar(calendar), default_start));
}

Times Fire(const Timeline& timeline, Progress progress, size_t most) {
  Times times;
  for (; progress.next && times.size() < most; Advance(timeline, progress)) {
    times.push_back(*progress.next);
  }
  return times;
}

}  // namespace detent::schedule
