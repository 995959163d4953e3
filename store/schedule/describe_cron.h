// Cron expressions in plain English. The words come from the parsed sets, not from the text, so
// they say what will happen.
#pragma once

#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "store/schedule/cron.h"
#include "store/schedule/millis.h"

namespace detent::schedule {

// Such as `at 02:30 on Monday to Friday`.
std::string DescribeCron(const Cron& cron);

// `expression` is the normalized text of `cron`.
std::vector<std::string> NotesOnCron(const Cron& cron, absl::string_view expression);

// `every hour`, `every 90 minutes`.
std::string EveryStep(Millis step);

// `Monday to Friday`.
std::string WeekdaysText(Weekdays days);

}  // namespace detent::schedule
