#include "client/cli/terminal.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <iostream>
#include <map>
#include <string_view>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "client/cli/text.h"
#include "client/cli/values.h"

namespace detent::cli {
namespace {

std::string_view Setting(const char* variable) {
  const char* value = std::getenv(variable);  // NOLINT(concurrency-mt-unsafe): nothing sets it.
  return value == nullptr ? "" : value;
}

bool TakesEscapes(int descriptor) { return isatty(descriptor) != 0 && Setting("TERM") != "dumb"; }

std::string Paint(const std::string& text, Tone tone) {
  constexpr std::array<const char*, 5> kCodes = {"", "1", "32", "33", "31"};
  static const bool coloured = TakesEscapes(STDOUT_FILENO) && Setting("NO_COLOR").empty();
  if (!coloured || tone == Tone::kPlain || text.empty()) return text;
  return absl::StrCat("\x1b[", kCodes.at(static_cast<size_t>(tone)), "m", text, "\x1b[0m");
}

Tone ToneOfState(const std::string& state) {
  static const std::map<std::string, Tone> kTones = {
      {"succeeded", Tone::kGood},  {"alive", Tone::kGood},        {"running", Tone::kStrong},
      {"paused", Tone::kWarning},  {"blocked", Tone::kWarning},   {"skipped", Tone::kWarning},
      {"overdue", Tone::kWarning}, {"cancelled", Tone::kWarning}, {"failed", Tone::kBad},
      {"timed-out", Tone::kBad},   {"lost", Tone::kBad},          {"missed", Tone::kBad},
      {"error", Tone::kBad},       {"silent", Tone::kBad},        {"no worker", Tone::kBad}};
  const auto found = kTones.find(state);
  return found == kTones.end() ? Tone::kPlain : found->second;
}

}  // namespace

void Say(const std::string& line, Tone tone) {
  std::cout << Paint(Escape(line), tone) + "\n" << std::flush;
}

void Note(const std::string& line) { std::cerr << "detent: " + Escape(line) + "\n"; }

bool CanAsk() { return isatty(STDIN_FILENO) != 0; }

bool Ask(const std::string& question) {
  std::cerr << Escape(question) << " [y/N] ";
  std::string answer;
  std::getline(std::cin, answer);
  answer = Normalize(answer);
  return answer == "y" || answer == "yes";
}

Table::Table(const Row& heading)
    : heading_is_due_(true), state_column_(std::ranges::find(heading, "STATE") - heading.begin()) {
  Add(heading);
}

void Table::Add(const Row& row) {
  widths_.resize(std::max(widths_.size(), row.size()));
  Row& escaped = rows_.emplace_back();
  for (size_t column = 0; column < row.size(); ++column) {
    escaped.push_back(Escape(row[column]));
    widths_[column] = std::max(widths_[column], Columns(escaped.back()));
  }
}

void Table::Widen(size_t column, size_t width) {
  widths_.at(column) = std::max(widths_.at(column), width);
}

void Table::Print(std::ostream& out) {
  for (const Row& row : std::exchange(rows_, {})) {
    std::string line;
    for (size_t column = 0; column < row.size(); ++column) {
      const std::string& cell = row[column];
      line += Paint(cell, column == state_column_ ? ToneOfState(cell) : Tone::kPlain);
      line.append(widths_[column] - Columns(cell) + 2, ' ');
    }
    absl::StripTrailingAsciiWhitespace(&line);
    out << Paint(line, std::exchange(heading_is_due_, false) ? Tone::kStrong : Tone::kPlain)
        << '\n';
  }
  out.flush();
}

void Progress::Show(const std::string& line) {
  static const bool visible = TakesEscapes(STDERR_FILENO);
  if (!visible) return;
  std::cerr << "\r" + Escape(line) + "\x1b[K";
  shown_ = true;
}

void Progress::Clear() {
  if (std::exchange(shown_, false)) std::cerr << "\r\x1b[K";
}

}  // namespace detent::cli
