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
#include "store/schedule/text.h"

namespace detent::cli {
namespace {

struct Character {
  size_t bytes;
  int columns;  // Negative if it must not reach a terminal.
};

Character FirstCharacter(std::string_view text) {
  if (absl::ascii_isprint(text.front())) return {.bytes = 1, .columns = 1};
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

std::string DidYouMean(const std::string& word, const std::vector<std::string>& known) {
  constexpr size_t kLongestWord = 100;
  const std::string typed = absl::AsciiStrToLower(word.substr(0, kLongestWord));
  const size_t letters = std::ranges::count_if(typed, absl::ascii_isalpha);
  // A short word is two letters away from many others.
  size_t fewest = letters < 4 ? 2 : letters < 7 ? 3 : 4;
  std::string advice;
  for (const std::string& candidate : known) {
    size_t typos = schedule::EditDistance(typed, candidate);
    if (letters >= 3 && candidate.starts_with(typed)) typos = std::min<size_t>(typos, 1);
    if (typos >= fewest) continue;
    fewest = typos;
    advice = "; did you mean \"" + candidate + "\"?";
  }
  return advice;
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

}  // namespace detent::cli
