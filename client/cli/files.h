// Reads and writes the files that commands name. `-` is standard input. Errors are thrown as a
// Failure that names the file.
#pragma once

#include <sys/types.h>

#include <cstddef>
#include <string>

namespace detent::cli {

inline constexpr size_t kMebibyte = size_t{1024} * 1024;

// What messages call it.
std::string FileLabel(const std::string& path);

std::string ReadFile(const std::string& path, int max_mebibytes);
// The same, without a byte-order mark, and with every line ended by a line feed.
std::string ReadText(const std::string& path, int max_mebibytes);

// Replaces the file in one step.
void WriteFile(const std::string& path, const std::string& contents, mode_t mode);

}  // namespace detent::cli
