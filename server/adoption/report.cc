#include "server/adoption/report.h"

#include <fmt/format.h>

#include <set>

#include "absl/strings/ascii.h"

namespace detent::server::adoption {

void Report::Print(const Report& printed) const {
  std::set<std::string_view> known;
  for (const auto& [title, lines] : printed.sections_) known.insert(lines.begin(), lines.end());
  for (const auto& [title, lines] : sections_) {
    std::vector<std::string_view> fresh(lines.begin(), lines.end());
    std::erase_if(fresh, [&](std::string_view line) { return known.contains(line); });
    if (fresh.empty()) continue;
    PrintLine("");
    PrintLine(title + ":");
    for (const std::string_view line : fresh) PrintLine(fmt::format("  {}", line));
  }
}

Report::Lines LinesOf(const Counts& counts) {
  Report::Lines lines;
  for (const auto& [name, count] : counts) lines.push_back(fmt::format("{:7}  {}", count, name));
  return lines;
}

void PrintLine(std::string_view line) {
  std::string safe;
  for (const char letter : line) {
    if (absl::ascii_iscntrl(letter)) {
      safe += fmt::format("\\x{:02x}", static_cast<int>(letter));
    } else {
      safe += letter;
    }
  }
  fmt::print("{}\n", safe);
}

}  // namespace detent::server::adoption
