// Runs programs that cannot outlive this process.
#pragma once

#include <sys/types.h>

#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "absl/time/time.h"

namespace detent::cli {

// Owns a file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  ~Descriptor() { Reset(); }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;

  [[nodiscard]] int get() const { return number_; }
  void Reset(int number = -1);

 private:
  int number_;
};

// Returns false, with errno set, if it fails.
bool WriteAll(int descriptor, std::string_view bytes);

struct Account {
  std::string name;
  std::string home;
  uid_t user = 0;
  gid_t group = 0;
  std::vector<gid_t> groups;
};

// The empty name is this process's user. Not thread-safe.
std::optional<Account> FindAccount(const std::string& name);

struct Launch {
  std::string path;
  std::vector<std::string> arguments;    // With the program's name first.
  std::vector<std::string> environment;  // NAME=VALUE
  std::string_view input;
  // The time between SIGTERM and SIGKILL.
  absl::Duration grace;
  // When empty or missing, they are this process's.
  std::string directory;
  std::optional<Account> account;
  // As under cron: the run lasts until nothing writes to its output any more, and what is then left
  // in its group lives on.
  bool leave_background = false;
};

struct Ending {
  int wait_status = 0;
  // The last part of standard output and standard error together.
  std::string output;
};

// Returns the path of the executable that `name` means, or the empty string. Empty `folders`
// are this process's PATH.
std::string FindProgram(const std::string& name, const std::string& folders = "");

// Each program gets a process group of its own. A guardian process kills the groups that are left
// when this process dies, however that happens. Failures are thrown as std::system_error.
class Launcher {
 public:
  // Forks the guardian, so call it before any thread is started.
  Launcher();
  ~Launcher();
  Launcher(const Launcher&) = delete;
  Launcher& operator=(const Launcher&) = delete;

  // Runs a program, copying its output to this process's. When it exits or `stop` is requested,
  // ends its whole group before returning. Thread-safe.
  [[nodiscard]] Ending Run(const Launch& launch, const std::stop_token& stop) const;

 private:
  [[nodiscard]] pid_t Start(const Launch& launch, int output, int errors) const;

  Descriptor guardian_socket_;
  pid_t guardian_ = 0;
};

}  // namespace detent::cli
