// Writes Java's object serialization format.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "store/quartz/java_stream.h"

namespace detent::store::java {

// A class as its descriptor declares it.
struct Class {
  struct Field {
    // In the JVM's notation, such as `I` or `Ljava/lang/String;`.
    std::string_view type;
    std::string_view name;
  };

  std::string_view name;
  uint64_t version = 0;
  // Primitives first, as Java requires.
  std::vector<Field> fields;
  const Class* super = nullptr;
  bool writes_itself = false;
};

// The caller follows the grammar: after an object come the values of its fields, from its topmost
// class down. A class that writes itself then adds blocks and objects, and an end mark.
class Writer {
 public:
  // `type` must outlive the writer.
  void Object(const Class& type);
  // `size` elements follow.
  void Array(const Class& type, size_t size);
  // `text` must be UTF-8.
  void String(std::string_view text);
  void Null() { Mark(Tag::kNull); }
  void Boolean(bool value) { Number(value ? 1 : 0, 1); }
  void Int(int64_t value) { Number(value, 4); }
  void Long(int64_t value) { Number(value, 8); }
  // `size` bytes of primitives follow.
  void Block(uint8_t size);
  void End() { Mark(Tag::kEnd); }

  // Writes `node` and all that it refers to, which must outlive the writer. Returns false, with
  // the stream spoilt, if that nests too deep to be read again.
  bool Copy(const Node& node) { return Copy(node, 0); }

  [[nodiscard]] const std::string& bytes() const { return bytes_; }

 private:
  void Mark(Tag tag) { bytes_ += static_cast<char>(tag); }
  void Number(uint64_t value, size_t width);
  void Name(std::string_view name);
  void Descriptor(const Class* type);
  bool ReferTo(const void* written);
  bool Copy(const Node& node, int depth);

  std::string bytes_{kStreamHeader};
  uint32_t next_handle_ = kFirstHandle;
  std::unordered_map<const void*, uint32_t> handles_;
};

// `node` as a stream of its own. Empty if that nests too deep.
std::optional<std::string> Extract(const Node& node);

}  // namespace detent::store::java
