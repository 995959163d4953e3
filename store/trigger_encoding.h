// How Quartz spells a schedule and a misfire rule in its columns.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "detent/v1/trigger.pb.h"

namespace detent::store {

// The columns of QRTZ_SIMPROP_TRIGGERS that Quartz's own triggers use, less the count of fires.
struct SimpleProperties {
  std::string text1;
  std::string text2;
  std::string text3;
  int32_t int1 = 0;
  int64_t long1 = 0;
  bool bool1 = false;
  bool bool2 = false;
};

// SIMPLE, CRON, CAL_INT or DAILY_I.
std::string_view TriggerType(const v1::Trigger& trigger);

// The start time, which for a one-off is its time.
const google::protobuf::Timestamp& StartTime(const v1::Trigger& trigger);

// -1 is forever.
int64_t SimpleRepeatCount(const v1::Trigger& trigger);

// `trigger` must have its start time.
void DecodeSimple(int64_t repeat_count, int64_t interval_millis, v1::Trigger& trigger);

SimpleProperties EncodeProperties(const v1::Trigger& trigger);
void DecodeCalendarInterval(const SimpleProperties& properties, v1::Trigger& trigger);
void DecodeDailyTimeInterval(const SimpleProperties& properties, v1::Trigger& trigger);

// Quartz's code, whose meaning depends on the type. MISFIRE_FIRE_LATEST is stored as its default.
int MisfireCode(const v1::Trigger& trigger);

// `trigger` must have its schedule. Empty for a code that Quartz does not have.
std::optional<v1::Misfire> DecodeMisfire(int code, const v1::Trigger& trigger);

}  // namespace detent::store
