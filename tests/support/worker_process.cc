#include "tests/support/worker_process.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "tests/support/eventually.h"
#include "tests/support/programs.h"

namespace detent::test {

WorkerProcess::WorkerProcess(WorkerProcessOptions options) : options_(std::move(options)) {
  Restart();
}

std::string WorkerProcess::AwaitRegistered() const {
  return process_->AwaitLog("test worker registered as ");
}

void WorkerProcess::Restart() {
  std::vector<std::string> command = {WorkerProgram()};
  const auto add = [&command](const char* flag, const absl::AlphaNum& value) {
    command.push_back(absl::StrCat(flag, "=", value));
  };
  add("--log", (folder_.path() / "attempts").string());
  add("--servers", absl::StrJoin(options_.servers, ","));
  add("--namespace_name", options_.namespace_name);
  add("--handlers", absl::StrJoin(options_.handlers, ","));
  add("--slots", options_.slots);
  if (options_.lease) add("--lease", absl::FormatDuration(*options_.lease));
  if (options_.exclusive_lease) {
    add("--exclusive_lease", absl::FormatDuration(*options_.exclusive_lease));
  }
  process_.reset();
  process_ =
      std::make_unique<Process>(command, ProcessOptions{.environment = options_.environment});
}

std::vector<Attempt> WorkerProcess::Attempts() const {
  return AttemptLog::Read(folder_.path() / "attempts");
}

std::vector<Attempt> WorkerProcess::AwaitAttempts(size_t count) const {
  std::vector<Attempt> attempts;
  Await(absl::StrCat(count, " attempts on a worker"), [&] {
    attempts = Attempts();
    return attempts.size() >= count;
  });
  return attempts;
}

}  // namespace detent::test
