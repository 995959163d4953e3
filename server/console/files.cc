#include "server/console/files.h"

#include <algorithm>
#include <iterator>

namespace detent::server {
namespace {

constexpr ConsoleFile kConsoleFiles[] = {
#include "server/console/files.inc"
};

}  // namespace

const ConsoleFile* FindConsoleFile(std::string_view path) {
  const auto* file =
      std::ranges::find(kConsoleFiles, path == "/" ? "/index.html" : path, &ConsoleFile::path);
  return file == std::end(kConsoleFiles) ? nullptr : file;
}

}  // namespace detent::server
