// The files of web/, compiled in.
#pragma once

#include <string_view>

namespace detent::server {

struct ConsoleFile {
  std::string_view path;
  std::string_view type;
  // Changes with the content.
  std::string_view hash;
  std::string_view content;
};

// `path` is a URL's, such as "/" or "/main.js". Null if there is no such file.
const ConsoleFile* FindConsoleFile(std::string_view path);

}  // namespace detent::server
