// The JOB_DATA columns. They hold Java properties files, as Quartz writes them with
// `useProperties`, unless Java shares the namespace and serializes its maps.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "google/protobuf/map.h"
#include "store/transaction.h"

namespace detent::store {

// What an entry counts for beyond its text, so that a size limit also limits their number.
inline constexpr size_t kEntryOverhead = 8;

// Java sets no limit, but a fire must fit in a message of 4 MiB.
inline constexpr size_t kMaxStoredDataBytes = 3 << 20;

enum class DataEncoding : uint8_t { kProperties, kSerialized };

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

// The same for both encodings. `raw` is for the entries that are not text; with any, the data is
// serialized. `java_data` is the serialized map that was read, whose Java types writing keeps.
std::string EncodeJobData(const JobData& data, const JobData& raw, DataEncoding encoding,
                          std::string_view java_data);
absl::Status DecodeJobData(std::string bytes, JobData& data, JobData& raw, std::string& java_data);

// Gives a job or trigger its data. Returns why that, called `whose`, cannot be read, if so.
template <typename Owner>
std::string ReadJobData(std::string bytes, Owner& owner, std::string& java_data,
                        std::string_view whose) {
  if (bytes.empty()) return "";
  const absl::Status read =
      DecodeJobData(std::move(bytes), *owner.mutable_data(), *owner.mutable_raw_data(), java_data);
  if (read.ok()) return "";
  owner.clear_data();
  owner.clear_raw_data();
  return std::string(whose) + " cannot be read: " + std::string(read.message());
}

// In the encoding of the namespace, whose lock must be held.
template <typename Owner>
Bytes WriteJobData(const Namespace& db, const Owner& owner, std::string_view java_data) {
  const auto encoding =
      db.serializes_data() ? DataEncoding::kSerialized : DataEncoding::kProperties;
  return {EncodeJobData(owner.data(), owner.raw_data(), encoding, java_data)};
}

// Gives `to` the Java objects of `from` whose keys it does not have.
template <typename From, typename To>
void KeepRawData(const From& from, To& to) {
  for (const auto& [key, object] : from.raw_data()) {
    if (!to.data().contains(key)) to.mutable_raw_data()->insert({key, object});
  }
}

}  // namespace detent::store
