#include "store/trigger_encoding.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "store/enum_text.h"
#include "store/quartz/java_trigger.h"
#include "store/schedule/proto_time.h"

namespace detent::store {
namespace {

// Quartz numbers them from 1.
constexpr std::array<std::string_view, 7> kWeekdays = {"SUN", "MON", "TUE", "WED",
                                                       "THU", "FRI", "SAT"};

// Quartz's codes count up from -1.
constexpr std::array kSimpleMisfires = {
    v1::MISFIRE_FIRE_ALL,           v1::MISFIRE_QUARTZ_SMART,         v1::MISFIRE_FIRE_NOW,
    v1::MISFIRE_RESTART_KEEP_COUNT, v1::MISFIRE_RESTART_REDUCE_COUNT, v1::MISFIRE_SKIP,
    v1::MISFIRE_SKIP_KEEP_COUNT};
constexpr std::array kOtherMisfires = {v1::MISFIRE_FIRE_ALL, v1::MISFIRE_QUARTZ_SMART,
                                       v1::MISFIRE_FIRE_NOW, v1::MISFIRE_SKIP};

std::span<const v1::Misfire> MisfiresFor(const v1::Trigger& trigger) {
  if (TriggerType(trigger) == "SIMPLE") return kSimpleMisfires;
  return kOtherMisfires;
}

// What is not a number becomes -1, which fails the checks made on the trigger later.
std::vector<int> Numbers(const std::string& list) {
  std::vector<int> numbers;
  for (const auto item : absl::StrSplit(list, absl::ByAnyChar(",:"), absl::SkipEmpty())) {
    int number = 0;
    numbers.push_back(absl::SimpleAtoi(item, &number) ? number : -1);
  }
  return numbers;
}

SimpleProperties EncodeDaily(const v1::DailyTimeIntervalSchedule& daily) {
  std::vector<size_t> days;
  for (size_t day = 0; day < kWeekdays.size(); ++day) {
    const auto& chosen = daily.days_of_week();
    if (chosen.empty() || std::ranges::count(chosen, kWeekdays.at(day)) > 0)
      days.push_back(day + 1);
  }
  const std::string window =
      fmt::format("{},{}", daily.start_time_of_day(), daily.end_time_of_day());
  return {.text1 = std::string(EnumText(daily.unit())),
          .text2 = absl::StrJoin(days, ","),
          .text3 = absl::StrJoin(Numbers(window), ","),
          .int1 = daily.interval(),
          .long1 = daily.has_repeat_count() ? daily.repeat_count() : -1};
}

void DecodeSimple(int64_t repeat_count, int64_t interval_millis, v1::Trigger& trigger) {
  if (repeat_count == 0 && interval_millis == 0) {
    trigger.set_allocated_at(trigger.release_start_time());
    return;
  }
  v1::SimpleSchedule& simple = *trigger.mutable_simple();
  *simple.mutable_interval() = ToProto(absl::Milliseconds(interval_millis));
  if (repeat_count >= 0) simple.set_repeat_count(static_cast<int32_t>(repeat_count));
}

void DecodeCalendarInterval(const SimpleProperties& properties, v1::Trigger& trigger) {
  v1::CalendarIntervalSchedule& interval = *trigger.mutable_calendar_interval();
  interval.set_unit(EnumFromText<v1::Unit>(properties.text1));
  interval.set_time_zone(properties.text2);
  interval.set_interval(properties.int1);
  interval.set_skip_day_if_hour_does_not_exist(properties.bool1 && properties.bool2);
}

void DecodeDailyTimeInterval(const SimpleProperties& properties, v1::Trigger& trigger) {
  v1::DailyTimeIntervalSchedule& daily = *trigger.mutable_daily_time_interval();
  daily.set_unit(EnumFromText<v1::Unit>(properties.text1));
  daily.set_interval(properties.int1);
  if (properties.long1 >= 0) daily.set_repeat_count(static_cast<int32_t>(properties.long1));
  for (const int day : Numbers(properties.text2)) {
    const bool valid = day >= 1 && day <= 7;
    daily.add_days_of_week(valid ? std::string(kWeekdays.at(day - 1)) : std::to_string(day));
  }
  std::vector<int> window = Numbers(properties.text3);
  // Quartz leaves out a time of day that is not set.
  if (window.empty()) window = {0, 0, 0};
  if (window.size() == 3) window.insert(window.end(), {23, 59, 59});
  window.resize(6, -1);
  daily.set_start_time_of_day(fmt::format("{:02}:{:02}:{:02}", window[0], window[1], window[2]));
  daily.set_end_time_of_day(fmt::format("{:02}:{:02}:{:02}", window[3], window[4], window[5]));
}

std::optional<v1::Misfire> DecodeMisfire(int code, const v1::Trigger& trigger) {
  const std::span<const v1::Misfire> rules = MisfiresFor(trigger);
  if (code < -1 || code + 1 >= std::ssize(rules)) return std::nullopt;
  return rules[code + 1];
}

}  // namespace

std::string_view TriggerType(const v1::Trigger& trigger) {
  if (trigger.has_cron()) return "CRON";
  if (trigger.has_calendar_interval()) return "CAL_INT";
  return trigger.has_daily_time_interval() ? "DAILY_I" : "SIMPLE";
}

const google::protobuf::Timestamp& StartTime(const v1::Trigger& trigger) {
  return trigger.has_at() ? trigger.at() : trigger.start_time();
}

int64_t SimpleRepeatCount(const v1::Trigger& trigger) {
  if (trigger.has_at()) return 0;
  return trigger.simple().has_repeat_count() ? trigger.simple().repeat_count() : -1;
}

SimpleProperties EncodeProperties(const v1::Trigger& trigger) {
  if (trigger.has_daily_time_interval()) return EncodeDaily(trigger.daily_time_interval());
  const v1::CalendarIntervalSchedule& interval = trigger.calendar_interval();
  return {.text1 = std::string(EnumText(interval.unit())),
          .text2 = std::string(interval.time_zone()),
          .int1 = interval.interval(),
          .bool1 = true,  // Keep the hour across clock changes.
          .bool2 = interval.skip_day_if_hour_does_not_exist()};
}

int MisfireCode(const v1::Trigger& trigger) {
  const std::span<const v1::Misfire> rules = MisfiresFor(trigger);
  const auto rule = std::ranges::find(rules, trigger.misfire());
  return rule == rules.end() ? 0 : static_cast<int>(rule - rules.begin()) - 1;
}

void ReadSchedule(Row& row, TriggerRow& stored) {
  v1::Trigger& trigger = stored.definition;
  const bool fire_latest = row.Bool();
  const int misfire_code = row.Int32();
  const std::string_view type = row.View();
  const std::string default_zone = row.Text();
  if (row.NextIsNull()) {
    stored.unreadable =
        type == "BLOB"
            ? "it is a custom trigger in QRTZ_BLOB_TRIGGERS, which only Java can run"
            : fmt::format("it has no detail row of its type, {}, that Detent reads", type);
    return;
  }
  stored.progress.times_triggered = row.Int();
  const int64_t repeat_count = row.Int();
  const int64_t interval = row.Int();
  SimpleProperties details{.text1 = row.Text(),
                           .text2 = row.Text(),
                           .text3 = row.Text(),
                           .int1 = static_cast<int32_t>(interval),
                           .long1 = repeat_count,
                           .bool1 = row.Bool(),
                           .bool2 = row.Bool()};
  if (type == "SIMPLE") {
    DecodeSimple(repeat_count, interval, trigger);
  } else if (type == "CRON") {
    trigger.mutable_cron()->set_expression(std::move(details.text1));
    trigger.mutable_cron()->set_time_zone(std::move(details.text2));
  } else if (type == "CAL_INT") {
    DecodeCalendarInterval(details, trigger);
  } else {
    DecodeDailyTimeInterval(details, trigger);
    trigger.mutable_daily_time_interval()->set_time_zone(default_zone);
  }
  if (!stored.schedule_hash) java::ReadAsJavaMeant(default_zone, trigger, stored.progress.next);
  if (fire_latest && misfire_code == 0) {
    trigger.set_misfire(v1::MISFIRE_FIRE_LATEST);
  } else if (const auto misfire = DecodeMisfire(misfire_code, trigger)) {
    trigger.set_misfire(*misfire);
  } else {
    stored.unreadable = fmt::format("its misfire instruction, {}, is unknown", misfire_code);
  }
}

}  // namespace detent::store
