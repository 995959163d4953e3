#include "server/metrics/log.h"

#include <fmt/format.h>
#include <spdlog/formatter.h>
#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include <iterator>
#include <memory>
#include <nlohmann/json.hpp>
#include <span>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_replace.h"
#include "absl/time/time.h"

namespace detent::server {
namespace {

using spdlog::details::log_msg;

// Of the message that this thread is logging. spdlog has no fields, but formats on that thread.
thread_local std::span<const LogField> current_fields;

std::string TimeOf(const log_msg& entry) {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ", absl::FromChrono(entry.time),
                          absl::UTCTimeZone());
}

std::string LevelOf(const log_msg& entry) {
  const auto name = spdlog::level::to_string_view(entry.level);
  return {name.data(), name.size()};
}

std::string MessageOf(const log_msg& entry) { return {entry.payload.data(), entry.payload.size()}; }

std::string Quote(const std::string& text) { return fmt::format("{:?}", text); }

class TextFormatter : public spdlog::formatter {
 public:
  void format(const log_msg& entry, spdlog::memory_buf_t& out) override {
    const auto append = std::back_inserter(out);
    fmt::format_to(append, "{} ", TimeOf(entry));
    entry.color_range_start = out.size();
    fmt::format_to(append, "{}", LevelOf(entry));
    entry.color_range_end = out.size();
    // Messages quote names themselves, and those marks stay as they are.
    const std::string quoted = Quote(MessageOf(entry));
    fmt::format_to(append, " {}",
                   absl::StrReplaceAll(quoted.substr(1, quoted.size() - 2), {{"\\\"", "\""}}));
    for (const LogField& field : current_fields) {
      fmt::format_to(append, " {}={}", field.name,
                     field.is_number ? field.value : Quote(field.value));
    }
    out.push_back('\n');
  }

  [[nodiscard]] std::unique_ptr<formatter> clone() const override {
    return std::make_unique<TextFormatter>();
  }
};

class JsonFormatter : public spdlog::formatter {
 public:
  void format(const log_msg& entry, spdlog::memory_buf_t& out) override {
    using Json = nlohmann::ordered_json;
    Json line = {{"time", TimeOf(entry)}, {"level", LevelOf(entry)}, {"message", MessageOf(entry)}};
    for (const LogField& field : current_fields)
      line[field.name] = field.is_number ? Json(std::stoll(field.value)) : Json(field.value);
    fmt::format_to(std::back_inserter(out), "{}\n",
                   line.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace));
  }

  [[nodiscard]] std::unique_ptr<formatter> clone() const override {
    return std::make_unique<JsonFormatter>();
  }
};

}  // namespace

void StartLog(const std::string& level, std::string_view format) {
  if (format == "json") {
    spdlog::set_default_logger(spdlog::stderr_logger_mt("detentd"));
    spdlog::set_formatter(std::make_unique<JsonFormatter>());
  } else {
    spdlog::set_default_logger(spdlog::stderr_color_mt("detentd"));
    spdlog::set_formatter(std::make_unique<TextFormatter>());
  }
  spdlog::set_level(spdlog::level::from_str(level));
}

void Log(const LogLine& line) {
  current_fields = line.fields;
  const absl::Cleanup forget = [] { current_fields = {}; };
  spdlog::log(line.level, "{}", line.message);
}

}  // namespace detent::server
