// Reads Java's object serialization format. It only parses: no class is looked up or run.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace detent::store::java {

inline constexpr std::string_view kStreamHeader("\xAC\xED\x00\x05", 4);
inline constexpr size_t kMaxStreamBytes = 4 << 20;
inline constexpr int kMaxDepth = 300;
inline constexpr uint32_t kFirstHandle = 0x7E0000;

// The flags of a class descriptor.
inline constexpr uint8_t kWritesItself = 1;
inline constexpr uint8_t kSerializable = 2;
inline constexpr uint8_t kExternalizable = 4;
inline constexpr uint8_t kWritesBlocks = 8;

// The byte that begins each item of a stream.
enum class Tag : uint8_t {
  kNull = 0x70,
  kReference,
  kDescriptor,
  kObject,
  kString,
  kArray,
  kClass,
  kBlock,
  kEnd,
  kReset,
  kLongBlock,
  kException,
  kLongString,
  kProxyDescriptor,
  kEnum,
};

struct Node;

// A piece of a node: another node, or else bytes as they stand in the stream.
struct Part {
  // Set if the piece is the value of a field.
  std::string_view field;
  std::string_view bytes;
  const Node* node = nullptr;
};

// One item of a stream, with back-references resolved. Nodes may form cycles. What is missing reads
// as null, empty or 0.
struct Node {
  Tag tag = Tag::kNull;
  // The descriptor of an object, array, enum constant or class.
  const Node* type = nullptr;
  // A string in modified UTF-8, a descriptor's class name, or a block's or primitive array's bytes.
  std::string_view content;
  // All that follows the tag and the type, so that the node can be written again.
  std::vector<Part> parts;

  [[nodiscard]] bool is_null() const { return tag == Tag::kNull; }
  [[nodiscard]] bool is_string() const { return tag == Tag::kString || tag == Tag::kLongString; }
  [[nodiscard]] bool is_block() const { return tag == Tag::kBlock || tag == Tag::kLongBlock; }
  [[nodiscard]] std::string_view class_name() const { return type ? type->content : ""; }

  [[nodiscard]] const Node& Object(std::string_view field) const;
  // The bytes of a primitive field, most significant first.
  [[nodiscard]] std::string_view Primitive(std::string_view field) const;
  [[nodiscard]] int64_t Integer(std::string_view field) const;

  // What a class wrote beyond its fields: the objects, such as a collection's, and the first bytes.
  [[nodiscard]] std::vector<const Node*> Items() const;
  [[nodiscard]] std::string_view FirstBlock() const;
};

// Reads up to eight bytes, most significant first.
uint64_t UnsignedOf(std::string_view bytes);
int64_t SignedOf(std::string_view bytes);

inline bool IsSerialized(std::string_view bytes) {
  return bytes.starts_with(kStreamHeader.substr(0, 2));
}

// A stream of one object. It points into the bytes that it was parsed from.
class Stream {
 public:
  // DataLoss if `bytes` is malformed, or beyond the limits of size and depth.
  static absl::StatusOr<Stream> Parse(std::string_view bytes);

  Stream(Stream&&) noexcept = default;
  Stream& operator=(Stream&&) noexcept = default;

  [[nodiscard]] const Node& root() const { return *root_; }

 private:
  Stream() = default;

  std::deque<Node> nodes_;
  const Node* root_ = nullptr;
};

}  // namespace detent::store::java
