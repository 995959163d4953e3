#include "server/metrics/library_log.h"

#include <string>
#include <utility>

#include "server/metrics/log.h"

// Their current releases log through Abseil. Debian's Abseil is too old to have a log.
#ifdef DETENT_ABSEIL_HAS_LOG
#include "absl/log/globals.h"
#include "absl/log/initialize.h"
#include "absl/log/log_sink_registry.h"
#else
#include <google/protobuf/stubs/logging.h>
#include <grpc/support/log.h>
#endif

namespace detent::server {
namespace {

// What they call an error is mostly a peer's, such as a failed handshake.
void PassOn(bool is_error, const char* library, std::string message) {
  Log({is_error ? spdlog::level::warn : spdlog::level::debug,
       std::move(message),
       {{"library", library}}});
}

}  // namespace

#ifdef DETENT_ABSEIL_HAS_LOG
void AdoptLibraryLogs() {
  struct Sink : absl::LogSink {
    void Send(const absl::LogEntry& entry) override {
      PassOn(entry.log_severity() >= absl::LogSeverity::kError, "grpc",
             std::string(entry.text_message()));
    }
  };
  // gRPC's threads may log until the very end.
  static Sink* const sink = new Sink;
  absl::InitializeLog();
  absl::SetStderrThreshold(absl::LogSeverityAtLeast::kInfinity);
  absl::AddLogSink(sink);
}
#else
void AdoptLibraryLogs() {
  namespace pb = google::protobuf;
  gpr_set_log_function([](gpr_log_func_args* entry) {
    PassOn(entry->severity == GPR_LOG_SEVERITY_ERROR, "grpc", entry->message);
  });
  pb::SetLogHandler([](pb::LogLevel level, const char*, int, const std::string& message) {
    PassOn(level >= pb::LOGLEVEL_ERROR, "protobuf", message);
  });
}
#endif

}  // namespace detent::server
