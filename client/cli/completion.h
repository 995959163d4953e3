// Makes sense of command lines that are unfinished or mistyped.
#pragma once

#include <string>
#include <vector>

namespace detent::cli {

// Names the first unknown command or flag among the arguments, with the nearest known one, or
// returns the empty string.
std::string FindUnknownWord(const std::vector<std::string>& arguments);

// What the last word of a whole command line could become. Nothing leaves it to the shell, which
// offers files.
std::vector<std::string> Complete(const std::string& line);

}  // namespace detent::cli
