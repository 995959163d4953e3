// YAML and JSON as a tree that remembers its lines. A scalar stays the text that was written, so
// `no` and `007` mean what their field makes of them. Errors are thrown as a Failure that begins
// with the file and line.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"

namespace detent::cli {

struct Value {
  // A kLiteral is a number or a truth value that is to be written; reading makes none.
  enum class Kind : uint8_t { kNull, kText, kLiteral, kList, kMap };
  using Fields = std::map<std::string, const Value*>;

  static Value Of(std::string text) { return {.kind = Kind::kText, .text = std::move(text)}; }
  static Value Literal(std::string text) {
    return {.kind = Kind::kLiteral, .text = std::move(text)};
  }

  // Appends an entry to a map.
  void Put(std::string name, Value value);

  // These three throw for a value of another kind. No value is an empty list or map, and a lone
  // scalar is a list of one.
  [[nodiscard]] const std::string& Text() const;
  [[nodiscard]] std::span<const Value> Items() const;
  [[nodiscard]] std::span<const Value> Entries() const;

  // The entry of a map under that name in any spelling, or null. `time_zone` may be spelled
  // `timeZone`, `time-zone` or `TimeZone`.
  [[nodiscard]] const Value* Find(const std::string& name) const;
  // The entries of a map by their names in `known`. Throws for any other key, and for two spellings
  // of one. Keys that begin with `x-` are left out, so that they can hold anchors.
  [[nodiscard]] Fields Named(const std::vector<std::string>& known) const;

  // `file:line`.
  [[nodiscard]] std::string Place() const;
  [[noreturn]] void Fail(const std::string& problem) const;
  // Returns the result, or throws its error with this value's place and key.
  template <typename T>
  [[nodiscard]] T Check(absl::StatusOr<T> result) const {
    if (!result.ok()) Fail(Label() + std::string(result.status().message()));
    return *std::move(result);
  }
  // `key: `, or nothing for an item of a list.
  [[nodiscard]] std::string Label() const { return key.empty() ? "" : key + ": "; }

  Kind kind = Kind::kNull;
  std::string text;
  std::vector<Value> children;
  // For an entry of a map.
  std::string key;
  std::shared_ptr<const std::string> file;
  int line = 0;
};

// Reads files under one set of limits. Aliases and merge keys are expanded.
class DocumentReader {
 public:
  static constexpr int kMaxMebibytes = 64;
  static constexpr size_t kMaxValues = 2'000'000;
  static constexpr size_t kMaxDepth = 40;

  // What has been read, with aliases counted as what they stand for.
  struct Size {
    size_t values = 0;
    size_t bytes = 0;
  };

  // Returns the documents of the file that are not empty.
  std::vector<Value> Read(const std::string& path);

 private:
  Size used_;
};

// Text that is not UTF-8 becomes `!!binary` in YAML, and `{"base64": ...}` in JSON.
std::string WriteYaml(const Value& root);
std::string WriteJson(const Value& root);
// Returns one JSON object with the members of all.
std::string JoinJson(const std::vector<std::string>& objects);

}  // namespace detent::cli
