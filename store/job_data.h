// The JOB_DATA columns hold Java properties files, as Quartz writes them with `useProperties`.
#pragma once

#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "google/protobuf/map.h"

namespace detent::store {

// What an entry counts for beyond its text, so that a size limit also limits their number.
inline constexpr size_t kEntryOverhead = 8;

using JobData = google::protobuf::Map<std::string, std::string>;

inline size_t SizeOf(const JobData& data) {
  size_t bytes = 0;
  for (const auto& [key, value] : data) bytes += key.size() + value.size() + kEntryOverhead;
  return bytes;
}

// Keys and values must be UTF-8.
std::string EncodeJobData(const JobData& data);

// Adds the entries of `bytes` to `data`. DataLoss if it is not a properties file.
absl::Status DecodeJobData(std::string_view bytes, JobData& data);

}  // namespace detent::store
