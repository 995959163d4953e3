#include "server/turn/fingerprint.h"

#include <fmt/format.h>
#include <xxhash.h>

#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/io/zero_copy_stream_impl_lite.h"
#include "google/protobuf/text_format.h"
#include "google/protobuf/util/message_differencer.h"
#include "google/protobuf/util/time_util.h"

namespace detent::server {
namespace {

namespace pb = google::protobuf;

std::string Show(const pb::Message& message, const pb::FieldDescriptor& field) {
  const pb::Reflection& reflection = *message.GetReflection();
  if (field.has_presence() && !reflection.HasField(message, &field)) return "unset";
  if (field.message_type() == pb::Timestamp::descriptor()) {
    return pb::util::TimeUtil::ToString(
        dynamic_cast<const pb::Timestamp&>(reflection.GetMessage(message, &field)));
  }
  pb::TextFormat::Printer printer;
  printer.SetSingleLineMode(true);
  printer.SetUseUtf8StringEscaping(true);
  std::string text;
  printer.PrintFieldValueToString(message, &field, -1, &text);
  absl::StripTrailingAsciiWhitespace(&text);
  return field.message_type() == nullptr ? text : "{" + text + "}";
}

}  // namespace

int64_t Fingerprint(const pb::Message& message, int64_t seed) {
  std::string bytes(message.ByteSizeLong(), '\0');
  pb::io::ArrayOutputStream array(bytes.data(), static_cast<int>(bytes.size()));
  pb::io::CodedOutputStream stream(&array);
  stream.SetSerializationDeterministic(true);
  message.SerializeWithCachedSizes(&stream);
  stream.Trim();
  return static_cast<int64_t>(XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed));
}

int64_t TypedFingerprint(const pb::Message& message) {
  const auto& type = message.GetDescriptor()->name();
  return Fingerprint(message, static_cast<int64_t>(XXH3_64bits(type.data(), type.size())));
}

int64_t ScheduleFingerprint(const v1::Trigger& trigger) {
  int64_t hash = Fingerprint(trigger.start_time(), trigger.schedule_case());
  for (const pb::Message* part : std::initializer_list<const pb::Message*>{
           &trigger.end_time(), &trigger.at(), &trigger.simple(), &trigger.cron(),
           &trigger.calendar_interval(), &trigger.daily_time_interval()}) {
    hash = Fingerprint(*part, hash);
  }
  return hash;
}

int64_t Fingerprint(const store::Key& key) {
  return static_cast<int64_t>(XXH3_64bits_withSeed(
      key.name.data(), key.name.size(), XXH3_64bits(key.group.data(), key.group.size())));
}

absl::Duration StableShare(const store::Key& key, absl::Duration whole) {
  if (whole <= absl::ZeroDuration()) return absl::ZeroDuration();
  const auto hash = static_cast<uint64_t>(Fingerprint(key));
  return absl::Milliseconds(hash % static_cast<uint64_t>(absl::ToInt64Milliseconds(whole) + 1));
}

std::string Differences(const pb::Message& stored, const pb::Message& requested) {
  pb::util::MessageDifferencer differencer;
  if (differencer.Compare(stored, requested)) return "";
  std::vector<std::string> differences;
  const pb::Descriptor& type = *stored.GetDescriptor();
  for (int i = 0; i < type.field_count(); ++i) {
    const pb::FieldDescriptor* field = type.field(i);
    if (differencer.CompareWithFields(stored, requested, {field}, {field})) continue;
    const bool is_data = field->is_repeated() || field->type() == pb::FieldDescriptor::TYPE_BYTES;
    differences.push_back(is_data ? fmt::format("{} differs", field->name())
                                  : fmt::format("{} is {} and would be {}", field->name(),
                                                Show(stored, *field), Show(requested, *field)));
  }
  return absl::StrJoin(differences, "; ");
}

}  // namespace detent::server
