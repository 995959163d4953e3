#include "server/metrics/tally.h"

#include <spdlog/spdlog.h>

#include <utility>

#include "absl/strings/ascii.h"
#include "store/enum_text.h"

namespace detent::server {
namespace {

namespace level = spdlog::level;

// An outage can end a thousand fires in each turn, and a slow log would hold up the next.
constexpr size_t kMostLinesInATurn = 20;

level::level_enum LevelFor(v1::FireState state) {
  switch (state) {
    case v1::FIRE_STATE_LOST:
    case v1::FIRE_STATE_MISSED:
      return level::warn;
    case v1::FIRE_STATE_FAILED:
    case v1::FIRE_STATE_TIMED_OUT:
    case v1::FIRE_STATE_CANCELLED:
      return level::info;
    default:
      return level::debug;
  }
}

void AddIfSet(LogLine& line, const char* name, const std::string& value) {
  if (!value.empty()) line.fields.emplace_back(name, value);
}

// A handler's error and output may hold the job's data, so they stay out.
LogLine LineAbout(const store::Attempt& attempt, level::level_enum level, std::string message) {
  LogLine line{level,
               std::move(message),
               {{"fire_id", attempt.key.fire.ToString()},
                {"attempt", attempt.key.number},
                {"job", attempt.job.name},
                {"job_group", attempt.job.group}}};
  AddIfSet(line, "trigger", attempt.trigger.name);
  AddIfSet(line, "handler", attempt.handler);
  AddIfSet(line, "worker_id", attempt.worker_id);
  AddIfSet(line, "reason", attempt.reason);
  return line;
}

}  // namespace

void Tally::Started(const store::FireRow& fire, absl::Time now) {
  OfHandler& tally = handlers_[fire.handler];
  ++tally.started;
  if (fire.origin == v1::FIRE_ORIGIN_SCHEDULE && fire.key.number == 1)
    tally.lateness.push_back(absl::ToDoubleSeconds(now - fire.start.value_or(now)));
  if (Logs(level::debug)) lines_.push_back(LineAbout(fire, level::debug, "fire started"));
}

void Tally::Recorded(std::span<const store::HistoryRow> records) {
  for (const store::HistoryRow& record : records) {
    OfHandler& tally = handlers_[record.handler];
    tally.outcomes.at(record.state) += record.last_scheduled ? record.count : 1;
    if (record.start && !record.worker_id.empty())
      tally.durations.push_back(absl::ToDoubleSeconds(record.end - *record.start));
    if (const auto level = LevelFor(record.state); Logs(level)) Describe(record, level);
  }
}

bool Tally::Logs(level::level_enum level) {
  if (!spdlog::default_logger_raw()->should_log(level)) return false;
  if (lines_.size() < kMostLinesInATurn || spdlog::get_level() <= level::debug) return true;
  ++lines_left_out_;
  return false;
}

void Tally::Describe(const store::HistoryRow& record, level::level_enum level) {
  const std::string outcome = absl::AsciiStrToLower(std::string(store::EnumText(record.state)));
  const bool of_times = record.last_scheduled.has_value();
  LogLine line = LineAbout(record, level, of_times ? "times did not fire" : "fire ended");
  line.fields.insert(line.fields.begin(), {"outcome", outcome});
  if (of_times) line.fields.emplace_back("count", record.count);
  lines_.push_back(std::move(line));
}

void Tally::WriteLog(const std::string& ns) {
  if (lines_left_out_ > 0) {
    lines_.push_back({level::warn,
                      "more fires did not succeed than are logged; the history has them all",
                      {{"count", lines_left_out_}}});
  }
  for (LogLine& line : lines_) {
    line.fields.emplace_back("namespace", ns);
    Log(line);
  }
}

}  // namespace detent::server
