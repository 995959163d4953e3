// Value, and reading.
#include "client/cli/document.h"

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/mark.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <optional>
#include <sstream>
#include <string_view>
#include <unordered_map>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "client/cli/failure.h"
#include "client/cli/files.h"
#include "client/cli/text.h"
#include "client/cli/values.h"
#include "client/internal/utf8.h"

namespace detent::cli {
namespace {

bool SpelledAlike(std::string_view left, std::string_view right) {
  for (size_t l = 0, r = 0;; ++l, ++r) {
    if (l < left.size() && (left[l] == '_' || left[l] == '-')) ++l;
    if (r < right.size() && right[r] == '_') ++r;
    if (l >= left.size() || r >= right.size()) return l >= left.size() && r >= right.size();
    if (absl::ascii_tolower(left[l]) != right[r]) return false;
  }
}

std::string QuotedKey(const Value& entry, const std::string& problem) {
  return "key " + std::string(BadValue(entry.key, problem).message());
}

[[noreturn]] void FailAsRepeated(const Value& entry, const Value& first) {
  entry.Fail(QuotedKey(entry, absl::StrCat("is given twice; the first is on line ", first.line)));
}

// Refuses a repeated key, and puts the entries of the maps under `<<` in its place.
void CompleteMap(Value& map) {
  std::unordered_map<std::string, size_t> seen;
  for (size_t i = 0; i < map.children.size(); ++i) {
    const auto [first, fresh] = seen.emplace(map.children[i].key, i);
    if (!fresh) FailAsRepeated(map.children[i], map.children[first->second]);
  }
  const auto merge = seen.find("<<");
  if (merge == seen.end() || map.children[merge->second].kind == Value::Kind::kText) return;
  const auto place = map.children.begin() + static_cast<std::ptrdiff_t>(merge->second);
  const Value sources = std::move(*place);
  map.children.erase(place);
  for (const Value& source :
       sources.kind == Value::Kind::kMap ? std::span<const Value>(&sources, 1) : sources.Items()) {
    for (const Value& entry : source.Entries()) {
      if (seen.emplace(entry.key, 0).second) map.children.push_back(entry);
    }
  }
}

// yaml-cpp's own tree keeps repeated keys without a word, and has no limits.
class TreeBuilder final : public YAML::EventHandler {
 public:
  TreeBuilder(const std::string& label, DocumentReader::Size& used)
      : file_(std::make_shared<const std::string>(label)), used_(used) {}

  std::vector<Value> TakeDocuments() { return std::move(documents_); }
  [[nodiscard]] Value At(int line, Value::Kind kind = Value::Kind::kNull) const {
    return {.kind = kind, .file = file_, .line = line};
  }

  void OnDocumentStart(const YAML::Mark& mark) override {
    // At a stray comma, the parser would begin empty documents for ever.
    if (std::exchange(document_start_, mark.pos) == mark.pos)
      At(mark.line + 1).Fail("this is not YAML or JSON; look for a stray comma");
    anchors_.clear();
  }
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    Finish(At(mark.line + 1), anchor);
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) At(mark.line + 1).Fail("an alias cannot be inside its own anchor");
    ChargeAll(found->second, open_.size(), mark.line + 1);
    Value copy = found->second;
    copy.line = mark.line + 1;
    Attach(std::move(copy));
  }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& text) override {
    Value value = At(mark.line + 1, Value::Kind::kText);
    CheckTag(value, tag);
    if (tag == "tag:yaml.org,2002:binary") {
      if (!absl::Base64Unescape(text, &value.text)) value.Fail("!!binary needs base64");
    } else if (std::ranges::all_of(text, absl::ascii_isascii) || internal::IsUtf8(text)) {
      value.text = text;
    } else {
      value.Fail("this is not UTF-8; save the file as UTF-8");
    }
    Finish(std::move(value), anchor);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    Open(At(mark.line + 1, Value::Kind::kList), tag, anchor);
  }
  void OnSequenceEnd() override { Close(); }

  void OnMapStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    Open(At(mark.line + 1, Value::Kind::kMap), tag, anchor);
  }
  void OnMapEnd() override {
    CompleteMap(open_.back().value);
    Close();
  }

 private:
  struct Collection {
    Value value;
    YAML::anchor_t anchor;
    // In a map, the key whose value comes next.
    std::optional<Value> key;
  };

  // Another tool's tag, such as !env, would otherwise be dropped and its argument taken as text.
  static void CheckTag(const Value& value, const std::string& tag) {
    if (tag.size() > 1 && !tag.starts_with("tag:yaml.org,2002:"))
      value.Fail("the tag " + tag + " has no meaning here; quote text that begins with !");
  }

  void Charge(const Value& value, size_t depth, int line) {
    used_.bytes += value.text.size() + value.key.size();
    if (depth > DocumentReader::kMaxDepth)
      At(line).Fail(
          absl::StrCat("values are nested more than ", DocumentReader::kMaxDepth, " deep"));
    if (++used_.values > DocumentReader::kMaxValues ||
        used_.bytes > DocumentReader::kMaxMebibytes * kMebibyte) {
      At(line).Fail(absl::StrCat("with aliases expanded, this is over the limit of ",
                                 DocumentReader::kMaxValues, " values or ",
                                 DocumentReader::kMaxMebibytes, " MiB"));
    }
  }

  void ChargeAll(const Value& value, size_t depth, int line) {
    Charge(value, depth, line);
    for (const Value& child : value.children) ChargeAll(child, depth + 1, line);
  }

  void Open(Value value, const std::string& tag, YAML::anchor_t anchor) {
    CheckTag(value, tag);
    Charge(value, open_.size(), value.line);
    open_.push_back({.value = std::move(value), .anchor = anchor});
  }

  void Close() {
    Collection done = std::move(open_.back());
    open_.pop_back();
    Finish(std::move(done.value), done.anchor);
  }

  void Finish(Value value, YAML::anchor_t anchor) {
    Charge(value, open_.size(), value.line);
    if (anchor != YAML::NullAnchor) {
      ChargeAll(value, 0, value.line);
      anchors_[anchor] = value;
    }
    Attach(std::move(value));
  }

  void Attach(Value value) {
    if (open_.empty()) {
      if (value.kind != Value::Kind::kNull) documents_.push_back(std::move(value));
      return;
    }
    Collection& parent = open_.back();
    if (parent.value.kind == Value::Kind::kList) {
      parent.value.children.push_back(std::move(value));
    } else if (parent.key) {
      value.line = parent.key->line;
      parent.value.Put(std::move(parent.key->text), std::move(value));
      parent.key.reset();
    } else {
      if (value.kind != Value::Kind::kText) value.Fail("a key must be text; put it in quotes");
      parent.key = std::move(value);
    }
  }

  std::shared_ptr<const std::string> file_;
  DocumentReader::Size& used_;
  int document_start_ = -1;
  std::vector<Collection> open_;
  std::map<YAML::anchor_t, Value> anchors_;
  std::vector<Value> documents_;
};

// Hands JSON to the builder. As YAML it would lose surrogate pairs and keys over 1,024 characters.
class JsonEvents final : public nlohmann::json::json_sax_t {
 public:
  JsonEvents(const std::string& text, TreeBuilder& builder)
      : text_(text), in_(text), builder_(builder) {}

  // The text must be valid.
  void Run() { nlohmann::json::sax_parse(in_, this); }

  bool null() override {
    builder_.OnNull(Here(), YAML::NullAnchor);
    return true;
  }
  bool boolean(bool value) override { return Scalar(value ? "true" : "false"); }
  bool number_integer(int64_t value) override { return Scalar(std::to_string(value)); }
  bool number_unsigned(uint64_t value) override { return Scalar(std::to_string(value)); }
  bool number_float(double /*value*/, const std::string& text) override { return Scalar(text); }
  bool string(std::string& text) override { return Scalar(text); }
  bool key(std::string& text) override { return Scalar(text); }
  bool start_object(size_t /*size*/) override {
    builder_.OnMapStart(Here(), "", YAML::NullAnchor, YAML::EmitterStyle::Flow);
    return true;
  }
  bool end_object() override {
    builder_.OnMapEnd();
    return true;
  }
  bool start_array(size_t /*size*/) override {
    builder_.OnSequenceStart(Here(), "", YAML::NullAnchor, YAML::EmitterStyle::Flow);
    return true;
  }
  bool end_array() override {
    builder_.OnSequenceEnd();
    return true;
  }
  bool binary(binary_t& /*bytes*/) override { return false; }
  bool parse_error(size_t /*position*/, const std::string& /*token*/,
                   const nlohmann::json::exception& /*error*/) override {
    return false;
  }

 private:
  bool Scalar(const std::string& text) {
    builder_.OnScalar(Here(), "", YAML::NullAnchor, text);
    return true;
  }

  YAML::Mark Here() {
    // The parser may have read one character past the value.
    const int end = static_cast<int>(in_.tellg()) - 1;
    for (; mark_.pos < end; ++mark_.pos) mark_.line += text_[mark_.pos] == '\n' ? 1 : 0;
    return mark_;
  }

  const std::string& text_;
  std::istringstream in_;
  TreeBuilder& builder_;
  YAML::Mark mark_;
};

// Refuses what the parser would misread, or would hold in memory before any limit applied.
void Screen(const std::string& text, const TreeBuilder& builder) {
  int line = 1;
  size_t separators = 0;
  for (const char c : text) {
    if (c == '\n') ++line;
    if (absl::ascii_iscntrl(c) && c != '\n' && c != '\t' && c != '\x7f')
      builder.At(line).Fail(
          "there is a control character; write it as an escape, in double quotes");
    if ((c == ',' || c == '[' || c == '{') && ++separators > DocumentReader::kMaxValues) {
      builder.At(line).Fail(absl::StrCat("this is over the limit of ", DocumentReader::kMaxValues,
                                         " commas and brackets"));
    }
  }
}

// What editors and pasting leave behind, on the line at fault or the one before.
std::string Suspect(const std::string& text, int faulty_line) {
  std::string suspect;
  int number = 0;
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    if (++number < faulty_line - 1) continue;
    if (number > faulty_line) break;
    const absl::string_view words = absl::StripLeadingAsciiWhitespace(line);
    const auto blame = [&](const char* what) {
      suspect = absl::StrCat(" (line ", number, what, ")");
    };
    if (line.find('\t') < line.size() - words.size()) blame(" is indented with a tab");
    if (absl::StrContains(line, "\u00A0")) blame(" has a no-break space");
    if (absl::StartsWith(words, "```")) blame(" is a Markdown fence");
    if (absl::StartsWith(words, "//")) blame(" is a // comment");
  }
  return suspect;
}

std::string Reworded(const std::string& complaint) {
  if (complaint == YAML::ErrorMsg::DOC_IN_SCALAR) return "a quote before this is never closed";
  if (complaint.starts_with(YAML::ErrorMsg::UNKNOWN_ANCHOR) ||
      complaint == YAML::ErrorMsg::ALIAS_NOT_FOUND)
    return "* begins an alias, and there is no such anchor; quote a cron expression like '* * * * "
           "*'";
  if (complaint == YAML::ErrorMsg::UNKNOWN_TOKEN)
    return "this is not YAML; quote text that begins with a sign such as @";
  return "this is not YAML or JSON: " + complaint;
}

}  // namespace

void Value::Put(std::string name, Value value) {
  kind = Kind::kMap;
  value.key = std::move(name);
  children.push_back(std::move(value));
}

const std::string& Value::Text() const {
  if (kind == Kind::kNull)
    Fail(Label() + "there is no value; give one, or quote it if it is '', 'null' or '~'");
  if (kind != Kind::kText)
    Fail(Label() + "one value is expected, not a list or keys; quote it if it is text");
  return text;
}

std::span<const Value> Value::Items() const {
  if (kind == Kind::kMap) Fail(Label() + "a list is expected; begin each item with -");
  return kind == Kind::kText ? std::span<const Value>(this, 1) : std::span<const Value>(children);
}

std::span<const Value> Value::Entries() const {
  if (kind != Kind::kMap && kind != Kind::kNull)
    Fail(Label() + "keys with values are expected, as in `key: value`");
  return children;
}

const Value* Value::Find(const std::string& name) const {
  const auto found = std::ranges::find_if(
      children, [&](const Value& entry) { return SpelledAlike(entry.key, name); });
  return found == children.end() ? nullptr : &*found;
}

Value::Fields Value::Named(const std::vector<std::string>& known) const {
  Fields fields;
  for (const Value& entry : Entries()) {
    if (entry.key.starts_with("x-")) continue;
    const auto name = std::ranges::find_if(
        known, [&](const std::string& candidate) { return SpelledAlike(entry.key, candidate); });
    if (name == known.end()) {
      const std::string advice = DidYouMean(entry.key, known);
      entry.Fail(QuotedKey(entry, "is unknown" + (advice.empty() ? "; the keys here are " +
                                                                       absl::StrJoin(known, ", ")
                                                                 : advice)));
    }
    const auto [first, fresh] = fields.emplace(*name, &entry);
    if (!fresh) FailAsRepeated(entry, *first->second);
  }
  return fields;
}

std::string Value::Place() const { return absl::StrCat(*file, ":", line); }

void Value::Fail(const std::string& problem) const { throw Failure(Place() + ": " + problem); }

std::vector<Value> DocumentReader::Read(const std::string& path) {
  TreeBuilder builder(FileLabel(path), used_);
  const std::string text = ReadText(path, kMaxMebibytes);
  if (nlohmann::json::accept(text)) {
    JsonEvents(text, builder).Run();
    return builder.TakeDocuments();
  }
  Screen(text, builder);
  // Without an end marker, the parser lets a quote that is never closed swallow the rest.
  std::istringstream in(text + "...\n");
  try {
    for (YAML::Parser parser(in); parser.HandleNextDocument(builder);) {
    }
  } catch (const YAML::Exception& error) {
    const auto last_line = static_cast<int>(std::ranges::count(text, '\n'));
    const int line = std::clamp(error.mark.line + 1, 1, last_line);
    builder.At(line).Fail(Reworded(error.msg) + Suspect(text, line));
  }
  return builder.TakeDocuments();
}

}  // namespace detent::cli
