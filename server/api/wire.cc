#include "server/api/wire.h"

#include <fmt/format.h>

#include <cstdint>

#include "google/protobuf/io/coded_stream.h"
#include "server/limits.h"

namespace detent::server {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::FieldDescriptor;
using google::protobuf::io::CodedInputStream;

// Of a message, or an entry of a list or map, beside its text.
constexpr size_t kPartWeight = 200;
// Of one byte in a list of numbers, which may have twice the room that it needs.
constexpr size_t kPackedWeight = 16;

enum WireType : uint8_t { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };

class Scales {
 public:
  Scales(std::string_view bytes, size_t limit)
      : input_(reinterpret_cast<const uint8_t*>(bytes.data()), static_cast<int>(bytes.size())),
        weight_(2 * bytes.size()),
        limit_(limit) {}

  // Returns false at malformed input, or once the weight is over the limit.
  bool AddMessage(const Descriptor& type) {
    while (const uint32_t tag = input_.ReadTag()) {
      const FieldDescriptor* field = type.FindFieldByNumber(static_cast<int>(tag >> 3U));
      const uint32_t wire_type = tag & 7U;
      if (!IsPlainValue(field, wire_type)) weight_ += kPartWeight;
      if (weight_ > limit_ || !AddValue(field, wire_type)) return false;
    }
    return input_.ConsumedEntireMessage() && weight_ <= limit_;
  }

  [[nodiscard]] size_t weight() const { return weight_; }

 private:
  // Whether it has its place in the message already. What is unknown, or has the wrong type, is
  // kept in a list.
  static bool IsPlainValue(const FieldDescriptor* field, uint32_t wire_type) {
    if (field == nullptr || field->is_repeated() || field->message_type() != nullptr) return false;
    if (field->cpp_type() == FieldDescriptor::CPPTYPE_STRING) return wire_type == kDelimited;
    return wire_type == (field->type() == FieldDescriptor::TYPE_DOUBLE ? kFixed64 : kVarint);
  }

  bool AddValue(const FieldDescriptor* field, uint32_t wire_type) {
    uint64_t number = 0;
    switch (wire_type) {
      case kVarint:
        return input_.ReadVarint64(&number);
      case kFixed64:
        return input_.Skip(sizeof(uint64_t));
      case kFixed32:
        return input_.Skip(sizeof(uint32_t));
      case kDelimited:
        return AddDelimited(field);
      default:
        return false;
    }
  }

  bool AddDelimited(const FieldDescriptor* field) {
    int length = 0;
    if (!input_.ReadVarintSizeAsInt(&length) || length < 0) return false;
    if (field == nullptr || field->message_type() == nullptr) {
      if (!input_.Skip(length)) return false;
      if (field != nullptr && field->is_packable()) weight_ += kPackedWeight * length;
      return true;
    }
    const auto [outer, depth_left] = input_.IncrementRecursionDepthAndPushLimit(length);
    return depth_left >= 0 && AddMessage(*field->message_type()) &&
           input_.DecrementRecursionDepthAndPopLimit(outer);
  }

  CodedInputStream input_;
  size_t weight_;
  const size_t limit_;
};

absl::Status NotA(const Descriptor& type) {
  return absl::InvalidArgumentError(fmt::format(
      "the request is not a valid {}; check that its strings are UTF-8", type.full_name()));
}

}  // namespace

absl::StatusOr<size_t> Weigh(const Descriptor& type, std::string_view bytes, size_t limit) {
  Scales scales(bytes, limit);
  if (scales.AddMessage(type)) return scales.weight();
  if (scales.weight() <= limit) return NotA(type);
  return absl::ResourceExhaustedError(
      fmt::format("the request would take more memory than the node's limit of {} MiB; split it",
                  limit / kMiB));
}

absl::Status ParseWire(std::string_view bytes, google::protobuf::Message& message) {
  if (message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) return absl::OkStatus();
  return NotA(*message.GetDescriptor());
}

}  // namespace detent::server
