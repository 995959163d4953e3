// Between the cron expressions that Detent reads and those that Quartz does.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace detent::store::java {

// Quartz accepts many malformed expressions, and ignores parts of them. Returns the well-formed one
// that it takes `stored` for. One that is well-formed, or that Quartz refuses too, is unchanged.
std::string AsQuartzReads(const std::string& stored);

// For an expression that AsQuartzReads changes.
std::string DescribeMisreading(const std::string& stored);

// The expressions in Quartz's dialect that together match what `expression` does. There are two for
// Unix's day of month *or* weekday. A Unix expression gets `unix_seconds` as its first field.
absl::StatusOr<std::vector<std::string>> InQuartzDialect(std::string_view expression,
                                                         std::string_view unix_seconds = "0");

}  // namespace detent::store::java
