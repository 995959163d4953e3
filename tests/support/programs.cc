#include "tests/support/programs.h"

#include <cstdlib>

#include "absl/strings/ascii.h"
#include "tests/support/process.h"

namespace detent::test {
namespace {

std::string Overridable(const char* variable, const char* otherwise) {
  const char* value = std::getenv(variable);
  return value == nullptr ? otherwise : value;
}

}  // namespace

std::string DetentdProgram() { return Overridable("DETENT_TEST_DETENTD", DETENTD_PATH); }
std::string CliProgram() { return Overridable("DETENT_TEST_CLI", CLI_PATH); }
std::string WorkerProgram() { return Overridable("DETENT_TEST_WORKER", WORKER_PATH); }
std::string PgBouncerProgram() { return Overridable("DETENT_TEST_PGBOUNCER", PGBOUNCER_PATH); }

std::string PostgresProgram(const std::string& name) {
  return Overridable("DETENT_TEST_POSTGRES_BIN", POSTGRES_BIN_PATH) + "/" + name;
}

std::map<std::string, std::string> FalseClock(const std::string& offset) {
  // The faketime command would stand between us and the process, and swallow our signals.
  std::string library = OutputOf({"faketime", "-m", "-f", "+0", "printenv", "LD_PRELOAD"});
  absl::StripAsciiWhitespace(&library);
  return {{"LD_PRELOAD", library},
          {"FAKETIME", offset},
          {"FAKETIME_DONT_FAKE_MONOTONIC", "1"},
          {"ASAN_OPTIONS", "verify_asan_link_order=0"}};
}

}  // namespace detent::test
