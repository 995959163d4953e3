#include "store/quartz/java_stream.h"

#include <algorithm>
#include <stdexcept>
#include <string>
#include <utility>

namespace detent::store::java {
namespace {

// A value takes one byte of a stream and dozens of memory, so their number has a limit of its own.
constexpr int kMaxValues = 500'000;
constexpr size_t kMaxSuspects = 4;

const Node kNullNode;

struct Field {
  char code;
  std::string_view name;
};

// What a descriptor says about the objects of its class.
struct Layout {
  std::string_view name;
  uint8_t flags = kSerializable;
  std::vector<Field> fields;
  const Layout* super = nullptr;
};

struct Item {
  const Node* node = &kNullNode;
  // Set once the node is a complete descriptor.
  const Layout* layout = nullptr;
};

// 0 for an object or an array.
size_t WidthOf(char code) {
  constexpr std::string_view kCodes = "L[BZCSIFJD";
  constexpr size_t kWidths[] = {0, 0, 1, 1, 2, 2, 4, 4, 8, 8};
  const size_t index = kCodes.find(code);
  if (index == std::string_view::npos) throw std::runtime_error("has a value of an unknown type");
  return kWidths[index];
}

class Parser {
 public:
  // The class `fieldless` is taken to have written none of the fields that it declares.
  Parser(std::string_view bytes, std::deque<Node>& nodes, std::string_view fieldless)
      : rest_(bytes), nodes_(nodes), fieldless_(fieldless) {}

  // Throws std::runtime_error.
  const Node* ReadStream() {
    if (Take(kStreamHeader.size()) != kStreamHeader) throw std::runtime_error("has no header");
    const Node* root = ReadValue(0).node;
    if (!rest_.empty()) throw std::runtime_error("goes on after its object");
    return root;
  }

  // The latest classes met whose own writeObject may have left their fields out.
  [[nodiscard]] const std::vector<std::string_view>& suspects() const { return suspects_; }

 private:
  std::string_view Take(uint64_t size) {
    if (size > rest_.size()) throw std::runtime_error("ends too early");
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
  }

  std::string_view TakeSized(size_t width) { return Take(UnsignedOf(Take(width))); }

  [[nodiscard]] Tag NextTag() const {
    if (rest_.empty()) throw std::runtime_error("ends too early");
    return static_cast<Tag>(rest_.front());
  }

  void Spend(int depth) {
    if (depth > kMaxDepth) {
      throw std::runtime_error("is nested over " + std::to_string(kMaxDepth) + " deep");
    }
    if (++values_ > kMaxValues) {
      throw std::runtime_error("has over " + std::to_string(kMaxValues) + " values");
    }
  }

  // Adds the bytes taken since the rest was `from`.
  void Keep(Node& node, std::string_view from) const {
    node.parts.push_back({.bytes = from.substr(0, from.size() - rest_.size())});
  }

  Node& NewNode(Tag tag, const Node* type = nullptr) {
    Node& node = nodes_.emplace_back(Node{.tag = tag, .type = type});
    if (!node.is_block()) handles_.push_back({.node = &node});
    return node;
  }

  const Node* ReadBytes(Tag tag, size_t width) {
    Node& node = NewNode(tag);
    const std::string_view from = rest_;
    node.content = TakeSized(width);
    Keep(node, from);
    return &node;
  }

  Item ReadValue(int depth) {
    Spend(depth);
    const Tag tag = NextTag();
    Take(1);
    switch (tag) {
      case Tag::kNull:
        return {};
      case Tag::kReference: {
        const uint64_t index = UnsignedOf(Take(4)) - kFirstHandle;
        if (index >= handles_.size()) throw std::runtime_error("refers to a missing object");
        return handles_[index];
      }
      case Tag::kString:
      case Tag::kLongString:
        return {.node = ReadBytes(tag, tag == Tag::kString ? 2 : 8)};
      case Tag::kDescriptor:
      case Tag::kProxyDescriptor:
        return ReadDescriptor(tag, depth + 1);
      case Tag::kObject:
      case Tag::kArray:
      case Tag::kEnum:
      case Tag::kClass:
        return {.node = ReadInstance(tag, depth + 1)};
      default:
        throw std::runtime_error("has an item of an unknown kind");
    }
  }

  Item ReadDescriptor(Tag tag, int depth) {
    const size_t handle = handles_.size();
    Node& node = NewNode(tag);
    Layout layout;
    std::string_view from = rest_;
    if (tag == Tag::kProxyDescriptor) {
      for (uint64_t interfaces = UnsignedOf(Take(4)); interfaces > 0; --interfaces) TakeSized(2);
    } else {
      layout.name = node.content = TakeSized(2);
      Take(8);  // The serialVersionUID.
      layout.flags = UnsignedOf(Take(1));
      for (uint64_t fields = UnsignedOf(Take(2)); fields > 0; --fields) {
        Spend(depth);
        layout.fields.push_back({.code = Take(1).front(), .name = TakeSized(2)});
        if (WidthOf(layout.fields.back().code) > 0) continue;
        Keep(node, from);
        node.parts.push_back({.node = ReadValue(depth).node});
        from = rest_;
      }
    }
    Keep(node, from);
    ReadExtras(node, depth);
    const Item super = ReadValue(depth);
    if (!super.node->is_null() && super.layout == nullptr) {
      throw std::runtime_error("has a class with a malformed superclass");
    }
    node.parts.push_back({.node = super.node});
    layout.super = super.layout;
    handles_[handle].layout = &layouts_.emplace_back(std::move(layout));
    return handles_[handle];
  }

  const Node* ReadInstance(Tag tag, int depth) {
    const Item type = ReadValue(depth);
    if (type.layout == nullptr) throw std::runtime_error("has an object without a class");
    Node& node = NewNode(tag, type.node);
    if (tag == Tag::kEnum) node.parts.push_back({.node = ReadValue(depth).node});
    if (tag == Tag::kArray) ReadElements(node, depth);
    if (tag != Tag::kObject) return &node;
    if ((type.layout->flags & kExternalizable) == 0) {
      ReadFields(node, *type.layout, depth);
    } else if ((type.layout->flags & kWritesBlocks) != 0) {
      ReadExtras(node, depth);
    } else {
      throw std::runtime_error("has an object that only its own class can delimit");
    }
    return &node;
  }

  void ReadElements(Node& array, int depth) {
    const std::string_view name = array.class_name();
    const size_t width = WidthOf(name.size() > 1 ? name[1] : '?');
    const std::string_view from = rest_;
    uint64_t size = UnsignedOf(Take(4));
    array.content = Take(size * width);
    Keep(array, from);
    for (; width == 0 && size > 0; --size) array.parts.push_back({.node = ReadValue(depth).node});
  }

  void ReadFields(Node& object, const Layout& layout, int depth) {
    Spend(depth);
    if (layout.super != nullptr) ReadFields(object, *layout.super, depth + 1);
    const bool writes_itself = (layout.flags & kWritesItself) != 0;
    if (writes_itself && !layout.fields.empty()) Suspect(layout.name);
    if (!writes_itself || layout.name != fieldless_) {
      for (const auto& [code, name] : layout.fields) {
        if (const size_t width = WidthOf(code); width > 0) {
          Spend(depth);
          object.parts.push_back({.field = name, .bytes = Take(width)});
        } else {
          object.parts.push_back({.field = name, .node = ReadValue(depth).node});
        }
      }
    }
    if (writes_itself) ReadExtras(object, depth);
  }

  // What a class writes itself: blocks and objects, up to an end mark.
  void ReadExtras(Node& node, int depth) {
    for (Tag tag = NextTag(); tag != Tag::kEnd; tag = NextTag()) {
      if (tag != Tag::kBlock && tag != Tag::kLongBlock) {
        node.parts.push_back({.node = ReadValue(depth).node});
        continue;
      }
      Spend(depth);
      Take(1);
      node.parts.push_back({.node = ReadBytes(tag, tag == Tag::kBlock ? 1 : 4)});
    }
    node.parts.push_back({.bytes = Take(1)});
  }

  void Suspect(std::string_view name) {
    if (name.starts_with("java.") || name.size() > UINT8_MAX) return;
    std::erase(suspects_, name);
    suspects_.insert(suspects_.begin(), name);
    suspects_.resize(std::min(suspects_.size(), kMaxSuspects));
  }

  std::string_view rest_;
  std::deque<Node>& nodes_;
  std::string_view fieldless_;
  std::deque<Layout> layouts_;
  std::vector<Item> handles_;
  std::vector<std::string_view> suspects_;
  int values_ = 0;
};

// A subclass's field hides one of the same name.
Part FieldOf(const Node& node, std::string_view field) {
  Part last;
  for (const Part& part : node.parts) {
    if (part.field == field) last = part;
  }
  return last;
}

}  // namespace

const Node& Node::Object(std::string_view field) const {
  const Node* value = FieldOf(*this, field).node;
  return value != nullptr ? *value : kNullNode;
}

std::string_view Node::Primitive(std::string_view field) const {
  return FieldOf(*this, field).bytes;
}

int64_t Node::Integer(std::string_view field) const { return SignedOf(Primitive(field)); }

std::vector<const Node*> Node::Items() const {
  std::vector<const Node*> items;
  for (const Part& part : parts) {
    if (part.node != nullptr && part.field.empty() && !part.node->is_block()) {
      items.push_back(part.node);
    }
  }
  return items;
}

std::string_view Node::FirstBlock() const {
  for (const Part& part : parts) {
    if (part.node != nullptr && part.node->is_block()) return part.node->content;
  }
  return {};
}

uint64_t UnsignedOf(std::string_view bytes) {
  uint64_t value = 0;
  for (const char byte : bytes.substr(0, 8)) value = value << 8U | static_cast<uint8_t>(byte);
  return value;
}

int64_t SignedOf(std::string_view bytes) {
  if (bytes.empty()) return 0;
  const size_t spare_bits = 64 - (8 * std::min<size_t>(bytes.size(), 8));
  return static_cast<int64_t>(UnsignedOf(bytes) << spare_bits) >> spare_bits;
}

absl::StatusOr<Stream> Stream::Parse(std::string_view bytes) {
  if (bytes.size() > kMaxStreamBytes) {
    return absl::DataLossError("its Java serialization stream is over " +
                               std::to_string(kMaxStreamBytes >> 20U) + " MiB");
  }
  // A writeObject that skips defaultWriteObject breaks the format, yet works in Java. Nothing in
  // the stream says so, but only the right guess makes the rest of it line up.
  std::vector<std::string_view> guesses = {""};
  std::string first_fault;
  for (size_t i = 0; i < guesses.size(); ++i) {
    Stream stream;
    Parser parser(bytes, stream.nodes_, guesses[i]);
    try {
      stream.root_ = parser.ReadStream();
      return stream;
    } catch (const std::runtime_error& fault) {
      if (i > 0) continue;
      first_fault = fault.what();
      guesses.insert(guesses.end(), parser.suspects().begin(), parser.suspects().end());
    }
  }
  return absl::DataLossError("its Java serialization stream " + first_fault);
}

}  // namespace detent::store::java
