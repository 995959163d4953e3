#include "server/turn/field_changes.h"

#include <fmt/format.h>

#include <iterator>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/str_join.h"
#include "google/protobuf/text_format.h"
#include "google/protobuf/util/time_util.h"
#include "store/schedule/words.h"

namespace detent::server {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using google::protobuf::util::TimeUtil;

constexpr size_t kLongestValueShown = 200;
constexpr int kMostFieldsShown = 50;

void NoteChange(const std::string& path, const std::string& before, const std::string& after,
                v1::ItemChange& change) {
  if (change.fields_size() == kMostFieldsShown) return;
  v1::FieldChange& field = *change.add_fields();
  field.set_path(schedule::Abridged(path, kLongestValueShown));
  field.set_before(schedule::Abridged(before, kLongestValueShown));
  field.set_after(schedule::Abridged(after, kLongestValueShown));
}

bool IsSingleValue(const FieldDescriptor& field) {
  return field.message_type() == nullptr ||
         field.message_type() == google::protobuf::Timestamp::descriptor() ||
         field.message_type() == google::protobuf::Duration::descriptor();
}

// `index` is -1 unless the field is repeated.
std::string ValueText(const Message& message, const FieldDescriptor& field, int index) {
  const auto& reflection = *message.GetReflection();
  if (index < 0 && field.has_presence() && !reflection.HasField(message, &field)) return "";
  if (field.cpp_type() == FieldDescriptor::CPPTYPE_STRING) {
    return index < 0 ? reflection.GetString(message, &field)
                     : reflection.GetRepeatedString(message, &field, index);
  }
  if (field.message_type() != nullptr) {
    const Message& value = reflection.GetMessage(message, &field);
    const auto* time = dynamic_cast<const google::protobuf::Timestamp*>(&value);
    return time != nullptr
               ? TimeUtil::ToString(*time)
               : TimeUtil::ToString(dynamic_cast<const google::protobuf::Duration&>(value));
  }
  std::string text;
  google::protobuf::TextFormat::PrintFieldValueToString(message, &field, index, &text);
  return text;
}

std::map<std::string, std::string> EntriesOf(const Message& message, const FieldDescriptor& field) {
  std::map<std::string, std::string> entries;
  const auto& type = *field.message_type();
  for (int i = 0; i < message.GetReflection()->FieldSize(message, &field); ++i) {
    const Message& entry = message.GetReflection()->GetRepeatedMessage(message, &field, i);
    const std::string value = ValueText(entry, *type.map_value(), -1);
    entries[ValueText(entry, *type.map_key(), -1)] = value.empty() ? "\"\"" : value;
  }
  return entries;
}

void CompareMaps(const std::string& path, std::map<std::string, std::string> before,
                 std::map<std::string, std::string> after, v1::ItemChange& change) {
  for (const auto& [key, value] : after) before.try_emplace(key);
  for (const auto& [key, value] : before) {
    if (after[key] != value) NoteChange(fmt::format("{}.{}", path, key), value, after[key], change);
  }
}

std::vector<std::string> ElementsOf(const Message& message, const FieldDescriptor& field) {
  std::vector<std::string> elements;
  for (int i = 0; i < message.GetReflection()->FieldSize(message, &field); ++i) {
    elements.push_back(ValueText(message, field, i));
  }
  return elements;
}

std::string OnlyInFirst(std::vector<std::string> first, const std::vector<std::string>& second) {
  const std::set<std::string> others(second.begin(), second.end());
  std::erase_if(first, [&](const std::string& element) { return others.contains(element); });
  return absl::StrJoin(first, ", ");
}

void CompareLists(const std::string& path, const std::vector<std::string>& before,
                  const std::vector<std::string>& after, v1::ItemChange& change) {
  if (before == after) return;
  const std::string going = OnlyInFirst(before, after);
  const std::string coming = OnlyInFirst(after, before);
  if (going.empty() && coming.empty()) {
    NoteChange(path, absl::StrJoin(before, ", "), absl::StrJoin(after, ", "), change);
  } else {
    NoteChange(path, going, coming, change);
  }
}

void CompareMessages(const std::string& prefix, const Message& before, const Message& after,
                     v1::ItemChange& change) {
  const auto& reflection = *before.GetReflection();
  for (int i = 0; i < before.GetDescriptor()->field_count(); ++i) {
    const FieldDescriptor& field = *before.GetDescriptor()->field(i);
    const std::string path = fmt::format("{}{}", prefix, field.name());
    if (field.is_map()) {
      CompareMaps(path, EntriesOf(before, field), EntriesOf(after, field), change);
    } else if (field.is_repeated()) {
      CompareLists(path, ElementsOf(before, field), ElementsOf(after, field), change);
    } else if (IsSingleValue(field)) {
      const std::string was = ValueText(before, field, -1);
      const std::string is = ValueText(after, field, -1);
      if (was == is) continue;
      const bool binary = field.type() == FieldDescriptor::TYPE_BYTES;
      NoteChange(path, binary ? schedule::CountOf(std::ssize(was), "byte") : was,
                 binary ? schedule::CountOf(std::ssize(is), "other byte") : is, change);
    } else if (reflection.HasField(before, &field) || reflection.HasField(after, &field)) {
      CompareMessages(path + ".", reflection.GetMessage(before, &field),
                      reflection.GetMessage(after, &field), change);
    }
  }
}

}  // namespace

void AddFieldChanges(const Message& before, const Message& after, v1::ItemChange& change) {
  CompareMessages("", before, after, change);
}

}  // namespace detent::server
