// Enum values are stored under their names less the common prefix: FIRE_STATE_LOST as `LOST`.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "google/protobuf/descriptor.h"
#include "google/protobuf/generated_enum_reflection.h"

namespace detent::store {

// Indexed by number, which the enums of the API count up from an UNSPECIFIED value of 0.
template <typename Enum>
const std::vector<std::string>& EnumTexts() {
  static const std::vector<std::string> texts = [] {
    const auto& type = *google::protobuf::GetEnumDescriptor<Enum>();
    const size_t prefix = type.value(0)->name().size() - std::string_view("UNSPECIFIED").size();
    std::vector<std::string> names(type.value_count());
    for (int i = 1; i < type.value_count(); ++i) names[i] = type.value(i)->name().substr(prefix);
    return names;
  }();
  return texts;
}

// Empty for the UNSPECIFIED value.
template <typename Enum>
std::string_view EnumText(Enum value) {
  return EnumTexts<Enum>().at(value);
}

// The UNSPECIFIED value for unknown text.
template <typename Enum>
Enum EnumFromText(std::string_view text) {
  const std::vector<std::string>& texts = EnumTexts<Enum>();
  for (size_t number = 1; number < texts.size(); ++number) {
    if (texts[number] == text) return static_cast<Enum>(number);
  }
  return Enum{};
}

}  // namespace detent::store
