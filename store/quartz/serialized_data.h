// Job data as Quartz writes it without `useProperties`: a Java-serialized JobDataMap.
#pragma once

#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "store/job_data.h"

namespace detent::store::java {

// Adds the entries that have a text to `data`. The others go to `raw`, each as a stream of its own.
// DataLoss if `bytes` is no such map, or its entries are larger in all than a stream may be.
absl::Status DecodeDataMap(std::string_view bytes, JobData& data, JobData& raw);

// An entry of `data` keeps the Java type that it has in the map `previous`, if its text allows.
// The streams of `raw` must come from DecodeDataMap.
std::string EncodeDataMap(const JobData& data, const JobData& raw, std::string_view previous);

// Names what a stream of `raw` holds.
std::string ClassIn(std::string_view stream);

}  // namespace detent::store::java
