#include "store/quartz/serialized_data.h"

#include <algorithm>
#include <bit>
#include <deque>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "store/quartz/java_stream.h"
#include "store/quartz/java_text.h"
#include "store/quartz/java_writer.h"

namespace detent::store::java {
namespace {

const Class kDirtyFlagMap{.name = "org.quartz.utils.DirtyFlagMap",
                          .version = 0x13E62EAD28760ACE,
                          .fields = {{"Z", "dirty"}, {"Ljava/util/Map;", "map"}}};
const Class kStringKeyMap{.name = "org.quartz.utils.StringKeyDirtyFlagMap",
                          .version = 0x8208E8C3FBC55D28,
                          .fields = {{"Z", "allowsTransientData"}},
                          .super = &kDirtyFlagMap};
const Class kJobDataMap{
    .name = "org.quartz.JobDataMap", .version = 0x9FB083E8BFA9B0CB, .super = &kStringKeyMap};
const Class kHashMap{.name = "java.util.HashMap",
                     .version = 0x0507DAC1C31660D1,
                     .fields = {{"F", "loadFactor"}, {"I", "threshold"}},
                     .writes_itself = true};

using Entries = std::map<std::string, const Node*>;

absl::StatusOr<Entries> EntriesOf(const Node& root) {
  const Node& map = root.Object("map").is_null() ? root : root.Object("map");
  const std::vector<const Node*> items = map.Items();
  if (map.class_name() != kHashMap.name || items.size() % 2 != 0) {
    return absl::DataLossError("it is Java-serialized, but no JobDataMap");
  }
  Entries entries;
  size_t key_bytes = 0;
  for (size_t i = 0; i < items.size(); i += 2) {
    const std::optional<std::string> key = TextOf(*items[i]);
    if (!key) return absl::DataLossError("it has a key that is not text");
    key_bytes += key->size();
    if (key_bytes > kMaxStreamBytes) return absl::DataLossError("it repeats its keys");
    entries[*key] = items[i + 1];
  }
  return entries;
}

// The values of a map that is being written, and all that they point into.
class MapValues {
 public:
  explicit MapValues(std::string_view previous) {
    if (const Node* root = Parse(previous)) previous_ = EntriesOf(*root).value_or(Entries());
  }

  // Null if it cannot be read.
  const Node* Parse(std::string_view bytes) {
    absl::StatusOr<Stream> stream = Stream::Parse(bytes);
    return stream.ok() ? &streams_.emplace_back(*std::move(stream)).root() : nullptr;
  }

  // `text` in the type that `key` had. Null if it is to be a String.
  const Node* Typed(const std::string& key, const std::string& text) {
    const auto found = previous_.find(key);
    if (found == previous_.end()) return nullptr;
    const Node& old = *found->second;
    const std::optional<std::string> old_text = TextOf(old);
    if (old.is_string() || !old_text || !Extract(old)) return nullptr;
    if (old_text == text) return &old;
    std::optional<std::string> primitive = PrimitiveFor(old, text);
    if (!primitive) return nullptr;
    Node& box = boxes_.emplace_back(old);
    box.parts.front().bytes = primitives_.emplace_back(*std::move(primitive));
    return &box;
  }

 private:
  std::deque<Stream> streams_;
  std::deque<Node> boxes_;
  std::deque<std::string> primitives_;
  Entries previous_;
};

}  // namespace

absl::Status DecodeDataMap(std::string_view bytes, JobData& data, JobData& raw) {
  const absl::StatusOr<Stream> stream = Stream::Parse(bytes);
  if (!stream.ok()) return stream.status();
  const absl::StatusOr<Entries> entries = EntriesOf(stream->root());
  if (!entries.ok()) return entries.status();
  size_t size = 0;
  for (const auto& [key, node] : *entries) {
    std::optional<std::string> value = TextOf(*node);
    JobData& target = value ? data : raw;
    if (!value) value = Extract(*node);
    if (!value) return absl::DataLossError("one of its objects is nested too deep");
    size += key.size() + value->size() + kEntryOverhead;
    // Back-references can multiply a small stream.
    if (size > kMaxStreamBytes) return absl::DataLossError("its entries are too large in all");
    target[key] = *std::move(value);
  }
  return absl::OkStatus();
}

std::string EncodeDataMap(const JobData& data, const JobData& raw, std::string_view previous) {
  MapValues values(previous);
  Entries entries;
  for (const auto& [key, stream] : raw) {
    if (const Node* object = values.Parse(stream)) entries[key] = object;
  }
  for (const auto& [key, text] : data) entries[key] = values.Typed(key, text);

  constexpr float kLoadFactor = 0.75F;
  const auto buckets = static_cast<int64_t>(std::bit_ceil(std::max<size_t>(entries.size(), 8) * 2));
  Writer writer;
  writer.Object(kJobDataMap);
  writer.Boolean(false);
  writer.Object(kHashMap);
  writer.Int(std::bit_cast<int32_t>(kLoadFactor));
  writer.Int(buckets * 3 / 4);
  writer.Block(8);
  writer.Int(buckets);
  writer.Int(std::ssize(entries));
  for (const auto& [key, node] : entries) {
    writer.String(key);
    if (node != nullptr) {
      writer.Copy(*node);
    } else {
      writer.String(data.at(key));
    }
  }
  writer.End();
  writer.Boolean(false);
  return writer.bytes();
}

std::string ClassIn(std::string_view stream) {
  const absl::StatusOr<Stream> parsed = Stream::Parse(stream);
  if (!parsed.ok() || parsed->root().is_null()) return "null";
  const Node& root = parsed->root();
  return root.is_string() ? "a string that is not Unicode" : std::string(root.class_name());
}

}  // namespace detent::store::java
