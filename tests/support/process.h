#pragma once

#include <sys/types.h>

#include <atomic>
#include <filesystem>
#include <map>
#include <string>
#include <thread>
#include <vector>

#include "absl/time/time.h"
#include "tests/support/eventually.h"

// Everything in tests/support throws std::runtime_error when it cannot do what was asked, which
// GoogleTest reports as a failure of the test.

namespace detent::test {

// A new folder in /tmp, removed with this object.
class TempDir {
 public:
  TempDir();
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  ~TempDir();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

  // Lets processes that are started as `unprivileged` write here.
  void GiveToUnprivilegedUser() const;

 private:
  std::filesystem::path path_;
};

// Returns the empty string for a missing file.
std::string ReadFile(const std::filesystem::path& path);

struct ProcessOptions {
  // Added to the test's environment, from which DETENT_* and PG* are left out.
  std::map<std::string, std::string> environment;
  // Under root, run as `nobody`.
  bool unprivileged = false;
};

// A child process, whose stdout and stderr are kept together. It is killed when this object or the
// test's process ends, and the end of its output is shown if the test has failed. Thread-safe.
class Process {
 public:
  explicit Process(const std::vector<std::string>& command, const ProcessOptions& options = {});
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  [[nodiscard]] pid_t pid() const { return pid_; }
  [[nodiscard]] bool running() const { return exit_code_ == kRunning; }
  [[nodiscard]] std::string Output() const;

  // Waits for a line that contains `text`, and returns what follows `text` in it.
  std::string AwaitLog(const std::string& text, absl::Duration timeout = kPatience) const;

  // Waits for the end and returns the exit code, or 128 plus the signal's number.
  int Wait(absl::Duration timeout = kPatience) const;

  void Signal(int signal) const;
  // Sends SIGTERM and waits.
  int Terminate() const;
  // Sends SIGKILL and waits.
  void Kill() const;
  // Returns once the process has stopped.
  void Freeze() const;
  void Thaw() const;

 private:
  static constexpr int kRunning = -1;

  std::string name_;
  TempDir folder_;
  pid_t pid_ = 0;
  std::atomic<int> exit_code_ = kRunning;
  std::thread parent_;
};

struct Finished {
  int exit_code;
  std::string output;
};

// Runs a command to its end.
Finished RunCommand(const std::vector<std::string>& command, const ProcessOptions& options = {},
                    absl::Duration timeout = kPatience);

// The same, but returns only the output, and throws unless the exit code is 0.
std::string OutputOf(const std::vector<std::string>& command, const ProcessOptions& options = {},
                     absl::Duration timeout = kPatience);

// Whether PATH has the program.
bool IsInstalled(const std::string& program);

}  // namespace detent::test
