#include "client/cli/fields.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <limits>
#include <map>
#include <set>
#include <stdexcept>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "client/cli/dates.h"
#include "client/cli/text.h"
#include "client/cli/values.h"
#include "client/internal/utf8.h"
#include "store/schedule/proto_time.h"

namespace detent::cli {
namespace {

namespace pb = google::protobuf;
using Field = pb::FieldDescriptor;

bool IsOutput(const Field& field) {
  static const std::map<std::string, std::set<std::string>> kOutputs = {
      {"Job", {"pause", "consecutive_failures", "raw_data"}},
      {"Trigger",
       {"job_name", "job_group", "state", "state_reason", "next_fire_time", "previous_fire_time",
        "pauses", "handler", "schedule_text", "raw_data"}}};
  const auto found = kOutputs.find(std::string(field.containing_type()->name()));
  return found != kOutputs.end() && found->second.contains(std::string(field.name()));
}

[[noreturn]] void FailAsUnsupported(const Field& field) {
  throw std::logic_error(absl::StrCat("manifests cannot hold the type of ", field.full_name()));
}

std::string ReadString(const Value& value, const Field& field) {
  if (field.type() != Field::TYPE_BYTES) {
    if (!std::ranges::all_of(value.Text(), absl::ascii_isascii) && !internal::IsUtf8(value.text))
      value.Fail(value.Label() + "this must be UTF-8; only a payload takes any bytes");
    return value.text;
  }
  const Value* encoded = value.children.size() == 1 ? value.Find("base64") : nullptr;
  if (encoded == nullptr) return value.Text();
  std::string bytes;
  if (!absl::Base64Unescape(encoded->Text(), &bytes)) encoded->Fail("this is not base64");
  return bytes;
}

absl::Time ReadFixedInstant(const Value& value, absl::TimeZone zone) {
  // No date that can be written is near this, so a result that is must have counted from it.
  const absl::Time false_now = absl::FromCivil(absl::CivilYear(-5000), absl::UTCTimeZone());
  const absl::Time time = value.Check(ParseInstant(value.Text(), zone, false_now));
  if (absl::ToCivilYear(time, zone).year() < 0) {
    value.Fail(absl::StrCat(value.Label(), "\"", value.text,
                            "\" would be another time at every apply; write the date"));
  }
  return time;
}

void ReadNested(const Value& value, pb::Message& message, absl::TimeZone zone) {
  const pb::Descriptor& type = *message.GetDescriptor();
  if (&type == pb::Timestamp::descriptor()) {
    message.CopyFrom(ToProto(ReadFixedInstant(value, zone)));
  } else if (&type == pb::Duration::descriptor()) {
    message.CopyFrom(ToProto(value.Check(ParseDuration(value.Text()))));
  } else if (value.kind == Value::Kind::kMap) {
    ReadMessage(value, message, zone);
  } else {
    ReadField(value, std::string(type.field(0)->name()), message, zone);
  }
}

int32_t ReadInteger(const Value& value) {
  using Limits = std::numeric_limits<int32_t>;
  // Some programs write every number with a point.
  const std::string digits(absl::StripSuffix(value.Text(), ".0"));
  return value.Check(ParseInteger(digits, Limits::min(), Limits::max()));
}

void ReadSingle(const Value& value, const Field& field, pb::Message& message, absl::TimeZone zone) {
  const pb::Reflection& reflection = *message.GetReflection();
  switch (field.cpp_type()) {
    case Field::CPPTYPE_STRING:
      reflection.SetString(&message, &field, ReadString(value, field));
      break;
    case Field::CPPTYPE_INT32:
      reflection.SetInt32(&message, &field, ReadInteger(value));
      break;
    case Field::CPPTYPE_DOUBLE:
      reflection.SetDouble(&message, &field, value.Check(ParseNumber(value.Text())));
      break;
    case Field::CPPTYPE_BOOL:
      reflection.SetBool(&message, &field, ReadTruth(value));
      break;
    case Field::CPPTYPE_ENUM:
      reflection.SetEnumValue(&message, &field,
                              value.Check(ParseEnum(*field.enum_type(), value.Text())));
      break;
    case Field::CPPTYPE_MESSAGE:
      ReadNested(value, *reflection.MutableMessage(&message, &field), zone);
      break;
    default:
      FailAsUnsupported(field);
  }
}

void ReadRepeated(const Value& value, const Field& field, pb::Message& message) {
  const pb::Reflection& reflection = *message.GetReflection();
  if (field.is_map()) {
    const pb::Descriptor& pair = *field.message_type();
    for (const Value& entry : value.Entries()) {
      pb::Message& added = *reflection.AddMessage(&message, &field);
      const Value key{
          .kind = Value::Kind::kText, .text = entry.key, .file = entry.file, .line = entry.line};
      ReadSingle(key, *pair.map_key(), added, absl::UTCTimeZone());
      ReadSingle(entry, *pair.map_value(), added, absl::UTCTimeZone());
    }
    return;
  }
  if (field.name() == "days_of_week" && value.kind == Value::Kind::kText) {
    for (const std::string& day : value.Check(ParseWeekdays(value.text)))
      reflection.AddString(&message, &field, day);
    return;
  }
  for (const Value& item : value.Items()) {
    if (field.cpp_type() == Field::CPPTYPE_INT32) {
      reflection.AddInt32(&message, &field, ReadInteger(item));
    } else if (field.cpp_type() == Field::CPPTYPE_STRING) {
      reflection.AddString(&message, &field, ReadString(item, field));
    } else {
      FailAsUnsupported(field);
    }
  }
}

Value WriteNested(const pb::Message& message, absl::TimeZone zone) {
  if (const auto* time = dynamic_cast<const pb::Timestamp*>(&message))
    return Value::Of(FormatInstant(FromProto(*time), zone));
  if (const auto* span = dynamic_cast<const pb::Duration*>(&message))
    return Value::Of(FormatSpan(FromProto(*span)));
  Value map = WriteMessage(message, zone);
  if (map.children.size() == 1 && map.children[0].key == message.GetDescriptor()->field(0)->name())
    return std::move(map.children[0]);
  return map;
}

Value WriteSingle(const pb::Message& message, const Field& field, absl::TimeZone zone) {
  const pb::Reflection& reflection = *message.GetReflection();
  switch (field.cpp_type()) {
    case Field::CPPTYPE_STRING:
      return Value::Of(reflection.GetString(message, &field));
    case Field::CPPTYPE_INT32:
      return Value::Literal(absl::StrCat(reflection.GetInt32(message, &field)));
    case Field::CPPTYPE_DOUBLE: {
      std::array<char, 32> digits{};
      return Value::Literal(
          std::string(digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(),
                                                   reflection.GetDouble(message, &field))
                                         .ptr));
    }
    case Field::CPPTYPE_BOOL:
      return Value::Literal(reflection.GetBool(message, &field) ? "true" : "false");
    case Field::CPPTYPE_ENUM:
      return Value::Of(EnumWord(*field.enum_type(), reflection.GetEnumValue(message, &field)));
    case Field::CPPTYPE_MESSAGE:
      return WriteNested(reflection.GetMessage(message, &field), zone);
    default:
      FailAsUnsupported(field);
  }
}

Value WriteRepeated(const pb::Message& message, const Field& field) {
  const pb::Reflection& reflection = *message.GetReflection();
  Value all{.kind = Value::Kind::kList};
  for (int i = 0; i < reflection.FieldSize(message, &field); ++i) {
    if (field.is_map()) {
      const pb::Message& pair = reflection.GetRepeatedMessage(message, &field, i);
      all.Put(WriteSingle(pair, *field.message_type()->map_key(), absl::UTCTimeZone()).text,
              WriteSingle(pair, *field.message_type()->map_value(), absl::UTCTimeZone()));
    } else if (field.cpp_type() == Field::CPPTYPE_INT32) {
      all.children.push_back(
          Value::Literal(absl::StrCat(reflection.GetRepeatedInt32(message, &field, i))));
    } else if (field.cpp_type() == Field::CPPTYPE_STRING) {
      all.children.push_back(Value::Of(reflection.GetRepeatedString(message, &field, i)));
    } else {
      FailAsUnsupported(field);
    }
  }
  if (field.is_map()) std::ranges::sort(all.children, {}, &Value::key);
  return all;
}

}  // namespace

const std::vector<std::string>& InputFields(const pb::Descriptor& type) {
  static std::map<const pb::Descriptor*, std::vector<std::string>> known;
  const auto [entry, fresh] = known.try_emplace(&type);
  for (int i = 0; fresh && i < type.field_count(); ++i) {
    if (!IsOutput(*type.field(i))) entry->second.emplace_back(type.field(i)->name());
  }
  return entry->second;
}

void ReadField(const Value& value, const std::string& name, pb::Message& message,
               absl::TimeZone zone) {
  const Field& field = *message.GetDescriptor()->FindFieldByName(name);
  if (const pb::OneofDescriptor* choice = field.real_containing_oneof()) {
    if (const Field* other = message.GetReflection()->GetOneofFieldDescriptor(message, choice))
      value.Fail(absl::StrCat(other->name(), " and ", name, " do not go together; give one"));
  }
  if (field.is_repeated()) {
    ReadRepeated(value, field, message);
  } else {
    ReadSingle(value, field, message, zone);
  }
}

void ReadMessage(const Value& value, pb::Message& message, absl::TimeZone zone) {
  for (const auto& [name, entry] : value.Named(InputFields(*message.GetDescriptor())))
    ReadField(*entry, name, message, zone);
}

bool ReadTruth(const Value& value) {
  const std::string word = Normalize(value.Text());
  if (word == "true" || word == "yes" || word == "on") return true;
  if (word == "false" || word == "no" || word == "off") return false;
  return value.Check<bool>(BadValue(value.text, "is not true or false"));
}

Value WriteMessage(const pb::Message& message, absl::TimeZone zone) {
  std::vector<const Field*> fields;
  message.GetReflection()->ListFields(message, &fields);
  Value map{.kind = Value::Kind::kMap};
  for (const Field* field : fields) {
    if (IsOutput(*field)) continue;
    map.Put(std::string(field->name()), field->is_repeated() ? WriteRepeated(message, *field)
                                                             : WriteSingle(message, *field, zone));
  }
  return map;
}

}  // namespace detent::cli
