#include "store/quartz/java_text.h"

#include <fmt/format.h>
#include <utf8.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <iterator>
#include <map>

#include "store/sql.h"

namespace detent::store::java {
namespace {

// Finding the digits of a number takes quadratic time.
constexpr size_t kMaxMagnitudeBytes = 512;

enum class Box : uint8_t { kWhole, kFloat, kDouble, kBoolean, kCharacter };

std::optional<Box> BoxOf(const Node& node) {
  static const std::map<std::string_view, Box> boxes = {
      {"java.lang.Byte", Box::kWhole},
      {"java.lang.Short", Box::kWhole},
      {"java.lang.Integer", Box::kWhole},
      {"java.lang.Long", Box::kWhole},
      {"java.util.concurrent.atomic.AtomicInteger", Box::kWhole},
      {"java.util.concurrent.atomic.AtomicLong", Box::kWhole},
      {"java.lang.Float", Box::kFloat},
      {"java.lang.Double", Box::kDouble},
      {"java.lang.Boolean", Box::kBoolean},
      {"java.lang.Character", Box::kCharacter}};
  const auto found = boxes.find(node.class_name());
  if (found == boxes.end() || node.parts.size() != 1) return std::nullopt;
  return If(!node.Primitive("value").empty(), found->second);
}

std::optional<std::string> FromUtf16(const std::u16string& units) {
  std::string text;
  try {
    utf8::utf16to8(units.begin(), units.end(), std::back_inserter(text));
  } catch (const utf8::exception&) {
    return std::nullopt;
  }
  return text;
}

// Each UTF-16 unit is encoded on its own, as in UTF-8.
std::optional<std::string> FromModifiedUtf8(std::string_view bytes) {
  std::u16string units;
  units.reserve(bytes.size());
  for (size_t i = 0; i < bytes.size();) {
    const auto lead = static_cast<uint8_t>(bytes[i++]);
    const int ones = std::countl_one(lead);
    if (ones == 1 || ones > 3) return std::nullopt;
    unsigned unit = lead & (0x7FU >> ones);
    for (int more = ones - 1; more > 0; --more, ++i) {
      if (i == bytes.size() || (bytes[i] & 0xC0) != 0x80) return std::nullopt;
      unit = unit << 6U | (bytes[i] & 0x3FU);
    }
    units += static_cast<char16_t>(unit);
  }
  return FromUtf16(units);
}

template <typename Real>
std::string RealText(Real value) {
  if (std::isnan(value)) return "NaN";
  if (std::isinf(value)) return value < 0 ? "-Infinity" : "Infinity";
  const Real size = std::abs(value);
  const bool plain = size == 0 || (size >= static_cast<Real>(1e-3) && size < 10'000'000);
  std::array<char, 40> buffer{};
  const auto format = plain ? std::chars_format::fixed : std::chars_format::scientific;
  const std::string text(buffer.data(),
                         std::to_chars(buffer.data(), &buffer.back(), value, format).ptr);
  const size_t exponent = text.find('e');
  std::string digits = text.substr(0, exponent);
  if (digits.find('.') == std::string::npos) digits += ".0";
  return plain ? digits : fmt::format("{}E{}", digits, std::stoi(text.substr(exponent + 1)));
}

std::optional<std::string> BoxText(Box box, std::string_view bytes) {
  const uint64_t bits = UnsignedOf(bytes);
  switch (box) {
    case Box::kWhole:
      return std::to_string(SignedOf(bytes));
    case Box::kFloat:
      return RealText(std::bit_cast<float>(static_cast<uint32_t>(bits)));
    case Box::kDouble:
      return RealText(std::bit_cast<double>(bits));
    case Box::kBoolean:
      return bits != 0 ? "true" : "false";
    case Box::kCharacter:
      break;
  }
  return FromUtf16({static_cast<char16_t>(bits)});
}

// The digits of a BigInteger, without its sign.
std::optional<std::string> DigitsOf(const Node& integer) {
  const std::string_view magnitude = integer.Object("magnitude").content;
  if (integer.class_name() != "java.math.BigInteger" || magnitude.size() > kMaxMagnitudeBytes) {
    return std::nullopt;
  }
  std::string digits = "0";  // Least significant first.
  for (const char byte : magnitude) {
    int carry = static_cast<uint8_t>(byte);
    for (size_t i = 0; i < digits.size() || carry > 0; ++i, carry /= 10) {
      if (i == digits.size()) digits += '0';
      carry += (digits[i] - '0') * 256;
      digits[i] = static_cast<char>('0' + (carry % 10));
    }
  }
  std::ranges::reverse(digits);
  return digits;
}

std::optional<std::string> DecimalText(const Node& integer, int64_t scale) {
  std::optional<std::string> digits = DigitsOf(integer);
  if (!digits) return std::nullopt;
  const int64_t exponent = std::ssize(*digits) - 1 - scale;
  if (scale < 0 || exponent < -6) {
    if (digits->size() > 1) digits->insert(1, ".");
    *digits += fmt::format("E{:+}", exponent);
  } else if (scale > 0) {
    if (exponent < 0) digits->insert(0, -exponent, '0');
    digits->insert(digits->size() - scale, ".");
  }
  return (integer.Integer("signum") < 0 ? "-" : "") + *digits;
}

template <typename Number>
Number NumberIn(std::string_view text) {
  Number number{};
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

uint64_t BitsFor(Box box, std::string_view text) {
  switch (box) {
    case Box::kWhole:
      return NumberIn<int64_t>(text);
    case Box::kFloat:
      return std::bit_cast<uint32_t>(NumberIn<float>(text));
    case Box::kDouble:
      return std::bit_cast<uint64_t>(NumberIn<double>(text));
    case Box::kBoolean:
      return text == "true" ? 1 : 0;
    case Box::kCharacter:
      break;
  }
  return text.empty() ? 0 : utf8::peek_next(text.begin(), text.end());
}

}  // namespace

std::string ToModifiedUtf8(std::string_view text) {
  std::u16string units;
  utf8::utf8to16(text.begin(), text.end(), std::back_inserter(units));
  std::string bytes;
  bytes.reserve(text.size());
  for (const char16_t unit : units) {
    if (unit == 0) {
      bytes += "\xC0\x80";
    } else {
      utf8::unchecked::append(static_cast<uint32_t>(unit), std::back_inserter(bytes));
    }
  }
  return bytes;
}

std::optional<std::string> TextOf(const Node& node) {
  if (node.is_string()) return FromModifiedUtf8(node.content);
  if (node.tag != Tag::kObject) return std::nullopt;
  if (const std::optional<Box> box = BoxOf(node)) return BoxText(*box, node.Primitive("value"));
  if (node.class_name() != "java.math.BigDecimal") return DecimalText(node, 0);
  return DecimalText(node.Object("intVal"), static_cast<int32_t>(node.Integer("scale")));
}

std::optional<std::string> PrimitiveFor(const Node& box, std::string_view text) {
  const std::optional<Box> kind = BoxOf(box);
  if (!kind) return std::nullopt;
  std::string bytes;
  wire::AppendBigEndian(bytes, BitsFor(*kind, text), box.Primitive("value").size());
  return If(BoxText(*kind, bytes) == text, bytes);
}

}  // namespace detent::store::java
