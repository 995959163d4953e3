#include "store/quartz/java_writer.h"

#include <algorithm>

#include "store/quartz/java_text.h"
#include "store/sql.h"

namespace detent::store::java {
namespace {

// What is extracted may be put back inside a map, and must still be readable there.
constexpr int kMaxCopyDepth = kMaxDepth - 10;

}  // namespace

void Writer::Number(uint64_t value, size_t width) { wire::AppendBigEndian(bytes_, value, width); }

void Writer::Name(std::string_view name) {
  Number(name.size(), 2);
  bytes_ += name;
}

bool Writer::ReferTo(const void* written) {
  const auto handle = handles_.find(written);
  if (handle == handles_.end()) return false;
  Mark(Tag::kReference);
  Int(handle->second);
  return true;
}

void Writer::Descriptor(const Class* type) {
  if (type == nullptr) {
    Null();
    return;
  }
  if (ReferTo(type)) return;
  Mark(Tag::kDescriptor);
  handles_[type] = next_handle_++;
  Name(type->name);
  Number(type->version, 8);
  Number(kSerializable | (type->writes_itself ? kWritesItself : 0), 1);
  Number(type->fields.size(), 2);
  for (const Class::Field& field : type->fields) {
    bytes_ += field.type.front();
    Name(field.name);
    if (field.type.size() > 1) String(field.type);
  }
  End();
  Descriptor(type->super);
}

void Writer::Object(const Class& type) {
  Mark(Tag::kObject);
  Descriptor(&type);
  ++next_handle_;
}

void Writer::Array(const Class& type, size_t size) {
  Mark(Tag::kArray);
  Descriptor(&type);
  ++next_handle_;
  Number(size, 4);
}

void Writer::String(std::string_view text) {
  const std::string encoded = ToModifiedUtf8(text);
  const bool is_long = encoded.size() > UINT16_MAX;
  Mark(is_long ? Tag::kLongString : Tag::kString);
  ++next_handle_;
  Number(encoded.size(), is_long ? 8 : 2);
  bytes_ += encoded;
}

void Writer::Block(uint8_t size) {
  Mark(Tag::kBlock);
  Number(size, 1);
}

bool Writer::Copy(const Node& node, int depth) {
  if (depth > kMaxCopyDepth) return false;
  if (ReferTo(&node)) return true;
  Mark(node.tag);
  if (node.type != nullptr && !Copy(*node.type, depth + 1)) return false;
  if (!node.is_null() && !node.is_block()) handles_[&node] = next_handle_++;
  return std::ranges::all_of(node.parts, [&](const Part& part) {
    bytes_ += part.bytes;
    return part.node == nullptr || Copy(*part.node, depth + 1);
  });
}

std::optional<std::string> Extract(const Node& node) {
  Writer writer;
  if (!writer.Copy(node)) return std::nullopt;
  return writer.bytes();
}

}  // namespace detent::store::java
