// WriteYaml, WriteJson and JoinJson.
#include <yaml-cpp/binary.h>
#include <yaml-cpp/emitter.h>
#include <yaml-cpp/emittermanip.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>
#include <stdexcept>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "client/cli/document.h"
#include "client/internal/utf8.h"

namespace detent::cli {
namespace {

// Whether every YAML reader takes it for text without quotes.
bool IsPlainWord(const std::string& text) {
  static const std::set<std::string> kSpecial = {"y",   "n",    "yes",   "no",  "on",
                                                 "off", "true", "false", "null"};
  return !text.empty() && (absl::ascii_isalpha(text.front()) || text.front() == '/') &&
         std::ranges::all_of(text, absl::ascii_isprint) &&
         !kSpecial.contains(absl::AsciiStrToLower(text));
}

// The emitter replaces noncharacters, such as U+FFFF. Each has one of these pairs of bytes.
// It also leaves DEL unescaped, which YAML forbids.
bool NeedsBinary(const std::string& text) {
  if (absl::StrContains(text, '\x7f')) return true;
  return !std::ranges::all_of(text, absl::ascii_isascii) &&
         (!internal::IsUtf8(text) || absl::StrContains(text, "\xBF\xBE") ||
          absl::StrContains(text, "\xBF\xBF") || absl::StrContains(text, "\xEF\xB7"));
}

void EmitText(const std::string& text, YAML::Emitter& out) {
  if (NeedsBinary(text)) {
    out << YAML::Binary(reinterpret_cast<const unsigned char*>(text.data()), text.size());
    return;
  }
  if (!IsPlainWord(text)) out << YAML::DoubleQuoted;
  out << text;
}

// YAML allows an ordinary key 1,024 characters, and an escape takes several. The emitter sees to
// text that is longer even without escapes, and if told so too, it writes all later keys that way.
bool NeedsLongKey(const std::string& key) {
  return key.size() > 200 && (key.size() <= 1024 || NeedsBinary(key));
}

void Emit(const Value& value, YAML::Emitter& out) {
  constexpr size_t kMostItemsInALine = 7;
  if (value.kind == Value::Kind::kMap) {
    if (value.children.empty()) out << YAML::Flow;
    out << YAML::BeginMap;
    for (const Value& entry : value.children) {
      if (NeedsLongKey(entry.key)) out << YAML::LongKey;
      EmitText(entry.key, out);
      Emit(entry, out);
    }
    out << YAML::EndMap;
  } else if (value.kind == Value::Kind::kList) {
    if (value.children.size() <= kMostItemsInALine &&
        (value.children.empty() || value.children.front().kind != Value::Kind::kMap)) {
      out << YAML::Flow;
    }
    out << YAML::BeginSeq;
    for (const Value& item : value.children) Emit(item, out);
    out << YAML::EndSeq;
  } else if (value.kind == Value::Kind::kLiteral) {
    out << value.text;
  } else {
    EmitText(value.text, out);
  }
}

nlohmann::ordered_json AsJson(const Value& value) {
  using nlohmann::ordered_json;
  if (value.kind == Value::Kind::kMap) {
    ordered_json::object_t object;
    object.reserve(value.children.size());
    // Appended, since looking each key up first would take quadratic time.
    for (const Value& entry : value.children) object.emplace_back(entry.key, AsJson(entry));
    return object;
  }
  if (value.kind == Value::Kind::kList) {
    ordered_json::array_t array;
    for (const Value& item : value.children) array.push_back(AsJson(item));
    return array;
  }
  if (value.kind == Value::Kind::kLiteral) return ordered_json::parse(value.text);
  if (internal::IsUtf8(value.text)) return value.text;
  return ordered_json::object({{"base64", absl::Base64Escape(value.text)}});
}

}  // namespace

std::string WriteYaml(const Value& root) {
  YAML::Emitter out;
  Emit(root, out);
  if (!out.good()) throw std::logic_error("cannot write YAML: " + out.GetLastError());
  return std::string(out.c_str(), out.size()) + "\n";
}

std::string WriteJson(const Value& root) { return AsJson(root).dump(1) + "\n"; }

std::string JoinJson(const std::vector<std::string>& objects) {
  nlohmann::ordered_json all = nlohmann::ordered_json::object();
  for (const std::string& object : objects) all.update(nlohmann::ordered_json::parse(object));
  return all.dump(1) + "\n";
}

}  // namespace detent::cli
