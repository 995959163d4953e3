// Reads and writes any of the API's messages as people would write it, by reflection: spans like
// `5m`, times like `2030-03-01 09:00`, and `skip` for OVERLAP_SKIP. Where a message has nothing but
// its first field, that field's value may stand for it, as in `cron: 0 9 * * *`.
#pragma once

#include <string>
#include <vector>

#include "absl/time/time.h"
#include "client/cli/document.h"
#include "google/protobuf/message.h"

namespace detent::cli {

// The names of its fields, less those that only the server fills in.
const std::vector<std::string>& InputFields(const google::protobuf::Descriptor& type);

// Each sets a field, or all that `value` names. Times without an offset are read in `zone`.
void ReadField(const Value& value, const std::string& name, google::protobuf::Message& message,
               absl::TimeZone zone = absl::UTCTimeZone());
void ReadMessage(const Value& value, google::protobuf::Message& message,
                 absl::TimeZone zone = absl::UTCTimeZone());

bool ReadTruth(const Value& value);

// Returns a map of the input fields that are set.
Value WriteMessage(const google::protobuf::Message& message,
                   absl::TimeZone zone = absl::UTCTimeZone());

}  // namespace detent::cli
