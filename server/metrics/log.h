// The node's log: one line for each message, on standard error, as text or JSON.
#pragma once

#include <spdlog/common.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace detent::server {

// Sets up spdlog's default logger. `format` is "text" or "json". Whatever is logged afterwards is
// escaped, so that no name can break a line or forge one.
void StartLog(const std::string& level, std::string_view format);

struct LogField {
  LogField(const char* key, std::string text) : name(key), value(std::move(text)) {}
  LogField(const char* key, int64_t number)
      : name(key), value(std::to_string(number)), is_number(true) {}

  const char* name;
  std::string value;
  bool is_number = false;
};

// A message with values that a program can pick out.
struct LogLine {
  spdlog::level::level_enum level = spdlog::level::info;
  std::string message;
  std::vector<LogField> fields;
};

void Log(const LogLine& line);

}  // namespace detent::server
