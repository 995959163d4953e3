// What `detent worker` runs for each handler, from its arguments or its file and from nowhere else.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "client/cli/launcher.h"

namespace detent::cli {

using Variables = std::map<std::string, std::string>;

struct Program {
  // Without the parts that each fire brings.
  Launch launch;
  Variables variables;
  // Stands in for the payload.
  std::optional<std::string> input;
  // 0 is none.
  int decline_exit = 0;
  int permanent_exit = 0;
};

struct WorkerFile {
  std::optional<int> slots;
  std::map<std::string, Program> handlers;
};

// Both throw a Failure for a program that could not be started.
Program ProgramOf(const std::vector<std::string>& words);
// Only the handlers in `chosen`, or all if that is empty.
WorkerFile ReadWorkerFile(const std::string& path, const std::vector<std::string>& chosen);

inline constexpr int kMaxWorkerSlots = 100'000;
inline constexpr const char* kDataPrefix = "DETENT_DATA_";

}  // namespace detent::cli
