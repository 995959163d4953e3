#include "store/job_data.h"

#include <fmt/format.h>
#include <utf8.h>

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <iterator>

#include "store/quartz/java_stream.h"
#include "store/quartz/serialized_data.h"

namespace detent::store {
namespace {

constexpr std::string_view kBlanks = " \t\f";
constexpr std::string_view kLineEnds = "\r\n";

bool IsOneOf(char letter, std::string_view letters) {
  return letters.find(letter) != std::string_view::npos;
}

void AppendEscaped(std::string& out, const std::string& text) {
  std::u16string units;
  units.reserve(text.size());
  utf8::utf8to16(text.begin(), text.end(), std::back_inserter(units));
  for (const char16_t unit : units) {
    if (unit < ' ' || unit > '~') {
      fmt::format_to(std::back_inserter(out), "\\u{:04X}", static_cast<uint16_t>(unit));
      continue;
    }
    if (unit == ' ' || unit == '!' || unit == '#' || unit == ':' || unit == '=' || unit == '\\') {
      out += '\\';
    }
    out += static_cast<char>(unit);
  }
}

// Java would read any bytes at all as properties. This takes only what a writer can have produced,
// entries with a separator and in ASCII, so that damaged data never reaches a handler.
class PropertiesReader {
 public:
  explicit PropertiesReader(std::string_view bytes) : rest_(bytes) {}

  absl::Status ReadInto(JobData& data) {
    while (true) {
      Skip(" \t\f\r\n");
      if (rest_.empty()) return absl::OkStatus();
      if (IsOneOf(rest_.front(), "#!")) {
        rest_.remove_prefix(std::min(rest_.find_first_of(kLineEnds), rest_.size()));
        continue;
      }
      const std::string key = ReadText(" \t\f\r\n=:");
      Skip(kBlanks);
      if (rest_.empty() || !IsOneOf(Take(), "=:")) malformed_ = true;
      Skip(kBlanks);
      data[key] = ReadText(kLineEnds);
      if (malformed_) return absl::DataLossError("it is not a Java properties file");
    }
  }

 private:
  void Skip(std::string_view letters) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(letters), rest_.size()));
  }

  char Take() {
    const char letter = rest_.front();
    rest_.remove_prefix(1);
    return letter;
  }

  std::string ReadText(std::string_view terminators) {
    std::u16string units;
    while (!rest_.empty() && (rest_.front() > '=' || !IsOneOf(rest_.front(), terminators))) {
      const char letter = Take();
      const bool printable = letter >= ' ' && letter <= '~';
      if (!printable && !IsOneOf(letter, kBlanks)) malformed_ = true;
      if (letter != '\\') {
        units += static_cast<unsigned char>(letter);
      } else if (!rest_.empty()) {
        ReadEscape(units);
      }
    }
    std::string text;
    try {
      utf8::utf16to8(units.begin(), units.end(), std::back_inserter(text));
    } catch (const utf8::exception&) {
      malformed_ = true;
    }
    return text;
  }

  void ReadEscape(std::u16string& units) {
    const char letter = Take();
    if (IsOneOf(letter, kLineEnds)) {  // The entry goes on in the next line.
      if (letter == '\r' && rest_.starts_with('\n')) Take();
      Skip(kBlanks);
    } else if (letter == 'u') {
      const std::string_view digits = rest_.substr(0, 4);
      uint16_t unit = 0;
      const auto parsed = std::from_chars(digits.data(), digits.data() + digits.size(), unit, 16);
      if (parsed.ptr - digits.data() != 4) malformed_ = true;
      rest_.remove_prefix(digits.size());
      units += static_cast<char16_t>(unit);
    } else if (const size_t named = std::string_view("tnrf").find(letter); named < 4) {
      units += u"\t\n\r\f"[named];
    } else {
      units += static_cast<unsigned char>(letter);
    }
  }

  std::string_view rest_;
  bool malformed_ = false;
};

}  // namespace

std::string EncodeJobData(const JobData& data) {
  std::string bytes;
  for (const auto& [key, value] : data) {
    AppendEscaped(bytes, key);
    bytes += '=';
    AppendEscaped(bytes, value);
    bytes += '\n';
  }
  return bytes;
}

absl::Status DecodeJobData(std::string_view bytes, JobData& data) {
  return PropertiesReader(bytes).ReadInto(data);
}

std::string EncodeJobData(const JobData& data, const JobData& raw, DataEncoding encoding,
                          std::string_view java_data) {
  // Quartz reads no bytes as no data in either encoding.
  if (raw.empty() && (data.empty() || encoding == DataEncoding::kProperties)) {
    return EncodeJobData(data);
  }
  return java::EncodeDataMap(data, raw, java_data);
}

absl::Status DecodeJobData(std::string bytes, JobData& data, JobData& raw, std::string& java_data) {
  const bool serialized = java::IsSerialized(bytes);
  absl::Status read =
      serialized ? java::DecodeDataMap(bytes, data, raw) : DecodeJobData(bytes, data);
  if (!read.ok()) return read;
  if (SizeOf(data) + SizeOf(raw) > kMaxStoredDataBytes) {
    return absl::DataLossError(
        fmt::format("it is over {} MiB, too much for a fire", kMaxStoredDataBytes >> 20U));
  }
  if (serialized) java_data = std::move(bytes);
  return absl::OkStatus();
}

}  // namespace detent::store
