#include "store/sql.h"

#include <bit>
#include <charconv>

#include "absl/strings/escaping.h"

namespace detent::store {
namespace {

template <typename T>
T ParseNumber(std::string_view text) {
  T number{};
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

void StoreBigEndian(char* out, uint64_t value, size_t width) {
  for (size_t i = width; i-- > 0; value >>= 8) out[i] = static_cast<char>(value);
}

}  // namespace

namespace wire {

void AppendBigEndian(std::string& out, uint64_t value, size_t width) {
  out.resize(out.size() + width);
  StoreBigEndian(&out[out.size() - width], value, width);
}

void Append(std::string& out, std::string_view text) { out += text; }
void Append(std::string& out, const Bytes& bytes) { out += bytes.value; }
void Append(std::string& out, double number) { Append(out, std::bit_cast<uint64_t>(number)); }
void Append(std::string& out, absl::Time time) { Append(out, absl::ToUnixMillis(time)); }
void Append(std::string& out, absl::Duration span) { Append(out, absl::ToInt64Milliseconds(span)); }

void Append(std::string& out, RowId row) {
  AppendBigEndian(out, row.block, 4);
  AppendBigEndian(out, row.offset, 2);
}

std::string ArrayHeader(uint32_t type_id, size_t size) {
  constexpr uint64_t kDimensions = 1;
  constexpr uint64_t kMayHoldNulls = 1;
  constexpr uint64_t kFirstIndex = 1;
  std::string header;
  for (const uint64_t word :
       {kDimensions, kMayHoldNulls, uint64_t{type_id}, uint64_t{size}, kFirstIndex}) {
    AppendBigEndian(header, word, 4);
  }
  return header;
}

void SetLength(std::string& out, size_t position) {
  StoreBigEndian(&out[position], out.size() - position - 4, 4);
}

}  // namespace wire

std::string Row::Binary() {
  const std::string_view hex = View();  // Begins with "\x".
  return hex.size() <= 2 ? "" : absl::HexStringToBytes({hex.data() + 2, hex.size() - 2});
}

int64_t Row::Int() { return ParseNumber<int64_t>(View()); }
double Row::Double() { return ParseNumber<double>(View()); }

std::optional<int64_t> Row::OptionalInt() {
  const bool is_null = NextIsNull();
  const int64_t number = Int();
  return is_null ? std::nullopt : std::optional(number);
}

RowId Row::Id() {
  const std::string_view text = View();  // "(block,offset)"
  return {.block = ParseNumber<uint32_t>(text.substr(1)),
          .offset = ParseNumber<uint16_t>(text.substr(text.find(',') + 1))};
}

std::optional<absl::Time> Row::OptionalTime() {
  const int64_t millis = Int();
  return millis > 0 ? std::optional(absl::FromUnixMillis(millis)) : std::nullopt;
}

}  // namespace detent::store
