// Java serialization streams, as job data and as calendars.
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <map>
#include <string>
#include <string_view>

#include "store/quartz/java_calendar.h"
#include "store/quartz/java_writer.h"
#include "store/quartz/serialized_data.h"

namespace {

using detent::store::JobData;
namespace java = detent::store::java;

void Require(bool holds) {
  if (!holds) std::abort();
}

bool SameEntries(const JobData& one, const JobData& other) {
  using Entries = std::map<std::string, std::string>;
  return Entries(one.begin(), one.end()) == Entries(other.begin(), other.end());
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* input, size_t size) {
  const std::string_view bytes(reinterpret_cast<const char*>(input), size);
  const auto stream = java::Stream::Parse(bytes);
  if (!stream.ok()) return 0;
  if (const auto copy = java::Extract(stream->root())) Require(*copy == bytes);
  java::DecodeCalendar(bytes, "UTC").IgnoreError();

  // Writing data back must lose nothing.
  JobData data;
  JobData raw;
  if (!java::DecodeDataMap(bytes, data, raw).ok()) return 0;
  JobData data_again;
  JobData raw_again;
  Require(java::DecodeDataMap(java::EncodeDataMap(data, raw, bytes), data_again, raw_again).ok());
  Require(SameEntries(data, data_again) && SameEntries(raw, raw_again));
  return 0;
}
