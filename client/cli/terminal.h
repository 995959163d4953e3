// Writing to the user, and asking. Only a terminal gets colour and progress.
#pragma once

#include <cstddef>
#include <cstdint>
#include <ostream>
#include <string>
#include <vector>

namespace detent::cli {

enum class Tone : uint8_t { kPlain, kStrong, kGood, kWarning, kBad };

// Print one escaped line: Say to standard output, Note to standard error.
void Say(const std::string& line, Tone tone = Tone::kPlain);
void Note(const std::string& line);

// Whether standard input is a terminal.
bool CanAsk();
// Returns whether the answer is yes.
bool Ask(const std::string& question);

// Rows whose columns line up. Cells are escaped, and those under STATE coloured by their word.
class Table {
 public:
  using Row = std::vector<std::string>;

  Table() = default;
  explicit Table(const Row& heading);

  void Add(const Row& row);
  void Widen(size_t column, size_t width);
  // Prints the rows added since the last call. Columns never become narrower.
  void Print(std::ostream& out);

 private:
  std::vector<Row> rows_;
  std::vector<size_t> widths_;
  bool heading_is_due_ = false;
  size_t state_column_ = SIZE_MAX;
};

// One line on standard error that each update replaces. Clear it before printing anything else.
class Progress {
 public:
  Progress() = default;
  ~Progress() { Clear(); }
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  void Show(const std::string& line);
  void Clear();

 private:
  bool shown_ = false;
};

}  // namespace detent::cli
