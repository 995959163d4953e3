// How Quartz spells a schedule and a misfire rule in its columns.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "detent/v1/trigger.pb.h"
#include "store/triggers.h"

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

SimpleProperties EncodeProperties(const v1::Trigger& trigger);

// Quartz's code, whose meaning depends on the type. MISFIRE_FIRE_LATEST is stored as its default.
int MisfireCode(const v1::Trigger& trigger);

// Reads misfire_latest, misfire_instr, trigger_type and time_zone_id, and then of the detail row:
// the count of fires, NULL if there is no such row, the repeat count, the interval, three texts and
// two flags. `stored` must have its start, end and next times and its schedule_hash.
void ReadSchedule(Row& row, TriggerRow& stored);

}  // namespace detent::store
