// What `adopt` and `release` print.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace detent::server::adoption {

class Report {
 public:
  using Lines = std::vector<std::string>;

  // Sections are printed in the order of these calls. The result lives as long as the report.
  Lines& Section(std::string title) {
    return sections_.emplace_back(std::move(title), Lines()).second;
  }

  // Leaves out the lines that `printed` has, and sections that are then empty.
  void Print(const Report& printed = {}) const;

 private:
  std::deque<std::pair<std::string, Lines>> sections_;
};

using Counts = std::map<std::string, int64_t>;

// A line for each.
Report::Lines LinesOf(const Counts& counts);

// Writes to standard output. Control characters, which names may hold, are escaped.
void PrintLine(std::string_view line);

}  // namespace detent::server::adoption
