#include "client/cli/text.h"

#include <algorithm>
#include <array>
#include <clocale>
#include <cwchar>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"

namespace detent::cli {
namespace {

struct Character {
  size_t bytes;
  int columns;  // Negative if it must not reach a terminal.
};

Character FirstCharacter(std::string_view text) {
  // Detent's text is UTF-8 whatever the user's locale is.
  static const locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const locale_t earlier = uselocale(utf8);
  wchar_t code = 0;
  std::mbstate_t state{};
  const size_t bytes = std::mbrtowc(&code, text.data(), text.size(), &state);
  const int columns = wcwidth(code);
  uselocale(earlier);
  if (bytes == 0 || bytes > text.size()) return {.bytes = 1, .columns = -1};
  const bool reorders = (code >= 0x202A && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
  return {.bytes = bytes, .columns = reorders ? -1 : columns};
}

size_t Columns(std::string_view escaped) {
  size_t total = 0;
  while (!escaped.empty()) {
    const auto [bytes, columns] = FirstCharacter(escaped);
    total += static_cast<size_t>(columns);
    escaped.remove_prefix(bytes);
  }
  return total;
}

}  // namespace

std::string Escape(std::string_view text) {
  std::string escaped;
  while (!text.empty()) {
    const auto [bytes, columns] = FirstCharacter(text);
    const std::string character(text.substr(0, bytes));
    escaped += columns < 0 ? absl::CHexEscape(character) : character;
    text.remove_prefix(bytes);
  }
  return escaped;
}

std::string Excerpt(std::string_view text) {
  constexpr size_t kMaxBytes = 80;
  text = text.substr(0, text.find_last_not_of(" \t\r\n") + 1);
  text.remove_prefix(text.rfind('\n') + 1);
  size_t end = 0;
  while (end < std::min(text.size(), kMaxBytes)) end += FirstCharacter(text.substr(end)).bytes;
  return std::string(text.substr(0, end)) + (end < text.size() ? "..." : "");
}

std::string ShellWord(const std::string& word) {
  const bool plain = !word.empty() && std::ranges::all_of(word, [](unsigned char c) {
    return absl::ascii_isalnum(c) || c == '-' || c == '_' || c == '.' || c == '/';
  });
  return plain ? word : "'" + absl::StrReplaceAll(word, {{"'", R"('\'')"}}) + "'";
}

std::string FormatInstant(absl::Time time, absl::TimeZone zone) {
  const bool whole = absl::ToUnixMillis(time) % 1000 == 0;
  return absl::FormatTime(absl::StrCat("%E4Y-%m-%d %H:%M:", whole ? "%S" : "%E3S",
                                       zone == absl::UTCTimeZone() ? " UTC" : " %Ez"),
                          time, zone);
}

std::string FormatSpan(absl::Duration span) {
  constexpr std::array<std::pair<absl::Duration, const char*>, 3> kUnits = {
      {{absl::Hours(24), "d"}, {absl::Hours(1), "h"}, {absl::Minutes(1), "m"}}};
  std::string text;
  for (const auto& [length, name] : kUnits) {
    if (span >= length) absl::StrAppend(&text, absl::IDivDuration(span, length, &span), name);
  }
  if (span != absl::ZeroDuration()) return text + absl::FormatDuration(span);
  return text.empty() ? "0s" : text;
}

void Table::Add(const Row& row) {
  widths_.resize(std::max(widths_.size(), row.size()));
  Row& escaped = rows_.emplace_back();
  for (size_t column = 0; column < row.size(); ++column) {
    escaped.push_back(Escape(row[column]));
    widths_[column] = std::max(widths_[column], Columns(escaped.back()));
  }
}

void Table::Print(std::ostream& out) {
  for (const Row& row : std::exchange(rows_, {})) {
    std::string line;
    for (size_t column = 0; column < row.size(); ++column) {
      line += row[column] + std::string(widths_[column] - Columns(row[column]) + 2, ' ');
    }
    absl::StripTrailingAsciiWhitespace(&line);
    out << line << '\n';
  }
  out.flush();
}

}  // namespace detent::cli
